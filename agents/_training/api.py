"""`train_agent`: from settings to a run's folder. Torch is imported only once they are known to be good."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine._rules import describe_rules, nearest_variant

from .._environment import require_extra
from .._files import StrPath
from .._workers import spread
from .config import Config, load_config
from .folder import CONFIG, check_free, create_run, is_run, open_run, write_config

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
) -> Path:
    """Train an agent, and return the run's folder. Needs the `train` extra.

    Args:
        rules: A variant's name or a `Rules`.
        config: A TOML file or a shipped config's name. The default suits the rules.
        steps: The run's length. With the same seed, it gives the same weights on one machine.
        minutes: The run's length by the clock, in place of `steps`.
        seed: The training seed.
        seeds: In place of `seed`: one run for each, in the folders `seed-N` of the folder returned.
        device: The torch device.
        overrides: Settings to lay over the config, as in `{"ppo.gamma": 0.99}`.
        out: The folder. The default is a new one under `runs`.
        resume: Go on from the last checkpoint in `out`, if there is one.
        overwrite: Replace the run in `out`.
        workers: How many of `seeds` train at once.
        ray: The address of a Ray cluster to train `seeds` on. Its machines must share `out`.
        progress: Show a progress bar on stderr.
    """
    require_extra("train", "training")
    if resume and (overwrite or out is None):
        raise ValueError("to resume, give the run's folder as --out, and not --overwrite")
    if seeds is not None and (seed is not None or not seeds or len(set(seeds)) < len(seeds)):
        raise ValueError("give either one seed, or a list of different seeds")
    given = {"steps": steps, "minutes": minutes, "seed": seed, "device": device}
    changes = dict(overrides or {}) | {key: value for key, value in given.items() if value is not None}
    rules = Rules.of(rules)
    root = Path(out) if out else new_run_folder(rules)
    runs = {root: changes} if seeds is None else {root / f"seed-{n}": changes | {"seed": n} for n in seeds}

    planned = {folder: _plan(folder, rules, config, own, resume, overwrite) for folder, own in runs.items()}
    from .loop import build_learner, run_training

    build_learner(*next(iter(planned.values())), resumes=resume and all(map(is_run, planned)))  # fail early
    for folder, (run_rules, run_config) in planned.items():
        if resume and is_run(folder):
            write_config(folder, run_config)
        else:
            create_run(folder, run_rules, run_config, overwrite=overwrite)
    alone = workers == 1 and ray is None
    folders = [folder.resolve() for folder in planned]
    list(spread(partial(run_training, show_progress=progress and alone), folders, workers, ray))
    return root


def _plan(
    folder: Path,
    rules: Rules,
    source: StrPath | None,
    changes: Mapping[str, Any],
    resume: bool,
    overwrite: bool,
) -> tuple[Rules, Config]:
    """The rules and config of one run, checked against what `folder` holds."""
    resuming = resume and is_run(folder)
    default = "titan" if rules.move_runs else "imperial-guards"
    config = load_config(source or (folder / CONFIG if resuming else None), default, changes)
    for key, value in nearest_variant(rules)[1].items():
        if config.rules.get(key, value) != value:
            raise ValueError(f"the rules' {key}={value!r} conflicts with the config's {config.rules[key]!r}")
    rules = Rules.of(rules, **config.rules)
    if not resuming:
        check_free(folder, overwrite=overwrite)
        return rules, config
    old_rules, old_config = open_run(folder)
    if rules != old_rules:
        raise ValueError(f"{folder} trains on {describe_rules(old_rules)}, not {describe_rules(rules)}")
    for key, value in config:
        if key not in _MAY_CHANGE_ON_RESUME and value != getattr(old_config, key):
            raise ValueError(f"cannot resume {folder} with a different {key}; see its {CONFIG}")
    return rules, config


def new_run_folder(rules: Rules) -> Path:
    name, _ = nearest_variant(rules)
    return next(folder for n in count(1) if not (folder := Path("runs") / f"{name}-{n}").exists())
