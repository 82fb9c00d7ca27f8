"""Rounds of short tasks that several threads share without leaving compiled code.

Every thread goes through every round, and does the tasks that nobody has claimed. It waits
only for tasks that somebody has begun, so a thread that comes late or never delays nothing.
"""

import os
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .jit import inline
from .memory import aligned_zeros
from .simd.vector import I32, Lowering

# Each counter has a cache line of its own.
_LINE = 8
# About 30 us, after which the thread that is waited for may need this core.
_PATIENCE = 100_000
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"


@intrinsic
def _address(typing: Any, array: Any) -> tuple[Any, Any]:
    """Return a pointer to the first element of an array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), generate


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(typing: Any, counter: Any, value: Any) -> Lowering:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, args[0], args[1], "acq_rel")

        return types.int64(counter, types.int64), generate

    return change


_fetch_add, _fetch_max = _atomic("add"), _atomic("max")


@intrinsic
def _read(typing: Any, counter: Any) -> Lowering:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8, typ=ir.IntType(64))

    return types.int64(counter), generate


@intrinsic
def _give_way(typing: Any) -> Lowering:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(I32, [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return types.int32(), generate


def new_relay(most_tasks: int) -> np.ndarray:
    """Return the counters of one run of rounds: each task's last round, and the tasks done."""
    return aligned_zeros((most_tasks + 1, _LINE), np.int64)


@inline
def nth_task(seat: int, n_seats: int, n_tasks: int, step: int) -> int:
    """Return what a thread tries next. It starts where its cache is warm from the last round."""
    return (step + seat * n_tasks // n_seats) % n_tasks


@inline
def claim(relay: np.ndarray, task: int, goal: int) -> bool:
    """Try to take a task of the round that ends when `goal` tasks are done in all."""
    counter = _address(relay[task])
    return _read(counter) < goal and _fetch_max(counter, goal) < goal


@inline
def finish_round(relay: np.ndarray, n_done: int, goal: int) -> None:
    """Count this thread's tasks, and wait for the others'."""
    spins, counter = 0, _address(relay[len(relay) - 1])
    _fetch_add(counter, n_done)
    while _read(counter) < goal:
        spins += 1
        if spins > _PATIENCE:
            _give_way()
