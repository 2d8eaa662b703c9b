"""Cutting a batch into chunks of like cost, and spreading them over cores and devices.

There are two drivers. In the first, threads feed one compiled chunk, so a new batch size compiles
nothing. The second is a loop for XLA to hold, which on the CPU has only one core.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from tqdm import tqdm

from jaxmlper.arrays import Array, aligned_zeros, namespace
from jaxmlper.engine import threads
from jaxmlper.engine.compiling import compiled, in_plain_context, local_devices, private_cpu
from jaxmlper.engine.programs import Arrays, Program

_LEAST_CAPACITY = 8192
# Most suites fit one size, and so share a program. An accelerator would be sent all the zeros.
_LEAST_RECORD_BUFFER, _LEAST_ON_ACCELERATOR = 1 << 22, 1 << 20
# Few sizes, because each is compiled, and idle lanes cost an accelerator only their memory.
_ACCELERATOR_LANES, _ACCELERATOR_BYTES = (128, 512, 4096, 32768), 8 << 30
_QUIET_SECONDS = 5


def capacity_for(samples: int) -> int:
    """The history length to compile for, shared by records of similar length."""
    return max(_LEAST_CAPACITY, power_of_two(samples))


def power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _lanes(program: Program, inputs: Arrays, runs: int) -> int:
    if jax.default_backend() == "cpu" and not threads.available():
        return program.problem.lanes(runs)
    one = _Chunk.of(program, inputs, 1)
    results = _results_of(one, jax.config.read("jax_enable_x64"))

    def size(*trees: Any) -> int:
        return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(trees))

    # With room for a gradient's tape, and for the copies that change the histories' layout.
    each = 16 * size(one.flat.values, results.values) + 4 * size(one.flat[1], results.histories)
    least, *wider = _ACCELERATOR_LANES
    sizes = [least, *(lanes for lanes in wider if lanes * each <= _ACCELERATOR_BYTES)]
    share = -(-runs // jax.local_device_count())
    return next((lanes for lanes in sizes if lanes >= share), sizes[-1])


def _flat(arrays: Arrays) -> Arrays:
    return Arrays(*map(jax.tree.leaves, arrays))


def _chunk_of(flat: Arrays, runs: Array, capacity: int) -> Arrays:
    def padded(history: Array) -> Array:
        widths = [(0, 0), (0, capacity - history.shape[1]), *[(0, 0)] * (history.ndim - 2)]
        return namespace(history, runs).pad(history[runs], widths)

    values = tuple(x[runs] for x in flat.values)
    return Arrays(values, tuple(map(padded, flat.histories)), flat.records)


def _samples(inputs: Arrays) -> int:
    return jax.tree.leaves(inputs.records)[0].shape[1]


@partial(jax.jit, static_argnums=(0, 1, 2), static_argnames="plainly")
def _run_chunk(
    program: Program, tree: Any, capacity: int, flat: Arrays, starts: Any, plainly: bool = False
) -> Arrays:
    def run(values: Any, histories: Any, starts: Any) -> Arrays:
        inputs = jax.tree.unflatten(tree, jax.tree.leaves((values, histories, flat.records)))
        return program(inputs, starts, capacity)

    with jax.default_matmul_precision("highest"):
        given = flat.values, flat.histories, starts
        return run(*given) if plainly else threads.lane_by_lane(run, 0, *given)


_trace = _run_chunk.trace


def _shaped(x: Any, *leading: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((*leading, *x.shape[len(leading) :]), x.dtype)


def _buffer_size(records: Any) -> int:
    least = _LEAST_RECORD_BUFFER if jax.default_backend() == "cpu" else _LEAST_ON_ACCELERATOR
    return max(least, power_of_two(math.prod(records.shape)))


class _Chunk(NamedTuple):
    """All that a compiled chunk depends on. Its inputs are flat: pytrees are slow to pass."""

    program: Program
    tree: Any
    capacity: int
    flat: Arrays
    starts: jax.ShapeDtypeStruct

    @classmethod
    def of(cls, program: Program, inputs: Arrays, lanes: int) -> _Chunk:
        (values, histories, records), capacity = _flat(inputs), capacity_for(_samples(inputs))
        flat = Arrays(
            tuple(_shaped(x, lanes) for x in values),
            tuple(_shaped(x, lanes, capacity) for x in histories),
            tuple(jax.ShapeDtypeStruct((_buffer_size(x),), x.dtype) for x in records),
        )
        starts = jax.ShapeDtypeStruct((lanes,), np.int32)
        return cls(program, jax.tree.structure(inputs), capacity, flat, starts)


@lru_cache(maxsize=256)
def _results_of(chunk: _Chunk, x64: bool) -> Arrays:
    return in_plain_context(x64, None, lambda: _run_chunk.trace(*chunk)).out_info


def output_shapes(program: Program, inputs: Arrays, runs: int) -> Arrays:
    """The shapes of a batch's results."""
    chunk = _Chunk.of(program, inputs, _lanes(program, inputs, runs))
    shapes = _results_of(chunk, jax.config.read("jax_enable_x64"))
    return Arrays(
        jax.tree.map(lambda x: _shaped(x, runs), shapes.values),
        jax.tree.map(lambda x: _shaped(x, runs, _samples(inputs)), shapes.histories),
    )


