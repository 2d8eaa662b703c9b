"""Loops as Pallas kernels, in which each GPU thread takes one lane from start to end.

XLA would launch several kernels for every step. Here code is traced for a chunk of one lane and
mapped over the lanes, and each loop that it marks becomes one kernel. A warp of 32 lanes then
behaves as a chunk does on the CPU: its lanes share their loops, as far as `largest` says.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal, Primitive
from jax.interpreters import batching, mlir

from jaxmlper.engine.cells import WARP, Memory, Unsuited
from jaxmlper.engine.registers import apply, indexed

# Past this many values in a thread's registers, the kernel takes minutes to compile.
_MOST_CELLS = 2000
_LEAST_CAPABILITY = 8.0


@cache
def has_warps() -> bool:
    """Whether the default device is an NVIDIA GPU that Triton supports."""
    device = jax.local_devices()[0]
    is_cuda = "cuda" in device.client.platform_version
    return is_cuda and float(device.compute_capability) >= _LEAST_CAPABILITY


def largest(values: Array) -> Array:
    """The largest of a chunk's integers, as one number that its lanes share."""
    return _largest.bind(values.max()) if has_warps() else values.max()


_largest = Primitive("jaxmlper_largest")
_largest.def_abstract_eval(lambda value: value)
mlir.register_lowering(_largest, lambda _, value: [value])
batching.primitive_batchers[_largest] = lambda values, _: (values[0].max(), None)


def in_warps(function: Callable[[list[Array]], Any], inputs: list[Array]) -> list[Array]:
    """Call `function` so that, under a `vmap` over lanes, each of its outer loops is one kernel."""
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
    try:
        results = _launch(loop, lanes, batched, inputs)
    except Unsuited as reason:
        logging.getLogger(__name__).info("A loop runs step by step, because %s", reason)
        axes = tuple(0 if each else None for each in batched)
        results = jax.vmap(partial(_plainly, loop), axes, axis_size=lanes)(*inputs)
    return results, [True] * len(results)


def _launch(loop: Any, lanes: int, batched: Sequence[bool], inputs: Sequence[Array]) -> list[Array]:
    """Every array is laid out as `[value, lane]`, so that a warp reads one line of the cache."""
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    given, returned = ([x.aval for x in each] for each in (loop.invars, loop.outvars))
    in_memory = indexed([loop])
    stored = {i for i, x in enumerate(loop.invars) if not isinstance(x, Literal) and x in in_memory}
    cells = sum(x.size for place, x in enumerate(given) if place not in stored)
    if cells > _MOST_CELLS or lanes % WARP:
        raise Unsuited(f"there are {lanes} lanes of {cells} values")
    # What the loop carries comes last. If that is in memory, it is updated where it lies.
    first = len(given) - len(returned)
    updated = [place for place in stored if place >= first]
    whole = {place for place, x in enumerate(given) if place in stored or not x.shape}
    shared = {place for place in whole if not batched[place] and place not in updated}
    sources = _packs(given, stored | shared)
    targets = _packs(returned, {place - first for place in updated})
    aliases = {sources.index([place]): targets.index([place - first]) for place in updated}

    def laid_out(place: int) -> Array:
        if place in shared:
            return jnp.ravel(inputs[place])
        return jnp.broadcast_to(inputs[place], (lanes, *given[place].shape)).reshape(lanes, -1).T

    def kernel(*references: Any) -> None:
        own, results = pallas.ds(pallas.program_id(0) * WARP, WARP), references[len(sources) :]
        values: dict[int, Any] = {}
        for number, pack in enumerate(sources):
            reference = results[aliases[number]] if number in aliases else references[number]
            memory = Memory(reference, None if pack[0] in shared else own, reference.shape[:1])
            if pack[0] in stored:
                values[pack[0]] = replace(memory, shape=given[pack[0]].shape)
            else:
                parts = _parts(memory.read_all(), pack, given)
                values |= {place: x.reshape(given[place].shape) for place, x in parts}
        found = apply(loop, [values[place] for place in range(len(given))])
        for number, (reference, pack) in enumerate(zip(results, targets, strict=True)):
            if number not in aliases.values():
                joined = np.concatenate([found[place].ravel() for place in pack])
                Memory(reference, own, joined.shape).write([None], joined)

    results = pallas.pallas_call(
        kernel,
        [
            jax.ShapeDtypeStruct((sum(returned[i].size for i in x), lanes), returned[x[0]].dtype)
            for x in targets
        ],
        grid=(lanes // WARP,),
        input_output_aliases=aliases,
        compiler_params=triton.CompilerParams(num_warps=1, num_stages=1),
        interpret=jax.default_backend() == "cpu",
    )(*(jnp.concatenate(list(map(laid_out, pack))) for pack in sources))
    found = dict(x for pair in zip(results, targets, strict=True) for x in _parts(*pair, returned))
    return [found[place].T.reshape(lanes, *x.shape) for place, x in enumerate(returned)]


def _packs(arrays: Sequence[Any], apart: set[int]) -> list[list[int]]:
    """The places of the arrays that travel as one: all of a dtype, but for those kept `apart`."""
    packs = defaultdict(list)
    for place, array in enumerate(arrays):
        packs[place if place in apart else array.dtype.name].append(place)
    return list(packs.values())


def _parts(joined: Any, pack: list[int], arrays: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    ends = accumulate(arrays[place].size for place in pack)
    return ((i, joined[end - arrays[i].size : end]) for i, end in zip(pack, ends, strict=True))


def lane_by_lane(function: Callable[..., Any], axis: int, *trees: Any) -> Any:
    """Call a function of a chunk, whose lanes are on `axis`, for one lane at a time."""

    def one(*trees: Any) -> Any:
        results = function(*jax.tree.map(partial(jnp.expand_dims, axis=axis), trees))
        return jax.tree.map(partial(jnp.squeeze, axis=axis), results)

    return jax.vmap(one, axis, axis)(*trees)
