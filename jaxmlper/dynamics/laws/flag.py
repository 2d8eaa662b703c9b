"""The flag-shaped law."""

from __future__ import annotations

from collections.abc import Iterator

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmlper.arrays import Requirement, positive
from jaxmlper.dynamics.laws.base import AbstractLaw, at_least, at_most, unit_ratio


class Flag(AbstractLaw):
    """Self-centring: it yields on an upper plateau and returns to the origin on a lower one.

    Args:
        yield_displacement: Storey drift at which the upper plateau starts, in m.
        hardening: Stiffness of both plateaus over initial stiffness, from 0 to 1.
        dissipation: The flag's height, β: the drop in force between the plateaus over the yield
            force, from 0 (nonlinear elastic) to 1.

    >>> import jaxmlper as jm
    >>> jm.cyclic(jm.Flag(1.0, hardening=0.0), [3.0, 1.0, 0.0], steps=1).force.round(2)
    array([0. , 1. , 0.5, 0. ])
    """

    yield_displacement: Float[Array, "..."]
    hardening: Float[Array, "..."] = 0.05  # type: ignore[assignment]
    dissipation: Float[Array, "..."] = 0.5  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        yield unit_ratio("hardening", self.hardening)
        yield unit_ratio("dissipation", self.dissipation)

    def step(self, state: Array, displacement: Array) -> tuple[Array, Array, Array]:
        opens, closes = self.yield_displacement, (1 - self.dissipation) * self.yield_displacement
        least = at_least(at_most(0, displacement + closes), displacement - opens)
        most = at_most(at_least(0, displacement - closes), displacement + opens)
        gap = at_most(at_least(state, least), most)
        force = displacement - (1 - self.hardening) * gap
        return force, jnp.where((gap == state) | (gap == 0), 1, self.hardening), gap
