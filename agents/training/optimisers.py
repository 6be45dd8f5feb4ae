"""The optimisers of PPO: Muon for the matrices of hidden linear layers, and Adam for all other weights."""

import torch
from torch import Tensor, nn

from solitaire_env.engine.checks import InputError

from ..networks.policy import PolicyNetwork
from ..networks.samples import sample_inputs
from .muon import Muon


def make_optimisers(
    network: PolicyNetwork, muon_matrices: set[str], precision: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Their learning rates are tensors, so that a CUDA graph follows the schedule."""
    trained = {name: one for name, one in network.named_parameters() if one.requires_grad}
    device = next(network.parameters()).device
    for_muon = [parameter for name, parameter in trained.items() if name in muon_matrices]
    for_adam = [parameter for name, parameter in trained.items() if name not in muon_matrices]
    learning_rate = torch.zeros((), device=device)
    optimisers: list[torch.optim.Optimizer] = []
    if for_adam:
        is_cuda = device.type == "cuda"
        optimisers.append(torch.optim.Adam(for_adam, learning_rate, eps=1e-5, fused=True, capturable=is_cuda))
    if for_muon:
        optimisers.append(Muon(for_muon, learning_rate, precision))
    return optimisers


def hidden_matrices(network: PolicyNetwork) -> set[str]:
    """The names of the linear layers' weights on which the input of another linear layer depends.

    The network must be on the CPU, because cuDNN's recurrent layers give no gradient in `eval()` mode.
    """
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    embeddings = {module.weight for module in network.modules() if isinstance(module, nn.Embedding)}
    matrices = [
        layer.weight
        for layer in layers
        if layer.weight.requires_grad and layer.out_features > 1 and layer.weight not in embeddings
    ]
    inputs = [tensor for tensor in _inputs_of(layers, network) if tensor.requires_grad]
    if not matrices or not inputs:
        return set()
    gradients = torch.autograd.grad([tensor.sum() for tensor in inputs], matrices, allow_unused=True)
    hidden = {matrix for matrix, gradient in zip(matrices, gradients, strict=True) if gradient is not None}
    return {name for name, parameter in network.named_parameters() if parameter in hidden}


def _inputs_of(layers: list[nn.Linear], network: PolicyNetwork) -> list[Tensor]:
    """What the layers are called with in one forward pass."""
    inputs: list[Tensor] = []
    hooks = [layer.register_forward_pre_hook(lambda _, given: inputs.extend(given)) for layer in layers]
    outputs = network(*sample_inputs(network))
    for hook in hooks:
        hook.remove()
    if not any(output.requires_grad for output in outputs):
        raise InputError(f"the outputs of {type(network).__name__}.forward depend on none of its parameters")
    return inputs
