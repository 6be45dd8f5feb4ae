"""The output folder of training: which runs it holds, and taking it over without losing any of them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from solitaire_env.engine.checks import InputError

from ..storage import runs
from ..storage.files import LOCK, locked, locked_resumable
from ..storage.runs import FILES, STOP, is_run
from .recipe import Recipe


def own_runs(root: Path) -> list[Path]:
    """The runs that training with `root` as its output has made."""
    seeds = [root / runs.seed_folder(seed) for seed in runs.seeds_in(root)]
    return [root, *seeds] if is_run(root) else seeds


def seeds_to_resume(root: Path, seed: int | None) -> list[int] | None:
    """The seeds to resume where none are listed, or None if `root` is not a folder of seeds."""
    found = runs.seeds_in(root)
    if is_run(root) or not found:
        return None
    if seed is None:
        return found
    if seed not in found:
        raise InputError(
            f"{root} holds the seeds {', '.join(map(str, found))}, and not {seed}; to add one, use `seeds`"
        )
    return [int(seed)]


def check_free(root: Path, names: Iterable[str], *, resume: bool, overwrite: bool) -> None:
    """Raise if the runs called `names` in `root` would replace files that the user did not ask to replace."""
    old = own_runs(root)
    new = [root / name for name in names]
    for folder in new:
        is_used = folder.is_file() or any(path.name not in (LOCK, STOP) for path in folder.glob("*"))
        holds_only_seeds = folder == root and old and not any((root / name).exists() for name in FILES)
        if is_used and folder not in old and not holds_only_seeds:
            raise FileExistsError(f"{folder} exists and is not a run's folder; choose another `out`")
    if overwrite:
        return
    if root in old and root not in new:
        raise FileExistsError(
            f"{root} already holds a run of its own; to resume it, use `resume=True` without `seeds`, "
            "and for several seeds choose another `out`"
        )
    if resume:
        return
    for folder in old:
        if folder in new or root in new:
            raise FileExistsError(
                f"{folder} already holds a run; use `resume=True`, `overwrite=True` or another `out`"
            )


@contextmanager
def claimed(root: Path, recipes: Mapping[str, Recipe], *, resume: bool, overwrite: bool) -> Iterator[None]:
    """Lock `root`, create or reopen a run in it for each recipe, and remove the runs that they replace."""
    replaced = own_runs(root) if overwrite else []
    new = [root / name for name in recipes]
    with ExitStack() as locks:
        root.resolve().mkdir(parents=True, exist_ok=True)
        locks.enter_context(locked_resumable(root))
        for folder in {*replaced, *new} - {root}:
            folder.resolve().mkdir(exist_ok=True)
            locks.enter_context(locked(folder))
        check_free(root, recipes, resume=resume, overwrite=overwrite)  # Again, now under the locks.
        for folder, recipe in zip(new, recipes.values(), strict=True):
            if resume and is_run(folder):
                runs.write_config(folder, recipe.config)
            else:
                runs.create_run(folder, recipe.rules, recipe.config, recipe.start, recipe.code.hashes())
        for folder in replaced:
            if folder not in new:
                runs.remove_run(folder)
        yield


@contextmanager
def stop_file(root: Path) -> Iterator[Path]:
    """A path whose creation tells the runs in `root` to stop. Unlike a signal, other machines see it too."""
    stop = root.resolve() / STOP
    stop.unlink(missing_ok=True)
    try:
        yield stop
    finally:
        stop.unlink(missing_ok=True)
