"""The smooth law of Bouc and Wen."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmlper.arrays import Requirement, positive
from jaxmlper.dynamics.laws.base import AbstractLaw, State, at_least, at_most, unit_ratio


class BoucWen(AbstractLaw):
    """Smooth yielding: F = α·u + (1 − α)·z, with dz/du = 1 − |z/u_y|ⁿ·(1 + sign(z·du))/2.

    That is Wen's equation with A = 1 and β = γ, so it unloads at its initial stiffness.

    Args:
        yield_displacement: u_y, where the two asymptotes meet, in m.
        hardening: α, the final stiffness over the initial, from 0 to 1.
        exponent: n, one number of at least 1. Larger is a sharper yield. It is compiled in, so it
            has no gradient, and whole numbers are fastest.

    >>> import jaxmlper as jm
    >>> print(jm.cyclic(jm.BoucWen(1.0, hardening=0.0), [1.0]).force[-1].round(2))  # tanh(1)
    0.76
    """

    yield_displacement: Float[Array, "..."]
    hardening: Float[Array, "..."] = 0.05  # type: ignore[assignment]
    exponent: float = eqx.field(static=True, default=2)

    def __check_init__(self) -> None:
        if not (isinstance(self.exponent, Real) and 1 <= self.exponent < math.inf):
            raise ValueError(
                f"exponent must be one plain number of at least 1, got {self.exponent!r}; "
                "pass a list of buildings to vary it"
            )

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        yield unit_ratio("hardening", self.hardening)

    def initial_state(self, zeros: Array) -> State:
        return zeros, zeros

    def step(self, state: State, displacement: Array) -> tuple[Array, Array, State]:
        before, z = state
        elastic = z + (displacement - before)
        side = jnp.where(elastic < 0, -1, 1).astype(elastic.dtype)
        # Only the travel away from z = 0 is inelastic.
        start = at_least(0, side * z)
        travel = at_least(0, side * elastic - start)
        inverse = 1 / self.yield_displacement
        power = _power(start * inverse, self.exponent - 1)
        rate = 1 - power * start * inverse
        # The linearly implicit trapezoidal rule: second order and stable, with no iteration.
        easing = 1 / (1 + self.exponent / 2 * power * inverse * travel)
        gain, room = rate * easing * travel, self.yield_displacement - start
        z = elastic - side * (travel - at_most(gain, room))
        slope = jnp.where(travel > 0, jnp.where(room < gain, 0, rate * easing**2), 1)
        force = z + self.hardening * (displacement - z)
        return force, slope + self.hardening * (1 - slope), (displacement, z)


def _power(base: Array, exponent: float) -> Array:
    if exponent == int(exponent):
        return base ** int(exponent)
    # A fractional power has no finite slope at zero, and no form in a GPU's kernel.
    return jnp.where(base > 0, jnp.exp(exponent * jnp.log(jnp.where(base > 0, base, 1))), 0)
