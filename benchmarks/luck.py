"""The variance reduction and the cost of the luck adjustment, and the coverage of its interval.

    python benchmarks/luck.py --deals 2000

It plays and analyses a pool of Titan's test deals for each agent, and then draws studies from each pool with
replacement. The true rate is then the pool's win rate. Luck has mean zero over all deals but not quite over a
pool, so the pool's luck is shifted to mean zero first. The size of that shift is printed, with its interval.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from solitaire_agents import analyse_results, evaluate_agent, solve_deals
from solitaire_agents.results.adjustment import adjust, adjusted_difference, is_far_from_zero

AGENTS = {"search": {"nodes": 3000}, "ppo": {}, "greedy": {}}
SIZES = (30, 100, 1000)
STUDIES = 2000
TIMED_DEALS = 200
SOLVED_DEALS = 100


def play(agent, deals, folder):
    out = Path(folder, f"{agent}-{deals}.jsonl.gz")
    evaluate_agent("titan", agent, deals=deals, out=out, overwrite=True, **AGENTS[agent])
    return out


def timed(function, *arguments):
    start = process_time()
    result = function(*arguments)
    return result, process_time() - start


def report_costs(folder):
    """Each analysis is timed next to a run of `search`, so that both run under the same machine load."""
    analyse_results(play("search", 5, folder))  # This compiles the kernels.
    for agent in AGENTS:
        path = play(agent, TIMED_DEALS, folder)
        analysing = timed(analyse_results, path)[1]
        playing = timed(play, "search", TIMED_DEALS, folder)[1]
        each = f"{1000 * analysing / TIMED_DEALS:.0f} ms against {1000 * playing / TIMED_DEALS:.0f} ms"
        print(
            f"analysing a game of {agent} costs {analysing / playing:.2f}× playing one with search ({each})"
        )


def arrays(analysis):
    """Whether each game was won, and its luck minus the pool's mean."""
    return analysis.evaluation.won, np.array([game["luck"] for game in analysis.records()]) - analysis.luck


def report_coverage(name, won, luck, rng):
    for size in SIZES:
        studies = rng.integers(len(won), size=(STUDIES, size))
        intervals = [adjust(won[games], luck[games]).ci95 for games in studies]
        covered = np.count_nonzero([low <= won.mean() <= high for low, high in intervals])
        flagged = np.count_nonzero([is_far_from_zero(luck[games]) for games in studies])
        print(f"{name}, {size} games: {covered / STUDIES:.1%} covered, {flagged / STUDIES:.2%} flagged")


def report_difference(first, second, rng):
    plain = first[0].astype(float) - second[0]
    ratio = plain.var() / (adjust(*first).results - adjust(*second).results).var()
    print(f"search minus ppo: variance ratio {ratio:.2f}")
    for size in SIZES:
        covered = 0
        for games in rng.integers(len(plain), size=(STUDIES, size)):
            results = (adjust(won[games], luck[games]).results for won, luck in (first, second))
            _, (low, high) = adjusted_difference(*results)
            if low <= plain.mean() <= high:
                covered += 1
        print(f"search minus ppo, {size} games: {covered / STUDIES:.1%} covered")


def report_solver(folder, rng):
    out = Path(folder, "solver.jsonl.gz")
    solve_deals("titan", nodes=1_000_000, deals=SOLVED_DEALS, out=out, overwrite=True)
    analysis = analyse_results(out)
    luck = arrays(analysis)[1] + analysis.luck
    flagged = np.mean([is_far_from_zero(games) for games in rng.choice(luck, (STUDIES, SIZES[0]))])
    low, high = analysis.luck_ci95
    print(f"solver: luck {analysis.luck:+.3f} ({low:+.3f} to {high:+.3f}), too lucky: {analysis.too_lucky}")
    print(f"solver, {SIZES[0]} games: {flagged:.1%} flagged")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--folder", help="where to keep the result files")
    parser.add_argument("--only", choices=["costs", "pools"])
    flags = parser.parse_args()

    rng = np.random.default_rng(0)
    with TemporaryDirectory() as scratch:
        folder = flags.folder or scratch
        if flags.only != "pools":
            report_costs(folder)
        if flags.only != "costs":
            pools = {}
            for agent in AGENTS:
                analysis = analyse_results(play(agent, flags.deals, folder))
                print(analysis, f"variance ratio {analysis.variance_ratio:.2f}", sep="\n")
                pools[agent] = arrays(analysis)
                report_coverage(agent, *pools[agent], rng)
            report_difference(pools["search"], pools["ppo"], rng)
            report_solver(folder, rng)


if __name__ == "__main__":
    main()
