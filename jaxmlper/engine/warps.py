"""Loops as Pallas kernels, in which each GPU thread takes one lane from start to end.

XLA would launch several kernels for every step. Here code is traced for a chunk of one lane and
mapped over the lanes, and each loop that it marks becomes one kernel. A warp of 32 lanes then
behaves as a chunk does on the CPU: its lanes share their loops, as far as `largest` says.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import JaxprEqn, Literal, Primitive
from jax.interpreters import batching, mlir

from jaxmlper.engine.registers import WARP, Memory, Unsuited, apply, indexed

# Past this many values in a thread's registers, the kernel takes minutes to compile.
_MOST_CELLS = 6000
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


def _plainly(equation: JaxprEqn, *inputs: Any) -> list[Array]:
    primitive = equation.primitive
    results = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def _over_lanes(loop: JaxprEqn, lanes: int, batched: Sequence[bool], *inputs: Array) -> Any:
    try:
        results = _launch(loop, lanes, batched, inputs)
    except Unsuited as reason:
        logging.getLogger(__name__).info("A loop runs step by step, because %s", reason)
        axes = tuple(0 if each else None for each in batched)
        results = jax.vmap(partial(_plainly, loop), axes, axis_size=lanes)(*inputs)
    return results, [True] * len(results)


def _launch(
    loop: JaxprEqn, lanes: int, batched: Sequence[bool], inputs: Sequence[Array]
) -> list[Array]:
    """Every array is laid out as `[value, lane]`, so that a warp reads one line of the cache."""
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    stored, outputs = indexed([loop]), [x.aval for x in loop.outvars]
    in_memory = [not isinstance(x, Literal) and x in stored for x in loop.invars]
    shapes = [x.aval.shape for x in loop.invars]
    cells = sum(x.aval.size for x, kept in zip(loop.invars, in_memory, strict=True) if not kept)
    if cells > _MOST_CELLS or lanes % WARP:
        raise Unsuited(f"there are {lanes} lanes of {cells} values")
    # What the loop carries comes last. If that is in memory, it is updated where it lies.
    first = len(inputs) - len(outputs)
    aliases = {first + place: place for place, kept in enumerate(in_memory[first:]) if kept}

    def laid_out(place: int, x: Array) -> Array:
        if not batched[place] and place not in aliases:
            return jnp.ravel(x)
        return jnp.broadcast_to(x, (lanes, *shapes[place])).reshape(lanes, -1).T

    def kernel(*references: Any) -> None:
        own, results = pallas.ds(pallas.program_id(0) * WARP, WARP), references[len(inputs) :]
        values = []
        for place, reference in enumerate(references[: len(inputs)]):
            reference = results[aliases[place]] if place in aliases else reference
            memory = Memory(reference, own if reference.ndim == 2 else None, shapes[place])
            values.append(memory if in_memory[place] else memory.read_all())
        for reference, value in zip(results, apply(loop, values), strict=True):
            if not isinstance(value, Memory):
                Memory(reference, own, value.shape).write([None] * value.ndim, value)

    results = pallas.pallas_call(
        kernel,
        [jax.ShapeDtypeStruct((x.size, lanes), x.dtype) for x in outputs],
        grid=(lanes // WARP,),
        input_output_aliases=aliases,
        compiler_params=triton.CompilerParams(num_warps=1, num_stages=1),
        interpret=jax.default_backend() == "cpu",
    )(*(laid_out(place, x) for place, x in enumerate(inputs)))
    return [x.T.reshape(lanes, *aval.shape) for x, aval in zip(results, outputs, strict=True)]


def lane_by_lane(function: Callable[..., Any], axis: int, *trees: Any) -> Any:
    """Call a function of a chunk, whose lanes are on `axis`, for one lane at a time."""

    def one(*trees: Any) -> Any:
        results = function(*jax.tree.map(partial(jnp.expand_dims, axis=axis), trees))
        return jax.tree.map(partial(jnp.squeeze, axis=axis), results)

    return jax.vmap(one, axis, axis)(*trees)
