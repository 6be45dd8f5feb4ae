"""`Blueprint`: a network's class and options, from which any process can build it."""

import inspect
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.engine.checks import InputError, check_choice

from ..storage.layers import Tensors
from ..storage.weights import MAX_BYTES, OPTIMISER
from .defaults import torch_defaults
from .policy import PolicyNetwork
from .samples import SampleOutputs, same_outputs, sample_inputs, sample_outputs

_CHECKPOINT_COPIES = 3  # A checkpoint has each weight, and Adam's two averages for it.


class Blueprint(NamedTuple):
    network_class: type[PolicyNetwork]
    keywords: dict[str, Any]

    def env_options(self, reward: Any, menu_size: int | None) -> EnvOptions:
        """The options of the env that the network needs."""
        observation = self.network_class.observation
        check_choice(f"{self.network_class.__name__}.observation", observation, OBSERVATIONS)
        has_menu = OBSERVATIONS[observation].menu_size
        return EnvOptions(observation=observation, reward=reward, menu_size=menu_size if has_menu else None)

    def build(self, rules: Rules, options: EnvOptions, seed: int = 0) -> PolicyNetwork:
        """A network on the CPU in `eval()` mode, with the initial weights of `seed`."""
        name = self.network_class.__name__
        try:
            inspect.signature(self.network_class).bind(rules, options, **self.keywords)
        except TypeError as error:
            raise InputError(f"cannot call {name}(rules, options, **{self.keywords}): {error}") from None
        with torch_defaults(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = self.network_class(rules, options, **deepcopy(self.keywords)).eval()
            if any(map(nn.parameter.is_lazy, network.parameters())):
                network(*sample_inputs(network))
        return network

    def load(self, rules: Rules, options: EnvOptions, tensors: Tensors) -> PolicyNetwork:
        """`build` the network, with these weights."""
        network = self.build(rules, options)
        load_tensors(network, tensors)
        return network

    def outputs(self, rules: Rules, options: EnvOptions, tensors: Tensors) -> SampleOutputs:
        """The sample outputs of a network that is built anew, as it is when its weights are played."""
        return _seeded_outputs(self.load(rules, options, tensors))

    def check(self, rules: Rules, options: EnvOptions) -> None:
        """Raise unless the network can be trained, and its stored weights would play as it does."""
        name = self.network_class.__name__
        network = self.build(rules, options, seed=1)
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise InputError(f"{name} has no parameter to train")
        for key, tensor in network.state_dict().items():
            if not isinstance(tensor, Tensor) or key.startswith(OPTIMISER):
                raise InputError(f"{name} cannot store {key}: it must be a tensor, and not in {OPTIMISER}*")
        if _CHECKPOINT_COPIES * sum(tensor.nbytes for tensor in network.state_dict().values()) > MAX_BYTES:
            raise InputError(f"a checkpoint of {name} would pass the limit of {MAX_BYTES // 2**20:,} MiB")
        _fill_zero_parameters(network)
        if not same_outputs(_seeded_outputs(network), self.outputs(rules, options, tensors_of(network))):
            raise InputError(
                f"two instances of {name} with the same state_dict give different outputs, so its weights "
                "could not be stored; make each random tensor and each layer a parameter, a buffer or a "
                "submodule, for example with register_buffer or nn.ModuleList"
            )


def tensors_of(module: nn.Module) -> Tensors:
    return {name: as_array(tensor) for name, tensor in module.state_dict().items()}


def as_array(tensor: Tensor) -> Any:
    """A copy in NumPy, which has no bfloat16."""
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    return tensor.numpy(force=True).copy()


def load_tensors(module: nn.Module, tensors: Tensors) -> None:
    """Load a module's parameters and buffers. Raise `InputError` unless their names and shapes fit."""
    needed = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    stored = {name: array.shape for name, array in tensors.items()}
    for name in needed | stored:
        if needed.get(name) != stored.get(name):
            in_weights, in_module = stored.get(name, "missing"), needed.get(name, "missing")
            raise InputError(
                f"the weights are for another network, or {type(module).__name__} has changed: {name} is "
                f"{in_weights} in the weights, and {in_module} in the network"
            )
    module.load_state_dict({name: torch.tensor(array, device="cpu") for name, array in tensors.items()})


@torch.no_grad()
def _fill_zero_parameters(network: PolicyNetwork) -> None:
    """Until it is trained, a layer that starts at zero hides the layers before it from the outputs."""
    generator = torch.Generator("cpu").manual_seed(0)
    for parameter in network.parameters():
        if parameter.requires_grad and not parameter.any():
            parameter.uniform_(0, 0.1, generator=generator)


def _seeded_outputs(network: PolicyNetwork) -> SampleOutputs:
    with torch_defaults(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return sample_outputs(network)
