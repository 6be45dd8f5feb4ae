"""An estimate of the memory that PPO needs, so that settings which cannot fit are refused at once."""

import psutil
import torch
from torch import Tensor

from solitaire_env.engine.checks import InputError

from ..networks.policy import PolicyNetwork
from ..networks.samples import sample_inputs
from ..storage.config import Ppo
from .devices import autocast

_GAME_BYTES = 16_000
_STEP_BYTES = 64  # A rollout stores this much for each step, apart from its observation and its mask.
_SAMPLE_STEPS = 64


def check_memory(network: PolicyNetwork, config: Ppo, precision: torch.dtype) -> None:
    device = next(network.parameters()).device
    if device.type == "cuda":
        unused_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + unused_by_torch
    else:
        free = psutil.virtual_memory().available
    needs = memory_needs(network, config, precision)
    if sum(needs.values()) > free:
        raise InputError(
            f"these settings need about {sum(needs.values()) / 1e9:.1f} GB on {device}, which has "
            f"{free / 1e9:.1f} GB free; lower {max(needs, key=needs.__getitem__)}"
        )


def memory_needs(network: PolicyNetwork, config: Ppo, precision: torch.dtype) -> dict[str, int]:
    """The bytes that the rollout and an update need, by the settings that they grow with."""
    observation = network.observation_space.low
    stored_observation = observation.size * min(observation.itemsize, precision.itemsize)
    step = stored_observation + int(network.action_space.n) + _STEP_BYTES
    game = _GAME_BYTES + observation.nbytes + (config.rollout_steps + 1) * step
    small, large = (_saved_bytes(network, count, precision) for count in (_SAMPLE_STEPS, 2 * _SAMPLE_STEPS))
    activations = (large - small) // _SAMPLE_STEPS
    minibatch = min(config.batch_size, config.games * config.rollout_steps)
    return {
        "ppo.games or ppo.rollout_steps": config.games * game,
        "ppo.batch_size": minibatch * (step + 2 * activations),  # Their gradients take as much again.
    }


def _saved_bytes(network: PolicyNetwork, count: int, precision: torch.dtype) -> int:
    """The bytes that a forward pass of `count` steps keeps for the backward pass."""
    device = next(network.parameters()).device
    storages = {}

    def record(tensor: Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with (
        torch.autograd.graph.saved_tensors_hooks(record, lambda _: torch.empty(0)),
        autocast(device, precision),
    ):
        network(*(tensor.to(device) for tensor in sample_inputs(network, count)))
    return sum(storage.nbytes() for storage in storages.values())
