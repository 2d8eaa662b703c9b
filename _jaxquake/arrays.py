"""Values that may be concrete, for NumPy, or traced, for JAX."""

import copy
import importlib
from functools import wraps
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    """Return `jax.numpy` if anything is traced, and NumPy otherwise."""
    return jnp if is_traced(*trees) else np


def special(*trees: Any) -> Any:
    """Likewise JAX's special functions, or SciPy's."""
    return importlib.import_module("jax.scipy.special" if is_traced(*trees) else "scipy.special")


def jit_if_traced(function: Any) -> Any:
    """Run concrete arguments through NumPy, and traced ones as one compiled call.

    Under a bare `jax.grad`, each of its operations would otherwise be compiled on its own.
    """
    compiled = eqx.filter_jit(function)
    return wraps(function)(lambda *args: (compiled if is_traced(args) else function)(*args))


def summed_at(size: int, index: Any, values: Any) -> Any:
    """An array of `size` that holds, at each index, the sum of the values given for it."""
    if is_traced(index, values):
        return jnp.bincount(index.ravel(), values.ravel(), length=size)
    return np.bincount(index.ravel(), values.ravel(), minlength=size)


def replace[T](module: T, **fields: Any) -> T:
    """A copy of an immutable module with other fields, which are not checked again."""
    changed = copy.copy(module)
    for name, value in fields.items():
        object.__setattr__(changed, name, value)
    return changed
