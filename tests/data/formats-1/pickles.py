"""Release 1.0.0 ran `save` to make `pickles.gz`, and `go_on` to make `pickles.json`."""

import contextlib
import gzip
import hashlib
import json
import pickle
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_name("pickles.gz")


def save():
    import gymnasium as gym
    from sb3_contrib import MaskablePPO

    import solitaire_agents as agents
    import solitaire_env as games
    from solitaire_agents.sb3 import ByteMaskBuffer, MoveScoringPolicy, SolitaireVecEnv

    env = games.MaskInObservation(gym.make("solitaire/Titan-v0", observation="onehot", render_mode="ansi"))
    envs = gym.make_vec("solitaire/Titan-v0", 2, copy=False, max_episode_steps=50, perfect_information=True)
    vec_env = SolitaireVecEnv("imperial-guards", 2, max_episode_steps=50, reward="win")
    vec_env.seed(0), vec_env.reset(), env.reset(seed=0)
    boards, _ = envs.reset(seed=0)
    for _ in range(25):
        env.step(env.unwrapped.action_masks().argmax())
        for batch in (envs, vec_env):
            batch.step(batch.action_masks().argmax(axis=1))
    names = {"random": "random", "greedy": "greedy", "ppo": "ppo", "search": "value.safetensors"}
    with contextlib.chdir(PATH.parent):
        players = {key: agents.make_agent(name, "titan", nodes=50) for key, name in names.items()}
    for player in players.values():
        player.start(0, seed=1)
    small = {"net_arch": [4]}
    model = MaskablePPO(MoveScoringPolicy, vec_env, rollout_buffer_class=ByteMaskBuffer, policy_kwargs=small)
    things = {
        "env": env,
        "envs": envs,
        "vec_env": vec_env,
        "players": players,
        "policy": model.policy,
        "board": games.split_board(boards),
        "game": env.unwrapped.game,
        "error": agents.AgentError("why"),
        "evaluation": agents.evaluate_agent("titan", "greedy", deals=5),
        "comparison": agents.compare_agents("titan", ["random", "greedy"], deals=5),
    }
    things["difference"] = things["comparison"].difference("greedy", "random")
    PATH.write_bytes(gzip.compress(pickle.dumps(things), mtime=0))


def go_on():
    things = pickle.loads(gzip.decompress(PATH.read_bytes()))
    env, game, found = things["env"], things["game"], {}
    for name in ("envs", "vec_env"):
        digest = hashlib.sha256()
        for _ in range(80):
            for part in things[name].step(things[name].action_masks().argmax(axis=1))[:3]:
                digest.update(part.tobytes())
        found[name] = digest.hexdigest()
    for _ in range(30):
        observation, *_ = env.step(env.unwrapped.action_masks().argmax())
    found["env"] = [env.render(), float(observation["observations"].sum())]
    board, info = type(env.unwrapped)().reset(options={"game": game})
    for name, player in things["players"].items():
        found[name] = int(player.act(board[None], info["action_mask"][None], np.array([0]))[0])
    game.play(game.legal_moves()[0])
    found |= {
        "game": str(game),
        "policy": int(things["policy"].predict(things["vec_env"].reset(), deterministic=True)[0][0]),
        "board": things["board"].heights.tolist(),
        "error": str(things["error"]),
        "evaluation": [str(things["evaluation"]).splitlines()[0], things["evaluation"].won.tolist()],
        "comparison": things["comparison"].to_dict()["pairs"],
        "difference": things["difference"]._asdict(),
    }
    print(json.dumps(found))
