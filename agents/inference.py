"""Running a trained multilayer perceptron with NumPy and Numba, so that playing does not need torch.

BLAS is not used, because its rounding depends on the batch size, and so an agent's moves would too.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import dtype_of, inline, kernel, member
from solitaire_env.engine.compiler.intrinsics import (
    FLOAT_BLOCK,
    add_multiple,
    clear_record,
    local_record,
    unsigned,
)

Floats = NDArray[np.float32]
Columns = NDArray[np.int64]
Layer: TypeAlias = tuple[Floats, Floats]
"""A matrix of shape (inputs, outputs), and a bias."""


def relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def run_layers(layers: list[Layer], inputs: Floats, activate: Callable[[Floats], Floats]) -> Floats:
    """The forward pass. `activate` is applied between the layers."""
    for depth, (matrix, bias) in enumerate(layers):
        if depth > 0:
            inputs = activate(inputs)
        sums = bias[None].repeat(len(inputs), axis=0)
        add_products(inputs, matrix, np.arange(len(matrix)), sums)
        inputs = sums
    return inputs


def add_products(inputs: Floats, matrix: Floats, columns: Columns, sums: Floats) -> None:
    """Add `inputs[:, columns] @ matrix[columns]` to `sums`. The matrix must be contiguous."""
    _add_products(inputs, matrix, columns, np.empty_like(columns), sums)


class _Block:
    """Some sums of one row, which the processor keeps in its registers."""

    sums: Floats = member(np.float32, FLOAT_BLOCK)


_BLOCK = dtype_of(_Block)


@kernel
def _add_products(
    all_inputs: Floats, matrix: Floats, columns: Columns, nonzero: Columns, all_sums: Floats
) -> None:
    """`nonzero` is a scratch array. Most inputs are zero, and are skipped."""
    block = local_record(_BLOCK)
    units = all_sums.shape[1]
    units_in_blocks = units - units % FLOAT_BLOCK
    for row in range(len(all_inputs)):
        inputs, sums = all_inputs[row], all_sums[row]
        count = _list_nonzero(inputs, columns, nonzero)
        for start in range(0, units_in_blocks, FLOAT_BLOCK):
            clear_record(block)
            for index in range(count):
                column = unsigned(nonzero[index])
                add_multiple(block.sums, inputs[column], matrix[column], start)
            for offset in range(FLOAT_BLOCK):
                sums[unsigned(start + offset)] += block.sums[offset]
        for unit in range(units_in_blocks, units):
            total = np.float32(0)
            for index in range(count):
                column = unsigned(nonzero[index])
                total += inputs[column] * matrix[column, unsigned(unit)]
            sums[unsigned(unit)] += total


@inline
def _list_nonzero(inputs: Floats, columns: Columns, nonzero: Columns) -> int:
    """Write the columns whose input is not zero into `nonzero`, and return their number."""
    count = 0
    for index in range(len(columns)):
        nonzero[unsigned(count)] = columns[index]
        count += inputs[unsigned(columns[index])] != 0  # A branch would often be mispredicted.
    return count