def _flat_buffer(records: np.ndarray) -> np.ndarray:
    buffer = aligned_zeros((_buffer_size(records),), records.dtype)
    buffer[: records.size] = records.ravel()
    return buffer


def chunk_count(program: Program, inputs: Arrays, runs: int) -> int:
    return -(-runs // _lanes(program, inputs, runs))


def threaded(
    program: Program, shapes: Arrays, runs: int, nested: bool = False
) -> Callable[..., Any]:
    """Compile a function from concrete inputs, rows and costs to flat results.

    It uses every core, or every device. One that is `nested` may be called from compiled code.
    """
    lanes, samples = _lanes(program, shapes, runs), _samples(shapes)
    chunk, count = _Chunk.of(program, shapes, lanes), -(-runs // lanes)
    x64 = jax.config.read("jax_enable_x64")
    devices = [private_cpu()] if nested else local_devices()[:count]
    programs = [compiled(_trace, chunk, x64, device) for device in devices]
    # Spare threads keep the cores busy while XLA passes a chunk between threads of its own.
    workers = max(len(devices), available_cores() * 3 // 2 if devices[0].platform == "cpu" else 1)
    results = [(x.shape, x.dtype) for x in jax.tree.leaves(output_shapes(program, shapes, runs))]
    # Results stay on an accelerator, because fetching them takes longer than computing them.
    on_host = devices[0].platform == "cpu"

    def launch(inputs: Arrays, rows: Array, costs: Array) -> list[Any]:
        flat, rows, costs = jax.tree.map(np.asarray, (_flat(inputs), rows, costs))
        order, buffers = np.argsort(-costs, kind="stable"), tuple(map(_flat_buffer, flat.records))
        with jax.enable_x64(x64):  # the setting belongs to a thread
            sources = [flat._replace(records=jax.device_put(buffers, each)) for each in devices]
        outputs: list[Any] = [(aligned_zeros if on_host else jnp.zeros)(*x) for x in results]
        storing = threading.Lock()

        def run(index: int) -> int:
            share, place = order[index * lanes :][:lanes], index % len(devices)
            filled = share if len(share) == lanes else np.resize(share, lanes)
            given = _chunk_of(sources[place], filled, chunk.capacity)
            with jax.enable_x64(x64), jax.disable_jit(False):
                found = jax.tree.leaves(programs[place](given, rows[filled] * np.int32(samples)))
                if on_host:
                    for output, result in zip(outputs, found, strict=True):
                        output[share] = np.asarray(result)[: len(share), *_cut_to(output)]
                else:
                    found = jax.device_put(found, devices[0])
                    with storing:
                        outputs[:] = _stored(outputs, found, filled)
            if not on_host and count > 1:
                jax.block_until_ready(found)  # or all the chunks would hold memory at once
            return len(share)

        _spread(run, count, workers, runs)
        return outputs

    return launch


def _cut_to(output: Array) -> tuple[slice, ...]:
    return tuple(map(slice, output.shape[1:]))


@partial(jax.jit, donate_argnums=0)
def _stored(outputs: list[jax.Array], results: list[jax.Array], runs: Array) -> list[jax.Array]:
    return [x.at[runs].set(y[:, *_cut_to(x)]) for x, y in zip(outputs, results, strict=True)]


def _spread(run: Callable[[int], int], jobs: int, workers: int, total: int) -> None:
    if jobs == 1:
        run(0)
        return
    progress = tqdm(total=total, unit="run", delay=_QUIET_SECONDS, disable=None)
    # Leaving `map` early, as Ctrl-C does, cancels the jobs that have not begun.
    with ThreadPoolExecutor(workers) as pool, progress:
        for finished in pool.map(run, range(jobs)):
            progress.update(finished)


def run_traced(
    program: Program, inputs: Arrays, rows: Array, costs: Array, plainly: bool
) -> list[jax.Array]:
    """Run a batch one chunk after another, inside the caller's compiled program.

    With `plainly`, it has no GPU kernels.
    """
    lanes, samples = _lanes(program, inputs, len(rows)), _samples(inputs)
    chunk, flat = _Chunk.of(program, inputs, lanes), _flat(inputs)
    flat = flat._replace(records=tuple(map(jnp.ravel, flat.records)))

    def run(runs: Array) -> list[jax.Array]:
        share = _chunk_of(flat, runs, chunk.capacity)
        results = _run_chunk(*chunk[:3], share, rows[runs] * samples, plainly=plainly)
        values, histories, _ = _flat(results)
        return values + [history[:, :samples] for history in histories]

    order = jnp.argsort(-costs)
    results = lax.map(run, jnp.pad(order, (0, -len(rows) % lanes), mode="edge").reshape(-1, lanes))
    places = jnp.argsort(order)
    return [x.reshape(-1, *x.shape[2:])[places] for x in results]
