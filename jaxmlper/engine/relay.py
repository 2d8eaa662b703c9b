"""A batch whose runs go at their own pace.

`marching` takes a chunk through time in step, which suits runs that cost the same at every step.
Here a turn of the loop is one iteration of every lane, wherever it is in its own run, and a lane
that finishes takes the next run. A slow run then delays no other.

Lanes are interleaved with an array's last axis: a run's `[..., n]` becomes `[..., n * lanes]`, and
its single numbers have the shape `[1]`. That keeps XLA's innermost loops long while a chunk stays
narrow enough for the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmlper.arrays import aligned_zeros
from jaxmlper.engine.compiling import call_compiled
from jaxmlper.engine.kernels import (
    as_one_kernel,
    empty_rows,
    lanes_first,
    lanes_last,
    row,
    with_row,
)
from jaxmlper.engine.linear import computed_once

# Few sizes on an accelerator, because each is compiled.
_CPU_LANES, _ACCELERATOR_LANES = 16, (128, 1024, 8192)
# Turns between reviews. A run starts just after one, so its result does not depend on its lane.
ROUND = 8
_LOGGED_ROUNDS = 4
# Python gets control back at least this often, for Ctrl-C.
_MOST_ROUNDS = 256


class Runner(Protocol):
    """The physics of a relay. It is hashable. `shared` is the same for all runs."""

    def prepare(self, constants: Any) -> Any:
        """Add whatever follows from the constants, so that no turn repeats the work."""

    def turn(self, shared: Any, constants: Any, state: Any) -> Any:
        """One iteration of every lane. A lane that has finished must keep its results."""

    def review(self, shared: Any, constants: Any, state: Any) -> Any:
        """Work that is needed only once in a round."""

    def running(self, state: Any) -> Array:
        """Which lanes have not finished."""

    def entry(self, constants: Any, state: Any) -> Any:
        """What a log holds of the state before each turn."""


class Finish(NamedTuple):
    """A run's last state. A logged one has its constants and first state too, and its entries."""

    state: Any
    start: Any = None
    log: Any = None


def lane_count(runs: int) -> int:
    if jax.default_backend() == "cpu":
        return _CPU_LANES
    return next((lanes for lanes in _ACCELERATOR_LANES if lanes >= runs), _ACCELERATOR_LANES[-1])


def regrouped(values: Array, *shape: int) -> Array:
    """A reshape that XLA cannot fuse, which would make it gather the values one by one."""
    return computed_once(computed_once(values).reshape(shape))


