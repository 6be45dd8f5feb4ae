"""Stable-Baselines3's own algorithms and `MlpPolicy`, on the menu.

python -m solitaire_agents.examples.stock_sb3 titan --algorithm ppo
"""

import argparse
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO

from solitaire_agents import evaluate_agent
from solitaire_agents.sb3 import SolitaireVecEnv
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


def train(rules: Rules, algorithm: str, steps: int, seed: int) -> Any:
    limit = 500 if rules.move_runs else 800  # a little more than a won game takes
    env = SolitaireVecEnv(
        rules, 256, observation="menu", reward="shaped", max_episode_steps=limit, step_infos=False
    )
    learner, settings = ALGORITHMS[algorithm]
    # SB3 gives game i the seed `seed + i`, so neighbouring seeds would share nearly all their deals.
    model = learner(
        "MlpPolicy", env, policy_kwargs={"net_arch": [128, 64]}, seed=1000 * seed, device="cpu", **settings
    )
    return model.learn(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--algorithm", default="ppo", choices=ALGORITHMS)
    parser.add_argument("--ranks", type=int, default=13, help="fewer make a shorter, easier game")
    parser.add_argument("--steps", type=float, default=6e6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=2000, help="to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--out", help="a result file, for `solitaire compare`")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # more only slow so small a network down
    rules = Rules.of(flags.variant, ranks=flags.ranks)
    model = train(rules, flags.algorithm, int(flags.steps), flags.seed)
    print(evaluate_agent(rules, model, deals=flags.deals, split=flags.split, out=flags.out))


if __name__ == "__main__":
    main()
