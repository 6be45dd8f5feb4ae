"""`train_agent`: from settings to a run's folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_flag, require_extra

from ..signals import deferred_signals
from ..storage import runs
from ..storage.config import nest
from ..storage.files import StrPath, checking
from ..storage.training_deals import store_deals
from . import folders, launch, user_code
from .placement import open_placement
from .recipe import Recipe, Request, make_recipe
from .run import Run


def train_agent(
    rules: str | Rules,
    *,
    config: StrPath | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    seeds: Sequence[int] | None = None,
    device: str | None = None,
    policy: type | str | None = None,
    loss: Callable[..., Any] | str | None = None,
    deals: int | Iterable[int] | None = None,
    wrap_envs: Callable[[Any], Any] | str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    trust: bool = False,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> Path:
    """Train an agent, and return its run's folder for `evaluate_agent`. This needs the `train` extra.

    Args:
        config: A TOML file or a shipped config's name. The default suits the rules.
        steps: The run's length. With the same seed and workers, it gives the same weights on one machine.
        minutes: The run's length in wall-clock time, in place of `steps`.
        seed: The training seed.
        seeds: In place of `seed`: one run for each, in the folders `seed-N` of the folder returned.
        device: The torch device.
        policy: A subclass of `PolicyNetwork`, its `module:name`, or the name of a built-in network. The
            setting `ppo.policy_options` has the keywords of its constructor.
        loss: A function to use in place of `ppo_loss`, or its `module:name`.
        deals: The training deals to play: a range or a list of them, or a count of the first ones.
        wrap_envs: A function that wraps the batch of training games, or its `module:name`. It gets a vector
            env of tensors, and must keep its spaces. Validation plays the plain game.
        overrides: Settings that replace those of the config, as in `{"ppo.gamma": 0.99}`.
        out: The folder. The default is a new one under `runs`.
        resume: Continue from the last checkpoint in `out`, if there is one. If `out` is a folder of seeds,
            all of them continue, unless `seed` or `seeds` chooses some. Give `loss` and `wrap_envs` again.
        overwrite: Replace the run in `out`, or all of its seeds.
        trust: When resuming, import the network, the loss and the wrapper that the run's config names.
        workers: The number of processes, or −1 for one on each core. They train one run together, each on
            a GPU of its own if the device is CUDA. Several `seeds` train one in each process.
        ray: The address of a Ray cluster, for `seeds` or for a value's self-play. To train `seeds` there,
            its machines must share `out`.
        progress: Show a progress bar on stderr.
        callback: Called in this process with each point of the learning curve and its losses, and under
            `seeds` its `seed`. If it returns False, that run saves and stops; if it raises, the run saves
            first. It cannot be used where whole runs train on `ray`.
    """
    require_extra("train", "training")
    _check_arguments(seed, seeds, out, resume, overwrite, callback)
    if launch.is_torchrun_worker():
        return launch.work_under_torchrun()

    settings = {"steps": steps, "minutes": minutes, "seed": seed, "device": device and str(device)}
    code = {"policy": policy, "loss": loss, "wrap_envs": wrap_envs}
    changes, objects = _gather_changes(overrides or {}, settings | {"deals": deals}, code)
    request = Request(Rules.of(rules), config, changes, objects, resume, check_flag("trust", trust))
    root = Path(out) if out else None
    if root and resume and seeds is None:
        seeds = folders.seeds_to_resume(root, changes.get("seed"))
    recipes = _make_recipes(request, root, seeds)
    if root:
        folders.check_free(root, recipes, resume=resume, overwrite=overwrite)

    with open_placement(list(recipes.values()), workers, ray, progress, callback) as placement:
        # Nothing is created until a run can start, and nothing is removed until a trial run has trained.
        placement.try_out(replaces_a_run=bool(overwrite and root and folders.own_runs(root)))
        root = root or runs.new_run_folder(request.rules)
        with (
            folders.claimed(root, recipes, resume=resume, overwrite=overwrite),
            folders.stop_file(root) as stop,
            deferred_signals(stop.touch),
        ):
            todo = [
                Run(root.resolve() / name, recipe, stop, seeds is not None)
                for name, recipe in recipes.items()
            ]
            placement.train(todo, root)
    return root


def _check_arguments(
    seed: int | None,
    seeds: Sequence[int] | None,
    out: StrPath | None,
    resume: bool,
    overwrite: bool,
    callback: object,
) -> None:
    if resume and (overwrite or out is None):
        raise InputError("to resume, give the run's folder as `out`, and not `overwrite=True`")
    if seeds is not None:
        are_different = len(set(seeds)) == len(seeds)
        if seed is not None or len(seeds) == 0 or not are_different:
            raise InputError("give either one seed, or a list of different seeds")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function that takes a point of the curve, not {callback!r}")


def _gather_changes(
    overrides: Mapping[str, Any], settings: Mapping[str, Any], code: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """All changes to the config as nested tables, and the user's objects that they name."""
    given = {key: value for key, value in settings.items() if value is not None}
    given |= {f"ppo.{key}": value for key, value in code.items() if value is not None}
    changes = nest({**overrides, **given})
    if "deals" in changes:
        with checking("deals"):
            changes["deals"] = store_deals(changes["deals"])
    ppo = changes.get("ppo")
    if not isinstance(ppo, dict):
        return changes, {}
    names, objects = user_code.load_given({key: ppo[key] for key in user_code.SETTINGS if key in ppo})
    ppo.update(names)
    return changes, objects


def _make_recipes(request: Request, root: Path | None, seeds: Sequence[int] | None) -> dict[str, Recipe]:
    """The recipe of each run, by the name of its folder within `root`."""
    if seeds is None:
        return {"": make_recipe(request, root, None)}
    names = {runs.seed_folder(seed): seed for seed in seeds}
    return {name: make_recipe(request, root and root / name, seed) for name, seed in names.items()}
