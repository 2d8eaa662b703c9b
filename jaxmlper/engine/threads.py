"""Loops as Pallas kernels, in which each GPU thread takes one lane from start to end.

XLA would launch several kernels for every step. Here code is traced for a chunk of one lane and
mapped over the lanes, and each loop under `as_one_kernel` becomes one kernel of scalar code.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import starmap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Literal

from jaxmlper.engine.cells import Memory, Unsuited
from jaxmlper.engine.registers import apply, indexed

# Mosaic GPU starts its threads in groups of this many.
GROUP = 128
# Past this many values in a thread's registers, the kernel takes minutes to compile.
_MOST_CELLS = 4000
_LEAST_CAPABILITY = 9.0


@cache
def available() -> bool:
    """Whether the default device is an NVIDIA GPU that Mosaic GPU supports."""
    if os.environ.get("JAXQUAKE_GPU_KERNELS") == "0":
        return False
    device = jax.local_devices()[0]
    is_cuda = "cuda" in device.client.platform_version
    return is_cuda and float(device.compute_capability) >= _LEAST_CAPABILITY


def lane_by_lane(function: Callable[..., Any], axis: int, *trees: Any) -> Any:
    """Call a function of a chunk, whose lanes are on `axis`, with a thread for each if it can."""

    def one(*trees: Any) -> Any:
        results = function(*jax.tree.map(partial(jnp.expand_dims, axis=axis), trees))
        return jax.tree.map(partial(jnp.squeeze, axis=axis), results)

    if available() and jax.tree.leaves(trees)[0].shape[axis] % GROUP == 0:
        try:
            return jax.vmap(one, axis, axis)(*trees)
        except Unsuited as reason:
            logging.getLogger(__name__).info("A loop runs step by step, because %s", reason)
    return function(*trees)


def with_kernels(function: Callable[[list[Array]], Any], inputs: list[Array]) -> list[Array]:
    """Call `function` so that, under `lane_by_lane`, each of its outer loops is one kernel."""
    traced = jax.make_jaxpr(function)(inputs)
    jaxpr = traced.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *inputs], strict=True))

    def value(x: Any) -> Any:
        return x.val if isinstance(x, Literal) else known[x]

    for equation in jaxpr.eqns:
        run: Any = partial(_plainly, equation)
        if equation.primitive.name in ("while", "scan"):
            run = jax.custom_batching.custom_vmap(run)
            run.def_vmap(partial(_over_lanes, equation))
        known.update(zip(equation.outvars, run(*map(value, equation.invars)), strict=True))
    return list(map(value, jaxpr.outvars))


def _plainly(equation: Any, *inputs: Any) -> list[Array]:
    primitive = equation.primitive
    results = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def _over_lanes(loop: Any, lanes: int, batched: Sequence[bool], *inputs: Array) -> Any:
    """Arrays are laid out as `[value, lane]`, so that neighbouring threads share a cache line."""
    given, returned = ([x.aval for x in each] for each in (loop.invars, loop.outvars))
    in_memory = indexed([loop])
    stored = [not isinstance(x, Literal) and x in in_memory for x in loop.invars]
    cells = sum(x.size for x, kept in zip(given, stored, strict=True) if not kept)
    if cells > _MOST_CELLS:
        raise Unsuited(f"a thread would hold {cells:,} values")
    # What the loop carries comes last, and its results take its place.
    first = len(given) - len(returned)
    if [x.shape for x in given[first:]] != [x.shape for x in returned]:
        raise Unsuited("the outer loop stacks its results")

    def laid_out(place: int, x: Array) -> Array:
        x = jnp.asarray(x, np.int32 if x.dtype == bool else x.dtype)
        if not batched[place] and place < first:
            return x.ravel()
        return jnp.broadcast_to(x, (lanes, *given[place].shape)).reshape(lanes, -1).T

    def thread(lane: Array, *references: Any) -> None:
        memories = [
            Memory(reference, lane, x.shape, x.dtype)
            for reference, x in zip(references, given, strict=True)
        ]
        values = [x if kept else x.read_all() for x, kept in zip(memories, stored, strict=True)]
        for memory, result in zip(memories[first:], apply(loop, values), strict=True):
            if not isinstance(result, Memory):
                memory.write([None] * result.ndim, result)

    from jax.experimental.pallas import run_state

    arrays = run_state(partial(_launch, thread, lanes))(list(starmap(laid_out, enumerate(inputs))))
    results = [
        array.T.reshape(lanes, *x.shape).astype(x.dtype)
        for array, x in zip(arrays[first:], returned, strict=True)
    ]
    return results, [True] * len(results)


def _launch(thread: Callable[..., None], lanes: int, references: list[Any]) -> None:
    if jax.default_backend() == "cpu":  # for tests, the threads take turns
        lax.fori_loop(0, np.int32(lanes), lambda lane, _: thread(lane, *references), None)
        return

    from jax.experimental.mosaic import gpu as mosaic
    from jax.experimental.pallas import mosaic_gpu as pallas

    # Pallas runs scalar code in each thread of a group. Given its number, each goes its own way.
    @pallas.inline_mgpu(
        return_type=pallas.ShapeDtypeStruct(
            (), np.dtype("int32"), layout=pallas.Layout.WG_SPLAT(())
        )
    )
    def thread_number(_: Any) -> Any:
        return mosaic.FragmentedArray.splat(mosaic.thread_idx(), (), is_signed=True)

    def time_loop() -> None:
        thread(lax.axis_index("group") * np.int32(GROUP) + thread_number(), *references)

    # Threads share nothing that they write, and a barrier in a loop of their own would hang.
    options = pallas.CompilerParams(
        lowering_semantics=pallas.LoweringSemantics.Lane, unsafe_no_auto_barriers=True
    )
    pallas.kernel(
        time_loop, grid=(lanes // GROUP,), grid_names=("group",), compiler_params=options
    )()
