"""Laws that unload at their initial stiffness and reload towards their largest excursion.

They are written in terms of slip, the displacement less the force, which is exactly zero until
yield and exactly constant on unloading, whatever the rounding.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmlper.arrays import Requirement, as_floats, namespace, positive
from jaxmlper.dynamics.laws.base import AbstractLaw, at_least, at_most, unit_ratio


class Memory(NamedTuple):
    slip: Array  # where unloading reaches zero force
    origin: Array  # where the force last changed sign
    forward: Array  # the largest excursion each way, as magnitudes
    backward: Array


class AbstractPeakOriented(AbstractLaw):
    yield_displacement: eqx.AbstractVar[Array]

    @abstractmethod
    def backbone(self, reach: Array) -> tuple[Array, Array]:
        """Slip and tangent under monotonic load, at a displacement of at least yield."""

    def reloading(self, done: Array, span: Array, slip: Array) -> tuple[Array, Array]:
        """Slip and its slope, `done` along a way of length `span` that gains `slip` in all."""
        rate = slip / span
        return rate * done, rate

    def initial_state(self, zeros: Array) -> Memory:
        return Memory(zeros, zeros, zeros, zeros)

    def step(self, state: Memory, displacement: Array) -> tuple[Array, Array, Memory]:
        # Mirrored, so that the force is positive.
        pushed = displacement >= state.slip
        side = jnp.where(pushed, 1, -1).astype(displacement.dtype)
        here, held = side * displacement, side * state.slip
        # Slip only grows from the origin, so an origin ahead of it was the other side's.
        origin = at_most(held, side * state.origin)
        forward = at_least(state.forward, displacement)
        backward = at_least(state.backward, -displacement)
        peak = at_least(self.yield_displacement, jnp.where(pushed, forward, backward))

        at_peak, envelope = self.backbone(peak)
        # A storey with no strength left may rest on its peak, with no way to go.
        span = jnp.where(peak > origin, peak - origin, 1)
        gained, rate = self.reloading(here - origin, span, at_peak - origin)
        on_backbone = here >= peak
        reached = jnp.where(on_backbone, at_peak, origin + gained)
        slip = side * at_least(held, reached)
        tangent = jnp.where(reached > held, jnp.where(on_backbone, envelope, 1 - rate), 1)
        return displacement - slip, tangent, Memory(slip, side * origin, forward, backward)


class Clough(AbstractPeakOriented):
    """Peak-oriented: a bilinear backbone, and straight reloading to the largest excursion.

    Args:
        yield_displacement: Storey drift at first yield, in m.
        hardening: Post-yield stiffness over initial stiffness, from 0 to 1.

    >>> import jaxmlper as jm
    >>> jm.cyclic(jm.Clough(1.0, hardening=0.1), [3.0, -1.0], steps=1).force.round(2)
    array([ 0. ,  1.2, -1. ])
    """

    yield_displacement: Float[Array, "..."]
    hardening: Float[Array, "..."] = 0.05  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        yield unit_ratio("hardening", self.hardening)

    def backbone(self, reach: Array) -> tuple[Array, Array]:
        return (1 - self.hardening) * (reach - self.yield_displacement), self.hardening


class AbstractPinched(AbstractPeakOriented):
    """Reloading passes through a pinch point, placed as in OpenSees' `Hysteretic`."""

    _: KW_ONLY
    pinch_displacement: Float[Array, "..."] = 0.6  # type: ignore[assignment]
    pinch_force: Float[Array, "..."] = 0.3  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        yield positive("yield_displacement", self.yield_displacement)
        yield unit_ratio("pinch_displacement", self.pinch_displacement)
        yield unit_ratio("pinch_force", self.pinch_force)

    def reloading(self, done: Array, span: Array, slip: Array) -> tuple[Array, Array]:
        force = self.pinch_force * (span - slip)
        pinch = self.pinch_displacement * (slip + force)
        early = done < pinch
        length = jnp.where(early, pinch, span - pinch)
        gain = jnp.where(early, pinch - force, slip + force - pinch)
        rate = gain / jnp.where(length > 0, length, 1)
        return jnp.where(early, rate * done, slip - rate * (span - done)), rate


