"""Reading files of puzzles."""

import json
from pathlib import Path

import pytest
from support import write_lines

from solitaire_agents import (
    load_puzzles,
)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"format": "solitaire-puzzle/2"}, "upgrade"),
        ({"board": [0] * 174}, ""),
        ({"board": []}, ""),
        ({"rules": {"ranks": 5}}, ""),
        ({"reference": ["r>f", "deal"]}, "not a round of legal moves"),
        ({"value_of_reference": 0}, "gains less"),
        ({"value_of_dealing": float("nan")}, "value_of_dealing"),
        ({"reference": []}, "not a round of legal moves"),
        ({"rules": {"rank": 13}}, "did you mean 'ranks'"),
        ({"seed": None}, "seed"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(puzzles, damage, cause):
    write_lines("puzzles", [puzzles[0].to_dict(), puzzles[1].to_dict() | damage])
    with pytest.raises(ValueError, match=f"puzzles, line 2: .*{cause}"):
        load_puzzles("puzzles")


def test_a_file_that_was_cut_short_is_refused(puzzles):
    Path("puzzles").write_text(json.dumps(puzzles[0].to_dict())[:-9])
    with pytest.raises(ValueError, match="ends in the middle of a puzzle"):
        load_puzzles("puzzles")
