"""`States` stays valid under threads and interrupts."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

from solitaire_env import Simulator, States, sample_actions

SIM = Simulator("titan")
SIZE = 2000


@pytest.fixture(scope="module")
def source():
    """A step whose states have long histories, so that a damaged history changes a mask."""
    step = SIM.observe(SIM.start(range(SIZE)))
    rng = np.random.default_rng(0)
    for _ in range(12):
        masks = step.masks.copy()
        masks[masks[:, :-1].any(axis=1), -1] = 0  # Dealing a row would clear the history.
        step = SIM.step(step.states, sample_actions(masks, rng))
    return step


def rows_of(step):
    return [board.tobytes() + mask.tobytes() for board, mask in zip(*step[1:3], strict=True)]


def test_threads_that_fill_their_own_slots_lose_nothing(source):
    with ThreadPoolExecutor(4) as threads:
        for _ in range(10):
            pool = States(4 * SIZE)
            quarters = [slice(part, None, 4) for part in range(4)]
            list(threads.map(pool.__setitem__, quarters, [source.states] * 4))
            assert np.array_equal(SIM.observe(pool).masks, source.masks.repeat(4, axis=0))


@pytest.mark.parametrize(
    "read",
    [
        lambda pool: pool,
        lambda pool: pool[::-1],
        lambda pool: SIM.redeal(pool, 0),
        lambda pool: States.concatenate([pool, pool[:5]]),
        lambda pool: pickle.loads(pickle.dumps(pool)),
    ],
    ids=["observe", "index", "redeal", "concatenate", "pickle"],
)
def test_a_reader_beside_writers_sees_only_whole_states(source, read):
    pool = source.states[:]
    known = set(rows_of(source))
    reading = True

    def write(seed):
        rng = np.random.default_rng(seed)
        while reading:
            pool[rng.permutation(SIZE)[: SIZE // 2]] = pool[rng.integers(SIZE, size=SIZE // 2)]

    with ThreadPoolExecutor(2) as threads:
        writers = [threads.submit(write, seed) for seed in range(2)]
        try:
            for _ in range(8):
                assert known.issuperset(rows_of(SIM.observe(read(pool))))
        finally:
            reading = False
    assert [writer.result() for writer in writers] == [None, None]


def assign_with_interrupt(pool, new, instruction):
    """Assign to the first slots, with Ctrl-C before that instruction. Returns whether it was interrupted."""
    counter = count()

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == instruction:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        pool[: len(new)] = new
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def test_an_interrupt_at_any_instruction_leaves_the_old_states_or_the_new(source):
    rows = rows_of(source)[:35]
    new = source.states[20:35]
    before = rows[:20]
    after = rows[20:] + rows[15:20]
    outcomes = []
    source.states[:20][:15] = new  # The kernels are compiled before the tracing starts.
    for instruction in count():
        pool = States(20)
        pool[::-1] = source.states[19::-1]  # In reverse order, a reallocation moves every history.
        size = pool.nbytes
        interrupted = assign_with_interrupt(pool, new, instruction)
        outcomes.append([before, after].index(rows_of(SIM.observe(pool))))
        pool[:15] = new
        assert rows_of(SIM.observe(pool)) == after
        if not interrupted:
            break
    assert pool.nbytes > size
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}