class Pinching(AbstractPinched):
    """A backbone that yields, hardens to a cap and softens to a residual, with pinched loops.

    Args:
        yield_displacement: Storey drift at first yield, in m.
        hardening: Stiffness from yield to the cap over initial stiffness, from 0 to 1.
        cap_ductility: Drift at the peak strength over yield drift, at least 1.
        softening: Magnitude of the negative stiffness after the cap over initial stiffness.
        residual_strength: The force at which softening ends over yield force, from 0 to 1.
        pinch_displacement: How far reloading has gone at the pinch, from 0 to 1 (`pinchX`).
        pinch_force: The force there over that of the largest excursion (`pinchY`). With both at
            1 there is no pinch.

    >>> import jaxmlper as jm
    >>> jm.cyclic(jm.Pinching(1.0, cap_ductility=3.0), [3.0, 5.0], steps=1).force.round(2)
    array([0. , 1.1, 0.9])
    """

    yield_displacement: Float[Array, "..."]
    hardening: Float[Array, "..."] = 0.05  # type: ignore[assignment]
    cap_ductility: Float[Array, "..."] = 4.0  # type: ignore[assignment]
    softening: Float[Array, "..."] = 0.1  # type: ignore[assignment]
    residual_strength: Float[Array, "..."] = 0.2  # type: ignore[assignment]

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield unit_ratio("hardening", self.hardening)
        cap, slope = self.cap_ductility, self.softening
        wording = "be a finite multiple of the yield displacement, at least 1"
        yield Requirement("cap_ductility", cap, (cap >= 1) & (cap < jnp.inf), wording)
        wording = "be the finite magnitude of the falling slope, so not negative"
        yield Requirement("softening", slope, (slope >= 0) & (slope < jnp.inf), wording)
        yield unit_ratio("residual_strength", self.residual_strength)

    def steepest_softening(self) -> Array:
        return self.softening

    def backbone(self, reach: Array) -> tuple[Array, Array]:
        past_cap = at_least(0, reach - self.cap_ductility * self.yield_displacement)
        slip = (1 - self.hardening) * (reach - self.yield_displacement)
        slip += (self.hardening + self.softening) * past_cap
        residual = reach - self.residual_strength * self.yield_displacement
        tangent = jnp.where(past_cap > 0, -self.softening, self.hardening)
        return at_most(slip, residual), jnp.where(residual < slip, 0, tangent)


def _per_corner(values: Any, name: str) -> tuple[Any, ...]:
    axes = 1 if isinstance(values, list | tuple) else getattr(values, "ndim", 0)
    if not (axes and len(values)):
        raise ValueError(f"{name} must list a value for each corner after yield, got {values!r}")
    return tuple(as_floats(value, name) for value in values)


class Multilinear(AbstractPinched):
    """`Pinching` with a backbone through any corners, and level after the last.

    Args:
        yield_displacement: Storey drift at first yield, in m.
        ductilities: For each corner after yield, its drift over the yield drift. Each item is a
            number or has storeys as its last axis.
        strengths: For each of those corners, its force over the yield force.
        pinch_displacement: As in `Pinching`.
        pinch_force: As in `Pinching`.

    >>> import jaxmlper as jm
    >>> jm.cyclic(jm.Multilinear(1.0, [2.0, 4.0], [1.5, 0.5]), [2.0, 3.0], steps=1).force.round(2)
    array([0. , 1.5, 1. ])
    """

    yield_displacement: Float[Array, "..."]
    ductilities: tuple[Float[Array, "..."], ...] = eqx.field(metadata={"convert": _per_corner})
    strengths: tuple[Float[Array, "..."], ...] = eqx.field(metadata={"convert": _per_corner})

    def _branches(self) -> Iterator[tuple[Any, Any, Any]]:
        """The ductility at which each starts, and its gains in ductility and in strength."""
        corners: list[Any] = [(1, 1), *zip(self.ductilities, self.strengths, strict=True)]
        return ((a[0], b[0] - a[0], b[1] - a[1]) for a, b in pairwise(corners))

    def requirements(self) -> Iterator[Requirement]:
        if (count := len(self.ductilities)) != len(self.strengths):
            raise ValueError(f"there are {count} ductilities but {len(self.strengths)} strengths")
        yield from super().requirements()
        for index, (_, run, rise) in enumerate(self._branches()):
            ductility, strength = self.ductilities[index], self.strengths[index]
            wording = "be finite, and above 1 and the one before"
            yield Requirement(
                f"ductilities[{index}]", ductility, (run > 0) & (run < jnp.inf), wording
            )
            wording = "be at least 0, on a branch no stiffer than the elastic one"
            met = (strength >= 0) & (rise <= run)
            yield Requirement(f"strengths[{index}]", strength, met, wording)

    def steepest_softening(self) -> Any:
        falls = (-rise / run for _, run, rise in self._branches())
        return reduce(namespace(self).maximum, falls, 0)

    def backbone(self, reach: Array) -> tuple[Array, Array]:
        slip, tangent = reach - self.yield_displacement, jnp.zeros_like(reach)
        for start, run, rise in self._branches():
            along, length = reach - start * self.yield_displacement, run * self.yield_displacement
            slip -= rise / run * at_most(at_least(0, along), length)
            tangent = jnp.where((along > 0) & (along <= length), rise / run, tangent)
        return slip, tangent
