"""Comparing answers to puzzles. Any agent beside them answers the same puzzles."""

from collections.abc import Sequence

from solitaire_env import Rules
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError

from ..evaluation.runner import RunOptions
from ..puzzles.answers import PuzzleEvaluation
from ..puzzles.evaluate import evaluate_puzzles
from .agent_options import AgentOptions
from .entrants import Entrant, Entrants
from .groups import unique_name
from .puzzle_report import PuzzleComparison, describe_puzzles


def compare_answers(
    rules: Rules, entrants: Entrants, options: AgentOptions, seed: int, run: RunOptions
) -> PuzzleComparison:
    stored = [entrant for entrant in entrants.members if entrant.is_result]
    _check_same_puzzles(stored)
    prepared = options.prepare(rules, entrants.members)
    results: dict[str, PuzzleEvaluation] = {}
    for entrant, conditions in zip(entrants.members, prepared, strict=True):
        result = entrant.agent
        if conditions is not None:
            result = evaluate_puzzles(
                rules,
                entrant.agent,
                puzzles=stored[0].agent.puzzles,
                seed=seed,
                workers=run.workers,
                ray=run.ray,
                progress=run.progress,
                nodes=conditions.spec.details.get("nodes"),
                value=options.value if "value" in conditions.spec.details else None,
                wrap=options.wrap if conditions.wrapping else None,
                env_options=option_keywords(conditions.env.options),
                batched=options.batched,
                trust=options.trust,
                check_model=options.check_model,
                max_episode_steps=options.max_episode_steps,
            )
        results[unique_name(entrant.name or result.name, results)] = result
    notes = list(entrants.notes)
    if any(group.is_seed_group and len(group.members) > 1 for group in entrants.groups):
        notes.append("On puzzles, the members of a seed group are compared one by one.")
    return PuzzleComparison(results, notes)


def _check_same_puzzles(stored: Sequence[Entrant]) -> None:
    first = stored[0]
    for entrant in stored:
        if not isinstance(entrant.agent, PuzzleEvaluation):
            raise InputError(f"{entrant.label} holds whole games, which cannot be compared with puzzles")
        if not entrant.agent.puzzles:
            raise InputError(f"release 2.0.0 pickled {entrant.label} without its puzzles; give its file")
    for entrant in stored:
        is_same_set = entrant.agent.set_name == first.agent.set_name
        if not is_same_set or entrant.agent.digest != first.agent.digest:
            raise InputError(
                f"different puzzles: {entrant.label} answered {describe_puzzles(entrant.agent)}, and "
                f"{first.label} {describe_puzzles(first.agent)}. Evaluate both on one set, and finish any "
                "unfinished file with `resume=True`"
            )
