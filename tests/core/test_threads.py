import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastml._core.blocks import in_steps, map_blocks, merge_blocks, split
from fastml._core.threads import checkpoint, thread_count


def test_blocks_tile_the_rows():
    random = np.random.default_rng(0)
    for _ in range(500):
        n_rows, cost = int(10 ** random.uniform(0, 7)), 10 ** random.uniform(-1, 6)
        multiple, at_most = random.choice([1, 32]), 32 * random.integers(100, 10000)
        blocks = split(n_rows, cost, at_most=at_most, multiple=multiple)
        assert [b.start for b in blocks] + [n_rows] == [0] + [b.stop for b in blocks]
        assert all(0 < b.stop - b.start <= at_most for b in blocks)
        assert all(b.start % multiple == 0 for b in blocks)


def test_small_work_is_one_block_and_long_work_is_many_steps():
    assert split(100, 50) == [slice(0, 100)]
    assert list(in_steps(slice(2, 4), 1e9)) == [slice(2, 3), slice(3, 4)]


def test_merges_are_in_order_even_if_work_is_not():
    second_is_done, merged = threading.Event(), []

    def work(number):
        if number == 0:
            assert second_is_done.wait(60)
        second_is_done.set()
        return number

    merge_blocks(work, range(20), merged.append, 3)
    assert merged == list(range(20))


def test_nested_work_stays_on_its_thread():
    def outer(_):
        inner = map_blocks(lambda _: threading.get_ident(), range(4), 4)
        return set(inner) == {threading.get_ident()}

    assert all(map_blocks(outer, range(8), 4))


def test_concurrent_callers_share_the_pool():
    def call(offset):
        return map_blocks(lambda x: x + offset, range(50), 3)

    with ThreadPoolExecutor(6) as callers:
        results = list(callers.map(call, range(60)))
    assert results == [list(range(offset, offset + 50)) for offset in range(60)]


def test_an_error_reaches_the_caller_and_ends_the_other_tasks():
    both_started, other_ended = threading.Barrier(2), threading.Event()

    def work(number):
        both_started.wait(60)
        if number:
            raise KeyError("failed")
        try:
            while True:
                checkpoint()
        finally:
            other_ended.set()

    with pytest.raises(KeyError, match="failed"):
        map_blocks(work, range(2), 2)
    assert other_ended.wait(60)


def test_thread_count(monkeypatch):
    monkeypatch.setattr("fastml._core.threads._granted_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [thread_count(n) for n in (None, -1, -2, -99, 3)] == [8, 8, 7, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert [thread_count(n) for n in (None, 5)] == [2, 5]
