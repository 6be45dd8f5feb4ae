"""Finished games survive any interruption, and only one process writes a result file at a time."""

import gzip
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from model import deck_of
from support import SOLITAIRE, read_lines, write_lines

from solitaire_agents import Agent, AgentError, check_results, evaluate_agent, load_results, make_agent
from solitaire_env import Rules

evaluate = partial(evaluate_agent, Rules.of("titan", ranks=6), out="games.jsonl", max_episode_steps=30)


@pytest.mark.slow
def test_a_second_writer_is_rejected_until_the_first_has_exited(solitaire):
    path = Path("new/games.jsonl")
    line = f"evaluate titan --agent random --out {path}"
    process = subprocess.Popen([*SOLITAIRE, *line.split(), "--deals", "1000000"])
    try:
        while process.poll() is None and not path.exists():
            time.sleep(0.01)
        for flag in ("--overwrite", "--resume"):
            result = solitaire(f"{line} --deals 2 {flag}")
            assert result.status == 2
            assert "another command is writing" in result.err
    finally:
        process.kill()
        process.wait()
    assert solitaire(f"{line} --deals 2 --overwrite").status == 0
    assert [game["deal"] for game in read_lines(path)[1:]] == [0, 1]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_a_write_that_fails_names_the_file():
    code = """
import resource, sys
from solitaire_agents.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
main("evaluate titan --agent random --deals 50 --out games.jsonl".split())
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "solitaire: error: games.jsonl: File too large\n")


def first_allowed(observations, masks):
    return masks.argmax(axis=1)


def test_resuming_keeps_the_versions_that_began_the_file():
    evaluate("random", deals=2)
    header, *games = read_lines("games.jsonl")
    write_lines("games.jsonl", [header | {"versions": {"solitaire-env": "1.0.0"}}, *games])
    evaluate("random", deals=3, resume=True)
    assert read_lines("games.jsonl")[0]["versions"] == {"solitaire-env": "1.0.0"}


LIMIT = {"max_episode_steps": 220}  # Six of the first ten games of `greedy` end sooner.


def flaky(started, fails_with=None, fails_after=None, rules="titan"):
    """Return a `greedy` agent that lists its games' seeds in `started`, and raises at step `fails_after`."""

    class Flaky(Agent):
        steps = 0

        def start(self, game, seed):
            started.append(seed)

        def act(self, observations, masks, games):
            if self.steps == fails_after:
                raise fails_with
            self.steps += 1
            return greedy.act(observations, masks, games)

    greedy = make_agent("greedy", rules)
    return Flaky


def stored_lines(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if path.endswith(".gz") else data).splitlines()


@pytest.mark.parametrize(
    ("failure", "out", "options"),
    [
        (TimeoutError, "games.jsonl", {}),
        (KeyboardInterrupt, "games.jsonl.gz", {}),
        (TimeoutError, "games.jsonl", {"wrap": lambda env: env}),
        (TimeoutError, "games.jsonl", {"decks": [deck_of(deal % 9) for deal in range(10)]}),
    ],
)
def test_finished_games_survive_failures_and_are_not_played_again(failure, out, options):
    play = partial(evaluate_agent, "titan", deals=10, resume=True, check_agent=False, **LIMIT, **options)
    whole = play(flaky([]), out="whole.jsonl")
    lengths = sorted({game["length"] for game in whole.records()})
    for steps in (lengths[1], lengths[-2]):
        with pytest.raises((AgentError, KeyboardInterrupt)):
            play(flaky([], failure, steps), out=out)
        finished = [game for game in whole.records() if game["length"] <= steps]
        assert load_results(out).records() == finished
        assert check_results(out).fault_count == 1
    started = []
    assert play(flaky(started), out=out, batch_size=1).records() == whole.records()
    assert len(started) == 10 - len(finished)
    assert stored_lines(out)[1:] == stored_lines("whole.jsonl")[1:]


@pytest.mark.parametrize(("name", "workers"), [("SIGHUP", 1), ("SIGKILL", 2)])
@pytest.mark.slow
def test_a_game_is_on_disk_when_it_ends(name, workers):
    Path("mine.py").write_text(f"""
import os, signal
import solitaire_agents, solitaire_env
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Without the command's handler, nothing is cleaned up.
greedy = solitaire_agents.make_agent("greedy", solitaire_env.Rules(ranks=4))
def act(observations, masks):
    if len(masks) <= 3:
        os.killpg(0, signal.{name})
    return greedy.act(observations, masks, None)
""")
    Path("short.toml").write_text("ranks = 4")
    line = "evaluate titan --rules short.toml --agent mine:act --name mine --deals 80 --batch-size 10"
    line += f" --max-steps 100 --workers {workers}"
    killed = subprocess.run([*SOLITAIRE, *line.split(), "--out", "games.jsonl.gz"], start_new_session=True)
    assert killed.returncode == -getattr(signal, name)
    stored = load_results("games.jsonl.gz").deals
    assert stored >= 7
    started = []
    rules = Rules(ranks=4)
    agent = flaky(started, rules=rules)
    play = partial(evaluate_agent, rules, agent, name="mine", deals=80, max_episode_steps=100)
    resumed = play(out="games.jsonl.gz", resume=True, check_agent=False)
    assert len(started) == 80 - stored
    assert resumed.records() == load_results("games.jsonl.gz").records() == play().records()
    assert not list(Path().glob(".*"))


