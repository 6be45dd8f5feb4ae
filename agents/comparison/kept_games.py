"""The folder in which a comparison keeps the games of its agents."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from solitaire_env import __version__
from solitaire_env.engine.checks import InputError, check_integer

from ..evaluation.conditions import Conditions
from ..evaluation.deals import fingerprint
from ..evaluation.game_task import new_header, run_agent
from ..evaluation.runner import RunOptions
from ..results.summary import Evaluation, load_results
from ..storage.deals import Deals
from ..storage.files import digest_of


class KeptGames:
    """A folder of result files, each named by a hash of all that decides its games."""

    def __init__(self, folder: Path, deals: Deals, seed: int) -> None:
        self._folder = folder
        self._deals = deals
        self._seed = check_integer("seed", seed, 0)
        # Two functions may have the same name, and then only their order tells them apart.
        self._uses: Counter[str] = Counter()

    def evaluate(self, conditions: Conditions, run: RunOptions) -> Evaluation:
        """Evaluate an agent, playing only the games that its file lacks."""
        spec = conditions.spec
        header = new_header(conditions.env, spec.name, spec.details, self._deals).to_dict()
        identity = json.dumps([header, self._seed, fingerprint(self._deals), __version__], sort_keys=True)
        self._uses[identity] += 1
        digest = digest_of([f"{identity}{self._uses[identity]}".encode()])
        label = re.sub(r"[^A-Za-z0-9=.-]+", "_", spec.name)[-60:].strip("._-")
        out = self._folder / f"{label}-{digest}.jsonl.gz".lstrip("-")
        # The hash does not cover a user's code, so such an agent is checked as when a file is resumed.
        if not (spec.is_user_code or conditions.wrapping or "value" in spec.details):
            with suppress(FileNotFoundError, InputError):
                stored = load_results(out)
                if not stored.fault:
                    return stored
        return run_agent(conditions, self._deals, self._seed, run._replace(out=out, resume=True))
