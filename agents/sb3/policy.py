"""The move-scoring policy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.board.candidates import find_candidates
from solitaire_env.board.checks import check_boards
from solitaire_env.board.layout import Bytes
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.checks import InputError, check_choice
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.compiler import Records
from solitaire_env.features.dense import FEATURE_SETS, FeatureSet, Widths, describe_moves, describe_positions
from solitaire_env.spaces import spaces_for

from ..storage.files import StrPath
from ..storage.weights import architecture_of, find_weights
from .packs import Pack, split_by_pack

_EXCLUDED_LOGIT = -1e8  # A move that the policy does not consider gets this logit.
_BOARDS = [spaces_for(Rules(), EnvOptions(perfect_information=flag))[0] for flag in (False, True)]

OptionalMasks = NDArray[Any] | Tensor | None


class MoveScoringPolicy(MaskableActorCriticPolicy):
    """A MaskablePPO policy in which one small network scores each allowed move from its features.

    It needs the `"board"` observation. Of several empty columns, it considers only the first. It takes a card
    back from a foundation only if another card can then be built on it, or if no other move is left.

    Args:
        observation_space: The env's observation space. SB3 passes it.
        action_space: The env's action space. SB3 passes it.
        lr_schedule: The learning rate as a function of the remaining progress. SB3 passes it.
        net_arch: The sizes of the hidden layers, as `{"pi": [...], "vf": [...]}` or as one list for both
            networks. As in SB3, a missing key means no hidden layer. The default is
            `{"pi": [64, 32], "vf": [128, 64]}`.
        activation_fn: The class of the hidden layers' activation function.
        rules: Needed only for custom rules, because the five variants are recognised by their actions. The
            pack length is always read from each board, so one policy plays any `ranks`.
        features: `"extended"`, or `"basic"`, which are faster to compute and make a far weaker player.
        **kwargs: Other arguments of `MaskableActorCriticPolicy`, except a features extractor.

    Raises:
        InputError: If the observation is not `"board"`, if the actions do not match the rules, or if an
            argument has an unknown value.
    """

    features: FeatureSet = "basic"  # The pickles of release 1.0.0 lack this attribute.
    """The feature set, `"basic"` or `"extended"`."""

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
        if observation_space not in _BOARDS:
            raise InputError(
                "MoveScoringPolicy needs the 'board' observation, with no wrapper that changes it"
            )
        check_choice("features", features, FEATURE_SETS)
        self.rules = _rules_for(action_space, rules)
        self.features = features
        if net_arch is None:
            net_arch = {"pi": [64, 32], "vf": [128, 64]}
        if isinstance(net_arch, dict):
            for key in net_arch:
                check_choice("net_arch key", key, ("pi", "vf"))
        if kwargs.get("features_extractor_class", FlattenExtractor) is not FlattenExtractor:
            raise InputError("MoveScoringPolicy computes its own features, and takes no features extractor")
        super().__init__(observation_space, action_space, lr_schedule, net_arch, activation_fn, **kwargs)

    @property
    def widths(self) -> Widths:
        """The number of features of a move, and of a position."""
        return FEATURE_SETS[self.features]

    def load_weights(self, source: StrPath) -> None:
        """Load trained weights, together with their feature set and layer sizes.

        If those differ from this policy's, the networks are rebuilt and the optimiser loses its state.

        Args:
            source: A run's folder, a safetensors file, or `"ppo"` for the shipped weights.

        Raises:
            InputError: If the weights belong to another kind of network.
        """
        weights = find_weights(source, self.rules)
        if weights.network != "move-scoring":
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
        self, obs: Tensor, deterministic: bool = False, action_masks: OptionalMasks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Choose an action for each board.

        Args:
            obs: Boards, of shape (n, board size).
            deterministic: Whether to choose the most likely action instead of sampling.
            action_masks: Shape (n, actions), or None to allow all legal moves.

        Returns:
            The actions (n,), the values (n, 1) and the actions' log-probabilities (n,).
        """
        actions, log_probs, positions = self._score(obs, action_masks)
        chosen = _choose(log_probs, deterministic)
        return actions.gather(1, chosen)[:, 0], self._value(positions), log_probs.gather(1, chosen)[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: OptionalMasks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Evaluate given actions. An allowed action that the policy would skip counts as one more move.

        Args:
            obs: Boards, of shape (n, board size).
            actions: Shape (n,).
            action_masks: Shape (n, actions), or None to allow all legal moves.

        Returns:
            The values (n, 1), the actions' log-probabilities (n,) and the entropies (n,).
        """
        considered, log_probs, positions = self._score(obs, action_masks, also=_numpy(actions))
        taken = torch.where(considered == actions.reshape(-1, 1), log_probs, _EXCLUDED_LOGIT).amax(dim=1)
        entropy = -(log_probs.exp() * log_probs).sum(dim=1)
        return self._value(positions), taken, entropy

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """The critic's values, of shape (n, 1), for boards of shape (n, board size)."""
        boards = _boards(obs)
        packs = split_by_pack(self.rules, boards)
        return self._value([(pack, read_positions(pack.rules, boards[pack.rows])) for pack in packs])

    def get_distribution(self, obs: PyTorchObs, action_masks: OptionalMasks = None) -> MaskableDistribution:
        """The distribution over all actions. A move that the policy skips has probability 0.

        Args:
            obs: Boards, of shape (n, board size).
            action_masks: Shape (n, actions), or None to allow all legal moves.
        """
        actions, log_probs, _ = self._score(obs, action_masks)
        logits = log_probs.new_full((len(actions), len(action_moves(self.rules))), _EXCLUDED_LOGIT)
        return self.action_dist.proba_distribution(logits.scatter_reduce(1, actions, log_probs, "amax"))

    def _predict(
        self, observation: PyTorchObs, deterministic: bool = False, action_masks: OptionalMasks = None
    ) -> Tensor:
        actions, log_probs, _ = self._score(observation, action_masks)
        return actions.gather(1, _choose(log_probs, deterministic))[:, 0]

    def _score(
        self, obs: PyTorchObs, masks: OptionalMasks, also: NDArray[Any] | None = None
    ) -> tuple[Tensor, Tensor, list[tuple[Pack, Records]]]:
        """Return each position's actions and their log-probabilities, padded to one width, and the positions.

        `also` holds an action for each position that is scored even if the policy would skip it.
        """
        boards = _boards(obs)
        offered = None if masks is None else _numpy(masks).reshape(len(boards), -1)
        by_pack = [
            (pack, find_candidates(pack.rules, boards[pack.rows], pack.select(offered), pack.select(also)))
            for pack in split_by_pack(self.rules, boards)
        ]
        width = max(np.diff(found.offsets).max() for _, found in by_pack)
        places = np.arange(len(boards) * width).reshape(-1, width)
        actions = np.zeros(places.size, np.int64)
        logits = torch.full((places.size,), _EXCLUDED_LOGIT, device=self.device)
        for pack, found in by_pack:
            filled = places[pack.rows][np.arange(width) < np.diff(found.offsets)[:, None]]
            actions[filled] = found.actions
            scores = self.scorer(self._tensor(describe_moves(pack.rules, found, self.widths)))[:, 0]
            logits = logits.index_copy(0, self._tensor(filled), scores)
        return (
            self._tensor(actions.reshape(places.shape)),
            logits.reshape(places.shape).log_softmax(dim=1),
            [(pack, found.positions) for pack, found in by_pack],
        )

    def _value(self, by_pack: list[tuple[Pack, Records]]) -> Tensor:
        count = sum(len(positions) for _, positions in by_pack)
        features = np.empty((count, self.widths.positions), np.float32)
        for pack, positions in by_pack:
            features[pack.rows] = describe_positions(pack.rules, positions, self.widths)
        values: Tensor = self.critic(self._tensor(features))
        return values

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _build(self, lr_schedule: Schedule) -> None:
        arch = self.net_arch
        layers = arch if isinstance(arch, dict) else {"pi": arch, "vf": arch}
        self.scorer = self._network([self.widths.moves, *layers.get("pi", [])], last_gain=0.01)
        self.critic = self._network([self.widths.positions, *layers.get("vf", [])], last_gain=0.1)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _network(self, widths: Sequence[int], last_gain: float) -> nn.Sequential:
        network = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            activation = nn.ReLU(inplace=True) if self.activation_fn is nn.ReLU else self.activation_fn()
            network.extend([nn.Linear(inputs, outputs), activation])
        network.append(nn.Linear(widths[-1], 1))
        if self.ortho_init:
            for layer in network:
                self.init_weights(layer, gain=last_gain if layer is network[-1] else np.sqrt(2))
        return network

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"rules": self.rules, "features": self.features}


