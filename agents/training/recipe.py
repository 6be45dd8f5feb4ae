"""From the arguments of `train_agent` to a checked `Recipe` for each run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules, nearest_variant

from ..storage import runs
from ..storage.config import Config, load_config
from ..storage.files import StrPath
from ..storage.kinds import KINDS, kind_of
from ..storage.runs import CONFIG, EXECUTION_SETTINGS, START, RunState, is_run
from ..storage.weights import SHIPPED, Weights, find_weights
from .user_code import UserCode, check_same_functions, find_code

_MAY_CHANGE_ON_RESUME = {"steps", "minutes", *EXECUTION_SETTINGS}
_SIZE_SETTINGS = {setting for kind in KINDS.values() for setting in kind.size_settings}


class Request(NamedTuple):
    """What a user asked to train, for any seed."""

    rules: Rules
    source: StrPath | None
    """The config's file or name."""
    changes: dict[str, Any]
    """The settings that replace those of the config, as nested tables."""
    objects: dict[str, Any]
    """The user's code that those settings name."""
    resume: bool
    trust: bool


class Recipe(NamedTuple):
    """What one run trains."""

    rules: Rules
    config: Config
    code: UserCode
    start: Weights | None
    """The weights that `start_from` names. None if it is not set, or the run resumes from a checkpoint."""


def make_recipe(request: Request, folder: Path | None, seed: int | None) -> Recipe:
    """What to train in `folder`, checked against the run there if that is resumed."""
    changes = request.changes if seed is None else request.changes | {"seed": seed}
    if folder and request.resume and is_run(folder):
        return _resumed_recipe(request, changes, folder)
    source, may_import = request.source, True
    is_added_seed = request.resume and seed is not None
    if folder and is_added_seed and not source and (others := runs.seeds_in(folder.parent)):
        source, may_import = folder.parent / runs.seed_folder(others[0]) / CONFIG, request.trust
    rules, config = _settings(request, source, changes)
    # The starting weights are read now, because they may be in the run that is overwritten.
    start = find_weights(_start_path(config), rules) if config.start_from else None
    if start:
        config = _with_sizes_of(start, config, changes)
    return Recipe(rules, config, find_code(config, request.objects, may_import=may_import), start)


def _resumed_recipe(request: Request, changes: Mapping[str, Any], folder: Path) -> Recipe:
    old_rules, old_config = runs.open_run(folder)
    rules, config = _settings(request, request.source or folder / CONFIG, changes)
    if rules != old_rules:
        raise InputError(f"{folder} trains on {describe_rules(old_rules)}, not {describe_rules(rules)}")
    last = runs.last_checkpoint(folder)
    start = None
    if config.start_from and not last:
        start = find_weights(folder / START if (folder / START).is_file() else _start_path(config), rules)
    if config.start_from and (weights := last or start):
        config = _with_sizes_of(weights, config, changes)
    code = find_code(config, request.objects, may_import=request.trust or request.source is not None)
    check_same_functions(folder, code)
    config = _with_code_names_of(old_config, config)
    _check_same_settings(folder, old_config, config)
    if last:
        _check_not_shorter(folder, old_config, config, RunState(**last.notes))
    if last and last.sample_outputs and config.ppo:
        from ..networks.loading import check_unchanged
        from .build import blueprint_for

        check_unchanged(blueprint_for(config.ppo, code), last)
    return Recipe(rules, config, code, start)


def _settings(request: Request, source: StrPath | None, changes: Mapping[str, Any]) -> tuple[Rules, Config]:
    default = "titan" if request.rules.move_runs else "imperial-guards"
    config = load_config(source, default, changes)
    for key, value in nearest_variant(request.rules)[1].items():
        if config.rules.get(key, value) != value:
            raise InputError(f"the rules' {key}={value!r} conflicts with the config's {config.rules[key]!r}")
    for key in _SIZE_SETTINGS - set(kind_of(config.network).size_settings):
        if key in changes.get("ppo", ()):
            raise InputError(f"ppo.{key} has no effect on {config.network}; see ppo.policy_options")
    return Rules.of(request.rules, **config.rules), config


def _start_path(config: Config) -> StrPath:
    """In a folder of seeds, each seed starts from its own."""
    root = Path(config.start_from)
    seeds = [] if config.start_from in SHIPPED or is_run(root) else runs.seeds_in(root)
    if not seeds:
        return config.start_from
    if config.seed not in seeds:
        raise InputError(f"start_from: {root} holds the seeds {seeds}, and not {config.seed}")
    return root / runs.seed_folder(config.seed)


def _with_sizes_of(weights: Weights, config: Config, changes: Mapping[str, Any]) -> Config:
    """A network takes its sizes from the weights of its kind that it starts from."""
    if not config.ppo or config.network != weights.network:
        return config
    given = changes.get("ppo", {})
    if weights.kind.read_sizes:
        sizes = weights.kind.read_sizes(weights.tensors)._asdict()
        for key, size in sizes.items():
            if key in given and getattr(config.ppo, key) != size:
                raise InputError(f"the weights to start from have {key} = {size!r}; leave out ppo.{key}")
    else:
        sizes = {"policy_options": (weights.network_options or {}) | config.ppo.policy_options}
    return config.model_copy(update={"ppo": config.ppo.model_copy(update=sizes)})


def _with_code_names_of(old: Config, config: Config) -> Config:
    """A run keeps the names that it gave to a user's code. The code itself is compared elsewhere."""
    if not old.ppo or not config.ppo:
        return config
    names = {"loss": old.ppo.loss, "wrap_envs": old.ppo.wrap_envs}
    if old.ppo.policy.rpartition(":")[2] == config.ppo.policy.rpartition(":")[2]:
        names["policy"] = old.ppo.policy  # The class has only moved to another module.
    return config.model_copy(update={"ppo": config.ppo.model_copy(update=names)})


def _check_same_settings(folder: Path, old: Config, config: Config) -> None:
    for key, value in config:
        if key not in _MAY_CHANGE_ON_RESUME and value != getattr(old, key):
            raise InputError(
                f"cannot resume {folder} with a different {key}; without `config` and other settings, "
                f"it continues with those in its {CONFIG}"
            )


def _check_not_shorter(folder: Path, old: Config, config: Config, state: RunState) -> None:
    """A run's stated length must not be less than what it has trained."""
    if (config.steps, config.minutes) == (old.steps, old.minutes):
        return
    if config.steps and config.steps < state.steps:
        trained, asked = f"{state.steps:,} steps", f"{config.steps:,}"
    elif config.minutes and config.minutes < state.seconds / 60:
        trained, asked = f"{state.seconds / 60:.3g} minutes", f"{config.minutes:g}"
    else:
        return
    raise InputError(
        f"{folder} has already trained for {trained}, which is more than {asked}; "
        "a new length is the total length of the run"
    )
