"""Checks of single numbers and axes, on top of those in `jaxmlper.arrays`."""

from typing import Any, cast

import numpy as np

from jaxmlper.arrays import Requirement, as_floats, enforce, is_traced, namespace


def between(name: str, value: Any, low: float, high: float, unit: str = "") -> Requirement:
    value = namespace(value).asarray(value)
    wording = f"be from {low:g} to {high:g} {unit}".rstrip()
    return Requirement(name, value, (value >= low) & (value <= high), wording)


def number(name: str, value: Any, low: float, high: float, unit: str = "") -> float:
    """One number within limits. Limits far apart still catch a value in the wrong unit.

    A traced number passes as it is. It is checked when an analysis receives its value.
    """
    array = as_floats(value, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, but has shape {array.shape}")
    enforce([between(name, array, low, high, unit)])
    return cast(float, array) if is_traced(array) else float(array)


def rising(name: str, axis: Any) -> Requirement:
    xp = namespace(axis)
    axis = xp.asarray(axis)
    met = xp.concatenate([axis[:1] >= 0, axis[1:] > axis[:-1]]) & xp.isfinite(axis)
    return Requirement(name, axis, met, "be finite, zero or above, and strictly increasing")


def intensities(name: str, value: Any, highest: float, unit: str) -> np.ndarray:
    """A concrete, increasing axis of a grid."""
    axis = np.atleast_1d(np.asarray(as_floats(value, name), float))
    if axis.ndim != 1 or not 1 <= axis.size <= 1000:
        raise ValueError(f"{name} must list 1 to 1,000 values, but has shape {axis.shape}")
    enforce([between(name, axis, 0, highest, unit), rising(name, axis)])
    return axis


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be true or false, got {value!r}")
    return bool(value)


def instance[Kind](name: str, value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be an instance of {kind.__name__}, got {value!r:.80}")
    return value


def or_default[Kind](name: str, value: Any, kind: type[Kind]) -> Kind:
    return kind() if value is None else instance(name, value, kind)
