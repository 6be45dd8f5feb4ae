"""Games as text and as pictures, in each render mode."""

import base64
import io

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from support import IDS, TITAN, action_of, position

from solitaire_env import Game, SolitaireEnv

GOLD = (255, 226, 122)


def rendered(mode, game, *moves):
    env = SolitaireEnv(game.rules, render_mode=mode)
    env.reset(options={"game": game})
    for move in moves:
        env.step(action_of(env, move))
    return env.render()


def test_text_is_aligned_and_marks_the_last_move():
    game = Game.parse(
        "foundations: KC KC KD KD KH JH KS JS\nt0: KH\nt2: KS QH\nreserve: QS", "imperial-guards"
    )
    assert rendered("ansi", game, "r>t0:1").splitlines() == [
        "stock 0   up 100/104   last r>t0:1",
        "f  K♣    K♣    K♦    K♦    K♥    J♥    K♠    J♠",
        "r  --",
        "",
        "   t0    t1    t2    t3    t4    t5    t6    t7",
        "   K♥          K♠",
        "   Q♠*         Q♥",
    ]
    assert "Q♥*" in rendered("ansi", game, "t2>f").splitlines()[1]


def test_text_is_coloured_only_on_a_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in rendered("ansi", Game(deal=0))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "\x1b[31m3♦" in rendered("ansi", Game(deal=0))


@pytest.mark.parametrize("env_id", IDS)
def test_frames_keep_one_size_and_mark_the_last_move(env_id):
    rules = gym.make(env_id).unwrapped.rules
    frames = [
        rendered("rgb_array", Game(rules, deal=0)),
        rendered("rgb_array", position(rules, "AH", stock=0), "t0>f"),
    ]
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((848, 800, 3), "uint8")}
    assert [(frame[40:136] == GOLD).all(axis=2).sum() > 2000 for frame in frames] == [False, True]


def test_human_mode_shows_each_step(capsys):
    env = gym.make(TITAN, render_mode="human")
    env.reset(seed=0)
    env.step(1152)
    assert [line[:8] for line in capsys.readouterr().out.splitlines() if "stock" in line] == [
        "stock 80",
        "stock 72",
    ]


def test_a_batch_renders_each_game():
    envs = gym.make_vec(TITAN, 2, render_mode="ansi")
    envs.reset(options={"deal": [0, 1]})
    envs.step([1152, 1152])
    assert envs.render() == tuple(rendered("ansi", Game(deal=deal), "deal") for deal in (0, 1))


def test_a_game_displays_itself_in_jupyter():
    picture = Image.open(io.BytesIO(Game(deal=0)._repr_png_()))
    assert np.array_equal(picture, rendered("rgb_array", Game(deal=0)))


@pytest.mark.slow
def test_human_mode_updates_one_picture_in_a_notebook():
    nbclient = pytest.importorskip("nbclient")
    from nbformat.v4 import new_code_cell, new_notebook

    code = "import solitaire_env\nenv = solitaire_env.SolitaireEnv(render_mode='human')\n"
    notebook = new_notebook(cells=[new_code_cell(code + "env.reset(options={'deal': 0}); env.step(1152);")])
    [output] = nbclient.NotebookClient(notebook).execute().cells[0].outputs
    picture = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"])))
    assert np.array_equal(picture, rendered("rgb_array", Game(deal=0), "deal"))
