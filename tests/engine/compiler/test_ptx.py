"""Every kernel of the GPU compiles to PTX. This needs no GPU."""

import re

import numba
import numpy as np
import pytest
from support import import_afresh

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.batch import Batch
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.engine.compiler import ptx
from solitaire_env.engine.compiler.ptx import compile_ptx

pytestmark = pytest.mark.skipif(numba.version_info.short < (0, 68), reason="the cuda extra needs Numba 0.68")
ARRAY = numba.typeof(np.zeros(1))
KERNEL = """
import numba, numpy
from solitaire_env.engine.compiler import ptx

def fill(array, slot):
    array[slot] = {}

print(", {};" in ptx.compile_ptx(fill, (numba.typeof(numpy.zeros(1, int)),)))
"""


@pytest.mark.slow
@pytest.mark.xdist_group("tensor")
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_a_step_compiles_to_ptx_and_needs_at_most_16_kb_a_game(observation):
    batch = Batch(Rules(), EnvOptions(observation=observation), 1, None)
    buffers = batch.new_buffers(reward_type=np.float32)
    examples = (batch.setups, batch._pool, batch.read(), batch._scratch, 0, buffers.deal, buffers, buffers)
    text = compile_ptx(batch._kernels.step_slot, tuple(map(numba.typeof, examples)))
    parameters = re.search(r"\.entry entry\((.*?)\)", text, re.DOTALL)[1]
    # Five arrays, the mode, two sets of two matrices and seven vectors, and the number of slots.
    assert parameters.count(".param") == 5 * 2 + 1 + 2 * (2 * 3 + 7 * 2) + 1
    assert ".extern" not in text
    assert batch.read().nbytes + batch._scratch.nbytes + buffers.deal.nbytes <= 16_000


def test_an_exception_stops_the_kernel():
    def check(array, slot):
        if array[slot] < 0:
            raise ValueError

    assert "trap;" in compile_ptx(check, (ARRAY,))


def test_a_kernel_that_needs_the_host_does_not_compile():
    large = np.ones(10**6)

    def draw(array, slot):
        array[slot] = np.random.random()

    def look_up(array, slot):
        array[slot] = large[slot]

    for function in (draw, look_up):
        with pytest.raises(TypeError, match="cannot run on a GPU"):
            compile_ptx(function, (ARRAY,))


def test_ptx_is_cached_until_it_is_damaged_or_its_source_changes(tmp_path, monkeypatch, capsys):
    generate = ptx._to_ptx
    monkeypatch.setattr(ptx, "_to_ptx", lambda module: print("compiled", end=" ") or generate(module))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")

    def run(number):
        source = tmp_path / "kernel.py"
        if not source.exists() or str(number) not in source.read_text():
            source.write_text(KERNEL.format(number, number))
        with import_afresh("kernel"):
            return capsys.readouterr().out.strip()

    assert [run(1234), run(1234)] == ["compiled True", "True"]
    [path] = tmp_path.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:-40] + bytes(20) + path.read_bytes()[-20:])
    assert [run(1234), run(56789)] == ["compiled True", "compiled True"]
