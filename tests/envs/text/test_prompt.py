"""The prompts of the `Text-v0` ids are pinned: a change to any of them needs a `-v1` id."""

import hashlib
import itertools
import re

import gymnasium as gym
import pytest
from model import deck_of
from support import DATA, ROOT, TEXT_IDS, TITAN_TEXT, listed_moves, position, stock_reordered

from solitaire_env import Game, Rules, SolitaireEnv, TextInterface
from solitaire_env.engine.legality import MAX_MOVES
from solitaire_env.envs.text.prompt import rules_text

WHEN = ("never", "anytime", "stock-empty")
FIELDS = {
    "opening_rows": (1, 3),
    "build": ("alternate-colour", "any-suit"),
    "move_runs": (True, False),
    "empty_column": ("any", "king"),
    "reserve": WHEN,
    "take_back": WHEN,
    "deal_when": ("anytime", "stuck"),
    "ranks": (5, 13),
}
EVERY_RULES_TEXT = [
    rules_text(Rules(**dict(zip(FIELDS, values, strict=True))), allow_repeats)
    for *values, allow_repeats in itertools.product(*FIELDS.values(), (False, True))
]


def started(game, **options):
    env = TextInterface(SolitaireEnv(game.rules), **options)
    env.reset(options={"game": game})
    return env


def outline(prompt):
    """A prompt without its table and legal moves."""
    return re.sub(r"\n\n(Stock|Legal).*(\n.+)*", "", prompt)


def transcript():
    """Whole prompts of each variant, and then each kind of feedback and ending."""
    for env_id in TEXT_IDS:
        yield f"{env_id}, deal 7", gym.make(env_id).reset(options={"deal": 7})[0]
    env = gym.make(TITAN_TEXT, 24, show_rules="first", allow_repeats=True)
    env.reset(options={"game": position("titan", "8S 7H", "8C", "AD", "AD", foundations="3C AC")})
    yield "a move after the deal", env.step("t2>f, t3>f, deal, t0>f")[0]
    yield "too long a reply", outline(env.step("x" * 1_000_001)[0])
    yield "no move's name", outline(env.step("Pass")[0])
    env.reset(options={"game": position("titan", "8S 7H", "8C")})
    yield "past the time limit", outline(env.step("t0>t1, t1>t0, " * 20)[0])
    env = started(position("imperial-guards", "8S 7H"), show_rules=False, show_moves=False)
    yield "without rules and moves", env.step("t0>r")[0]
    for _ in range(3):
        yield "an empty reply", outline(env.step("")[0])
    env = started(Game.parse("t0: KS\nfoundations: KC KC KD KD KH KH KS QS", "titan"), show_rules=False)
    yield "a won game", env.step("t0>f")[0]
    env = started(position("miss-milligan", "KS 2S", "KH 2H", "KC 2C", "KD 2D", stock=0), show_rules=False)
    prompt = env.step("")[0]
    while listed_moves(prompt):
        prompt = env.step(listed_moves(prompt)[0])[0]
    yield "a lost game", outline(prompt)


def test_the_v0_prompts_never_change():
    text = "".join(f"===== {title}\n{prompt}\n" for title, prompt in transcript())
    assert text == (DATA / "text-v0.txt").read_text()


def test_the_docs_show_the_real_prompt():
    prompt, _ = gym.make(TITAN_TEXT).reset(options={"deal": 7})
    assert prompt in (ROOT / "docs" / "language-models.md").read_text()


def test_the_v0_rules_never_change_and_state_every_field():
    assert len(set(EVERY_RULES_TEXT)) == len(EVERY_RULES_TEXT)
    assert set(FIELDS) == set(vars(Rules()))
    assert hashlib.sha256("\0".join(EVERY_RULES_TEXT).encode()).hexdigest()[:16] == "7d9b4938c885078d"


