"""The review page in Chromium. Every card layout that it draws is compared with the engine's position."""

from dataclasses import replace

import pytest
from reviews import AWKWARD_NAME, DEAL_MOVE, after, longest_review, random_moves, review_of
from support import position

from solitaire_agents import evaluate_agent, review_game
from solitaire_env import VARIANTS, Game, Move, Rules

READ_TABLE = """() => {
    const cardsIn = (pile) => [...document.querySelectorAll(`[data-pile="${pile}"] .card`)]
        .map((card) => card.textContent.replace(/[\\s\\uFE0E]/g, ""));
    const piles = [...Array(17).keys()].map(cardsIn);
    return [...piles, document.getElementById("stock-size").textContent].join(";");
}"""
READ_TABLES_AFTER_CLICKS = f"""([action, count]) => Array.from({{length: count}}, () => {{
    document.querySelector(`[data-action="${{action}}"]`).click();
    return ({READ_TABLE})();
}})"""
FACES = str.maketrans({"T": "10", "C": "♣", "D": "♦", "H": "♥", "S": "♠"})


def table_of(game):
    piles = [*game.tableau, game.reserve, *(pile[-1:] for pile in game.foundations)]
    return ";".join([*(",".join(map(str, pile)).translate(FACES) for pile in piles), str(game.stock_size)])


def shows(page, opening, moves):
    return page.evaluate(READ_TABLE) == table_of(after(opening, moves))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


OPENING = Game("titan", deal=5)
FIRST_ROUND = [OPENING.legal_moves()[0], DEAL_MOVE]
PLAN = after(OPENING, FIRST_ROUND).legal_moves()[:1]
MOVES = [*FIRST_ROUND, DEAL_MOVE, *random_moves(after(OPENING, [*FIRST_ROUND, DEAL_MOVE]), 80)]
REVIEW = review_of(OPENING, MOVES, plans={2: [*PLAN, DEAL_MOVE]})


@pytest.mark.parametrize("rules", [*VARIANTS, Rules.of("imperial-guards", ranks=2)], ids=[*VARIANTS, "short"])
def test_stepping_draws_every_position_forwards_and_backwards(visit, rules):
    opening = Game(rules, deal=3)
    moves = random_moves(opening, 40)
    tables = [table_of(after(opening, moves[:count])) for count in range(len(moves) + 1)]
    page = visit(review_of(opening, moves).to_html())
    assert page.locator("#reserve").count() == (opening.rules.reserve != "never")
    assert page.evaluate(READ_TABLES_AFTER_CLICKS, ["next", len(moves)]) == tables[1:]
    assert page.evaluate(READ_TABLES_AFTER_CLICKS, ["previous", len(moves)]) == tables[-2::-1]


def test_the_keys_step_by_move_and_by_round(visit):
    page = visit(REVIEW.to_html())
    for key, count in [
        ("ArrowLeft", 0),
        ("ArrowRight", 1),
        ("ArrowDown", 2),
        ("ArrowDown", 3),
        ("ArrowUp", 2),
        ("ArrowLeft", 1),
        ("Control+ArrowRight", 1),
        ("End", len(MOVES)),
        ("ArrowRight", len(MOVES)),
        ("Home", 0),
    ]:
        press(page, key)
        assert shows(page, OPENING, MOVES[:count]), key
        assert f"move {count} of {len(MOVES)}" in page.inner_text("#place")


def test_the_cards_that_just_moved_are_marked(visit):
    opening = position("titan", "9H 8S 7H", "9D")
    page = visit(review_of(opening, [Move.parse("t0>t1:2"), DEAL_MOVE]).to_html())
    marked = []
    for label in ("Next move", "Next move", "Opening"):
        page.get_by_label(label).click()
        marked.append(page.eval_on_selector_all(".moved", "cards => cards.map(card => card.dataset.card)"))
    dealt = [str(column[-1]) for column in after(opening, ["t0>t1:2", "deal"]).tableau]
    assert marked == [["8S", "7H"], dealt, []]


