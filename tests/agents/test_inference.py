"""The forward pass without torch."""

from itertools import pairwise

import numpy as np
import pytest

from solitaire_agents.inference import run_layers

ACTIVATIONS = {"relu": lambda sums: np.maximum(sums, 0), "tanh": np.tanh}


def network_and_inputs(widths):
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, 0.2, shape).astype(np.float32), rng.normal(size=shape[1]).astype(np.float32))
        for shape in pairwise(widths)
    ]
    inputs = rng.normal(size=(9, widths[0])).astype(np.float32)
    inputs[rng.random(inputs.shape) < 0.5] = 0
    inputs[0] = 0
    return layers, inputs


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("widths", [(3, 1), (159, 128, 64, 1), (7, 31, 33, 101, 5)])
def test_layers_of_any_width_give_the_matrix_product(widths, activation):
    layers, inputs = network_and_inputs(widths)
    expected = inputs @ layers[0][0] + layers[0][1]
    for matrix, bias in layers[1:]:
        expected = ACTIVATIONS[activation](expected) @ matrix + bias
    np.testing.assert_allclose(run_layers(layers, inputs, activation), expected, atol=1e-4)


def test_a_row_has_the_same_result_in_any_batch():
    layers, inputs = network_and_inputs((159, 101, 64, 1))
    alone = [run_layers(layers, inputs[row : row + 1], "relu") for row in range(len(inputs))]
    np.testing.assert_array_equal(run_layers(layers, inputs, "relu"), np.concatenate(alone))
