"""Kernels for a softmax policy over lists of moves: sampling, and the gradient of PPO's policy loss.

The moves of all positions are concatenated. Position n has the rows from `offsets[n]` up to `offsets[n + 1]`.
In torch, these computations take dozens of small operations, and threads would wait for the GIL between them.
"""

from math import exp, log, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import inline, kernel

Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]


class Choices(NamedTuple):
    """The move that was played in each position."""

    played: Integers
    """The index of the move among the moves of its position."""
    log_probs: Floats


@inline
def _log_sum_exp(scores: Floats) -> float:
    """A move's log-probability is its score minus this number."""
    highest = -np.inf
    for score in scores:
        highest = max(highest, score)
    total = 0.0
    for score in scores:
        total += exp(score - highest)
    return highest + log(total)


@kernel
def sample_moves(
    scores: Floats, offsets: Integers, uniforms: NDArray[np.float64], played: Integers, probabilities: Floats
) -> None:
    """Write each move's probability, and the row of the move that each position's uniform number selects."""
    for position in range(len(played)):
        first, end = offsets[position], offsets[position + 1]
        normaliser = _log_sum_exp(scores[first:end])
        cumulative = 0.0
        for move in range(first, end):
            if move == first or cumulative <= uniforms[position]:
                played[position] = move
            probabilities[move] = exp(scores[move] - normaliser)
            cumulative += probabilities[move]


@kernel
def standardise(advantages: Floats) -> None:
    """Subtract the mean and divide by the sample standard deviation, in place, as SB3 does."""
    mean = squares = 0.0
    for advantage in advantages:
        mean += advantage / len(advantages)
    for advantage in advantages:
        squares += (advantage - mean) ** 2
    deviation = sqrt(squares / (len(advantages) - 1))
    for index in range(len(advantages)):
        advantages[index] = (advantages[index] - mean) / (deviation + 1e-8)


@kernel
def policy_loss_gradient(
    scores: Floats,
    offsets: Integers,
    old: Choices,
    advantages: Floats,
    clip_range: float,
    entropy_coefficient: float,
    gradient: Floats,
) -> tuple[float, float, float, float]:
    """Write the gradient, by each score, of the clipped policy loss plus the weighted entropy loss.

    Returns the policy loss, the entropy loss, the approximate KL divergence and the number of clipped ratios.
    The losses are sums over the positions, not means. A position without rows had only one move to choose.
    """
    policy_loss = entropy_loss = divergence = clipped_ratios = 0.0
    for position in range(len(advantages)):
        first, end = offsets[position], offsets[position + 1]
        advantage = advantages[position]
        if first == end:
            policy_loss -= advantage
            continue
        normaliser = _log_sum_exp(scores[first:end])
        played = first + old.played[position]
        log_ratio = scores[played] - normaliser - old.log_probs[position]
        ratio = exp(log_ratio)
        clipped = min(max(ratio, 1 - clip_range), 1 + clip_range)
        entropy = 0.0
        for move in range(first, end):
            log_prob = scores[move] - normaliser
            entropy -= exp(log_prob) * log_prob

        # This is the derivative of the policy loss by the played move's log-probability.
        slope = -advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
        for move in range(first, end):
            log_prob = scores[move] - normaliser
            gradient[move] = exp(log_prob) * (entropy_coefficient * (log_prob + entropy) - slope)
        gradient[played] += slope

        policy_loss -= min(advantage * ratio, advantage * clipped)
        entropy_loss -= entropy
        divergence += ratio - 1 - log_ratio
        if clipped != ratio:
            clipped_ratios += 1
    return policy_loss, entropy_loss, divergence, clipped_ratios
