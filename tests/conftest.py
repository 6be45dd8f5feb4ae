import io
import os
import signal
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from hypothesis import settings
from loopback import confine_ray

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # Several test processes run in parallel.


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


@pytest.fixture(autouse=True)
def _default_signals():
    """A suite that is started in the background, or under nohup, inherits these signals as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def solitaire(capsys, monkeypatch):
    """Run a command line in this process."""
    from solitaire_agents.cli import main

    def run(line, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def short_validation(monkeypatch):
    """An untrained network wanders until the step limit, which takes most of the time of a tiny run."""
    monkeypatch.setattr("solitaire_agents.training.validation.MAX_EPISODE_STEPS", 10)


@pytest.fixture(scope="session")
def _worker_pool():
    from solitaire_agents.workers import open_pool

    with open_pool(2, None) as pool:
        yield pool


@pytest.fixture
def running_workers(_worker_pool, monkeypatch):
    """Make `workers=2` use two processes that tests share, since each takes seconds to start."""
    monkeypatch.setattr("solitaire_agents.workers._on_cores", lambda _: nullcontext(_worker_pool))


@pytest.fixture(scope="session")
def _ray_cluster(tmp_path_factory):
    import ray

    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        confine_ray(patch, home)
        cluster = ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=2**27)
    yield cluster.address_info["gcs_address"], home
    ray.shutdown()


@pytest.fixture
def ray_address(_ray_cluster, monkeypatch):
    """A real Ray cluster on loopback. Subprocesses that join it inherit the settings that keep it there."""
    address, home = _ray_cluster
    confine_ray(monkeypatch, home)
    return address
