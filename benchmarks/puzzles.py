"""The processor time to make and to score puzzles, or with --scores the built-in players' scores."""

import argparse
from time import process_time

import numpy as np

from solitaire_agents import evaluate_agent, evaluate_puzzles, make_puzzles, score_answers
from solitaire_agents.puzzles.rounds import value_of

GAMES = ("titan", "imperial-guards")


def first_row(observations, masks):
    return [0] * len(observations)


PLAYERS = {
    "`random`": {"agent": "random"},
    "the menu's first row": {"agent": first_row, "env_options": {"observation": "menu"}},
    "`greedy`": {"agent": "greedy"},
    "`ppo`": {"agent": "ppo"},
    "`search`, 300 nodes": {"agent": "search", "nodes": 300},
    "`search`": {"agent": "search"},
}


def timed(function, *arguments, **keywords):
    """Return the function's result, and its milliseconds of processor time."""
    value_of.cache_clear()
    start = process_time()
    result = function(*arguments, **keywords)
    return result, 1000 * (process_time() - start)


def report_speed(variant, count):
    """An answer is the beginning of the reference. The peer is a whole game of `search` at 3,000 nodes."""
    make_puzzles(variant, 1)  # This and the next line compile the kernels.
    evaluate_agent(variant, "search", nodes=3000, deals=1, split="validation")
    _, playing = timed(evaluate_agent, variant, "search", nodes=3000, deals=count, split="validation")
    puzzles, making = timed(make_puzzles, variant, count)
    easy_puzzles, making_easy = timed(make_puzzles, variant, count // 4, level=1)
    rng = np.random.default_rng(0)
    lengths = [rng.integers(1, max(len(puzzle.reference) - 1, 2)) for puzzle in puzzles]
    answers = [puzzle.reference[:length] for puzzle, length in zip(puzzles, lengths, strict=True)]
    _, scoring = timed(score_answers, puzzles, answers)
    times = {
        "making a puzzle": making / count,
        "making a puzzle of level 1": making_easy / len(easy_puzzles),
        "scoring an answer": scoring / count,
    }
    for name, time in times.items():
        print(f"{variant}, {name}: {time:.0f} ms, {time * count / playing:.2g}× a game of search", flush=True)


def report_scores(variant, split, workers):
    puzzles = make_puzzles(variant, 500, split=split, workers=workers)
    counts = np.bincount([puzzle.level for puzzle in puzzles])[1:]
    levels = [f"level {level} ({count} puzzles)" for level, count in enumerate(counts, start=1)]
    print(f"\n| {variant}, {puzzles[0].set_name} | {' | '.join(levels)} | all |\n|---|---:|---:|---:|---:|")
    for name, player in PLAYERS.items():
        result = evaluate_puzzles(variant, **player, puzzles=puzzles, workers=workers)
        scores = [*result.by_level.values(), result]
        cells = [f"{score.mean_score:z.2f} ± {score.ci95[1] - score.mean_score:.2f}" for score in scores]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--split", default="test", help="the puzzles for --scores")
    parser.add_argument("--workers", type=int, default=1, help="the number of processes for --scores")
    parser.add_argument("--count", type=int, default=40, help="the number of puzzles to time")
    flags = parser.parse_args()
    for variant in GAMES:
        if flags.scores:
            report_scores(variant, flags.split, flags.workers)
        else:
            report_speed(variant, flags.count)
