"""Uncertain building properties."""

from __future__ import annotations

import dataclasses
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxmlper.arrays import Requirement, as_floats, enforce, whole_number
from jaxmlper.dynamics.damping import Rayleigh, ratio_of
from jaxmlper.dynamics.shear_building import ShearBuilding

MOST_SAMPLES = 100_000
_PER_STOREY = ("mass", "stiffness", "storey_height")


class Scatter(eqx.Module):
    """Independent lognormal properties, with a building's own values as their medians.

    Args:
        samples: How many buildings to draw, as a Latin hypercube.
        by_storey: Whether each storey varies on its own. By default all vary together.
        dispersions: Log standard deviations, of `mass`, `stiffness`, `storey_height`, `damping`
            or any parameter of the law. Strength is `stiffness` times `yield_displacement`.

    >>> Scatter(20, stiffness=0.2, damping=0.4).draw(ShearBuilding.uniform(3, 2.0)).batch_shape
    (20,)
    """

    dispersions: dict[str, Any]
    samples: int = eqx.field(static=True)
    seed: int = eqx.field(static=True)
    by_storey: bool = eqx.field(static=True)

    def __init__(
        self, samples: int, seed: int = 0, by_storey: bool = False, **dispersions: Any
    ) -> None:
        self.samples = whole_number("samples", samples, 1, MOST_SAMPLES)
        self.seed, self.by_storey = whole_number("seed", seed, 0), bool(by_storey)
        self.dispersions = {name: as_floats(x, name) for name, x in dispersions.items()}
        if not dispersions or any(x.ndim for x in self.dispersions.values()):
            raise ValueError("give one dispersion for each uncertain property, as stiffness=0.2")
        wording = "be a log standard deviation from 0 to 2 (about 0.2 for ±20%)"
        enforce(
            Requirement(k, x, (x >= 0) & (x <= 2), wording) for k, x in self.dispersions.items()
        )

    def draw(self, building: ShearBuilding) -> ShearBuilding:
        """A batch of buildings. It is differentiable, with the same draws."""
        from scipy.special import ndtri

        if not isinstance(building, ShearBuilding) or building.batch_shape:
            raise ValueError("scatter is for one building: a batch or a list is already a sample")
        parameters = building.law.parameters()
        if unknown := set(self.dispersions) - {*_PER_STOREY, "damping", *parameters}:
            known = ", ".join([*_PER_STOREY, "damping", *parameters])
            raise ValueError(f"the building has no {', '.join(sorted(unknown))}: it has {known}")

        def varied(
            name: str, value: Any, columns: int = building.storeys if self.by_storey else 1
        ) -> Any:
            if name not in self.dispersions:
                return value
            # Each property has its own stream, so that adding one leaves the others' draws alone.
            random = np.random.default_rng([self.seed, *name.encode()])
            ranks = random.random((self.samples, columns)).argsort(0)
            shares = (ranks + random.uniform(1e-6, 1, ranks.shape)) / self.samples
            return value * np.e ** (self.dispersions[name] * ndtri(shares))

        leaves = [varied(*each) for each in parameters.items()]
        law = jax.tree.unflatten(jax.tree.structure(building.law), leaves)
        damping = varied("damping", ratio_of(building.damping), 1)
        damping = damping[:, 0] if damping.ndim else damping
        if isinstance(building.damping, Rayleigh):
            damping = dataclasses.replace(building.damping, ratio=damping)
        changes = {name: varied(name, getattr(building, name)) for name in _PER_STOREY}
        try:
            return dataclasses.replace(building, law=law, damping=damping, **changes)
        except ValueError as error:
            raise ValueError(f"the scatter drew a building that cannot be: {error}") from None
