"""Constants, Hypothesis strategies and helper functions that several test modules use."""

import importlib
import json
import random
import re
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import pytest
from hypothesis import strategies as st
from model import RANKS, deck_of

from solitaire_env import Game, Rules, Simulator
from solitaire_env.engine.compiler.cache import _digest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
_REGISTERED = [env_id for env_id in gym.registry if env_id.startswith("solitaire/")]
TEXT_IDS = [env_id for env_id in _REGISTERED if "Text" in env_id]
ALL_IDS = [env_id for env_id in _REGISTERED if env_id not in TEXT_IDS]  # Their observations are arrays.
MENU_IDS = [env_id for env_id in ALL_IDS if "Menu" in env_id]
IDS = [env_id for env_id in ALL_IDS if env_id not in MENU_IDS]
RELEASED_VARIANTS = ("titan", "imperial-guards", "imperial-guards-classic", "miss-milligan", "giant")
"""The variants that the stored digests and recordings cover. A new variant does not change those."""
TITAN = "solitaire/Titan-v0"
TITAN_TEXT = "solitaire/TitanText-v0"
SOLITAIRE = [sys.executable, "-m", "solitaire_agents"]
needs_gpu = pytest.mark.skipif("not __import__('torch').cuda.is_available()", reason="there is no CUDA GPU")
TINY = {
    "ppo.games": 16,
    "ppo.rollout_steps": 16,
    "ppo.batch_size": 128,
    "ppo.boost_steps": 0,
    "validation.deals": 4,
    "validation.times": 1,
}

WHEN = st.sampled_from(["never", "anytime", "stock-empty"])
ANY_RULES = st.integers(2, 13).flatmap(
    lambda ranks: st.builds(
        Rules,
        ranks=st.just(ranks),
        opening_rows=st.integers(1, min(ranks - 1, 4)),
        build=st.sampled_from(["alternate-colour", "any-suit"]),
        move_runs=st.booleans(),
        empty_column=st.sampled_from(["any", "king"]),
        reserve=WHEN,
        take_back=WHEN,
        deal_when=st.sampled_from(["anytime", "stuck"]),
    )
)


@st.composite
def any_positions(draw, rules=ANY_RULES):
    """Any game that `Game.parse` accepts, with extremes that play seldom reaches, such as one tall column."""
    rules = draw(rules)
    rng = random.Random(draw(st.integers(0, 2**32)))
    highest = draw(st.sampled_from([0, 2, rules.ranks]))
    tops = [(rng.randint(0, highest), suit) for suit in "CDHS" * 2]
    cards = [RANKS[rank] + suit for top, suit in tops for rank in range(top, rules.ranks)]
    order = draw(st.sampled_from(["shuffled", "long runs", "no runs"]))
    rng.shuffle(cards)
    if order == "long runs":
        suits = ["CD", "DC", "HS", "SH"]  # Each pair of suits alternates in colour.
        runs = [RANKS[rank] + pair[rank % 2] for pair in suits * 2 for rank in reversed(range(rules.ranks))]
        for card in (Counter(runs) - Counter(cards)).elements():
            runs.remove(card)
        cards = runs
    elif order == "no runs":
        cards.sort(key=lambda card: RANKS.index(card[0]))
    rows = min(rules.ranks - rules.opening_rows, len(cards) // 8)
    stock = [cards.pop() for _ in range(8 * draw(st.sampled_from([0, rng.randint(0, rows), rows])))]
    may_reserve = rules.reserve == "anytime" or (rules.reserve == "stock-empty" and not stock)
    reserve = cards.pop() if cards and may_reserve and draw(st.booleans()) else ""
    extremes = [0, 1, len(cards) - 1, len(cards)]
    choices = draw(st.sampled_from([extremes, range(len(cards) + 1), range(0, len(cards) + 1, rules.ranks)]))
    ends = [0, *sorted(max(rng.choice(choices), 0) for _ in range(7)), len(cards)]
    lines = [f"t{n}: {' '.join(cards[ends[n] : ends[n + 1]])}" for n in range(8)]
    lines += [f"reserve: {reserve}", f"stock: {' '.join(stock)}"]
    lines += ["foundations: " + " ".join(RANKS[top - 1] + suit for top, suit in tops if top)]
    return Game.parse("\n".join(lines), rules)


def position(rules, *columns, reserve="", foundations="", stock=8):
    """A game with these columns, starting at t0.

    Of the other cards, the lowest `stock` form the stock. The rest go to t7, with a King on top.
    """
    tops = foundations.split()
    on_foundations = [rank + top[1] for top in tops for rank in RANKS[: RANKS.index(top[0]) + 1]]
    named = " ".join([*columns, reserve]).split() + on_foundations
    rest = sorted((Counter(deck_of(0)) - Counter(named)).elements(), key=lambda card: RANKS.index(card[0]))
    lines = [f"t{n}: {column}" for n, column in enumerate(columns)]
    lines += [f"t7: {' '.join(rest[stock:])}", f"reserve: {reserve}", f"foundations: {foundations}"]
    return Game.parse("\n".join(lines), rules)


def board_of(game):
    sim = Simulator(game.rules)
    return sim.observe(sim.from_games([game])).observations[0]


def legal(game):
    return {str(move) for move in game.legal_moves()}


def offered(env, info):
    """The moves that the action mask allows, as text."""
    return {str(env.unwrapped.moves[action]) for action in info["action_mask"].nonzero()[0]}


def listed_moves(prompt):
    """The legal moves that a text env's prompt lists."""
    found = re.search("^Legal moves now: (.*)", prompt, re.MULTILINE)
    return found[1].split(", ") if found else []


def action_of(env, text):
    return [str(move) for move in env.unwrapped.moves].index(text)


def all_cards(game):
    stock = str(game).splitlines()[-1].split()[1:]
    return sorted([*map(str, chain(*game.tableau, *game.foundations, game.reserve)), *stock])


def stock_reordered(deck, seen):
    """The deck with all but its first `seen` cards in reverse order."""
    return deck[:seen] + deck[seen:][::-1]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


def snippets(markdown):
    return re.findall(r"^```python\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL)


@contextmanager
def import_afresh(name):
    """Import a module of the working folder as a new process would, without the time to start one."""
    _digest.cache_clear()
    importlib.invalidate_caches()
    with (
        patch.object(sys, "path", [str(Path.cwd()), *sys.path]),
        patch.object(sys, "dont_write_bytecode", True),
    ):
        try:
            yield importlib.import_module(name)
        finally:
            for loaded in [one for one in sys.modules if one.partition(".")[0] == name.partition(".")[0]]:
                del sys.modules[loaded]


def run_python(code, **options):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
