"""The options of a comparison that describe agents, and which of its agents each option applies to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError

from ..evaluation.conditions import Conditions, conditions_for
from ..players.lookup import find_agent, is_built_in_search
from ..players.sources import USER_SOURCES, Source, agent_source
from .entrants import Entrant


@dataclass(frozen=True)
class AgentOptions:
    """`compare_agents` documents each field."""

    nodes: int | None
    value: Callable[[Any], Any] | str | None
    batched: bool
    wrap: Callable[[Any], Any] | str | None
    trust: bool
    check_model: bool
    env_options: Mapping[str, Any]
    max_episode_steps: int

    def prepare(self, rules: Rules, entrants: Sequence[Entrant]) -> list[Conditions | None]:
        """Check every agent before the first one plays. An entrant that is a result gets None."""
        players = [entrant.agent for entrant in entrants if not entrant.is_result]
        if self.value is not None and not any(map(is_built_in_search, players)):
            raise InputError("a value function is for the agent 'search' only")
        wraps_all = not any(map(_is_users_own, players))
        prepared = [
            None if entrant.is_result else self._conditions(rules, entrant, wraps_all) for entrant in entrants
        ]
        has_search = any("nodes" in conditions.spec.details for conditions in prepared if conditions)
        if self.nodes is not None and not has_search:
            raise InputError("nodes is a budget for search agents, and no agent that is to play searches")
        return prepared

    def _conditions(self, rules: Rules, entrant: Entrant, wraps_all: bool) -> Conditions:
        agent, name = entrant
        wrap = self.wrap if wraps_all or _is_users_own(agent) else None
        spec = find_agent(
            agent,
            rules,
            nodes=self.nodes,
            value=self.value if is_built_in_search(agent) else None,
            batched=self.batched,
            wrapped=wrap is not None,
            trust=self.trust,
            check_model=self.check_model,
        )
        # A run keeps its path as the name in its file, because its label changes when its sweep grows.
        if name and agent_source(agent) is not Source.RUN:
            spec = replace(spec, name=name)
        env_options = dict(self.env_options)
        if wrap is not self.wrap and "observation" in spec.needs:
            # The requested observation is meant for the wrapped agents, and this agent needs its own.
            env_options.pop("observation", None)
            env_options.pop("menu_size", None)
        return conditions_for(spec, rules, env_options, self.max_episode_steps, wrap)

    def identifies(self, entrant: Entrant, conditions: Conditions) -> bool:
        """Whether the agent's header and the release prove how it plays.

        They do not if it runs a user's code. The header of a `.zip` has a hash of the whole file, which
        runs no code unless it is trusted.
        """
        if conditions.wrapping or "value" in conditions.spec.details:
            return False
        is_untrusted_zip = agent_source(entrant.agent) is Source.MODEL_ZIP and not self.trust
        return is_untrusted_zip or not conditions.spec.is_user_code


def _is_users_own(agent: Any) -> bool:
    return agent_source(agent) in USER_SOURCES
