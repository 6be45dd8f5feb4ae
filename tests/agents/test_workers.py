"""Workers that fail, and machines that lack a tool."""

import os
import subprocess
import sys
import time
from contextlib import nullcontext
from importlib.metadata import requires
from pathlib import Path

import pytest
from support import SOLITAIRE

from solitaire_agents import AgentError, evaluate_agent
from solitaire_agents.workers import Pool


def run_with_workers(source):
    Path("mine.py").write_text(source)
    line = "evaluate titan --agent mine:act --deals 40 --workers 2"
    no_tools = os.environ | {"PATH": ""}
    return subprocess.run(
        [*SOLITAIRE, *line.split()], capture_output=True, text=True, timeout=60, env=no_tools
    )


@pytest.mark.slow
def test_workers_are_stopped_without_pgrep():
    assert any(need.startswith("psutil") and "extra" not in need for need in requires("solitaire-env"))
    assert run_with_workers("def act(observations, masks): return 1 / 0").returncode == 2


@pytest.mark.slow
def test_a_killed_worker_gives_one_line():
    result = run_with_workers("import os\ndef act(observations, masks): os.kill(os.getpid(), 9)")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "a worker process was killed" in result.stderr


@pytest.mark.xdist_group("ray")
@pytest.mark.slow
def test_no_ray_task_goes_on_after_an_error(ray_address, tmp_path):
    def agent(observations, masks):
        if observations[0, 0] == 10:  # the 3D that deal 0 begins with
            raise RuntimeError
        for _ in range(140):
            with (tmp_path / "beats").open("a") as beats:
                beats.write(".")
            time.sleep(0.05)

    with pytest.raises(AgentError, match="RuntimeError"):
        evaluate_agent("titan", agent, deals=8, ray=ray_address)
    (tmp_path / "beats").touch()
    beats = (tmp_path / "beats").read_text()
    time.sleep(1)
    assert (tmp_path / "beats").read_text() == beats


@pytest.mark.slow
def test_a_worker_ends_with_a_command_that_is_not_reported_as_its_parent():
    """On Windows, a process's parent id does not change when the parent is killed."""
    command = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    code = f"from solitaire_agents.workers import _follow_parent; _follow_parent({command.pid}); "
    code += "print(input(), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with command, subprocess.Popen([sys.executable, "-c", code], **pipes) as worker:
        worker.stdin.write("alive\n")
        assert worker.stdout.readline() == "alive\n"
        command.kill()
        assert worker.wait(timeout=60) == 1


@pytest.mark.parametrize(("workers", "jobs"), [(1, 4), (2, 8), (64, 334), (4096, 1000)])
def test_every_worker_gets_several_jobs(workers, jobs, monkeypatch):
    sizes = []

    def map_here(work, given):
        for job in given:
            sizes.append(len(job))
            yield work(job)

    monkeypatch.setattr(
        "solitaire_agents.evaluation.runner.open_pool", lambda *_: nullcontext(Pool(map_here, workers))
    )
    evaluate_agent("titan", "random", deals=1000, split="validation", max_episode_steps=1, workers=workers)
    assert (len(sizes), sum(sizes)) == (jobs, 1000)
