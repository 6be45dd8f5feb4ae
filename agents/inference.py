"""Running a trained multilayer perceptron with NumPy and Numba, so that playing does not need torch.

BLAS is not used, because its rounding depends on the batch size, and so an agent's moves would too.
"""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import inline, kernel
from solitaire_env.engine.compiler.intrinsics import (
    add_multiple,
    clear_record,
    local_record,
    unsigned,
)

Floats = NDArray[np.float32]
Columns = NDArray[np.int64]
Activation = Literal["relu", "tanh"]
Layer: TypeAlias = tuple[Floats, Floats]
"""A matrix of shape (inputs, outputs), and a bias."""


def run_layers(
    layers: list[Layer], inputs: Floats, activation: Activation, *, hidden: bool = False
) -> Floats:
    """The forward pass. With `hidden`, the inputs are the sums of an earlier layer, before its activation."""
    for matrix, bias in layers:
        if hidden and activation == "tanh":
            inputs = np.tanh(inputs)
        sums = bias[None].repeat(len(inputs), axis=0)
        add_products(inputs, matrix, np.arange(len(matrix)), sums, rectify=hidden and activation == "relu")
        inputs = sums
        hidden = True
    return inputs


def add_products(
    inputs: Floats, matrix: Floats, columns: Columns, sums: Floats, *, rectify: bool = False
) -> None:
    """Add `inputs[:, columns] @ matrix[columns]` to `sums`. With `rectify`, negative inputs count as zero.

    The matrix must be contiguous.
    """
    _add_products(inputs, matrix, columns, rectify, np.empty_like(columns), sums)


# A block is some sums of one row, which the processor keeps in its registers.
_WIDE_BLOCK, _NARROW_BLOCK, _SINGLE_SUM = (
    np.dtype([("sums", np.float32, (width,))], align=True) for width in (64, 32, 1)
)


@kernel
def _add_products(
    all_inputs: Floats, matrix: Floats, columns: Columns, rectify: bool, scratch: Columns, all_sums: Floats
) -> None:
    """Most inputs are zero, and are skipped."""
    for row in range(len(all_inputs)):
        inputs, sums = all_inputs[row], all_sums[row]
        nonzero = scratch[: _list_nonzero(inputs, columns, rectify, scratch)]
        done = _add_blocks(local_record(_WIDE_BLOCK), inputs, matrix, nonzero, sums, 0)
        done = _add_blocks(local_record(_NARROW_BLOCK), inputs, matrix, nonzero, sums, done)
        _add_blocks(local_record(_SINGLE_SUM), inputs, matrix, nonzero, sums, done)


@inline
def _add_blocks(
    block: Any, inputs: Floats, matrix: Floats, columns: Columns, sums: Floats, start: int
) -> int:
    """Add the products to as many whole blocks of `sums` as follow `start`, and return where they end."""
    width = len(block.sums)
    while start + width <= len(sums):
        clear_record(block)
        for index in range(len(columns)):
            column = unsigned(columns[index])
            add_multiple(block.sums, inputs[column], matrix[column], start)
        for offset in range(width):
            sums[unsigned(start + offset)] += block.sums[offset]
        start += width
    return start


@inline
def _list_nonzero(inputs: Floats, columns: Columns, rectify: bool, nonzero: Columns) -> int:
    """Write the columns whose input does not count as zero into `nonzero`, and return their number."""
    floor = np.float32(0 if rectify else -np.inf)
    count = 0
    for index in range(len(columns)):
        nonzero[unsigned(count)] = columns[index]
        value = inputs[unsigned(columns[index])]
        count += (value != 0) & (value > floor)  # A branch would often be mispredicted.
    return count
