"""Concrete values are handled in NumPy's float64, and traced ones in the caller's precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from _jaxquake.arrays import is_traced as is_traced
from _jaxquake.arrays import jit_if_traced as jit_if_traced
from _jaxquake.arrays import namespace as namespace
from _jaxquake.arrays import replace as replace
from _jaxquake.arrays import special as special

type Array = Any
"""A NumPy array, or a JAX one under `jit`, `grad` or `vmap`."""


# Stands for log(0): no curve can tell the difference, and 0 times it is not NaN.
LOG_OF_ZERO = -1e4


@contextmanager
def precisely(*trees: Any) -> Iterator[None]:
    """Run compiled code on concrete inputs at once and in float64, even inside a caller's jit."""
    if is_traced(*trees):
        yield
    else:
        with jax.core.eval_context(), jax.enable_x64(True):
            yield


def to_host[T](tree: T) -> T:
    return tree if is_traced(tree) else jax.tree.map(np.asarray, tree)


def numbers(value: Any, name: str) -> Array:
    """A floating-point copy of an argument. Missing entries become NaN, for `require` to name."""
    if is_traced(value):
        return jnp.asarray(value) * 1.0
    array = np.ma.filled(value.astype(float), np.nan) if np.ma.is_masked(value) else value
    try:
        array = np.asarray(array)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array of numbers") from None
    if array.dtype.kind in "biuf":
        return array.astype(float)
    import pandas as pd

    cells = pd.Series(array.ravel().tolist(), dtype=object)
    parsed = pd.to_numeric(cells, errors="coerce")
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    unreadable = (parsed.isna() & cells.notna()).to_numpy().reshape(array.shape)
    require(name, array, ~unreadable, "be a number")
    return parsed.to_numpy(float, na_value=np.nan).reshape(array.shape).copy()


class RowError(ValueError):
    """A bad value. A file reader catches it, to name the line and column instead."""

    def __init__(self, name: str, index: tuple[int, ...], fault: str) -> None:
        super().__init__(name, index, fault)
        self.name, self.index, self.fault = name, index, fault

    def __str__(self) -> str:
        return f"{self.name} {self.fault}" + (f" in row {self.index[0]}" if self.index else "")


def require(name: str, value: Any, met: Any, wording: str) -> None:
    """Raise at the first concrete entry that fails."""
    if is_traced(value, met) or np.all(met):
        return
    index = tuple(map(int, np.argwhere(~np.asarray(met))[0]))
    found = np.broadcast_to(value, np.shape(met))[index]
    if isinstance(found, str):
        shown = repr(str(found)[:60])
    else:
        shown = "missing" if found is None or str(found) in ("nan", "<NA>") else str(found)
    raise RowError(name, index, f"must {wording}, but is {shown}")


def finite(value: Any, name: str) -> Array:
    array = numbers(value, name)
    require(name, array, abs(array) < np.inf, "be a finite number")
    return array


def not_negative(value: Any, name: str) -> Array:
    array = numbers(value, name)
    require(name, array, (array >= 0) & (array < np.inf), "be finite and not negative")
    return array


def positive(value: Any, name: str) -> Array:
    array = numbers(value, name)
    require(name, array, (array > 0) & (array < np.inf), "be positive and finite")
    return array


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1 (90% is 0.9), but is {level}")


@jit_if_traced
def safe_log(value: Array) -> Array:
    """A logarithm whose value and gradient are finite at zero."""
    xp = namespace(value)
    return xp.where(value == 0, LOG_OF_ZERO, xp.log(xp.where(value == 0, 1.0, value)))
