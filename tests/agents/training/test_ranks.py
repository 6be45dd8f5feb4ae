"""One run on several processes: what it learns, what it listens on, and how it ends."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch
from own_networks import Everything
from support import SOLITAIRE, TINY, needs_gpu

from solitaire_agents import train_agent
from solitaire_agents.networks import ppo_loss
from solitaire_agents.storage.logs import read_curve
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.ranks import Ranks
from solitaire_env import Rules

pytestmark = pytest.mark.slow
SHORT = Rules.of("titan", ranks=5)
FLAGS = [f"--set={key}={value}" for key, value in TINY.items()]
ENDLESS = ["train", "titan", "--minutes", "10", "--out", "run", "--set=checkpoint_seconds=999", *FLAGS]


def saved_steps(run="run"):
    return load_weights(Path(run, "last.safetensors")).notes["steps"]


def wait_for_checkpoint(process, run="run"):
    while not Path(run, "last.safetensors").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)


@contextmanager
def started(command, **options):
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for one in (*psutil.Process(process.pid).children(recursive=True), process):
                one.kill()
        process.communicate()


def test_ranks_play_their_own_deals_with_the_same_weights_and_repeat_exactly():
    def loss(network, batch):
        with open(f"seen-{os.getpid()}", "a") as file:  # noqa: PTH123
            print(network.actor.weight.sum().item(), batch.observations.sum().item(), file=file)
        return ppo_loss(network, batch)

    points = []
    arguments = {
        "policy": Everything,
        "loss": loss,
        "steps": 1536,
        "overrides": TINY | {"ppo.batch_size": 256},
    }
    first = train_agent(SHORT, workers=2, callback=points.append, **arguments)
    ours, theirs = (
        [line.split() for line in path.read_text().splitlines()] for path in Path().glob("seen-*")
    )
    assert [weights for weights, _ in ours] == [weights for weights, _ in theirs]
    assert all(one[1] != other[1] for one, other in zip(ours, theirs, strict=True))
    assert [point["steps"] for point in points] == [512, 1024, 1536]
    assert load_weights(train_agent(SHORT, workers=2, **arguments)).digest() == load_weights(first).digest()
    assert not torch.distributed.is_initialized()


def test_an_error_in_a_workers_code_reaches_the_caller():
    caller = os.getpid()

    def loss(network, batch):
        return ppo_loss(network, batch) if os.getpid() == caller else 1 / 0

    with pytest.raises(ZeroDivisionError):
        train_agent(SHORT, steps=1, loss=loss, workers=2, overrides=TINY)
    assert not Path("runs").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_workers_listen_on_loopback_and_end_with_a_run_that_resumes(stop):
    size = 3 if stop == signal.SIGKILL else 2
    with started([*SOLITAIRE, *ENDLESS, f"--workers={size}"]) as process:
        wait_for_checkpoint(process)
        caller = psutil.Process(process.pid)
        workers = [one for one in caller.children() if "LokyProcess" in str(one.cmdline())]
        assert len(workers) == size - 1
        assert {link.laddr.ip for one in (caller, *workers) for link in one.net_connections()} == {
            "127.0.0.1"
        }
        time.sleep(0.5)
        if stop == signal.SIGKILL:
            workers[0].kill()
        else:
            os.killpg(process.pid, stop)
        errors = process.communicate(timeout=60)[1].splitlines()
    assert not any(worker.is_running() for worker in workers)
    if stop == signal.SIGKILL:
        assert (process.returncode, len(errors), "was killed" in errors[0]) == (2, 1, True), errors
    else:
        assert (process.returncode, len(errors)) == (128 + stop, 1), errors
        assert saved_steps() == read_curve(Path("run"))[-1]["steps"] > size * 256
    steps = saved_steps()
    workers = 2 if stop == signal.SIGKILL else 1
    train_agent("titan", out="run", steps=steps + 1, resume=True, workers=workers)
    assert saved_steps() == steps + workers * 256


@pytest.mark.usefixtures("running_workers")
def test_seeds_on_workers_obey_a_callback_in_this_process():
    seen = []

    def callback(point):
        seen.append((point["seed"], point["steps"]))
        return point["seed"] != 3

    arguments = {"steps": 768, "seeds": [3, 4], "workers": 2, "overrides": TINY}
    train_agent(SHORT, callback=callback, **arguments)
    assert sorted(seen) == [(3, 256), (4, 256), (4, 512), (4, 768)]
    with pytest.raises(ZeroDivisionError):
        train_agent(SHORT, callback=lambda _: 1 / 0, out="run", **arguments)
    assert {saved_steps(path.parent) for path in Path("run").glob("*/last.safetensors")} == {256}


@pytest.fixture
def two_machines():
    """Two network namespaces that are joined by a virtual cable, and can reach nothing else."""
    names = [f"solitaire-{os.getpid()}-{index}" for index in range(2)]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode
    ):
        pytest.skip("this needs iproute2, and the right to create network namespaces")
    try:
        commands = [
            f"netns add {names[1]}",
            f"-n {names[0]} link add cable type veth peer cable netns {names[1]}",
        ]
        for index, name in enumerate(names):
            commands += [f"-n {name} address add 10.9.0.{index + 1}/24 dev cable"]
            commands += [f"-n {name} link set {link} up" for link in ("lo", "cable")]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_torchrun_trains_on_two_machines_with_no_shared_folder_and_saves_when_either_is_stopped(two_machines):
    def on_machine(index):
        torchrun = f"-m torch.distributed.run --nnodes 2 --node-rank {index} --master-addr 10.9.0.1"
        command = ["ip", "netns", "exec", two_machines[index], sys.executable, *torchrun.split()]
        command += ["-m", "solitaire_agents", "train", "titan", "--out", "run", "--resume", "--minutes", "10"]
        return started(command, cwd=f"machine-{index}", env=os.environ | {"GLOO_SOCKET_IFNAME": "cable"})

    Path("machine-1").mkdir()
    run = train_agent("titan", steps=256, overrides=TINY | {"checkpoint_seconds": 999}, out="machine-0/run")
    with on_machine(0) as first, on_machine(1) as second:
        while saved_steps(run) == 256:
            assert (first.poll(), second.poll()) == (None, None)
            time.sleep(0.1)
        time.sleep(0.5)
        second.terminate()
        for process in (first, second):
            process.communicate(timeout=60)
    steps = [point["steps"] for point in read_curve(run)]
    assert steps == list(range(256, saved_steps(run) + 1, 512))
    assert (len(steps) > 2, list(Path("machine-1").iterdir())) == (True, [])


@needs_gpu
def test_nccl_averages_on_a_gpu_and_each_worker_needs_its_own(tmp_path):
    ranks = Ranks.on_loopback(tmp_path, 0, 1)
    assert ranks.mean(torch.arange(3.0, device="cuda")).tolist() == [0, 1, 2]
    ranks.close()
    with pytest.raises(ValueError, match="a GPU of its own"):
        train_agent(SHORT, steps=1, device="cuda", workers=torch.cuda.device_count() + 1, overrides=TINY)
