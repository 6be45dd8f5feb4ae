import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from model import deck_of
from PIL import Image
from support import SOLITAIRE, read_lines, write_lines


def test_only_the_json_is_printed_on_stdout(solitaire):
    Path("chatty.py").write_text(
        "def act(observation, mask):\n    print('thinking')\n    return mask.argmax()"
    )
    result = solitaire("evaluate titan --agent chatty:act --one-game --deals 3 --max-steps 5 --json")
    figures = json.loads(result.out)
    assert (result.status, figures["deals"], figures["wins"], figures["win_rate"]) == (0, 3, 0, 0)
    assert figures["ci95"] == pytest.approx([0, 0.5615], abs=1e-4)
    assert figures["seconds"] > 0


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_the_module_scripts_run_the_commands(command, solitaire, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["script", "--help"])
    with pytest.raises(SystemExit):
        runpy.run_module(f"solitaire_agents.{command}", run_name="__main__")
    assert f"solitaire {command}" in capsys.readouterr().out


def test_rules_can_be_changed_for_any_command(solitaire):
    Path("short.toml").write_text("ranks = 5\n")
    for command in ("evaluate titan --agent greedy", "solve titan --nodes 99"):
        result = solitaire(f"{command} --deals 1 --rules short.toml --deal-when stuck --json")
        rules = json.loads(result.out)["rules"]
        assert (rules["ranks"], rules["deal_when"]) == (5, "stuck")
    assert solitaire("compare titan random --deals 1 --rules short.toml --markdown").out.startswith(
        "titan ranks=5"
    )
    assert "up 0/40" in solitaire("play titan --rules short.toml").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate titen --agent greedy", "did you mean 'titan'"),
        ("evaluate titan --agent gredy", "did you mean 'greedy'"),
        ("evaluate titan", "Missing option '--agent'"),
        ("evaluate titan --agent greedy --deals many", "Invalid value for '--deals'"),
        ("evaluate titan --agent greedy --deals 0", "deals must be"),
        ("evaluate titan --agent greedy --deals 1000000000", "100,000,000"),
        ("evaluate titan --agent greedy --workers 0", "workers must be"),
        ("evaluate titan --agent greedy --nodes 5", "does not search"),
        ("evaluate titan --agent greedy --observation onehot", "needs observation='board'"),
        ("evaluate titan --agent greedy --resume", "give the result file"),
        ("evaluate titan --agent greedy --decks none.txt", "none.txt: No such file"),
        ("evaluate titan --agent greedy --decks decks.txt", "decks.txt, line 3: 'ZZ' is not a card"),
        ("evaluate titan --agent greedy --decks huge.txt", "larger than the limit"),
        ("evaluate titan --agent greedy --rules rules.toml", "did you mean 'ranks'"),
        ("evaluate titan --agent greedy --rules decks.txt", "not valid TOML"),
        ("evaluate titan --agent greedy --rules empty.toml", "empty.toml is empty"),
        ("evaluate titan --agent nowhere:act", "no module nowhere"),
        ("evaluate titan --agent json:lods", "did you mean 'loads'"),
        ("evaluate titan --agent .", "not a run's folder"),
        ("evaluate titan --agent decks.txt", "cannot read weights"),
        ("evaluate giant --agent ppo", "ship only for"),
        ("evaluate titan --agent greedy --deal-list 1,2 --deals 2", "either --deals or --deal-list"),
        ("evaluate titan --agent greedy --deal-list none.txt", "none.txt: No such file"),
        ("evaluate titan --agent greedy --deal-list huge.txt", "larger than the limit"),
        ("evaluate titan --agent greedy --detail step", "KEY=TEXT"),
        ("evaluate titan --agent greedy --detail a=1 --detail a=2", "'a' is given twice"),
        ("compare titan mine=", "NAME=AGENT"),
        ("compare titan mine=none*.jsonl", "no file matches"),
        ("compare titan mine=random mine=greedy", "'mine' is given twice"),
        ("evaluate titan --agent random --menu-size 4", "menu_size is for observation='menu'"),
        ("evaluate titan --agent random --observation menu --menu-size 0", "menu_size must be"),
        ("solve titan --seconds 1 --nodes 1", "either seconds or nodes"),
        ("solve titan --seconds nan", "positive"),
        ("train titan --steps 5 --minutes 1", "either steps or minutes"),
        ("train titan --set ppo.gama=1", "did you mean 'gamma'"),
        ("train titan --set ppo.gamma=2", "ppo.gamma: Input should be less"),
        ("train titan --set ppo.entropy=some", "ppo.entropy.0: Input should be a valid number"),
        ("train titan --config mpl", "did you mean 'mlp'"),
        ("train titan --seeds a,b", "integers"),
        ("train titan --out .", "not a run's folder"),
        ("compare random greedy", "name the variant"),
        ("compare titen random", "did you mean 'titan'"),
        ("replay decks.txt --check", "line 1: expected one JSON object"),
        ("replay future.jsonl", "upgrade solitaire-env"),
        ("export future.jsonl ../up-v0", "not a Minari dataset id"),
        ("play titan --deal -1", "deal number"),
    ],
)
def test_a_usage_error_prints_one_line_and_exits_with_status_2(solitaire, line, cause):
    Path("decks.txt").write_text(" ".join(deck_of(0)) + "\n\nZZ\n")
    Path("rules.toml").write_text("rank = 5")
    Path("empty.toml").touch()
    Path("future.jsonl").write_text('{"format": "solitaire-results/99"}\n')
    with Path("huge.txt").open("wb") as sparse:
        sparse.truncate(2**31 + 1)
    result = solitaire(line)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [
        ("train titan", "torch", "train"),
        ("evaluate titan --agent random --ray auto", "ray", "ray"),
        ("compare titan random --plot a.png", "matplotlib", "plot"),
        ("export a.jsonl a-v0", "minari", "minari"),
    ],
)
def test_a_missing_extra_names_the_install_command(solitaire, monkeypatch, line, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    result = solitaire(line)
    assert result.status == 2
    assert f'pip install "solitaire-env[{extra}]"' in result.err


def test_replay_audits_a_file_prints_a_game_and_writes_a_gif(solitaire):
    solitaire("evaluate titan --agent greedy --deals 2 --max-steps 6 --out games.jsonl")
    assert solitaire("replay games.jsonl --check").status == 0
    header, first, second = read_lines("games.jsonl")
    shown = [
        line.split("last ")[1]
        for line in solitaire("replay games.jsonl --deal 1").out.splitlines()
        if "last " in line
    ]
    assert shown == second["moves"]
    solitaire("replay games.jsonl --gif game.gif")
    assert Image.open("game.gif").n_frames == 7
    assert "exists" in solitaire("replay games.jsonl --gif game.gif").err
    write_lines("games.jsonl", [header, first | {"outcome": "won"}, second])
    assert solitaire("replay games.jsonl --check").status == 1


def test_an_internal_error_keeps_its_traceback(solitaire, monkeypatch):
    monkeypatch.setattr("solitaire_env.Game.legal_moves", lambda _: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        solitaire("evaluate titan --agent random --deals 1")


@pytest.mark.slow
def test_suits_are_letters_where_the_terminal_has_no_symbols():
    code = (
        "import solitaire_env as s; env = s.SolitaireEnv(render_mode='human'); env.reset(options={'deal': 0})"
    )
    for arguments in (["-c", code], ["-m", "solitaire_agents", "play", "titan", "--deal", "0"]):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        result = subprocess.run([sys.executable, *arguments], input=b"", capture_output=True, env=environment)
        assert b"3D    8S    JC" in result.stdout


@pytest.mark.slow
def test_a_disabled_jit_is_reported_in_one_line():
    line = "evaluate titan --agent random --deals 1"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run([*SOLITAIRE, *line.split()], capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "NUMBA_DISABLE_JIT" in result.stderr
