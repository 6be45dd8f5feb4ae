"""The review page, as far as it can be tested without a browser. tests/browser has the rest."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from reviews import AWKWARD_NAME, DEAL_MOVE, after, longest_review, random_moves, review_of

from solitaire_env import VARIANTS, Game

OPENING = Game("titan", deal=0)


def data_of(page):
    return json.loads(re.search(r'<script id="data".*?>(.*?)</script>', page)[1])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_transfers_lead_to_the_engines_positions(variant):
    game = Game(variant, deal=1)
    review = review_of(game.copy(), random_moves(game, 300))
    data = data_of(review.to_html())
    for round_, sent in zip(review.rounds, data["rounds"], strict=True):
        piles = sent["piles"]
        assert sent["stock"] == game.stock_size
        assert len(sent["played"]["moves"]) + sent["played"]["deals"] == len(round_.moves)
        for move, number in zip(round_.moves, sent["played"]["moves"], strict=False):
            source, target, count, notation = data["transfers"][number]
            piles[target] += piles[source][-count:]
            del piles[source][-count:]
            game.play(move)
            assert notation == str(move)
            assert piles == [
                list(map(str, pile)) for pile in (*game.tableau, game.reserve, *game.foundations)
            ]
        game = after(game, [move for move in round_.moves if move == DEAL_MOVE])


def test_the_page_does_not_reveal_cards_that_were_not_dealt():
    pages = {review_of(OPENING.redealt(seed), [], plans={1: [DEAL_MOVE]}).to_html() for seed in (1, 2)}
    assert len(pages) == 1


def test_the_longest_game_stays_under_a_megabyte():
    page = longest_review().to_html()
    assert len(data_of(page)["rounds"][0]["played"]["moves"]) == 100_000
    assert len(page.encode()) + 3 * 100_000 < 1_000_000  # Another game's move numbers can have four digits.


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (AWKWARD_NAME, AWKWARD_NAME),
        ("a\0\n\ud800\u202e", r"a\x00\n\ud800\u202e"),
        ("<" * 10**6, "<" * 497 + "..."),
    ],
    ids=["markup", "unprintable", "long"],
)
def test_an_agents_name_is_escaped(name, shown):
    review_of(OPENING, [], agent=name).save_html("game.html")
    page = Path("game.html").read_text(encoding="utf-8")
    assert html.unescape(re.search(r'id="agent">([^<]*)</bdi>', page)[1]) == shown
    assert html.unescape(re.search(r"<title>([^<]*)</title>", page)[1]).startswith(shown)


def test_a_figure_that_rounds_to_zero_has_no_minus_sign():
    review = review_of(OPENING, [])
    review.rounds[0] = replace(review.rounds[0], luck=-1e-5, loss=-1e-5)
    assert not re.search("[-−]0(.0)?%", f"{review} {review.to_html()}")


def test_a_notebook_gets_the_page_in_a_sandbox():
    review = review_of(OPENING, [DEAL_MOVE], agent=AWKWARD_NAME)
    frame = re.fullmatch(
        r'<iframe [^<>]*sandbox="allow-scripts" srcdoc="([^"]*)"[^<>]*></iframe>', review._repr_html_()
    )
    assert html.unescape(frame[1]) == review.to_html()


def test_saving_replaces_a_file_only_with_overwrite():
    review = review_of(OPENING, [])
    Path("game.html").write_text("mine")
    with pytest.raises(FileExistsError):
        review.save_html("game.html")
    assert Path("game.html").read_text() == "mine"
    review.save_html("game.html", overwrite=True)
    assert Path("game.html").read_text(encoding="utf-8") == review.to_html()
    assert [path.name for path in Path().iterdir()] == ["game.html"]
