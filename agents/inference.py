"""Running a trained multilayer perceptron with NumPy and Numba, so that playing does not need torch.

BLAS is not used, because its rounding depends on the batch size, and so an agent's moves would too.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import inline, kernel
from solitaire_env.engine.compiler.intrinsics import unsigned

Floats = NDArray[np.float32]
Columns = NDArray[np.int64]
Layer: TypeAlias = tuple[Floats, Floats]
"""A matrix of shape (inputs, outputs), and a bias."""

_GROUP = 4  # Adding several products at a time makes fewer passes over the sums.


def relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def run_layers(layers: list[Layer], inputs: Floats, activate: Callable[[Floats], Floats]) -> Floats:
    """The forward pass. `activate` is applied between the layers."""
    for depth, (matrix, bias) in enumerate(layers):
        if depth > 0:
            inputs = activate(inputs)
        sums = np.tile(bias, (len(inputs), 1))
        add_products(inputs, matrix, np.arange(len(matrix)), sums)
        inputs = sums
    return inputs


def add_products(inputs: Floats, matrix: Floats, columns: Columns, sums: Floats) -> None:
    """Add `inputs[:, columns] @ matrix[columns]` to `sums`."""
    size = len(columns) + _GROUP
    _add_products(inputs, matrix, columns, np.zeros(size, np.int64), np.zeros(size, np.float32), sums)


@kernel
def _add_products(
    inputs: Floats, matrix: Floats, columns: Columns, places: Columns, values: Floats, all_sums: Floats
) -> None:
    """`places` and `values` are scratch arrays. Most inputs are zero, and are skipped."""
    for row in range(len(inputs)):
        sums = all_sums[row]
        for index in range(0, _list_nonzero(inputs[row], columns, places, values), _GROUP):
            a, b, c, d = values[index], values[index + 1], values[index + 2], values[index + 3]
            of_a, of_b = matrix[unsigned(places[index])], matrix[unsigned(places[index + 1])]
            of_c, of_d = matrix[unsigned(places[index + 2])], matrix[unsigned(places[index + 3])]
            for unit in range(len(sums)):
                sums[unit] += (a * of_a[unit] + b * of_b[unit]) + (c * of_c[unit] + d * of_d[unit])


@inline
def _list_nonzero(inputs: Floats, columns: Columns, places: Columns, values: Floats) -> int:
    """List the columns whose input is not zero, and those inputs, followed by zeros. Return their number."""
    count = 0
    for index in range(len(columns)):
        column = columns[index]
        value = inputs[unsigned(column)]
        places[unsigned(count)] = column
        values[unsigned(count)] = value
        count += value != 0  # A branch would often be mispredicted.
    for extra in range(_GROUP):
        places[unsigned(count + extra)] = columns[0]
        values[unsigned(count + extra)] = 0
    return count
