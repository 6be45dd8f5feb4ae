"""A `DealList` uses little memory."""

import pickle
import tracemalloc

import pytest

from solitaire_agents.storage.deals import DealList


@pytest.mark.parametrize(("deal", "size"), [(2**63 - 1, 8), ("AC 2D " * 51 + "TH KS", 112)])
def test_a_list_takes_a_few_bytes_for_each_deal(deal, size):
    expected = [0, deal] * 2000
    tracemalloc.start()
    deals = DealList(expected)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 1.2 * 2000 * (8 + size)
    assert list(deals) == list(pickle.loads(pickle.dumps(deals))) == expected
