"""Laws that are one or two springs side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmlper.arrays import Requirement, fraction, positive
from jaxmlper.dynamics.laws.base import AbstractLaw, State, unit_ratio
from jaxmlper.engine.kernels import clamp


class Elastic(AbstractLaw):
    """A linear spring."""

    def initial_state(self, zeros: Array) -> None:
        return None

    def step(self, state: None, displacement: Array) -> tuple[Array, Array, None]:
        return displacement, jnp.ones_like(displacement), None


class Bilinear(AbstractLaw):
    """Kinematic hardening: a linear spring beside an elastic-perfectly-plastic one.

    Args:
        yield_displacement: Storey drift at first yield, in m.
        hardening: Post-yield stiffness over initial stiffness, from 0 to 1.

    >>> force, tangent, slip = Bilinear(1.0, 0.1).step(0.0, jnp.array(3.0))
    >>> print(f"{force:.1f} {tangent:.1f} {slip:.1f}")
    1.2 0.1 2.0
    """

    yield_displacement: Float[Array, "..."]
    hardening: Float[Array, "..."]

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        yield unit_ratio("hardening", self.hardening)

    def step(self, state: Array, displacement: Array) -> tuple[Array, Array, Array]:
        slip = clamp(state, displacement, self.yield_displacement)
        force = displacement - (1 - self.hardening) * slip
        return force, jnp.where(slip == state, 1, self.hardening), slip


class StiffnessDrop(AbstractLaw):
    """The MLPER paper's law: F = k·u, then F = remaining·k·u for good once a step passes yield.

    The force jumps, so results converge slowly with the step, and gradients miss the jump.

    Args:
        yield_displacement: Storey drift at yield, in m.
        remaining: The share of the stiffness that is left afterwards.

    >>> import jaxmlper as jm
    >>> jm.cyclic(jm.StiffnessDrop(1.0), [2.0, 0.5], steps=1).force
    array([0.  , 2.  , 0.25])
    """

    yield_displacement: Float[Array, "..."] = 0.0105  # type: ignore[assignment]
    remaining: Float[Array, "..."] = 0.5  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        within = (self.remaining > 0) & (self.remaining <= 1)
        yield Requirement("remaining", self.remaining, within, "be above 0 and at most 1")

    def step(self, state: Array, displacement: Array) -> tuple[Array, Array, Array]:
        stiffness = 1 - (1 - self.remaining) * state
        past_yield = (jnp.abs(displacement) > self.yield_displacement).astype(displacement.dtype)
        return stiffness * displacement, stiffness, jnp.maximum(state, past_yield)


class WithFriction(AbstractLaw):
    """A law beside a spring that soon slips, as cladding, partitions and joints do.

    The storey has its whole stiffness in ambient vibration. In an earthquake it is softer, and the
    slipping damps it.

    Args:
        law: Of the rest of the stiffness.
        share: Of the initial stiffness that slips.
        slip_displacement: The storey drift at which it does, in m.
        dissipation: From 1, for friction, to 0, for a spring that unloads as it loaded.

    >>> law = WithFriction(Elastic(), share=0.25, slip_displacement=1.0)
    >>> print(law.step(law.initial_state(0.0), jnp.array(3.0))[0])
    2.5
    """

    law: AbstractLaw
    share: Float[Array, "..."]
    slip_displacement: Float[Array, "..."]
    dissipation: Float[Array, "..."] = 1.0  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        if not isinstance(self.law, AbstractLaw):
            raise TypeError(f"law must be a law such as Bilinear(0.01, 0.1), got {self.law!r}")
        yield from self.law.requirements()
        yield fraction("share", self.share)
        yield positive("slip_displacement", self.slip_displacement)
        within = (self.dissipation >= 0) & (self.dissipation <= 1)
        yield Requirement("dissipation", self.dissipation, within, "be from 0 to 1")

    def steepest_softening(self) -> Any:
        return (1 - self.share) * self.law.steepest_softening()

    def initial_state(self, zeros: Array) -> State:
        return self.law.initial_state(zeros), zeros

    def step(self, state: State, displacement: Array) -> tuple[Array, Array, State]:
        force, tangent, inner = self.law.step(state[0], displacement)
        slip = clamp(state[1], displacement, self.slip_displacement)
        undone = clamp(jnp.zeros_like(slip), displacement, self.slip_displacement)
        lost = undone + self.dissipation * (slip - undone)
        stuck = self.dissipation * (slip == state[1]) + (1 - self.dissipation) * (undone == 0)
        force += self.share * (displacement - lost - force)
        return force, tangent + self.share * (stuck - tangent), (inner, slip)
