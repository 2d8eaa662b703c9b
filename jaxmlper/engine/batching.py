"""Cutting a batch into chunks of like cost, and spreading them over cores and devices.

There are two drivers. Called directly, threads feed one compiled chunk, so a new batch size
compiles nothing. Inside someone else's `jit`, XLA has to hold the whole loop.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from tqdm import tqdm

from jaxmlper.arrays import Array, aligned_zeros, namespace
from jaxmlper.engine.programs import Arrays, Program

_LEAST_CAPACITY = 8192
_LEAST_RECORD_BUFFER = 1 << 20
_ACCELERATOR_LANES = 1 << 15
# Each branch is compiled separately.
_MOST_TRACED_BRANCHES = 16
_QUIET_SECONDS = 5


def capacity_for(samples: int) -> int:
    """The history length to compile for, shared by records of similar length."""
    return max(_LEAST_CAPACITY, _power_of_two(samples))


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _lanes(program: Program, runs: int) -> int:
    if jax.default_backend() == "cpu":
        return program.problem.lanes(runs)
    return min(_ACCELERATOR_LANES, _power_of_two(-(-runs // jax.local_device_count())))


def _chunk_of(inputs: Arrays, runs: Array, capacity: int) -> Arrays:
    def padded(history: Array) -> Array:
        widths = [(0, 0), (0, capacity - history.shape[1]), *[(0, 0)] * (history.ndim - 2)]
        return namespace(history, runs).pad(history[runs], widths)

    values = jax.tree.map(lambda x: x[runs], inputs.values)
    return Arrays(values, jax.tree.map(padded, inputs.histories), inputs.records)


def _trimmed(outputs: Arrays, samples: int) -> Arrays:
    return outputs._replace(histories=jax.tree.map(lambda x: x[:, :samples], outputs.histories))


def _samples(inputs: Arrays) -> int:
    return jax.tree.leaves(inputs.records)[0].shape[1]


@partial(jax.jit, static_argnums=(0, 3))
def _run_chunk(program: Program, chunk: Arrays, starts: Array, capacity: int) -> Arrays:
    with jax.default_matmul_precision("highest"):
        return program(chunk, starts, capacity)


def output_shapes(program: Program, inputs: Arrays, runs: int) -> Arrays:
    """The shapes of a batch's results, found from one chunk, whose trace is then reused."""
    samples = _samples(inputs)
    chunk = _chunk_shapes(program, inputs, runs)
    shapes = _run_chunk.eval_shape(program, *chunk, capacity_for(samples))
    return Arrays(
        jax.tree.map(lambda x: _shaped(x, runs), shapes.values),
        jax.tree.map(lambda x: _shaped(x, runs, samples), shapes.histories),
    )


