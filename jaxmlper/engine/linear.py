"""Linear maps over `[rows, lanes]` arrays, with their transposes spelled out.

The transposes that JAX would derive are pads and reductions, which XLA vectorises poorly.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

# The primitives of this module. Each is equal to what its `impl` does.
COMPOSITE: set[Primitive] = set()


def _primitive(name: str, function: Callable[..., Array]) -> Primitive:
    """An operation whose result is shaped like its last argument."""
    primitive = Primitive(f"jaxmlper_{name}")
    primitive.def_impl(function)
    primitive.def_abstract_eval(lambda *arrays, **_: arrays[-1].update(weak_type=False))
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    batching.primitive_batchers[primitive] = lambda arrays, axes, **options: (
        jax.vmap(partial(function, **options), axes)(*arrays),
        0,
    )
    COMPOSITE.add(primitive)
    return primitive


def computed_once(value: Any) -> Any:
    """Keep XLA from repeating the work behind `value`, or its cotangent, in all that reads it."""
    return value if isinstance(value, np.ndarray) else _barrier.bind(value)


def _opaque_call(value: Array) -> Array:
    # XLA may drop a bare barrier before it fuses, but fuses nothing across a call.
    return set_xla_metadata(jax.jit(lax.optimization_barrier)(value), inlineable="false")


_barrier = _primitive("barrier", lambda value: value)
mlir.register_lowering(_barrier, mlir.lower_fun(_opaque_call, multiple_results=False), "cpu")
ad.deflinear2(_barrier, lambda bar, _: [computed_once(bar)])


def less_previous(rows: Array) -> Array:
    """Each row less the one before it, with zeros before the first."""
    return _less_previous.bind(rows)


def next_less(rows: Array) -> Array:
    """The row after each less that row, with zeros after the last."""
    return _next_less.bind(rows)


_less_previous = _primitive("less_previous", lambda x: jnp.concatenate([x[:1], x[1:] - x[:-1]]))
_next_less = _primitive("next_less", lambda x: jnp.concatenate([x[1:] - x[:-1], -x[-1:]]))
ad.deflinear2(_less_previous, lambda bar, _: [-next_less(bar)])
ad.deflinear2(_next_less, lambda bar, _: [-less_previous(bar)])


def times(matrix: Array, vector: Array, transposed: bool = False) -> Array:
    """Multiply each lane's square matrix, `[column, row, lanes]`, by its vector."""
    return _times.bind(matrix, vector, transposed=transposed)


def _sum_of_columns(matrix: Array, vector: Array, transposed: bool) -> Array:
    # Sliced either way, because XLA may copy a transposed matrix anew at every step.
    terms = [(matrix[:, i] if transposed else matrix[i]) * x for i, x in enumerate(vector)]
    return sum(terms[1:], terms[0])


def _transpose_times(bar: Any, matrix: Any, vector: Any, transposed: bool) -> tuple[Any, Any]:
    if type(bar) is ad.Zero:
        return None, None
    if ad.is_undefined_primal(matrix):
        return (bar[:, None] * vector if transposed else vector[:, None] * bar), None
    return None, computed_once(times(matrix, bar, not transposed))


_times = _primitive("times", _sum_of_columns)
ad.defjvp(
    _times,
    lambda dot, _, vector, transposed: times(dot, vector, transposed),
    lambda dot, matrix, _, transposed: times(matrix, dot, transposed),
)
ad.primitive_transposes[_times] = _transpose_times