def _rules_for(action_space: spaces.Space[Any], given: str | Rules | None) -> Rules:
    """The given rules, or else the first variant with these actions.

    If variants have the same actions, the first allows every move that the others allow, and the env's mask
    removes the rest.
    """
    options = VARIANTS.values() if given is None else [Rules.of(given)]
    for rules in options:
        if action_space == spaces.Discrete(len(action_moves(rules))):
            return rules
    raise InputError(
        f"the actions, {action_space}, need the env's own rules: policy_kwargs={{'rules': rules}}"
    )


def _choose(log_probs: Tensor, deterministic: bool) -> Tensor:
    if deterministic:
        return log_probs.argmax(dim=1, keepdim=True)
    return torch.multinomial(log_probs.exp(), 1)


def _boards(obs: PyTorchObs) -> Bytes:
    boards = check_boards(_numpy(obs))
    return boards.reshape(-1, boards.shape[-1])


def _numpy(array: Any) -> NDArray[Any]:
    if torch.jit.is_tracing() or torch.compiler.is_exporting():  # type: ignore[attr-defined, no-untyped-call]
        raise InputError(
            "MoveScoringPolicy cannot be traced or exported: it computes its features outside torch, "
            "so the graph would hold one position's features as constants"
        )
    return array.cpu().numpy() if isinstance(array, Tensor) else np.asarray(array)
