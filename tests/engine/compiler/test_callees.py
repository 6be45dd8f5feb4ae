"""The functions that a kernel calls are linked into it, and behave as Numba's own functions do."""

import numba
import numpy as np
import pytest
from support import run_python

from solitaire_env.engine.compiler import inline, kernel
from solitaire_env.engine.compiler.intrinsics import fill_bytes


@inline
def scaled(number, factor=10, offset=0):
    return number * factor + offset


@kernel
def checked(number):
    if number < 0:
        raise ValueError("the number is negative")
    return scaled(number) + scaled(number, offset=1000, factor=2)


@kernel
def caller(number):
    return checked(number) + checked(1)


@kernel
def clear(array):
    fill_bytes(array, 0)


def test_a_callee_takes_defaults_and_keywords_and_its_exception_reaches_python():
    assert caller(3) == 1036 + 1012
    with pytest.raises(ValueError, match="is negative"):
        caller(-1)


def test_a_callee_gets_machine_code_only_when_python_calls_it():
    caller.compile((numba.int16,))
    assert checked.signatures == []
    assert checked(3) == 1036
    assert checked.signatures == [(numba.int64,)]


def test_a_users_own_functions_are_compiled_as_usual():
    allocating = numba.njit(lambda size: np.ones(size).sum())
    users = numba.njit(lambda size: allocating(size) + caller(size))
    assert users(3) == 3 + 1036 + 1012
    assert allocating.signatures == [(numba.int64,)]


@pytest.mark.slow
def test_a_callee_can_print(tmp_path):
    (tmp_path / "printer.py").write_text(
        "from solitaire_env.engine.compiler import inline, kernel\n"
        "@inline\ndef show(number):\n    print('number', number)\n"
        "@kernel\ndef run(number):\n    show(number)\n"
    )
    code = "import faulthandler, printer; faulthandler.dump_traceback_later(120, exit=True); printer.run(4)"
    assert [run_python(code) for _ in ("compiled", "cached")] == ["number 4"] * 2


def test_fill_bytes_sets_exactly_a_contiguous_array():
    numbers = np.ones(5, np.float32)
    clear(numbers[1:4])
    assert numbers.tolist() == [1, 0, 0, 0, 1]
    with pytest.raises(numba.TypingError):
        clear(numbers[::2])
