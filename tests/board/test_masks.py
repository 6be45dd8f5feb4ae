"""Sampling from action masks."""

from collections import Counter

import numpy as np
import pytest

from solitaire_env import sample_actions


@pytest.mark.parametrize("width", [5, 64, 82, 1153])
@pytest.mark.parametrize("dtype", [np.int8, bool, np.float32])
def test_sampling_is_uniform_over_the_mask(width, dtype):
    masks = np.zeros((9001, width), dtype)
    allowed = [1, width // 2, width - 1]
    masks[:-1, allowed] = 1
    actions = sample_actions(masks, np.random.default_rng(0))
    counts = Counter(actions[:-1].tolist())
    assert sorted(counts) == allowed
    assert all(abs(count - 3000) < 200 for count in counts.values())
    assert actions[-1] == 0
    assert sample_actions(masks[0], np.random.default_rng(0)) == actions[0]
