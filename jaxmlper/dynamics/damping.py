"""Viscous damping: a ratio in every mode, or Rayleigh's."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp

from jaxmlper.arrays import Array, as_floats, enforce, fraction
from jaxmlper.dynamics.modes import circular_frequencies, square_root


class Rayleigh(eqx.Module):
    """Damping in proportion to the mass and the initial stiffness.

    Args:
        ratio: The damping ratio in the two modes: one number, or one per building.
        modes: The two modes, counted from 1. A building with fewer uses its highest.

    >>> Rayleigh(0.05, modes=(1, 3)).modes
    (1, 3)
    """

    ratio: Array
    modes: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, ratio: Any, modes: tuple[int, int] = (1, 2)) -> None:
        pair = isinstance(modes, tuple | list) and len(modes) == 2
        if not (pair and all(isinstance(mode, Integral) and mode >= 1 for mode in modes)):
            raise ValueError(f"modes must be two mode numbers, counted from 1, got {modes!r}")
        self.ratio = as_floats(ratio, "damping")
        self.modes = tuple(sorted(map(int, modes)))
        enforce([fraction("damping", self.ratio)])


class DampingMatrix(NamedTuple):
    """M^-½·C·M^-½, with coefficients such that C ≤ per_mass·M + per_stiffness·K."""

    matrix: Any
    per_mass: Array
    per_stiffness: Array


def ratio_of(damping: Array | Rayleigh) -> Array:
    return damping.ratio if isinstance(damping, Rayleigh) else damping


def least_ratio(damping: Array | Rayleigh) -> Array:
    """Roughly the lowest ratio in any mode: Rayleigh damping sags between its two."""
    if not isinstance(damping, Rayleigh):
        return damping
    low, high = (2 * mode - 1 for mode in damping.modes)
    return damping.ratio * (1 if high - low <= 2 else 2 * math.sqrt(low * high) / (low + high))


def damping_matrix(damping: Array | Rayleigh, factor: Array, tight: Array) -> DampingMatrix:
    """Build the matrix from `stiffness_factor`. The bound is exact at the frequency `tight`."""
    storeys = factor.shape[-1]
    if not isinstance(damping, Rayleigh):
        matrix = 2 * damping[..., None, None] * square_root(factor)
        return DampingMatrix(matrix, damping * tight, damping / tight)
    omega = circular_frequencies(factor)
    low, high = (omega[..., min(mode, storeys) - 1] for mode in damping.modes)
    per_stiffness = 2 * damping.ratio / (low + high)
    per_mass = per_stiffness * low * high
    matrix = per_mass[..., None, None] * jnp.eye(storeys, dtype=factor.dtype)
    matrix += per_stiffness[..., None, None] * (factor @ factor.mT)
    return DampingMatrix(matrix, per_mass, per_stiffness)