def test_the_games_of_a_machine_that_cannot_reach_the_file_are_stored_by_the_caller(monkeypatch):
    monkeypatch.setattr("solitaire_agents.storage.lines.Journal.is_reachable", False)
    assert evaluate("random", deals=9, batch_size=4).records() == load_results("games.jsonl").records()


def test_a_failed_extension_leaves_the_file_finished_and_keeps_its_games():
    play = partial(evaluate_agent, "titan", out="games.jsonl", resume=True, **LIMIT)
    play(flaky([]), deals=2)
    before = Path("games.jsonl").read_bytes()
    whole = play(flaky([]), deals=10, out="whole.jsonl")
    lengths = sorted(game["length"] for game in whole.records()[2:])
    for steps in (0, lengths[3]):
        with pytest.raises(AgentError):
            play(flaky([], TimeoutError, steps), deals=10, check_agent=False)
        assert Path("games.jsonl").read_bytes() == before
    started = []
    play(flaky(started), deals=10)
    assert len(started) == 4 + sum(length > steps for length in lengths)  # Four games check the agent.
    assert sorted(path.name for path in Path().iterdir()) == ["games.jsonl", "whole.jsonl"]
    assert read_lines("games.jsonl")[1:] == read_lines("whole.jsonl")[1:]


def test_the_extension_of_a_replaced_file_is_not_used():
    unsaved = partial(evaluate_agent, "titan", name="mine", **LIMIT)
    play = partial(unsaved, out="games.jsonl", resume=True, check_agent=False)
    play(flaky([]), deals=2)
    shortest = min(game["length"] for game in unsaved("greedy", deals=range(2, 6)).records())
    with pytest.raises(AgentError):
        play(flaky([], TimeoutError, shortest), deals=6)
    assert Path(".extended.games.jsonl").exists()
    play(first_allowed, deals=2, out="other.jsonl")
    Path("other.jsonl").replace("games.jsonl")
    assert play(first_allowed, deals=6).records() == unsaved(first_allowed, deals=6).records()


@pytest.mark.xdist_group("ray")
@pytest.mark.parametrize("on_ray", [False, True])
@pytest.mark.slow
def test_the_finished_games_of_every_worker_survive_a_failure(on_ray, request, tmp_path):
    class Stalls(Agent):
        """The first batch raises once both it and the second batch have finished one of their two games."""

        def act(self, observations, masks, games):
            vars(self).setdefault("is_first", observations[0, 0] == 10)  # Deal 0 begins with the 3D.
            if len(games) == 2:
                return masks.argmax(axis=1)
            if not self.is_first:
                (tmp_path / "waiting").touch()
            for _ in range(1200):
                time.sleep(0.05)
                if self.is_first and (tmp_path / "waiting").exists():
                    break
            raise TimeoutError

    where = {"ray": request.getfixturevalue("ray_address")} if on_ray else {"workers": 2}
    play = partial(evaluate_agent, "titan", deals=16, name="mine", out="games.jsonl")
    with pytest.raises(AgentError, match="TimeoutError"):
        play(Stalls, **where)
    assert [game["deal"] // 2 for game in read_lines("games.jsonl")[1:3]] == [0, 1]
    assert play(first_allowed, resume=True).records() == play(first_allowed, out=None).records()
    assert sorted(path.name for path in Path().iterdir()) == ["games.jsonl", "waiting"]


@pytest.mark.parametrize("flag", ["resume", "overwrite"])
def test_writing_through_a_symbolic_link_changes_the_file_that_it_points_to(flag):
    real = Path("folder/real.jsonl.gz")
    evaluate("random", deals=2, out=real)
    Path("games.jsonl").symlink_to(real)
    evaluate("random", deals=4, **{flag: True})
    assert Path("games.jsonl").is_symlink()
    assert len(stored_lines(str(real))) == 1 + 4
    assert list(real.parent.iterdir()) == [real]


def test_a_stale_directory_cache_neither_fails_nor_leaves_the_file_unsorted(monkeypatch):
    """On NFS, a file that another machine has renamed can seem to exist for some seconds."""
    expected = evaluate("random", deals=9, max_episode_steps=300, out="expected.jsonl")
    lengths = [game["length"] for game in expected.records()]
    assert lengths != sorted(lengths)
    exists = Path.exists
    monkeypatch.setattr(Path, "exists", lambda path: ".start" in path.name or exists(path))
    evaluate("random", deals=9, max_episode_steps=300)
    assert read_lines("games.jsonl") == read_lines("expected.jsonl")


@pytest.fixture
def signalling_agent(monkeypatch):
    """Return a function that makes `signalling:act` raise a signal once a game of its batch has ended."""

    def install(number):
        def act(observations, masks):
            if len(masks) < 6:
                signal.raise_signal(number)
            return masks.argmax(axis=1)

        monkeypatch.setitem(sys.modules, "signalling", SimpleNamespace(act=act))

    return install


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_command_with_its_games_stored_and_says_how_to_resume(
    solitaire, signalling_agent, number
):
    signalling_agent(number)
    result = solitaire("evaluate titan --agent signalling:act --deals 6 --out games.jsonl")
    assert (result.status, "--resume" in result.err) == (128 + number, True)
    assert 0 < load_results("games.jsonl").deals < 6
    assert [path.name for path in Path().iterdir()] == ["games.jsonl"]


def test_a_command_under_nohup_ignores_sighup(solitaire, signalling_agent):
    signalling_agent(signal.SIGHUP)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert solitaire("evaluate titan --agent signalling:act --deals 6").status == 0
