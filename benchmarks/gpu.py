"""Steps per second of the tensor env, as a ratio to Pgx's 2048 on the same card in the same run.

    pip install pgx "jax[cuda13]"
    python benchmarks/gpu.py [--device cuda] [--scale 1]

Each side plays random legal moves, with autoreset. Only the step is timed, as a user calls it, and up to the
moment at which its results are ready. The sides take turns, and the median turn of each is reported.
"""

import argparse
import os
from statistics import median
from time import perf_counter

import gymnasium as gym
import torch

import solitaire_env  # noqa: F401 (it registers the envs)

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX would take most of the card's memory.

WARM_UP_STEPS = 200  # long enough for the games of a batch to be at all stages
TURNS = 7
TURN_STEPS = 20


def ours(env_id, games, device, **options):
    """Like `pgx_game`, this yields the speed of each step."""
    envs = gym.make_vec(env_id, games, device=device, **options)
    _, info = envs.reset(seed=0)
    while True:
        masks = info["action_mask"]
        actions = (masks * (1 + torch.rand(masks.shape, dtype=torch.half, device=device))).argmax(dim=1)
        actions[0].item()  # This waits for the device.
        start = perf_counter()
        _, rewards, _, _, info = envs.step(actions)
        rewards[0].item()
        yield games / (perf_counter() - start)


def pgx_game(name, games, device):
    import jax
    import pgx
    from pgx.experimental import auto_reset

    expected = "gpu" if device.startswith("cuda") else "cpu"
    assert jax.default_backend() == expected, (
        f"JAX runs on the {jax.default_backend()}, not on the {expected}"
    )
    env = pgx.make(name)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    choose = jax.jit(lambda key, masks: jax.random.categorical(key, jax.numpy.where(masks, 0.0, -1e9)))
    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, games))
    while True:
        key, for_actions, for_step = jax.random.split(key, 3)
        inputs = (choose(for_actions, state.legal_action_mask), jax.random.split(for_step, games))
        jax.block_until_ready(inputs)
        start = perf_counter()
        state = jax.block_until_ready(step(state, *inputs))
        yield games / (perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of games")
    flags = parser.parse_args()
    many, few = (round(games * flags.scale) for games in (131_072, 32_768))
    players = {
        f"Pgx {name}, {many:,} games": pgx_game(name, many, flags.device) for name in ("2048", "backgammon")
    }
    for env_id in ("solitaire/Titan-v0", "solitaire/ImperialGuards-v0"):
        for observation, games in (("board", many), ("menu", many), ("features", few)):
            players[f"{env_id} {observation}, {games:,} games"] = ours(
                env_id, games, flags.device, observation=observation
            )

    def turn(player, steps):
        return median(next(player) for _ in range(steps))

    for player in players.values():
        turn(player, WARM_UP_STEPS)
    turns = [[turn(player, TURN_STEPS) for player in players.values()] for _ in range(TURNS)]
    speeds = list(map(median, zip(*turns, strict=True)))
    print(torch.cuda.get_device_name(flags.device) if flags.device.startswith("cuda") else flags.device)
    for name, speed in zip(players, speeds, strict=True):
        print(f"{name:56} {speed / 1e6:8.2f}M steps/s {speed / speeds[0]:6.2f}× Pgx 2048")


if __name__ == "__main__":
    main()