def test_a_click_in_the_move_list_goes_to_that_move(visit):
    page = visit(REVIEW.to_html())
    for count in (len(MOVES) // 2, 1, len(MOVES)):
        page.locator("[data-line=played] button").nth(count - 1).click()
        assert shows(page, OPENING, MOVES[:count])


def test_a_click_in_the_plot_goes_there_and_moves_the_cursor(visit):
    page = visit(REVIEW.to_html())
    plot = page.locator("#plot").bounding_box()
    width = plot["width"] / len(REVIEW.rounds)
    for index, round_ in enumerate(REVIEW.rounds):
        page.mouse.click(plot["x"] + (index + 0.2) * width, plot["y"] + 20)
        assert shows(page, OPENING, MOVES[: round_.first_move])
        assert (page.locator("#cursor").bounding_box()["x"] - plot["x"]) // width == index
    page.mouse.click(plot["x"] + 0.95 * width, plot["y"] + 20)
    assert shows(page, OPENING, MOVES[:1])


def test_a_better_plan_can_be_stepped_through_and_closed(visit):
    assert DEAL_MOVE not in PLAN
    page = visit(REVIEW.to_html())
    press(page, "m", "b", "ArrowRight", "ArrowRight")
    assert shows(page, OPENING, FIRST_ROUND + PLAN)
    assert "better plan" in page.inner_text("#place")
    press(page, "b")
    assert shows(page, OPENING, FIRST_ROUND)
    assert "better plan" not in page.inner_text("#place")
    press(page, "End")
    page.get_by_text("Show its position").click()
    assert shows(page, OPENING, FIRST_ROUND + PLAN)


@pytest.mark.parametrize(("mistakes", "visited"), [([1], [1, 1]), ([1, 3], [1, 3, 1]), ([2, 3], [2, 3, 2])])
def test_the_mistakes_are_visited_in_order(visit, mistakes, visited):
    page = visit(review_of(OPENING, MOVES, plans={number: [DEAL_MOVE] for number in mistakes}).to_html())
    assert page.get_by_text("Next mistake", exact=True).get_attribute("aria-disabled") == "false"
    for number in visited:
        press(page, "m")
        assert page.inner_text("#place").startswith(f"Round {number}:")
        assert page.inner_text("#move") == "This round is a mistake: it loses 10%"


def test_a_move_is_kept_after_the_better_plan_and_after_a_reload(visit):
    opening = position("titan", "2H AS")
    moves = list(map(Move.parse, ["t0>f", "fAS>t0"] * 3))
    page = visit(review_of(opening, moves, plans={1: [moves[0], DEAL_MOVE]}).to_html())
    press(page, "ArrowRight", "ArrowRight", "b", "b")
    assert page.inner_text("#place") == "Round 1: move 2 of 6"
    assert page.url.endswith("#round=1&move=2")
    for place in ("Round 1: move 2 of 6", "Round 1, better plan: move 1 of 1"):
        page.reload()
        assert page.inner_text("#place") == place
        press(page, "b")
    for link, move in [
        ("round=1&move=5", 5),
        ("round=1&move=7", 0),
        ("round=1&move=3", 3),
        ("round=2&plan=0", 0),
    ]:
        page.evaluate("link => { location.hash = link }", link)
        page.get_by_text(f"Round 1: move {move} of 6").wait_for()


@pytest.mark.parametrize(
    ("outcome", "words"), [("stalled", "repeated a position"), ("truncated", "step limit")]
)
def test_a_phones_first_screen_shows_the_cards_and_explains_the_outcome(visit, outcome, words):
    page = visit(review_of(OPENING, MOVES, outcome=outcome).to_html(), width=375, height=600)
    page.locator("[data-line=played] button").last.click()
    assert page.locator(".moved").count()
    for _ in range(2):
        boxes = page.eval_on_selector_all(".card", "cards => cards.map(card => card.getBoundingClientRect())")
        assert all(0 <= box["top"] < 600 - 12 for box in boxes)
        page.evaluate("scrollTo(0, 0)")
    assert words in page.inner_text("header")


def test_a_real_review_shows_each_plans_position_and_its_figures(visit):
    evaluate_agent("titan", "greedy", deals=[7], out="games.jsonl")
    review = review_game("games.jsonl", index=0)
    moves = [move for round_ in review.rounds for move in round_.moves]
    mistakes = [round_ for round_ in review.rounds if round_.is_mistake]
    page = visit(review.to_html())
    assert page.locator(".badge").count() == len(mistakes) > 0
    for round_ in mistakes:
        section = page.locator(".round").nth(round_.number - 1)
        section.get_by_text("Show its position").click()
        plan = [move for move in round_.better_plan if move != DEAL_MOVE]
        assert shows(page, review.opening, moves[: round_.first_move] + plan)
        assert f"{round_.win_probability:.0%}" in section.locator("h2").inner_text()


def test_a_game_without_moves_shows_its_opening(visit):
    page = visit(review_of(OPENING, []).to_html())
    page.click("#plot")
    press(page, "End", "ArrowDown", "m", "b")
    assert shows(page, OPENING, [])
    assert page.locator("nav [aria-disabled=false]").count() == 0


def test_the_longest_game_is_listed_in_pages(visit):
    review = longest_review()
    page = visit(review.to_html())
    page.get_by_text("99,880 more").press("Enter")
    assert "move 121 of 100,000" in page.inner_text("#place")
    assert page.locator(":focus").get_attribute("data-step") == "121"
    press(page, "ArrowLeft")
    assert page.locator(":focus").get_attribute("data-step") == "120"
    press(page, "End", "ArrowLeft")
    assert shows(page, review.opening, ["t0>f"])
    assert page.locator("[aria-current]").get_attribute("data-step") == "99999"
    assert page.locator("#rounds button").count() < 200


@pytest.mark.parametrize(("width", "scheme"), [(320, "light"), (390, "dark"), (740, "light")])
def test_long_columns_and_names_fit_a_narrow_screen(visit, width, scheme):
    run = "KS QH JS TH 9S 8H 7S 6H 5S 4H 3S 2H AS"
    opening = position("miss-milligan", reserve=run, stock=0)  # The other 91 cards lie in the last column.
    page = visit(review_of(opening, [], agent="W" * 300).to_html(), width, scheme)
    assert shows(page, opening, [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    table = page.locator("#table").bounding_box()
    boxes = page.eval_on_selector_all(".card", "cards => cards.map(card => card.getBoundingClientRect())")
    assert max(box["right"] for box in boxes) <= table["x"] + table["width"]
    assert max(box["bottom"] for box in boxes) <= table["y"] + table["height"]
    assert boxes[-1]["top"] - boxes[-2]["top"] >= 12  # A covered card still shows its name.
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red < 128) == (scheme == "dark")


def moved_cards_are_in_view(page):
    """Whether each moved card is on the screen, and not under the buttons, which are on the screen too."""
    controls = page.locator("#controls").bounding_box()
    boxes = page.eval_on_selector_all(".moved", "cards => cards.map(card => card.getBoundingClientRect())")
    top, bottom = controls["y"] + controls["height"], page.viewport_size["height"]
    return (
        len(boxes) > 0
        and controls["y"] > -1
        and all(top - 1 < box["top"] and box["bottom"] <= bottom for box in boxes)
    )


@pytest.mark.parametrize(("width", "height"), [(1366, 650), (390, 660), (844, 390)])
def test_stepping_through_a_tall_column_keeps_the_moved_cards_in_view(visit, width, height):
    tall = " ".join(rank + suit for suit in "CDH" for rank in "KQJT98765432")
    opening = position("titan", f"{tall} AS", "2H")
    moves = list(map(Move.parse, ["t0>t1:1", "t1>t0:1", "t0>f", "fAS>t0"]))
    page = visit(review_of(opening, moves).to_html(), width, height=height)
    for key in ["ArrowRight"] * 4 + ["ArrowLeft"] * 3:
        press(page, key)
        assert moved_cards_are_in_view(page), page.inner_text("#place")
    page.goto(page.url.replace("move=1", "move=2"))
    page.reload()
    assert moved_cards_are_in_view(page)


def test_choosing_a_move_by_keyboard_on_a_phone_shows_its_cards(visit):
    page = visit(REVIEW.to_html(), width=390, height=660)
    for move in (page.locator("[data-step]").last, page.locator("[data-step]").first):
        move.scroll_into_view_if_needed()
        move.press("Enter")
        assert moved_cards_are_in_view(page)
        assert move.evaluate("button => button === document.activeElement")


def test_a_plan_that_is_not_clearly_better_is_not_called_so_and_the_focus_stays(visit):
    review = review_of(OPENING, MOVES)
    review.rounds[0] = replace(review.rounds[0], loss=0.01, better_plan=FIRST_ROUND)
    page = visit(review.to_html())
    page.locator("[data-step]").first.press("Enter")
    press(page, "b")
    assert page.inner_text("#place") == "Round 1, the search's plan: move 1 of 1"
    assert "better plan" not in page.inner_text("body").lower()
    assert page.locator("[data-line=plan] :focus").count() == 1
    press(page, "b")
    assert page.locator("[data-line=played] :focus").count() == 1
    press(page, "b")
    page.get_by_text("Show its position").press("b")
    assert page.locator("[data-line=played] :focus").count() == 1


def test_the_page_explains_its_notation_and_its_totals(visit):
    page = visit(REVIEW.to_html())
    assert "9♣+2→5 takes the 9♣ and the two cards on it" in page.inner_text("footer").replace("\ufe0e", "")
    assert "sum over all rounds, so it can exceed 100%" in page.inner_text("header")


def test_an_agents_name_is_escaped(visit):
    page = visit(review_of(OPENING, [], agent=AWKWARD_NAME).to_html())
    assert page.inner_text("#agent") == AWKWARD_NAME
    assert page.title().startswith(AWKWARD_NAME)


def test_reviews_in_a_notebook_are_isolated_from_it_and_from_each_other(visit):
    output = review_of(OPENING, MOVES, agent=AWKWARD_NAME)._repr_html_()
    notebook = """<!DOCTYPE html><meta charset="utf-8"><style>.card { display: none }</style>
        <script>keys = []; onkeydown = (event) => keys.push(event.key)</script><p class="loss">text</p>"""
    page = visit(notebook + output + output)
    first, second = page.main_frame.child_frames
    first.click("#agent")
    press(page, "ArrowRight")
    first.get_by_text("move 1 of").wait_for()
    page.click("p")
    press(page, "End")
    assert shows(first, OPENING, MOVES[:1])
    assert shows(second, OPENING, [])
    assert first.inner_text("#agent") == AWKWARD_NAME
    assert first.locator(".card").first.is_visible()
    assert page.evaluate("keys") == ["End"]
    assert page.evaluate("getComputedStyle(document.querySelector('p')).color") == "rgb(0, 0, 0)"
