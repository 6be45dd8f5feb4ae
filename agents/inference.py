"""Running a trained multilayer perceptron with NumPy and Numba, so that playing does not need torch."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import kernel

Floats = NDArray[np.float32]


def relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def run_layers(
    layers: list[tuple[Floats, Floats]], inputs: Floats, activate: Callable[[Floats], Floats]
) -> Floats:
    """The forward pass. Each layer is a matrix of shape (inputs, outputs) and a bias."""
    for depth, (matrix, bias) in enumerate(layers):
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        _apply_layer(activate(inputs) if depth else inputs, matrix, bias, outputs)
        inputs = outputs
    return inputs


@kernel
def _apply_layer(inputs: Floats, matrix: Floats, bias: Floats, outputs: Floats) -> None:
    """Write `inputs @ matrix + bias` to `outputs`.

    BLAS is not used because its rounding depends on the batch size, so the agent's moves would too.
    """
    for row in range(len(inputs)):
        sums = outputs[row]
        for unit in range(len(sums)):
            sums[unit] = bias[unit]
        values = inputs[row]
        # Taking four inputs at a time makes fewer passes over `sums`.
        unrolled_end = len(matrix) // 4 * 4
        for index in range(0, unrolled_end, 4):
            a, b, c, d = values[index], values[index + 1], values[index + 2], values[index + 3]
            weights = matrix[index : index + 4]
            for unit in range(len(sums)):
                first_pair = a * weights[0, unit] + b * weights[1, unit]
                second_pair = c * weights[2, unit] + d * weights[3, unit]
                sums[unit] += first_pair + second_pair
        for index in range(unrolled_end, len(matrix)):
            for unit in range(len(sums)):
                sums[unit] += values[index] * matrix[index, unit]
