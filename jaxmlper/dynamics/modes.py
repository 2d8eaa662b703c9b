"""Natural modes of a chain of storeys. Storeys are the last axis, from the ground up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxmlper.arrays import Array, jit_if_traced, namespace

if TYPE_CHECKING:
    import pandas as pd


class Modes(eqx.Module):
    """Natural modes, lowest first.

    Attributes:
        frequencies: In Hz, `[..., mode]`.
        shapes: Floor displacements, `[..., mode, storey]`, scaled to a largest magnitude of 1,
            with a participation that is not negative.
        participation: The factor on each shape under base shaking, `[..., mode]`.
        mass_ratio: Effective modal mass over total mass, `[..., mode]`.
    """

    frequencies: Array
    shapes: Array
    participation: Array
    mass_ratio: Array

    @property
    def periods(self) -> Array:
        """In s, `[..., mode]`."""
        return 1 / self.frequencies

    def to_frame(self) -> pd.DataFrame:
        """One row per mode of one building."""
        import pandas as pd

        if self.frequencies.ndim != 1:
            raise ValueError("to_frame needs the modes of one building: index the batch first")
        columns = {
            "frequency (Hz)": self.frequencies,
            "period (s)": self.periods,
            "participation": self.participation,
            "mass ratio": self.mass_ratio,
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.frequencies) + 1, name="mode"))


def stiffness_factor(mass: Array, stiffness: Array) -> Array:
    """The bidiagonal L with L·Lᵀ = M^-½·K·M^-½.

    Its singular values are the circular frequencies. Unlike eigenvalues of the product, they keep
    the low modes accurate in float32 when one storey is far stiffer than the rest.
    """
    xp, storeys = namespace(mass, stiffness), mass.shape[-1]
    difference = (np.eye(storeys) - np.eye(storeys, k=1)).astype(mass.dtype)
    return difference * xp.sqrt(stiffness[..., None, :] / mass[..., :, None])


def circular_frequencies(factor: Array) -> Array:
    return namespace(factor).linalg.svd(factor, compute_uv=False)[..., ::-1]


@jit_if_traced
def natural_modes(mass: Array, stiffness: Array) -> Modes:
    xp = namespace(mass, stiffness)
    vectors, omega, _ = xp.linalg.svd(stiffness_factor(mass, stiffness), full_matrices=False)
    mass = mass[..., None, :]
    shapes = vectors.mT[..., ::-1, :] / xp.sqrt(mass)
    excitation = (mass * shapes).sum(-1)
    scale = xp.where(excitation < 0, -1, 1).astype(mass.dtype) * xp.abs(shapes).max(-1)
    return Modes(
        frequencies=omega[..., ::-1] / (2 * np.pi),
        shapes=shapes / scale[..., None],
        participation=excitation * scale,
        mass_ratio=excitation**2 / mass.sum(-1),
    )


@jax.custom_jvp
def square_root(factor: Array) -> Array:
    """The symmetric square root of L·Lᵀ."""
    vectors, omega, _ = jnp.linalg.svd(factor)
    return (vectors * omega[..., None, :]) @ vectors.mT


@square_root.defjvp
def _square_root_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # Differentiating the modes would divide by the gaps between frequencies, which can vanish.
    (factor,), (factor_dot,) = primals, tangents
    vectors, omega, _ = jnp.linalg.svd(factor)
    half = vectors.mT @ factor_dot @ factor.mT @ vectors
    modal = (half + half.mT) / (omega[..., :, None] + omega[..., None, :])
    return square_root(factor), vectors @ modal @ vectors.mT


def sum_above(values: Array) -> Array:
    """For each storey, the total over the floors that it carries."""
    return namespace(values).cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def frequency_range(mass: Array, stiffness: Array) -> tuple[Array, Array]:
    """Cheap upper bounds on the lowest (Rayleigh) and highest (Gershgorin) circular frequency."""
    xp = namespace(mass, stiffness)
    sway = xp.cumsum(sum_above(mass) / stiffness, axis=-1)
    shape = sway / sway[..., -1:]
    lowest = (mass * shape).sum(-1) / (mass * shape**2).sum(-1) / sway[..., -1]
    nothing = xp.zeros_like(stiffness[..., :1])
    above = xp.concatenate([stiffness[..., 1:], nothing], axis=-1)
    below = xp.concatenate([nothing, stiffness[..., 1:]], axis=-1)
    highest = ((stiffness + below + 2 * above) / mass).max(-1)
    return xp.sqrt(lowest), xp.sqrt(highest)
