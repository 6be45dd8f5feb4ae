"""The processor time to make and to score puzzles, or with --scores the built-in players' scores."""

import argparse
from time import perf_counter, process_time

import numpy as np

from solitaire_agents import evaluate_agent, evaluate_puzzles, make_puzzles, score_answers
from solitaire_agents.puzzles.rounds import value_of

GAMES = ("titan", "imperial-guards")
PLAYERS = {
    "`random`": ("random", None),
    "`greedy`": ("greedy", None),
    "`ppo`": ("ppo", None),
    "`search`, 300 nodes": ("search", 300),
    "`search`": ("search", None),
}
AGENTS = ["random", "greedy", "ppo", "search"]
GROUP = 8


def timed(function, *arguments, clock=process_time, **keywords):
    value_of.cache_clear()
    start = clock()
    result = function(*arguments, **keywords)
    return result, 1000 * (clock() - start)


def report_speed(variant, count, workers):
    """An answer is a part of the reference. The peer is a whole game of `search` at 3,000 nodes."""
    make_puzzles(variant, 1)  # This and the next line compile the kernels.
    evaluate_agent(variant, "search", nodes=3000, deals=1, split="validation")
    game = timed(evaluate_agent, variant, "search", nodes=3000, deals=count, split="validation")[1] / count
    puzzles, making = timed(make_puzzles, variant, count)
    rng = np.random.default_rng(0)
    repeated = [puzzle for puzzle in puzzles for _ in range(GROUP)]
    answers = [moves[: rng.integers(1, len(moves))] for moves in (puzzle.best.moves for puzzle in repeated)]
    single = [timed(puzzle.score, answer)[1] for puzzle, answer in zip(repeated, answers, strict=True)]
    times = {
        "making a puzzle": making / count,
        "making a puzzle of level 1": timed(make_puzzles, variant, count // 10, level=1)[1] / (count // 10),
        "scoring an answer": np.mean(single),
        "scoring an answer, 95th percentile": np.percentile(single, 95),
        f"scoring in a batch, with {GROUP} answers to a puzzle": timed(score_answers, repeated, answers)[1]
        / len(answers),
    }
    for name, time in times.items():
        print(f"{variant}, {name}: {time:.1f} ms, {time / game:.2f}× a game of search")
    if workers > 1:
        for function, *arguments in [
            (make_puzzles, variant, 5 * count),
            (score_answers, 5 * repeated, 5 * answers),
        ]:
            alone, shared = (
                timed(function, *arguments, workers=n, clock=perf_counter)[1] for n in (1, workers)
            )
            print(f"{variant}, {function.__name__}: {alone / shared:.2f}× as fast on {workers} workers")


def report_scores(variant, only, workers):
    print(f"\n| {variant} | level 1 | level 2 | level 3 | all |\n|---|---:|---:|---:|---:|")
    for name, (agent, nodes) in PLAYERS.items():
        if agent in only:
            result = evaluate_puzzles(variant, agent, nodes=nodes, workers=workers)
            scores = [*result.by_level.values(), result]
            cells = [f"{score.mean_score:z.2f} ± {score.ci95[1] - score.mean_score:.2f}" for score in scores]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("puzzles:", *(level.puzzles for level in result.by_level.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--only", nargs="+", choices=AGENTS, default=AGENTS, help="the players for --scores")
    parser.add_argument("--count", type=int, default=40, help="the number of puzzles to time")
    parser.add_argument("--workers", type=int, default=1)
    flags = parser.parse_args()
    for variant in GAMES:
        if flags.scores:
            report_scores(variant, flags.only, flags.workers)
        else:
            report_speed(variant, flags.count, flags.workers)
