"""`PolicyNetwork`: what the trainer and the evaluation need of a network."""

from typing import ClassVar

from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules
from solitaire_env.spaces import spaces_for


class PolicyNetwork(nn.Module):
    """The base class of a network that `train_agent` trains with PPO. Subclass it, and write `forward`.

    The constructor of a subclass takes `rules` and `options`, and then the keywords in `ppo.policy_options`.

    Attributes:
        observation: The env's observation that `forward` takes: `"board"`, `"onehot"`, `"menu"` or `"features"`.
        supports_bfloat16: Set it to True to train under `torch.autocast`, on a device where that is faster.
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

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, of shape (n, actions), and the values, of shape (n,), for n games.

        Args:
            observations: As the tensor env gives them.
            masks: Bool, of shape (n, actions): True for an allowed action. The logits of the others are ignored.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(self, observations, masks)")
