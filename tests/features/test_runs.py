"""The scan of a position's runs, and the facts that are made from it."""

import pickle

import numpy as np
from support import DATA, board_of, position

from solitaire_agents.search.rating import NetworkValue
from solitaire_agents.storage.weights import load_weights
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.cards import Card, encode_card
from solitaire_env.engine.compiler import kernel
from solitaire_env.engine.rules import compile_rules
from solitaire_env.features.covers import ABSENT, MAX_COVER, card_covers
from solitaire_env.features.sparse import FACT_BUFFER, list_facts

GAME = position("titan", "6S 9D 8C 7H", "2C 5H", "6S", stock=0)


def set_of(names):
    return sum(1 << encode_card(Card.parse(name)) for name in names.split())


@kernel
def covers_of(buffer, card):
    return card_covers(buffer.runs, buffer.covers, card)


def test_the_scan_finds_each_run_and_the_cover_of_each_card():
    buffer = np.zeros(1, FACT_BUFFER)[0]
    list_facts(compile_rules(GAME.rules)[0], read_positions(GAME.rules, board_of(GAME))[0], buffer)
    runs = buffer["runs"]
    assert runs["starts"][:5].tolist() == [1, 3, 5, 6, 6]
    assert runs["cards"][1:6].tolist() == [*map(set_of, ("9D 8C 7H", "6S", "5H", "2C", "6S"))]
    covers = {name: covers_of(buffer, encode_card(Card.parse(name))) for name in ("6S", "8C")}
    assert covers == {"6S": (0, 1), "8C": (0, MAX_COVER)}
    assert covers_of(buffer, 0) == (ABSENT, ABSENT)


def test_a_value_that_was_pickled_with_the_fact_buffer_of_release_1_1_0_still_works():
    old_buffer = [
        ("facts", np.int16, (552,)),
        ("covers", np.int8, (53, 2)),
        ("homes", np.int8, (64, 9)),
        ("on_table", np.int8, (64,)),
        ("runs", np.int8, (104, 4)),
    ]
    value = NetworkValue(GAME.rules, load_weights(DATA / "formats-1" / "value.safetensors").tensors)
    expected = value(board_of(GAME))
    value._network = value._network._replace(buffer=np.zeros(1, np.dtype(old_buffer, align=True)))
    assert pickle.loads(pickle.dumps(value))(board_of(GAME)) == expected
