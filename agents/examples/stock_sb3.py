"""Train one of Stable-Baselines3's unmodified algorithms on the menu, and print its win rate.

python -m solitaire_agents.examples.stock_sb3 titan --policy menu
python -m solitaire_agents.examples.stock_sb3 titan --policy mlp --algorithm dqn
"""

import argparse
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO

from solitaire_agents import evaluate_agent
from solitaire_agents.sb3 import MenuPolicy, SolitaireVecEnv
from solitaire_env import VARIANTS, Rules

PPO_SETTINGS = {
    "n_steps": 32,
    "batch_size": 512,
    "n_epochs": 1,
    "gamma": 0.998,
    "gae_lambda": 0.85,
    "ent_coef": 0.003,
    "learning_rate": lambda remaining: 2e-3 * remaining,
}
MENU_PPO_SETTINGS = {
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 1,
    "gamma": 0.997,
    "ent_coef": 0.008,
    "learning_rate": lambda remaining: 5e-3 * remaining,
}
# Where only single cards move, as in Imperial Guards, games are longer and need more exploration.
SINGLE_CARD_MENU_PPO_SETTINGS = MENU_PPO_SETTINGS | {"gamma": 0.999, "ent_coef": 0.02}
A2C_SETTINGS = {
    "n_steps": 4,
    "gamma": 0.998,
    "gae_lambda": 0.85,
    "ent_coef": 0.003,
    "normalize_advantage": True,
    "learning_rate": lambda remaining: 1e-3 * remaining,
}
DQN_SETTINGS = {
    "train_freq": 1,
    "batch_size": 256,
    "buffer_size": 200_000,
    "gamma": 0.98,
    "target_update_interval": 25_000,
    "exploration_final_eps": 0.02,
    "learning_rate": lambda remaining: 1e-3 * remaining,
}
ALGORITHMS: dict[str, Any] = {
    "ppo": (PPO, PPO_SETTINGS),
    "maskable-ppo": (MaskablePPO, PPO_SETTINGS),
    "a2c": (A2C, A2C_SETTINGS),
    "dqn": (DQN, DQN_SETTINGS),
}


def train(rules: Rules, algorithm: str, steps: int, seed: int, policy: str = "mlp") -> Any:
    """Return a trained model. `policy` is "menu" for `MenuPolicy` or "mlp" for SB3's `MlpPolicy`."""
    learner, settings = ALGORITHMS[algorithm]
    games = 256
    # A lost game can go on for long and teaches little, so the limit is a little more than a won game takes.
    step_limit = 500 if rules.move_runs else 800
    if policy == "menu" and algorithm in ("ppo", "maskable-ppo"):
        settings = MENU_PPO_SETTINGS if rules.move_runs else SINGLE_CARD_MENU_PPO_SETTINGS
        games = 1024
        step_limit = 300 if rules.move_runs else 500
    if policy == "menu":
        settings = settings | {"policy": MenuPolicy}
    else:
        settings = settings | {"policy": "MlpPolicy", "policy_kwargs": {"net_arch": [128, 64]}}

    env = SolitaireVecEnv(
        rules, games, observation="menu", reward="shaped", max_episode_steps=step_limit, step_infos=False
    )
    # SB3 gives game i the seed `seed + i`, so neighbouring seeds would share nearly all their deals.
    model = learner(env=env, seed=max(games, 1000) * seed, device="cpu", **settings)
    return model.learn(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--algorithm", default="ppo", choices=ALGORITHMS)
    parser.add_argument("--policy", default="mlp", choices=["mlp", "menu"], help="MlpPolicy or MenuPolicy")
    parser.add_argument("--ranks", type=int, default=13, help="fewer ranks make a shorter, easier game")
    parser.add_argument("--steps", type=float, default=6e6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=2000, help="the number of deals to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--out", help="write a result file, which `solitaire compare` reads")
    flags = parser.parse_args()
    if flags.algorithm == "dqn" and flags.policy == "menu":
        parser.error("MenuPolicy is an actor-critic policy, so DQN cannot use it; pass --policy mlp")

    torch.set_num_threads(1)  # The network is so small that more threads make it slower.
    rules = Rules.of(flags.variant, ranks=flags.ranks)
    model = train(rules, flags.algorithm, int(flags.steps), flags.seed, flags.policy)
    print(evaluate_agent(rules, model, deals=flags.deals, split=flags.split, out=flags.out))


if __name__ == "__main__":
    main()