@pytest.mark.parametrize(
    ("changes", "reply", "reason"),
    [
        ({"deal_when": "stuck"}, "deal", "dealing waits until no forward move is left"),
        ({}, "deal", "the stock is empty"),
        ({}, "t0>t0", "the cards are already there"),
        ({}, "t0>r", "this game has no reserve"),
        ({"take_back": "never"}, "f2C>t3", "cards never come back from a foundation in this game"),
        (
            {"take_back": "stock-empty"},
            "f2C>t3",
            "cards come back from a foundation only once the stock is empty",
        ),
        ({}, "fAC>t3", "AC is not on top of a foundation"),
        ({"reserve": "anytime"}, "f2C>r", "a card from a foundation goes only to a column"),
        ({}, "t1>t3:2", "column 1 has fewer than 2 cards"),
        ({}, "t3>f", "column 3 is empty"),
        ({"reserve": "anytime"}, "r>f", "the reserve is empty"),
        ({"reserve": "anytime"}, "t1>r, r>t3:2", "the reserve has fewer than 2 cards"),
        ({"move_runs": False}, "t0>t3:2", "only one card moves at a time in this game"),
        ({}, "t2>t3:2", "the cards are not a run: 7D is not built on 5S"),
        ({}, "t0>f", "no foundation is ready for 7H"),
        ({"reserve": "anytime"}, "t1>r, t0>r", "the reserve is taken"),
        ({"reserve": "stock-empty"}, "t0>r", "the reserve opens only once the stock is empty"),
        ({"empty_column": "king"}, "t0>t3", "an empty column takes only rank K, not 7H"),
        ({}, "t1>t0", "8C does not go on 7H: it must be one rank lower and of the other colour"),
        ({"build": "any-suit"}, "t1>t0", "8C does not go on 7H: it must be one rank lower"),
        ({}, "t0>t1, t1>t0", "it repeats a position seen since the last deal"),
        ({}, "t1>t3", "it repeats a position seen since the last deal"),
    ],
)
def test_the_v0_reasons_never_change(changes, reply, reason):
    stock = 0 if reason == "the stock is empty" else 8
    env = started(position(Rules(**changes), "8S 7H", "8C", "5S 7D", foundations="2C", stock=stock))
    prompt, *_, info = env.step(reply)
    assert re.fullmatch(rf"Stopped: cannot play {reply.split()[-1]}(:1)?: {reason}\.", info["refusal"])
    assert info["refusal"] in prompt


@pytest.mark.parametrize("env_id", TEXT_IDS)
def test_deals_that_differ_only_in_the_stock_give_the_same_prompts_until_it_is_dealt(env_id):
    envs = [gym.make(env_id), gym.make(env_id)]
    seen = 8 * (envs[0].unwrapped.rules.opening_rows + 2)
    decks = [deck_of(5), stock_reordered(deck_of(5), seen)]
    prompts = [env.reset(options={"deck": deck})[0] for env, deck in zip(envs, decks, strict=True)]
    for _ in range(3):
        for _ in range(4):
            assert prompts[0] == prompts[1]
            move = listed_moves(prompts[0])[0].replace("deal", "t0>t0")
            prompts = [env.step(f"{move}, t0>t1:13")[0] for env in envs]
            if move == "t0>t0":
                break
        assert prompts[0] == prompts[1]
        prompts = [env.step("deal")[0] for env in envs]
    assert prompts[0] != prompts[1]


def test_the_space_has_room_for_the_longest_parts_of_a_prompt_together():
    space = gym.make(TITAN_TEXT).observation_space
    longest_move = len("t0>t1:13, ")
    table = 104 * 3 + 200
    feedback = 20 * longest_move + 300
    instructions = 200
    rules = max(map(len, EVERY_RULES_TEXT)) + 50  # with more ranks or rows
    assert rules + feedback + table + MAX_MOVES * longest_move + instructions < space.max_length
    assert all(text in space for text in EVERY_RULES_TEXT)
