"""A building as a chain of floor masses joined by storey springs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxmlper.arrays import (
    STANDARD_GRAVITY,
    Array,
    Requirement,
    as_floats,
    enforce,
    fraction,
    is_traced,
    namespace,
    positive,
)
from jaxmlper.batches import refuse_oversized, take
from jaxmlper.dynamics.damping import Rayleigh, ratio_of
from jaxmlper.dynamics.laws import AbstractLaw, Elastic
from jaxmlper.dynamics.modes import Modes, natural_modes, sum_above

MAX_STOREYS = 200
PAPER_FLOOR_MASS = 110.78e3


class ShearBuilding(eqx.Module):
    """One shear building, or a batch of them with the same number of storeys.

    In `mass`, `stiffness`, `storey_height` and the law's parameters, the last axis is storeys,
    from the ground up, and a number holds for every storey. `damping` and `collapse_drift_ratio`
    have one value per building. Leading axes broadcast together into a batch.

    Args:
        mass: Of each floor, in kg.
        stiffness: Initial lateral stiffness of each storey, in N/m.
        law: The storeys' force-drift law. Elastic by default.
        damping: The ratio in every mode, or `Rayleigh`.
        storey_height: In m.
        p_delta: Whether the floors' weight reduces each storey's stiffness.
        collapse_drift_ratio: A run stops as collapsed when a storey reaches this. `inf` is never.

    >>> building = ShearBuilding(mass=[2e5, 1e5], stiffness=[4e8, 2e8])
    >>> building.frequencies.round(2)
    array([ 5.03, 10.07])
    """

    mass: Array
    stiffness: Array
    law: AbstractLaw
    damping: Array | Rayleigh
    storey_height: Array
    collapse_drift_ratio: Array
    p_delta: bool = eqx.field(static=True)

    def __init__(
        self,
        mass: Any,
        stiffness: Any,
        law: AbstractLaw | None = None,
        damping: Any = 0.05,
        storey_height: Any = 3.5,
        *,
        p_delta: bool = False,
        collapse_drift_ratio: Any = 0.1,
    ) -> None:
        law = Elastic() if law is None else law
        if not isinstance(law, AbstractLaw):
            raise TypeError(f"law must be a law such as Bilinear(0.01, 0.1), got {law!r}")
        mass, stiffness = as_floats(mass, "mass"), as_floats(stiffness, "stiffness")
        height = as_floats(storey_height, "storey_height")
        limit = as_floats(collapse_drift_ratio, "collapse_drift_ratio")
        damping = damping if isinstance(damping, Rayleigh) else as_floats(damping, "damping")
        storeys = _count_storeys(mass, stiffness)
        batch = _batch_shape(
            storeys,
            {"mass": mass, "stiffness": stiffness, "storey_height": height, **law.parameters()},
            {"damping": ratio_of(damping), "collapse_drift_ratio": limit},
        )

        # Every leaf gets the batch axes, so that a batch can be indexed and vmapped over.
        def spread(tree: Any, *last: int) -> Any:
            return jax.tree.map(lambda x: namespace(x).broadcast_to(x, batch + last), tree)

        self.mass, self.stiffness, self.storey_height = spread((mass, stiffness, height), storeys)
        self.law = jax.tree.map(lambda x: spread(x, *x.shape[-1:] or [1]), law) if batch else law
        self.damping, self.collapse_drift_ratio = spread((damping, limit))
        self.p_delta = bool(p_delta)
        enforce(self.requirements())

    @classmethod
    def uniform(
        cls, storeys: int, frequency: Any, *, mass: Any = PAPER_FLOOR_MASS, **properties: Any
    ) -> ShearBuilding:
        """Equal floors and storeys, as stiff as gives this first frequency before any P-delta.

        Args:
            storeys: How many.
            frequency: In Hz. An array gives a batch.
            mass: Of every floor, in kg: one number, or one per building.
            properties: The other arguments of `ShearBuilding`.

        >>> ShearBuilding.uniform(4, frequency=[1.0, 2.0]).periods[:, 0].round(6)
        array([1. , 0.5])
        """
        if not (isinstance(storeys, Integral) and 1 <= storeys <= MAX_STOREYS):
            raise ValueError(
                f"storeys must be one whole number from 1 to {MAX_STOREYS}, got {storeys!r}; "
                "pass a list of buildings to mix storey counts"
            )
        frequency, mass = as_floats(frequency, "frequency"), as_floats(mass, "mass")
        enforce([positive("frequency", frequency), positive("mass", mass)])
        _batch_shape(storeys, {}, {"frequency": frequency, "mass": mass})
        xp = namespace(frequency, mass)
        frequency, mass = xp.asarray(frequency), xp.asarray(mass)
        count = np.prod(np.broadcast_shapes(frequency.shape, mass.shape), dtype=int)
        refuse_oversized(int(count), 24 * storeys, "make fewer buildings at a time")
        rate = frequency * float(np.pi / np.sin(np.pi / (4 * storeys + 2)))
        # The sign is kept so that a negative frequency stays invalid under tracing.
        stiffness = mass * rate * xp.abs(rate)
        stiffness = xp.broadcast_to(stiffness[..., None], (*stiffness.shape, storeys))
        return cls(xp.broadcast_to(mass[..., None], stiffness.shape), stiffness, **properties)

    def conformed(self) -> ShearBuilding:
        """Read the leaves as the constructor would, if `eqx.tree_at` has changed their shapes."""
        whole, law = np.shape(self.mass), self.law.parameters()
        batch = whole[:-1]
        allowed = [(x, [whole]) for x in (self.mass, self.stiffness, self.storey_height)]
        allowed += [(x, [batch]) for x in (ratio_of(self.damping), self.collapse_drift_ratio)]
        allowed += [(x, [whole, (*batch, 1), ()][: 2 if batch else 3]) for x in law.values()]
        if whole and all(getattr(x, "shape", None) in shapes for x, shapes in allowed):
            return self
        damping = self.damping
        if isinstance(damping, Rayleigh):
            damping = dataclasses.replace(damping)
        return dataclasses.replace(self, law=dataclasses.replace(self.law), damping=damping)

    def requirements(self) -> Iterator[Requirement]:
        yield positive("mass", self.mass)
        yield positive("stiffness", self.stiffness)
        yield positive("storey_height", self.storey_height)
        yield from self.law.requirements()
        yield fraction("damping", ratio_of(self.damping))
        limit = self.collapse_drift_ratio
        within = ((limit > 0) & (limit < 1)) | (limit == np.inf)
        wording = "be a ratio between 0 and 1 (10% is 0.1), or inf"
        yield Requirement("collapse_drift_ratio", limit, within, wording)
        if self.p_delta:
            wording = (
                "exceed the weight above over the storey height, or P-delta topples it at rest"
            )
            yield Requirement("stiffness", self.stiffness, self.net_stiffness > 0, wording)

    @property
    def storeys(self) -> int:
        return self.mass.shape[-1]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.mass.shape[:-1]

    @property
    def geometric_stiffness(self) -> Array:
        """The weight that each storey carries over its height, in N/m."""
        return STANDARD_GRAVITY * sum_above(self.mass) / self.storey_height

    @property
    def net_stiffness(self) -> Array:
        """Initial stiffness, less the geometric stiffness if `p_delta`, in N/m."""
        return self.stiffness - self.geometric_stiffness if self.p_delta else self.stiffness

    def modes(self) -> Modes:
        """The natural modes at the net stiffness."""
        return natural_modes(self.mass, self.net_stiffness)

    @property
    def frequencies(self) -> Array:
        """Natural frequencies in Hz, lowest first."""
        return self.modes().frequencies

    @property
    def periods(self) -> Array:
        """Natural periods in s, longest first."""
        return self.modes().periods

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("this is one building, not a batch")
        return self.batch_shape[0]

    def __getitem__(self, index: Any) -> ShearBuilding:
        """Pick from a batch."""
        len(self)
        return take(self, index, self.batch_shape)

    def __repr__(self) -> str:
        batch = f"batch of {self.batch_shape}, " if self.batch_shape else ""
        text = f"ShearBuilding({batch}{self.storeys} storeys, {type(self.law).__name__}"
        # A gradient has this type too, with any sign.
        if not (batch or is_traced(self)) and all(np.all(r.met) for r in self.requirements()):
            kind = "Rayleigh" if isinstance(self.damping, Rayleigh) else "modal"
            text += (
                f", T1 {self.periods[0]:.3g} s, {100 * ratio_of(self.damping):.3g}% {kind} damping"
            )
        return text + (", P-delta)" if self.p_delta else ")")


def _count_storeys(mass: Array, stiffness: Array) -> int:
    counts = [x.shape[-1] for x in (mass, stiffness) if x.ndim]
    if not counts:
        raise ValueError("give mass or stiffness per storey: a list, even for one storey")
    if mass.ndim == stiffness.ndim == 1 and mass.shape != stiffness.shape:
        raise ValueError(f"mass has shape {mass.shape} but stiffness has shape {stiffness.shape}")
    if not 1 <= max(counts) <= MAX_STOREYS:
        raise ValueError(f"a building has 1 to {MAX_STOREYS} storeys, not {max(counts)}")
    return max(counts)


def _batch_shape(
    storeys: int, per_storey: dict[str, Array], per_building: dict[str, Array]
) -> tuple[int, ...]:
    for name, value in per_storey.items():
        if value.shape[-1:] not in [(), (1,), (storeys,)]:
            raise ValueError(
                f"{name} has shape {value.shape}, but its last axis must be the {storeys} storeys; "
                f"one value per building would have shape {(*value.shape, 1)}"
            )
    shapes = {name: value.shape[:-1] for name, value in per_storey.items()}
    shapes |= {name: value.shape for name, value in per_building.items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(f"the batch shapes do not match: {listing}") from None
