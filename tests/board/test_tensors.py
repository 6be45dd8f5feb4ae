"""The functions of boards take tensors, and return tensors on the same device."""

import numpy as np
import pytest
import torch
from boards import played_boards

from solitaire_env import action_tokens, card_tokens, permute, split_board

ORDERS = np.random.default_rng(0).permuted(np.tile(np.arange(8), (6, 1)), axis=1)
ACTIONS = np.arange(1153)
FUNCTIONS = {
    "card_tokens": lambda boards, array: [card_tokens(boards)],
    "action_tokens": lambda boards, array: [action_tokens("titan", boards, array(ACTIONS))],
    "split_board": lambda boards, array: [part for part in split_board(boards) if part is not None],
    "permute": lambda boards, array: permute("titan", boards, suits=[3, 2, 1, 0], columns=array(ORDERS)),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@every_function
@pytest.mark.parametrize("perfect", [False, True])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_tensors_give_the_values_and_types_of_numpy_arrays(function, perfect, dtype):
    boards = played_boards("titan", 12, perfect_information=perfect)[0].reshape(2, 6, -1)
    results = function(torch.tensor(boards, dtype=dtype), torch.tensor)
    for tensor, array in zip(results, function(boards, np.array), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@every_function
def test_no_value_is_read_on_another_device(function):
    """A tensor on the meta device has no values, so any wait for a GPU would raise here."""
    boards = played_boards("titan", 6)[0]
    results = function(torch.tensor(boards, device="meta"), lambda array: torch.tensor(array, device="meta"))
    assert {tensor.device.type for tensor in results} == {"meta"}
    assert [tensor.shape for tensor in results] == [array.shape for array in function(boards, np.array)]


@every_function
def test_results_ignore_the_default_device(function):
    boards = torch.tensor(played_boards("titan", 6)[0])
    with torch.device("meta"):
        results = function(boards, np.array)
    assert {tensor.device.type for tensor in results} == {"cpu"}


@every_function
def test_a_scaled_tensor_on_the_cpu_is_refused(function):
    with pytest.raises(ValueError, match="were they scaled"):
        function(torch.tensor(played_boards("titan", 6)[0]) / 255, torch.tensor)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_a_batch_may_be_empty_or_a_single_board(array):
    boards = array(played_boards("titan", 1)[0])
    for batch in (boards[:0], boards[0]):
        shape = tuple(batch.shape[:-1])
        assert card_tokens(batch).shape == (*shape, 104, 5)
        assert action_tokens("titan", batch, [0, 1, 2]).shape == (*shape, 3, 2)
        assert split_board(batch).tableau.shape == (*shape, 8, 104)
        assert permute("titan", batch).boards.shape == (*shape, 174)
