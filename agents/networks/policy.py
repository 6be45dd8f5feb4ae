"""`PolicyNetwork`: what the trainer and the evaluation need of a network."""

from typing import Any, ClassVar

from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules
from solitaire_env.spaces import spaces_for

from ..imports import name_of

_defined: dict[str, type["PolicyNetwork"]] = {}
"""The subclasses in this process by `module:name`, the one that was defined last at the end."""


class PolicyNetwork(nn.Module):
    """The base class of a network that `train_agent` trains with PPO. Subclass it, and write `forward`.

    The constructor of a subclass takes `rules` and `options`, and then the keywords in `ppo.policy_options`.
    All that the network learns or draws at random must be a parameter or a buffer, since only those are
    stored. It plays in `eval()` mode, also during training, and is updated in `train()` mode.

    Attributes:
        observation: What `forward` takes: `"board"`, `"onehot"`, `"menu"` or `"features"`.
        supports_bfloat16: Set it to True to train under `torch.autocast`, on a device where that is faster.
            Float observations are then bfloat16 in training.
        supports_cuda_graphs: Set it to True if, on a GPU, no shape in `forward` depends on the values of its
            input, and it reads no value on the CPU. Training then replays CUDA graphs, which is faster.
        rules: The rules of the game.
        options: The env's options.
        observation_space: The space of one game's observation.
        action_space: The space of one game's action.
    """

    observation: ClassVar[str] = "features"
    supports_bfloat16: ClassVar[bool] = False
    supports_cuda_graphs: ClassVar[bool] = False

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__()
        self.rules = rules
        self.options = options
        self.observation_space, self.action_space = spaces_for(rules, options)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        _defined.pop(name_of(cls), None)
        _defined[name_of(cls)] = cls

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, of shape (n, actions), and the values, of shape (n,), for n games.

        Args:
            observations: As the tensor env gives them.
            masks: Bool, of shape (n, actions). The logits of the actions that are False are ignored.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(self, observations, masks)")


def defined_class(name: str) -> type[PolicyNetwork] | None:
    """The subclass that this process has defined as `module:name`. Looking it up runs none of its code."""
    return _defined.get(name)


def defined_namesake(name: str) -> type[PolicyNetwork] | None:
    """The latest subclass with this name in any module, as when a notebook's class was moved to a file."""
    own_name = name.partition(":")[2].rpartition(".")[2]
    return next((found for found in reversed(_defined.values()) if found.__name__ == own_name), None)
