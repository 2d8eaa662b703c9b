"""Values that may be concrete or traced.

Concrete values are handled in NumPy, which keeps their precision and compiles nothing when a
shape changes. Traced values go through the same code with `jax.numpy`.
"""

import math
from collections.abc import Iterable
from functools import reduce
from numbers import Integral
from operator import and_
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from _jaxquake.arrays import is_traced as is_traced
from _jaxquake.arrays import jit_if_traced as jit_if_traced
from _jaxquake.arrays import namespace as namespace

type Array = jax.Array | np.ndarray

STANDARD_GRAVITY = 9.80665


def as_floats(value: Any, name: str) -> Array:
    """Convert an argument to a floating-point array that its giver can no longer change."""
    try:
        if isinstance(value, jax.Array) or (isinstance(value, list | tuple) and is_traced(value)):
            array: Array = jnp.asarray(value)
        else:
            array = np.ma.filled(value, np.nan) if np.ma.is_masked(value) else value
            array = np.array(array)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if not (jnp.issubdtype(array.dtype, jnp.floating) or jnp.issubdtype(array.dtype, jnp.integer)):
        raise TypeError(f"{name} must hold real numbers, got {value!r:.60}")
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(float)
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def whole_number(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, got {value!r}")
    return int(value)


class Requirement(NamedTuple):
    """A condition on each element of an input, as `AbstractLaw.requirements` yields them.

    Attributes:
        name: Of the input, for the error message.
        value: The input.
        met: Booleans of the same shape.
        wording: Completes the message "name must ...", as "be positive" does.
    """

    name: str
    value: Any
    met: Any
    wording: str


def finite(name: str, value: Any) -> Requirement:
    return Requirement(name, value, namespace(value).isfinite(value), "be finite")


def positive(name: str, value: Any) -> Requirement:
    value = namespace(value).asarray(value)
    return Requirement(name, value, (value > 0) & (value < np.inf), "be positive and finite")


def fraction(name: str, value: Any) -> Requirement:
    value = namespace(value).asarray(value)
    wording = "be a ratio, at least 0 and below 1 (5% is 0.05)"
    return Requirement(name, value, (value >= 0) & (value < 1), wording)


def enforce(requirements: Iterable[Requirement]) -> None:
    """Raise at the first concrete value that fails. Traced values are left to `all_met`."""
    for name, value, met, wording in requirements:
        if is_traced(met, value) or np.all(met):
            continue
        index = np.unravel_index(np.argmin(met), np.shape(met))
        where = f" at index {[int(i) for i in index]}" if index else ""
        found = np.broadcast_to(value, np.shape(met))[index]
        raise ValueError(f"{name} must {wording}, but is {found:g}{where}")


def all_met(requirements: Iterable[Requirement], rows: int) -> Any:
    """Say for each row of a flat batch whether it meets every requirement."""
    return reduce(and_, (each.met.reshape(rows, -1).all(axis=1) for each in requirements))


def working_dtype(*arrays: Array) -> np.dtype:
    """Float64 if any of the arrays is and JAX allows it, and otherwise float32."""
    widest = np.result_type(np.float32, *{array.dtype for array in arrays})
    return np.dtype(jax.dtypes.canonicalize_dtype(widest))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros on a 64-byte boundary, which JAX adopts on the CPU without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
