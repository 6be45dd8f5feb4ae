"""`train_agent`: from settings to a run's folder. Torch is imported only after the settings are checked."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, require_extra
from solitaire_env.engine.rules import describe_rules, nearest_variant

from ..storage import runs
from ..storage.config import Config, load_config
from ..storage.files import LOCK, StrPath, locked, locked_resumable
from ..storage.runs import CONFIG, FILES, START, STOP, Recipe, is_run
from ..storage.weights import LAST, Architecture, architecture_of, find_weights
from ..workers import Pool, deferred_signals, open_pool

_MAY_CHANGE_ON_RESUME = {"steps", "minutes", "device", "threads", "checkpoint_seconds"}


def train_agent(
    rules: str | Rules,
    *,
    config: StrPath | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    seeds: Sequence[int] | None = None,
    device: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> Path:
    """Train an agent, and return its run's folder for `evaluate_agent`. This needs the `train` extra.

    Args:
        config: A TOML file or a shipped config's name. The default suits the rules.
        steps: The run's length. With the same seed, it gives the same weights on one machine.
        minutes: The run's length in wall-clock time, in place of `steps`.
        seed: The training seed.
        seeds: In place of `seed`: one run for each, in the folders `seed-N` of the folder returned.
        device: The torch device.
        overrides: Settings that replace those of the config, as in `{"ppo.gamma": 0.99}`.
        out: The folder. The default is a new one under `runs`.
        resume: Continue from the last checkpoint in `out`, if there is one. If `out` is a folder of seeds,
            all of them continue, unless `seed` or `seeds` chooses some.
        overwrite: Replace the run in `out`, or all of its seeds.
        workers: The number of processes, or −1 for one on each core. Several `seeds` train one in each
            process. A single run of a value spreads its self-play over them, with the same weights for
            any number.
        ray: The address of a Ray cluster, to use in place of `workers`. To train `seeds` there, its machines
            must share `out`.
        progress: Show a progress bar on stderr.
        callback: Called with each point of the learning curve, which under `seeds` also has its `seed`.
            If it returns False, that run saves and stops; if it raises, the run saves first. It is called
            in this process, so it cannot be used where whole runs train on `workers` or `ray`.
    """
    require_extra("train", "training")
    if resume and (overwrite or out is None):
        raise InputError("to resume, give the run's folder as `out`, and not `overwrite=True`")
    if seeds is not None and (seed is not None or not 0 < len(set(seeds)) == len(seeds)):
        raise InputError("give either one seed, or a list of different seeds")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function that takes a point of the curve, not {callback!r}")
    given = {"steps": steps, "minutes": minutes, "seed": seed, "device": device and str(device)}
    changes = dict(overrides or {}) | {key: value for key, value in given.items() if value is not None}
    rules = Rules.of(rules)
    root = Path(out) if out else None
    if root and resume and seeds is None:
        seeds = _seeds_to_resume(root, changes.get("seed"))
    asked = {"": changes} if seeds is None else {runs.seed_folder(n): changes | {"seed": n} for n in seeds}
    recipes = {name: _plan(root and root / name, rules, config, own, resume) for name, own in asked.items()}
    first = next(iter(recipes.values()))
    spreads_games = len(recipes) == 1 and first.config.algorithm == "value"
    trains_here = spreads_games or (workers == 1 and ray is None)
    if callback is not None and not trains_here:
        raise InputError("a callback is called in this process, so it cannot be used with workers or ray")
    if root:
        _check_free(root, list(recipes), resume=resume, overwrite=overwrite)
    from .loop import dry_run, run_training

    with ExitStack() as stack:
        pool = stack.enter_context(open_pool(workers, ray))
        run_pool = Pool() if spreads_games else pool
        game_pool = pool if spreads_games else None
        # Nothing is created until a run can start, and nothing is removed until a trial run has trained.
        replaces = bool(overwrite and root and _own_runs(root))
        list(run_pool.map(partial(dry_run, train=replaces), [first]))
        root = root or runs.new_run_folder(rules)
        old = _own_runs(root) if overwrite else []
        new = [root / name for name in recipes]
        for folder in dict.fromkeys([root, *old, *new]):
            folder.resolve().mkdir(parents=True, exist_ok=True)
            stack.enter_context((locked_resumable if folder == root else locked)(folder))
        _check_free(root, list(recipes), resume=resume, overwrite=overwrite)  # Again, now under the locks.
        for name, recipe in recipes.items():
            if resume and is_run(root / name):
                runs.write_config(root / name, recipe.config)
            else:
                runs.create_run(root / name, recipe)
        for folder in old:
            if folder not in new:
                runs.remove_run(folder)
        stop = stack.enter_context(deferred_signals(root.resolve() / STOP))

        def report(seed: int, point: dict[str, Any]) -> object:
            return callback and callback(point if seeds is None else point | {"seed": seed})

        shows = progress and trains_here
        work = partial(run_training, stop=stop, show_progress=shows, callback=report, pool=game_pool)
        list(run_pool.map(work, [(root.resolve() / name, recipe) for name, recipe in recipes.items()]))
    return root


def _own_runs(root: Path) -> list[Path]:
    """The runs that training with `root` as its output has made."""
    seeds = [root / runs.seed_folder(seed) for seed in runs.seeds_in(root)]
    return [root, *seeds] if is_run(root) else seeds


def _seeds_to_resume(root: Path, seed: Any) -> list[int] | None:
    """The seeds to resume where none are listed, or None if `root` is not a folder of seeds."""
    found = [] if is_run(root) else runs.seeds_in(root)
    if not found or seed is None:
        return found or None
    if seed not in found:
        raise InputError(
            f"{root} holds the seeds {', '.join(map(str, found))}, and not {seed}; to add one, use `seeds`"
        )
    return [int(seed)]


def _check_free(root: Path, names: list[str], *, resume: bool, overwrite: bool) -> None:
    """Raise if the runs called `names` in `root` would replace files that the user did not ask to replace."""
    old = _own_runs(root)
    new = [root / name for name in names]
    for folder in new:
        used = folder.is_file() or any(path.name not in (LOCK, STOP) for path in folder.glob("*"))
        holds_only_seeds = folder == root and old and not any((root / name).exists() for name in FILES)
        if used and folder not in old and not holds_only_seeds:
            raise FileExistsError(f"{folder} exists and is not a run's folder; choose another `out`")
    if overwrite:
        return
    if root in old and root not in new:
        raise FileExistsError(
            f"{root} already holds a run of its own; to resume it, use `resume=True` without `seeds`, "
            "and for several seeds choose another `out`"
        )
    for folder in [] if resume else old:
        if folder in new or root in new:
            raise FileExistsError(
                f"{folder} already holds a run; use `resume=True`, `overwrite=True` or another `out`"
            )


def _plan(
    folder: Path | None, rules: Rules, source: StrPath | None, changes: Mapping[str, Any], resume: bool
) -> Recipe:
    """What to train in `folder`, checked against the run there if that is resumed."""
    resumed = folder if folder and resume and is_run(folder) else None
    old_rules, old = runs.open_run(resumed) if resumed else (rules, None)
    default = "titan" if rules.move_runs else "imperial-guards"
    config = load_config(source or (resumed and resumed / CONFIG), default, changes)
    for key, value in nearest_variant(rules)[1].items():
        if config.rules.get(key, value) != value:
            raise InputError(f"the rules' {key}={value!r} conflicts with the config's {config.rules[key]!r}")
    rules = Rules.of(rules, **config.rules)
    # The starting weights are read now, because they may be in the run that is overwritten.
    begins = config.start_from and not (resumed and (resumed / LAST).is_file())
    copy = resumed / START if resumed and (resumed / START).is_file() else None
    start = find_weights(copy or config.start_from, rules) if begins else None
    if start and start.network == "move-scoring":
        config = _with_architecture(config, architecture_of(start.tensors)._asdict(), changes)
    elif config.start_from and old and old.ppo:
        config = _with_architecture(
            config, {key: getattr(old.ppo, key) for key in Architecture._fields}, changes
        )
    if old:
        if rules != old_rules:
            raise InputError(f"{folder} trains on {describe_rules(old_rules)}, not {describe_rules(rules)}")
        for key, value in config:
            if key not in _MAY_CHANGE_ON_RESUME and value != getattr(old, key):
                raise InputError(
                    f"cannot resume {folder} with a different {key}; without `config` and other settings, "
                    f"it continues with those in its {CONFIG}"
                )
    return Recipe(rules, config, start)


def _with_architecture(config: Config, sizes: Mapping[str, Any], changes: Mapping[str, Any]) -> Config:
    """A move-scoring policy takes its features and layer sizes from the weights that it starts from."""
    if not config.ppo or config.ppo.policy != "move-scoring":
        return config
    for key, size in sizes.items():
        if (f"ppo.{key}" in changes or key in changes.get("ppo", ())) and getattr(config.ppo, key) != size:
            raise InputError(f"the weights to start from have {key} = {size!r}; leave out ppo.{key}")
    return config.model_copy(update={"ppo": config.ppo.model_copy(update=sizes)})