def spread(value: Array, width: int) -> Array:
    """Repeat `[..., lanes]` along its last axis."""
    *leading, lanes = value.shape
    copies = jnp.broadcast_to(value[..., None, :], (*leading, width // lanes, lanes))
    return regrouped(copies, *leading, width)


def fold(operation: Callable[..., Array], values: Array, lanes: int) -> Array:
    """Combine all of each lane's values. XLA would not vectorise a reduction."""
    while values.ndim > 1:
        values = reduce(operation, values)
    rows = regrouped(values, -1, lanes)
    if jax.default_backend() != "cpu" or len(rows) <= 4:
        return reduce(operation, rows)
    return lax.fori_loop(1, len(rows), lambda i, total: operation(total, row(rows, i)), rows[0])


def interleave(runs: Sequence[Any], lanes: int) -> Any:
    """A chunk of these runs, whose spare lanes repeat the last."""
    filled = [*runs, *[runs[-1]] * (lanes - len(runs))]
    return jax.tree.map(lambda *each: np.stack(each, -1).reshape(*each[0].shape[:-1], -1), *filled)


def in_lane(chunk: Any, lane: int, lanes: int) -> Any:
    return jax.tree.map(lambda x: np.asarray(x)[..., lane::lanes].copy(), chunk)


def _advance(runner: Runner, shared: Any, constants: Any, state: Any, limits: Array) -> Any:
    """Take rounds until at most `limits[0]` lanes run, or `limits[1]` have been taken."""

    def whole() -> Any:
        prepared = runner.prepare(constants)

        def turn(index: Array, carry: Any) -> Any:
            state, log = carry
            log = with_row(log, index * limits[2], runner.entry(prepared, state))
            return runner.turn(shared, prepared, state), log

        def goes_on(carry: Any) -> Array:
            return (runner.running(carry[1]).sum() > limits[0]) & (carry[0] < limits[1])

        def round_(carry: Any) -> Any:
            done, *rest = carry
            state, log = lax.fori_loop(done * ROUND, (done + 1) * ROUND, turn, tuple(rest))
            return done + 1, runner.review(shared, prepared, state), log

        log = empty_rows(_LOGGED_ROUNDS * ROUND, jax.eval_shape(runner.entry, prepared, state))
        done, last, log = lax.while_loop(goes_on, round_, (jnp.int32(0), state, log))
        return done * ROUND, last, runner.running(last), log

    return as_one_kernel(whole)


def relay(
    runner: Runner, shared: Any, runs: Iterable[Any], count: int, logged: bool = False
) -> list[Finish]:
    """Take `count` pairs of constants and state to their ends, in this thread.

    The lanes empty most evenly if the longest runs come first.
    """
    lanes = lane_count(count)
    if jax.default_backend() != "cpu" and not logged:
        runs = iter(runs)
        chunks = (list(islice(runs, lanes)) for _ in range(0, count, lanes))
        return [finish for chunk in chunks for finish in _together(runner, shared, chunk, lanes)]
    queue = enumerate(runs)
    first = [run for _, run in islice(queue, lanes)]
    if not first:
        return []
    arrays, tree = jax.tree.flatten(jax.tree.map(_aligned, interleave(first, lanes)))
    constants, state = jax.tree.unflatten(tree, arrays)
    holders: dict[int, Any] = {lane: (lane, run, []) for lane, run in enumerate(first)}
    finishes, waiting = {}, count - len(first)
    while holders:
        # A change of runs costs a copy of the chunk, so it waits until several lanes are free.
        busy = lanes - lanes // 8 if waiting else 0
        limits = np.array([busy, _LOGGED_ROUNDS if logged else _MOST_ROUNDS, logged], np.int32)
        turns, after, running, log = call_compiled(
            _advance, runner, shared, constants, state, limits
        )
        jax.tree.map(np.copyto, state, after)
        turns, running = int(turns), np.asarray(running)
        for lane, (index, start, entries) in list(holders.items()):
            if logged:
                entries.append(jax.tree.map(itemgetter(slice(turns)), in_lane(log, lane, lanes)))
            if running[lane]:
                continue
            finishes[index] = Finish(in_lane(state, lane, lanes))
            if logged:
                whole = jax.tree.map(lambda *parts: np.concatenate(parts), *entries)
                finishes[index] = finishes[index]._replace(start=start, log=whole)
            del holders[lane]
            for index, run in islice(queue, 1):
                holders[lane], waiting = (index, run, []), waiting - 1
                for array, values in zip(arrays, jax.tree.leaves(run), strict=True):
                    array[..., lane::lanes] = values
    return [finishes[index] for index in range(count)]


def _together(runner: Runner, shared: Any, runs: list[Any], lanes: int) -> list[Finish]:
    """One chunk, which stays on the device: a change of runs would cost more than idle lanes."""
    stacked = jax.tree.map(lambda *each: np.array(each), *runs, *[runs[-1]] * (lanes - len(runs)))
    constants, state = call_compiled(_interleaved, None, stacked)
    limits, running = np.array([0, _MOST_ROUNDS, 0], np.int32), True
    while np.any(running):
        _, state, running, _ = call_compiled(_advance, runner, shared, constants, state, limits)
    arrays, tree = jax.tree.flatten(jax.device_get(call_compiled(_stacked, lanes, state)))
    rows = islice(zip(*arrays, strict=True), len(runs))
    return [Finish(jax.tree.unflatten(tree, each)) for each in rows]


def _interleaved(_: None, stacked: Any) -> Any:
    return jax.tree.map(lambda x: x.reshape(*x.shape[:-2], -1), lanes_last(stacked))


def _stacked(lanes: int, chunk: Any) -> Any:
    return lanes_first(jax.tree.map(lambda x: x.reshape(*x.shape[:-1], -1, lanes), chunk))


def _aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy
