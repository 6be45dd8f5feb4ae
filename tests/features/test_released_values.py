"""Every feature keeps its released value, bit for bit. Trained weights and the `Menu-v0` ids depend on it.

A digest here never changes. A new feature gets a new digest.
"""

import functools
import hashlib

import numpy as np
import pytest
from model import RANKS
from support import RELEASED_VARIANTS

from solitaire_env import (
    VARIANTS,
    Game,
    Rules,
    Simulator,
    SolitaireVectorEnv,
    card_tokens,
    move_features,
    position_features,
    split_menu,
)
from solitaire_env.board.candidates import find_candidates
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.rules import compile_rules
from solitaire_env.features.dense import BASIC, describe_moves, describe_positions
from solitaire_env.features.measures import MEASURES, column_cache, measure
from solitaire_env.features.sparse import FACT_BUFFER, list_facts

RULES = [
    *map(Rules.of, RELEASED_VARIANTS),
    Rules.of("titan", ranks=5),
    Rules.of("imperial-guards", ranks=4, take_back="anytime"),
]
GAMES = 6
STEPS = 160
ASCENDING = [rank + suit for rank in RANKS for suit in "CDHS" * 2]


def choices(step, counts):
    """For each game, the index of a move. It is usually 0, so that cards reach the foundations."""
    mixed = (step * 7919 + np.arange(GAMES) * 104729) ** 2 // 64
    return np.where(mixed % 3 == 0, mixed // 3 % counts, 0)


@functools.cache
def samples():
    """The rules, boards and masks of games played by a fixed rule, and of two games with tall columns."""
    found = []
    for rules in RULES:
        envs = SolitaireVectorEnv(GAMES, rules)
        boards, info = envs.reset(seed=0)
        history = []
        for step in range(STEPS):
            history.append((boards, info["action_mask"]))
            moves = find_candidates(rules, boards, info["action_mask"])
            chosen = moves.offsets[:-1] + choices(step, np.diff(moves.offsets))
            boards, *_, info = envs.step(moves.actions[chosen])
        found.append((rules, *map(np.concatenate, zip(*history, strict=True))))
    layouts = [f"t0: {' '.join(ASCENDING[:tall])}\nt1: {' '.join(ASCENDING[tall:])}" for tall in (60, 104)]
    simulator = Simulator("titan")
    tall = simulator.observe(simulator.from_games([Game.parse(layout, "titan") for layout in layouts]))
    return [*found, (VARIANTS["titan"], tall.observations, tall.masks)]


def masks_and_candidates():
    for rules, boards, masks in samples():
        yield masks
        for given in (masks, None):
            yield from find_candidates(rules, boards, given)[1:]
        yield from find_candidates(rules, boards, masks, also=masks.argmax(axis=1))[1:]


def basic_features():
    for rules, boards, masks in samples():
        moves = find_candidates(rules, boards, masks)
        yield describe_moves(rules, moves, BASIC)
        yield describe_positions(rules, moves.positions, BASIC)


def extended_move_features():
    for rules, boards, masks in samples():
        yield move_features(rules, boards, masks).features


def extended_position_features():
    for rules, boards, _ in samples():
        yield position_features(rules, boards).features


def measures():
    for rules, boards, _ in samples():
        cache = column_cache()
        for position in read_positions(rules, boards):
            values = np.empty(len(MEASURES), np.float32)
            measure(compile_rules(rules)[0], position, cache, values)
            yield values


def facts_in_order():
    buffer = np.zeros(1, FACT_BUFFER)[0]
    for rules, boards, _ in samples():
        for position in read_positions(rules, boards):
            count = list_facts(compile_rules(rules)[0], position, buffer)
            yield buffer["facts"][:count]


def menus():
    for rules in RULES:
        for size in (3, 16):
            envs = SolitaireVectorEnv(GAMES, rules, observation="menu", reward="shaped", menu_size=size)
            envs.reset(seed=0)
            for step in range(STEPS):
                observations, rewards, *_, info = envs.step(choices(step, size))
                yield from (observations, rewards, info["action_mask"])


def tokens():
    for _, boards, _ in samples():
        yield card_tokens(boards)


def names():
    rules, boards, masks = samples()[-1]
    menu = split_menu(np.zeros(177))
    for group in (
        move_features(rules, boards, masks).names,
        position_features(rules, boards).names,
        menu.row_names,
        menu.context_names,
        MEASURES,
    ):
        yield np.frombuffer(" ".join(group).encode(), np.uint8)


DIGESTS = {
    masks_and_candidates: "3ce405fefe1c337f",
    basic_features: "a591e3909a296f15",
    extended_move_features: "d53065a00b8f4346",
    extended_position_features: "e072330bf1b2cc28",
    measures: "81cf361557433623",
    facts_in_order: "b18a091df76bdd6e",
    menus: "d7b63ef57bf5aea0",
    tokens: "43009e9188b18229",
    names: "87394898fbffa3dd",
}


def digest_of(arrays):
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("values", DIGESTS)
def test_the_values_are_those_that_were_released(values):
    assert digest_of(values()) == DIGESTS[values]


def test_the_samples_exercise_every_move_feature():
    rows = np.concatenate(list(extended_move_features()))
    assert (rows.min(axis=0) < rows.max(axis=0)).all()
