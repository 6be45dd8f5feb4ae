"""The folder in which a comparison keeps the games of its agents."""

import json
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from solitaire_env import __version__
from solitaire_env.engine.checks import InputError

from ..evaluation.conditions import Conditions
from ..evaluation.deals import digest_of_deals
from ..evaluation.game_task import agent_header, new_header, run_agent
from ..evaluation.runner import RunOptions
from ..results.summary import Evaluation, load_results
from ..storage.deals import Deals
from ..storage.files import digest_of, real_path

_LONGEST_LABEL = 60


class KeptGames:
    """A folder of result files, each named by a hash of the agent's header, the deals and the release.

    `inputs` are the result files that the comparison reads. They are never written.
    """

    def __init__(self, folder: Path, deals: Deals, seed: int, inputs: Iterable[Path]) -> None:
        self._folder = folder
        self._deals = deals
        self._deals_digest = digest_of_deals(deals)
        self._seed = seed
        self._taken = set(map(real_path, inputs))

    def evaluate(self, conditions: Conditions, run: RunOptions, is_identified: bool) -> Evaluation:
        """Evaluate an agent. Its stored games are reused if its header identifies it, or the user says so."""
        path = self._claim_path(conditions)
        if is_identified:
            stored = self._load_finished(path, conditions)
            if stored is not None:
                return stored
            run = run._replace(out=path, resume=True, check_agent=True)
        elif run.check_agent:
            run = run._replace(out=path, overwrite=True)
        else:
            run = run._replace(out=path, resume=True)
        try:
            return run_agent(conditions, self._deals, self._seed, run)
        except (KeyboardInterrupt, SystemExit) as stop:
            if run.overwrite:  # The usual note names arguments that a comparison does not have.
                stop.__notes__ = ["To continue with unchanged code, run it again with `check_agent=False`."]
            raise

    def _claim_path(self, conditions: Conditions) -> Path:
        """Two functions may have the same name, and then only their order tells their files apart."""
        spec = conditions.spec
        header = new_header(conditions.env, spec.name, spec.details, self._deals).to_dict()
        identity = json.dumps([header, self._seed, self._deals_digest, __version__], sort_keys=True)
        label = re.sub(r"[^A-Za-z0-9=.-]+", "_", spec.name)[-_LONGEST_LABEL:].strip("._-")
        for number in count(1):
            digest = digest_of([f"{identity}{number}".encode()])
            path = self._folder / f"{label}-{digest}.jsonl.gz".lstrip("-")
            if real_path(path) not in self._taken:
                break
        self._taken.add(real_path(path))
        return path

    def _load_finished(self, path: Path, conditions: Conditions) -> Evaluation | None:
        """Load a file if it has exactly the requested games, in their order. Resuming handles any other."""
        try:
            stored = load_results(path)
        except (FileNotFoundError, InputError):
            return None
        requested = agent_header(conditions, self._deals, self._seed)
        has_header = stored.header.to_dict() == requested.to_dict()
        return stored if has_header and digest_of_deals(stored.played_deals) == self._deals_digest else None
