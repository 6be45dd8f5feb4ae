"""`MoveScoringPolicy`, which scores the allowed moves of the full action table from their features."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, create_mlp
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from solitaire_env import Rules
from solitaire_env.board.candidates import find_candidates
from solitaire_env.board.checks import check_boards
from solitaire_env.board.layout import Bytes
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.checks import InputError, check_choice, to_numpy
from solitaire_env.engine.rules import action_moves
from solitaire_env.features.dense import FEATURE_SETS, FeatureSet, Widths, describe_moves, describe_positions

from ..storage.layers import architecture_of
from ..storage.upgrade import HasAddedAttributes
from ..storage.weights import find_weights
from .boards import BOARD_SPACES, group_by_ranks, rules_for
from .net_arch import hidden_widths

_EXCLUDED_LOGIT = -1e8  # A move that the policy does not consider gets this logit.


class MoveScoringPolicy(HasAddedAttributes, MaskableActorCriticPolicy):
    """A MaskablePPO policy in which one small network scores each allowed move from its features.

    It needs the `"board"` observation. Of several empty columns, it considers only the first. It takes a card
    back from a foundation only if another card can then be built on it, or if no other move is left. SB3
    passes the first three arguments. In the methods, `obs` is n boards, and `action_masks` has shape (n,
    actions), or is None to allow all legal moves.

    It computes its features outside torch, so it cannot be traced or exported to ONNX.

    Args:
        net_arch: The sizes of the hidden layers, as `{"pi": [...], "vf": [...]}` or as one list for both
            networks. As in SB3, a missing key means no hidden layer. The default is
            `{"pi": [64, 32], "vf": [128, 64]}`.
        activation_fn: The class of the hidden layers' activation function.
        rules: Needed only for custom rules, because the five variants are recognised by their actions. The
            pack length is always read from each board, so one policy plays any `ranks`.
        features: `"extended"`, or `"basic"`, which are faster to compute and make a far weaker player.
        **kwargs: Other arguments of `MaskableActorCriticPolicy`, except a features extractor.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        rules: str | Rules | None = None,
        features: FeatureSet = "extended",
        **kwargs: Any,
    ) -> None:
        if observation_space not in BOARD_SPACES:
            raise InputError(
                "MoveScoringPolicy needs the 'board' observation, with no wrapper that changes it"
            )
        check_choice("features", features, FEATURE_SETS)
        self.rules = rules_for(action_space, rules)
        self.features = features
        if kwargs.get("features_extractor_class", FlattenExtractor) is not FlattenExtractor:
            raise InputError("MoveScoringPolicy computes its own features, and takes no features extractor")
        layers = hidden_widths(net_arch)
        super().__init__(observation_space, action_space, lr_schedule, layers, activation_fn, **kwargs)

    @property
    def widths(self) -> Widths:
        """The number of features of a move, and of a position."""
        return FEATURE_SETS[self.features]

    def load_weights(self, source: str | PathLike[str]) -> None:
        """Load the weights in a run's folder or a safetensors file, or the shipped ones with `"ppo"`.

        If their features or layer sizes differ from this policy's, the networks are rebuilt with those, and
        the optimiser loses its state.
        """
        weights = find_weights(source, self.rules)
        if weights.kind.read_sizes is not architecture_of:
            raise InputError(f"the weights in {source} are for another policy")
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.tensors.items()})

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """Load tensors as torch does. With `strict`, first rebuild the networks if their sizes differ.

        A saved model needs this if its `policy_kwargs` do not state the features and sizes of its weights.
        """
        if strict and architecture_of(state_dict) != architecture_of(self.state_dict()):
            loaded = architecture_of(state_dict)
            device = self.device
            learning_rate = self.optimizer.param_groups[0]["lr"]
            self.features = loaded.features
            self.net_arch = {"pi": loaded.policy_layers, "vf": loaded.value_layers}
            self._build(lambda _: learning_rate)
            self.to(device)
        return super().load_state_dict(state_dict, strict, assign)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: ArrayLike | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Choose actions. Return them (n,), the values (n, 1) and the actions' log-probabilities (n,)."""
        considered, log_probs = self._score(obs, action_masks)
        chosen = _choose(log_probs, deterministic)
        actions = considered.gather(1, chosen)[:, 0]
        return actions, self.predict_values(obs), log_probs.gather(1, chosen)[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: ArrayLike | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values (n, 1), the log-probabilities of `actions` (n,) and the entropies (n,).

        An allowed action that the policy would skip counts as one more move.
        """
        considered, log_probs = self._score(obs, action_masks, also=_numpy(actions))
        is_taken = considered == actions.reshape(-1, 1)
        taken_log_probs = torch.where(is_taken, log_probs, _EXCLUDED_LOGIT).amax(dim=1)
        entropy = -(log_probs.exp() * log_probs).sum(dim=1)
        return self.predict_values(obs), taken_log_probs, entropy

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """The critic's values, of shape (n, 1), for boards of shape (n, board size)."""
        boards = _boards(obs)
        features = np.empty((len(boards), self.widths.positions), np.float32)
        for rules, rows in group_by_ranks(self.rules, boards):
            features[rows] = describe_positions(rules, read_positions(rules, boards[rows]), self.widths)
        values: Tensor = self.critic(self._tensor(features))
        return values

    def get_distribution(
        self, obs: PyTorchObs, action_masks: ArrayLike | None = None
    ) -> MaskableDistribution:
        """The distribution over all actions. A move that the policy skips has probability 0."""
        actions, log_probs = self._score(obs, action_masks)
        logits = log_probs.new_full((len(actions), len(action_moves(self.rules))), _EXCLUDED_LOGIT)
        return self.action_dist.proba_distribution(logits.scatter_reduce(1, actions, log_probs, "amax"))

    def _predict(
        self, observation: PyTorchObs, deterministic: bool = False, action_masks: ArrayLike | None = None
    ) -> Tensor:
        actions, log_probs = self._score(observation, action_masks)
        return actions.gather(1, _choose(log_probs, deterministic))[:, 0]

    def _score(self, obs: PyTorchObs, masks: Any, also: NDArray[Any] | None = None) -> tuple[Tensor, Tensor]:
        """Return each position's actions and their log-probabilities, padded to one width.

        `also` holds an action for each position that is scored even if the policy would skip it.
        """
        boards = _boards(obs)
        if masks is not None:
            masks = _numpy(masks).reshape(len(boards), -1)
        groups = []
        for rules, rows in group_by_ranks(self.rules, boards):
            candidates = find_candidates(rules, boards[rows], _select(masks, rows), _select(also, rows))
            groups.append((rules, rows, candidates))

        # Each position has a row of `width` cells, and its candidates fill the first cells of that row.
        width = max(np.diff(candidates.offsets).max() for _, _, candidates in groups)
        cells = np.arange(len(boards) * width).reshape(-1, width)
        actions = np.zeros(cells.size, np.int64)
        logits = torch.full((cells.size,), _EXCLUDED_LOGIT, device=self.device)
        for rules, rows, candidates in groups:
            counts = np.diff(candidates.offsets)
            filled = cells[rows][np.arange(width) < counts[:, None]]
            actions[filled] = candidates.actions
            features = self._tensor(describe_moves(rules, candidates, self.widths))
            logits = logits.index_copy(0, self._tensor(filled), self.scorer(features)[:, 0])
        return self._tensor(actions.reshape(cells.shape)), logits.reshape(cells.shape).log_softmax(dim=1)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _build(self, lr_schedule: Schedule) -> None:
        layers = hidden_widths(self.net_arch)
        self.scorer = self._network(self.widths.moves, layers["pi"], last_gain=0.01)
        self.critic = self._network(self.widths.positions, layers["vf"], last_gain=0.1)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _network(self, inputs: int, hidden: list[int], last_gain: float) -> nn.Sequential:
        network = nn.Sequential(*create_mlp(inputs, 1, hidden, self.activation_fn))
        if self.ortho_init:
            for layer in network:
                self.init_weights(layer, gain=last_gain if layer is network[-1] else np.sqrt(2))
        return network

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"rules": self.rules, "features": self.features}


def _select(array: NDArray[Any] | None, rows: NDArray[np.intp]) -> NDArray[Any] | None:
    return None if array is None else array[rows]


def _choose(log_probs: Tensor, deterministic: bool) -> Tensor:
    if deterministic:
        return log_probs.argmax(dim=1, keepdim=True)
    return torch.multinomial(log_probs.exp(), 1)


def _boards(obs: PyTorchObs) -> Bytes:
    boards = check_boards(_numpy(obs))
    return boards.reshape(-1, boards.shape[-1])


def _numpy(array: Any) -> NDArray[Any]:
    if torch.jit.is_tracing() or torch.compiler.is_exporting():
        raise InputError(
            "MoveScoringPolicy cannot be traced or exported: it computes its features outside torch, "
            "so the graph would hold one position's features as constants"
        )
    return to_numpy(array)
