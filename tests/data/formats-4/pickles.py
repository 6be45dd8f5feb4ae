"""Release 2.0.0 ran `save` to make `pickles.xz`, and `go_on` to make `pickles.json`."""

import contextlib
import hashlib
import lzma
import pickle
import tempfile
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_name("pickles.xz")


def save():
    import gymnasium as gym

    import solitaire_agents as agents
    import solitaire_env as games
    from solitaire_agents.sb3 import SolitaireVecEnv

    def batch(**options):
        return gym.make_vec("solitaire/Titan-v0", 2, max_episode_steps=4, copy=False, **options)

    things = {
        "arrays": batch(autoreset_mode="SameStep", num_threads=2),
        "tensors": batch(autoreset_mode="SameStep", device="cpu"),
        "tianshou": games.TianshouVectorEnv(games.VectorMaskInObservation(batch())),
    }
    for envs in things.values():
        envs.reset(seed=0)
    things["vec_env"] = SolitaireVecEnv("titan", 2, max_episode_steps=4)
    things["vec_env"].seed(0)
    boards = things["vec_env"].reset()

    rules = games.Rules(ranks=6)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        things["evaluation"] = agents.evaluate_agent(rules, "greedy", deals=[9, 5], out="games.jsonl")
        things["audit"] = agents.check_results("games.jsonl")
        things["analysis"] = agents.analyse_results("games.jsonl", samples=4)
        things["review"] = agents.review_game("games.jsonl", deal=9)
    things["comparison"] = agents.compare_agents(rules, ["random", "greedy"], deals=3, adjust_for_luck=True)
    things["puzzle"] = agents.make_puzzles("titan", 1)[0]
    things["answers"] = agents.evaluate_puzzles("titan", "greedy", count=2)
    things["afterstates"] = agents.afterstates("titan", boards, nodes=50, count=2)
    things["solution"] = agents.solve_position(games.Game(rules, deal=9), nodes=5000)
    things["plans"] = agents.make_agent("search", "titan", nodes=50).plans(boards[0], count=2)
    things["labels"] = agents.label_positions("titan", boards, nodes=50, count=2)
    things["ppo"] = agents.make_agent("ppo", "titan")
    PATH.write_bytes(lzma.compress(pickle.dumps(things)))


def go_on():
    things = pickle.loads(lzma.decompress(PATH.read_bytes()))
    deal = np.array([1152, 1152])
    found = {}
    for name in ("arrays", "tensors", "vec_env"):
        digest = hashlib.sha256()
        steps = []
        for _ in range(6):
            steps.append(things[name].step(deal))
            for part in steps[-1][:3]:
                digest.update(np.asarray(part).tobytes())
        reuses_memory = np.shares_memory(np.asarray(steps[0][0]), np.asarray(steps[1][0]))
        found[name] = [digest.hexdigest(), type(steps[0][0]).__name__, bool(reuses_memory)]
    found["tianshou"] = things["tianshou"].step(deal)[0][1]["observations"].tolist()[:40]
    for name in ("evaluation", "audit", "analysis", "review", "comparison", "answers"):
        assert str(things[name])
    puzzle = things["puzzle"]
    boards = things["vec_env"].reset()
    return found | {
        "evaluation": things["evaluation"].won.tolist(),
        "audit": things["audit"].faults,
        "comparison": things["comparison"].results["greedy"].wins,
        "puzzle": [str(puzzle.game), puzzle.score(puzzle.best.moves)],
        "answers": things["answers"].scores.tolist(),
        "afterstates": [int(action) for action in things["afterstates"].actions(0)],
        "solution": [things["solution"].outcome, len(things["solution"].moves)],
        "plans": [str(move) for move in things["plans"][0].moves],
        "labels": np.asarray(things["labels"].actions).tolist(),
        "ppo": things["ppo"].act(boards, things["vec_env"].action_masks(), np.arange(2)).tolist(),
    }