def _shaped(x: Any, *leading: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((*leading, *x.shape[len(leading) :]), x.dtype)


def _buffer_size(records: Any) -> int:
    return max(_LEAST_RECORD_BUFFER, _power_of_two(int(np.prod(records.shape))))


def _chunk_shapes(program: Program, inputs: Arrays, runs: int) -> tuple[Arrays, Any]:
    lanes, capacity = _lanes(program, runs), capacity_for(_samples(inputs))
    chunk = Arrays(
        jax.tree.map(lambda x: _shaped(x, lanes), inputs.values),
        jax.tree.map(lambda x: _shaped(x, lanes, capacity), inputs.histories),
        jax.tree.map(lambda x: jax.ShapeDtypeStruct((_buffer_size(x),), x.dtype), inputs.records),
    )
    return chunk, jax.ShapeDtypeStruct((lanes,), np.int32)


@lru_cache(maxsize=256)
def _compiled(
    program: Program, tree: Any, leaves: tuple[Any, ...], capacity: int, device: Any, x64: bool
) -> Any:
    chunk, starts = jax.tree.unflatten(tree, leaves)
    with jax.default_device(device):
        return _run_chunk.lower(program, chunk, starts, capacity).compile()


def _flat_buffer(records: np.ndarray) -> np.ndarray:
    buffer = aligned_zeros((_buffer_size(records),), records.dtype)
    buffer[: records.size] = records.ravel()
    return buffer


def run_now(program: Program, inputs: Arrays, rows: Array, costs: Array) -> Arrays:
    """Run a batch of concrete arrays on every core, or on every device."""
    inputs, rows, costs = jax.tree.map(np.asarray, (inputs, rows, costs))
    samples, lanes = _samples(inputs), _lanes(program, len(rows))
    capacity = capacity_for(samples)
    order = np.argsort(-costs, kind="stable")
    chunks = [order[start : start + lanes] for start in range(0, len(order), lanes)]

    x64 = jax.config.read("jax_enable_x64")
    devices = jax.local_devices()[: len(chunks)]
    leaves, tree = jax.tree.flatten(_chunk_shapes(program, inputs, len(rows)))
    compiled = [_compiled(program, tree, tuple(leaves), capacity, d, x64) for d in devices]
    flat_records = jax.tree.map(_flat_buffer, inputs.records)
    records = [jax.device_put(flat_records, device) for device in devices]
    shapes = output_shapes(program, inputs, len(rows))
    outputs = jax.tree.map(lambda x: aligned_zeros(x.shape, x.dtype), shapes)

    def run(index: int) -> int:
        runs, place = chunks[index], index % len(devices)
        filled = np.resize(runs, lanes)
        chunk = _chunk_of(inputs._replace(records=records[place]), filled, capacity)
        with jax.enable_x64(x64):  # the setting belongs to a thread
            results = compiled[place](chunk, rows[filled] * np.int32(samples))
        results = _trimmed(jax.tree.map(np.asarray, results), samples)
        for output, result in zip(*map(jax.tree.leaves, (outputs, results)), strict=True):
            output[runs] = result[: len(runs)]
        return len(runs)

    if len(chunks) == 1:
        run(0)
    else:
        workers = max(_cores(), len(devices)) if devices[0].platform == "cpu" else len(devices)
        progress = tqdm(total=len(rows), unit="run", delay=_QUIET_SECONDS, disable=None)
        # Leaving `map` early, as Ctrl-C does, cancels the chunks that have not begun.
        with ThreadPoolExecutor(workers) as pool, progress:
            for finished in pool.map(run, range(len(chunks))):
                progress.update(finished)
    return jax.device_put(outputs)


def run_traced(program: Program, inputs: Arrays, rows: Array, costs: Array) -> Arrays:
    """Run a batch as independent branches, which XLA's CPU runtime executes side by side."""
    samples, lanes = _samples(inputs), _lanes(program, len(rows))
    capacity = capacity_for(samples)
    chunks = -(-len(rows) // lanes)
    cores = _cores() if jax.default_backend() == "cpu" else 1
    branches = min(cores, chunks, _MOST_TRACED_BRANCHES)
    inputs = inputs._replace(records=jax.tree.map(jnp.ravel, inputs.records))

    def run(runs: Array) -> Arrays:
        chunk = _chunk_of(inputs, runs, capacity)
        return _trimmed(_run_chunk(program, chunk, rows[runs] * samples, capacity), samples)

    order = jnp.argsort(-costs)
    table = jnp.pad(order, (0, chunks * lanes - len(rows)), mode="edge").reshape(chunks, lanes)
    dealt = [table[branch::branches] for branch in range(branches)]
    results = [lax.map(run, share) for share in dealt]
    slots = jnp.arange(chunks * lanes, dtype=jnp.int32)
    places = jnp.zeros(len(rows), jnp.int32).at[jnp.concatenate(dealt).ravel()].set(slots)
    return jax.tree.map(
        lambda *parts: jnp.concatenate(parts).reshape(-1, *parts[0].shape[2:])[places], *results
    )
