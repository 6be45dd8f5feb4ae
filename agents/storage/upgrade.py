"""Converting what earlier releases stored to the current form. No other module knows the old forms."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

CONFIG_FORMATS = tuple(f"solitaire-config/{version}" for version in range(1, 6))
"""Every format that a release has written, the current one last."""

_FIRST_KEYS = {
    "": "algorithm seed device threads start_from checkpoint_seconds rules validation",
    "ppo": "policy policy_layers value_layers reward max_episode_steps games rollout_steps batch_size epochs "
    "learning_rate entropy gamma gae_lambda clip_range",
    "value": "width hidden nodes endgame_nodes games siblings sibling_pool luck memory replays batch_size "
    "learning_rate weight_decay",
}
"""The keys that every run's config has, at the top and in the section of its algorithm."""
_ADDED_KEYS: dict[str, dict[str, dict[str, Any]]] = {
    "solitaire-config/2": {
        "ppo": {"features": "basic", "patience": 0},
        "value": {"strategy": "pruned", "last_rows": []},
    },
    "solitaire-config/4": {"ppo": {"menu_size": 32, "optimiser": "adam", "boost_steps": 0}},
    "solitaire-config/5": {
        "ppo": {"policy_options": {}, "loss": "", "wrap_envs": "", "log_barrier": 0.0, "step_cost": 0.0}
    },
}
"""The keys that each format added, with the values that runs of earlier formats trained with."""
_REMOVED_KEYS = ("min_probability", "gae_warmup_steps")
"""Settings of the formats 1 to 3, which have no equivalent today."""
_NOT_IN_EARLIER_METHODS = {
    "deals": "all",
    "ppo.policy_options": {},
    "ppo.loss": "",
    "ppo.wrap_envs": "",
    "ppo.log_barrier": [0.0, 0.0],
    "ppo.step_cost": 0.0,
}
"""Settings that were added after runs began to be grouped, with the values that earlier runs had."""
_DIGEST_OF_NOTHING = "e3b0c44298fc1c14"
"""Release 1.1.0 recorded these `weights` for every model without torch weights."""


def upgrade_config(settings: dict[str, Any], version: str) -> dict[str, Any]:
    """Give a complete config, such as a run's own, the keys that were added after its format.

    A partial config gets none, so it takes today's defaults.
    """
    if version in CONFIG_FORMATS[:4] and settings.get("start_from") == "cards":
        settings = settings | {"start_from": "./cards"}  # No weights shipped under that name yet.
    name = "value" if "value" in settings else "ppo"
    section = settings.get(name)
    if not isinstance(section, dict):
        return settings
    if version in CONFIG_FORMATS[:3]:
        section = {key: value for key, value in section.items() if key not in _REMOVED_KEYS}
    if "strategy" in section:
        section = section | {"strategy": upgrade_strategy(section["strategy"])}
    required = set(_FIRST_KEYS[name].split())
    later: dict[str, Any] = {}
    for added_in, added in _ADDED_KEYS.items():
        if CONFIG_FORMATS.index(added_in) <= CONFIG_FORMATS.index(version):
            required.update(added.get(name, {}))
        else:
            later |= added.get(name, {})
    is_complete = settings.keys() >= set(_FIRST_KEYS[""].split()) and section.keys() >= required
    if is_complete:
        section = later | section
    return settings | {name: section}


def identifying_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that a run's `method` is a hash of. A new setting must not change that of earlier runs."""
    return {
        key: value for key, value in settings.items() if (key, value) not in _NOT_IN_EARLIER_METHODS.items()
    }


def upgrade_strategy(stored: Any) -> Any:
    """A value of release 1.0.0 names no strategy, or "unpruned" if it was saved again later."""
    return "pruned" if stored in (None, "unpruned") else stored


def upgrade_details(details: dict[str, Any]) -> dict[str, Any]:
    """Convert the details of a result file's header. Before release 1.2.0, `method` was named `config`."""
    current = {key: value for key, value in details.items() if key != "config"}
    if "config" not in details:
        return current
    return {"method": details["config"]} | current


def details_not_recorded(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """The details that resuming cannot compare, because earlier releases did not always record them."""
    keys = [key for key in ("weights", "vec_wrappers", "strategy") if key not in stored or key not in current]
    if stored.get("weights") == _DIGEST_OF_NOTHING:
        keys.append("weights")
    return keys


_ADDED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "Comparison": {"_given_groups": (), "analyses": {}},
    "ModelAgent": {"_vec_wrappers": (), "_memories": None},
    "MoveScoringPolicy": {"features": "basic"},
    "SolitaireVecEnv": {"_step_infos": True},
}


class HasAddedAttributes:
    """A base class that gives an unpickled object the attributes that its class gained in later releases."""

    def __setstate__(self, state: Any) -> None:
        restore = getattr(super(), "__setstate__", vars(self).update)
        restore(state)
        for base in type(self).__mro__:
            for name, default in _ADDED_ATTRIBUTES.get(base.__name__, {}).items():
                vars(self).setdefault(name, deepcopy(default))


def upgrade_evaluation(state: dict[str, Any], make_played: Callable[..., Any]) -> dict[str, Any]:
    """Convert the attributes of a pickled `Evaluation` of 1.x, which held its games' figures itself."""
    if "_header" not in state:
        return state
    state = {"_games": bytearray(), "_path": None, "_replies": None, "_illegal_replies": 0} | state
    fields = {
        key: state.pop(f"_{key}") for key in ("header", "deals", "path", "outcomes", "won", "moves", "cards")
    }
    fields["header"] = replace(fields["header"], details=upgrade_details(fields["header"].details))
    counts = {key: state.pop(f"_{key}") for key in ("replies", "illegal_replies")}
    has_replies = counts["replies"] is not None
    replies = Counter(counts if has_replies else {})
    played = make_played(**fields, packed=state.pop("_games"), replies=replies)
    return state | {"_played": played}
