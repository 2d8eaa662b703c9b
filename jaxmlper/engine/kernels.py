"""Building blocks for loops that XLA's CPU backend compiles well.

A chunk of runs is held with its runs, the lanes, on the last axis, so every operation is SIMD.
"""

from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxmlper.engine import threads


def as_one_kernel(function: Callable[[], Any]) -> Any:
    """Call `function` as one piece of machine code, where XLA would dispatch each operation."""
    if jax.default_backend() != "cpu" and not threads.available():
        return function()
    traced, shapes = jax.make_jaxpr(function, return_shape=True)()
    results = _kernel(traced.consts, lambda inputs: jax.core.eval_jaxpr(traced.jaxpr, inputs))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


@eqx.filter_custom_jvp
def _kernel(inputs: list[Array], function: Callable[[Any], Any]) -> Any:
    if threads.available():
        return threads.with_kernels(function, inputs)

    def reading_every_input(inputs: list[Array]) -> Any:
        # The integer inputs, which bound the loops, gain a zero that seems to depend on them all.
        zero = jnp.minimum(sum((x.ravel()[0] == 1).astype(jnp.int32) for x in inputs), 0)
        results = function([x + zero if x.dtype == jnp.int32 else x for x in inputs])
        # The tag goes to whatever made a result, which must be this call.
        return lax.optimization_barrier(results)

    # XLA can abort the process if a kernel has an input that it never reads: a dead
    # one, or a constant that it has copied in. The barrier hides which inputs are constants.
    results = jax.jit(reading_every_input)(lax.optimization_barrier(inputs))
    return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")


@_kernel.def_jvp
def _kernel_jvp(primals: Any, tangents: Any) -> Any:
    inputs, function = primals
    return as_one_kernel(lambda: eqx.filter_jvp(function, (inputs,), tangents[:1]))


def by_lane(function: Callable[..., Any], matrices: Any, *others: Any) -> Any:
    """Apply a function that factorises `[lanes, n, n]` matrices, and broadcasts over lanes.

    On the CPU, jaxlib hands a batch of over 200,000 operations, at about 10·n³ a matrix, to its
    thread pool and waits. If every thread of the pool does so, they deadlock.
    """
    lanes, size, _ = matrices.shape
    if jax.default_backend() != "cpu" or lanes == 1 or lanes * size**3 < 5000:
        return function(matrices, *others)
    return lax.map(lambda one: function(*one), (matrices, *others))


def lanes_last(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), tree)


def lanes_first(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tree)


def row(tree: Any, index: Array, axis: int = 0) -> Any:
    return jax.tree.map(
        lambda x: lax.dynamic_index_in_dim(
            x, index, axis, keepdims=False, allow_negative_indices=False
        ),
        tree,
    )


def with_row(tree: Any, index: Array, new: Any, axis: int = 0) -> Any:
    return jax.tree.map(
        lambda x, y: lax.dynamic_update_index_in_dim(
            x, y, index, axis, allow_negative_indices=False
        ),
        tree,
        new,
    )


def empty_rows(count: int, like: Any) -> Any:
    return jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), like)


@jax.custom_jvp
def running_peak(peak: Array, value: Array) -> Array:
    """The larger of `peak` and `|value|`, or NaN if `value` is."""
    if peak.shape[-1:] == (1,):  # with one lane, XLA would leave the `where` unvectorised
        kept = (peak > jnp.abs(value)).astype(peak.dtype)
        return kept * peak + (1 - kept) * jnp.abs(value)
    # The outer `abs` changes no value. See the note on masked stores below.
    return jnp.abs(jnp.where(peak > jnp.abs(value), peak, jnp.abs(value)))


@running_peak.defjvp
def _running_peak_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # Products, because `where` updating an array in place becomes a masked store, which is
    # several times slower on AMD processors.
    (peak, value), (peak_dot, value_dot) = primals, tangents
    sign = (value > peak).astype(peak.dtype) - (-value > peak).astype(peak.dtype)
    return running_peak(peak, value), sign * value_dot + (1 - sign * sign) * peak_dot


@jax.custom_jvp
def clamp(value: Array, centre: Array, reach: Array) -> Array:
    """Bring `value` to within `reach` of `centre`."""
    # One instruction each, where `maximum` and `minimum` also look for NaN.
    low, high = centre - reach, centre + reach
    value = jnp.where(value > low, value, low)
    return jnp.where(value < high, value, high)


@clamp.defjvp
def _clamp_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (value, centre, reach), (value_dot, centre_dot, reach_dot) = primals, tangents
    result = clamp(value, centre, reach)
    side = (result < value).astype(result.dtype) - (result > value).astype(result.dtype)
    moved = side * side
    return result, (1 - moved) * value_dot + moved * centre_dot + side * reach_dot


def like(tree: Any, sparse: Any) -> Any:
    """The parts of `tree` for which `sparse` does not hold None."""
    return jax.tree.map(
        lambda s, x: None if s is None else x, sparse, tree, is_leaf=lambda s: s is None
    )


def any_lane(flags: Array) -> Array:
    """Whether any flag is above zero. Adding slices is vectorised, where a reduction is not."""
    while len(flags) > 4 and len(flags) % 4 == 0:
        flags = reduce(jnp.add, jnp.split(flags, 4))
    return flags.sum() > 0


def every_row(mask: Array) -> Array:
    """`mask.all(axis=0)`, in a form that is vectorised."""
    return reduce(and_, mask)
