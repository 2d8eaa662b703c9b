"""Everything that determines a study's results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import equinox as eqx
import numpy as np

import jaxmlper as jm
from ffe.checks import instance, intensities, or_default
from ffe.exposure import Exposure
from ffe.fire import MOST_FIRE_LOAD, Fire, ParametricFire, as_fire
from ffe.frame import Frame
from ffe.limits import Limits
from ffe.outcome import Realisation
from ffe.sampling import MOST_SAMPLES, Precision, Samples, Uncertainty
from ffe.shaking import MOST_SA_G, Suite, checked_period
from ffe.solver import Solver
from jaxmlper.arrays import whole_number

MOST_RUNS = 10_000_000


class Plan(eqx.Module):
    """The checked arguments of `run_monte_carlo`."""

    frame: Frame
    sa_g: np.ndarray
    fire_load: np.ndarray
    samples: int | Precision
    seed: int
    backend: str
    fire: Fire
    uncertainty: Uncertainty
    limits: Limits
    solver: Solver
    period: float | None

    def __init__(
        self,
        frame: Frame,
        sa_g: Any,
        fire_load: Any,
        samples: int | Precision,
        seed: int,
        backend: str,
        fire: Fire | str,
        uncertainty: Uncertainty | None,
        limits: Limits | None,
        solver: Solver | None,
        period: float | None = None,
    ) -> None:
        self.frame = instance("frame", frame, Frame)
        self.sa_g = intensities("sa_g", sa_g, MOST_SA_G, "g")
        self.fire_load = intensities("fire_load", fire_load, MOST_FIRE_LOAD, "MJ/m²")
        is_rule = isinstance(samples, Precision)
        self.samples = samples if is_rule else whole_number("samples", samples, 1, MOST_SAMPLES)
        self.seed = whole_number("seed", seed, 0, 2**63 - 1)
        self.backend = instance("backend", backend, str)
        self.fire = as_fire(fire)
        self.uncertainty = or_default("uncertainty", uncertainty, Uncertainty)
        self.limits = or_default("limits", limits, Limits)
        self.solver = or_default("solver", solver, Solver)
        self.period = checked_period(period)
        runs = len(self.sa_g) * (samples.most if isinstance(samples, Precision) else samples)
        if (runs := runs * (len(self.fire_load) if self.fire.in_time else 1)) > MOST_RUNS:
            raise ValueError(f"the study may need {runs:,} runs, and the limit is {MOST_RUNS:,}")
        if self.fire.in_time:
            check_fire_in_time(self.backend, self.limits)


def check_fire_in_time(backend: str, limits: Limits) -> None:
    if backend != "jax":
        raise ValueError(f"a fire in time needs backend='jax', got {backend!r}")
    if limits.strength is not None:
        raise ValueError("the strength limit is for uniform heating, and not for a fire in time")


def exposures_of(plan: Plan, opening: float) -> tuple[Exposure, ...]:
    """One for each fire load, in the solver's steps."""
    assert isinstance(plan.fire, ParametricFire)
    fires = (plan.fire.exposure(plan.frame, load, opening) for load in plan.fire_load)
    return tuple(each.in_steps(plan.solver.temperature_step) for each in fires)


class Sequences:
    """Turns a plan's samples into what a backend analyses."""

    def __init__(self, plan: Plan, motions: Sequence[jm.GroundMotion]) -> None:
        self.plan, self.suite = plan, Suite(plan.frame, motions, plan.solver, plan.period)
        self.mesh = plan.frame.mesh(plan.solver.elements)
        # A sample's intensities come one after another, and share its mesh and its fires.
        self._varied = lru_cache(1)(self.mesh.varied)
        self._exposures = lru_cache(1)(partial(exposures_of, plan))

    def realisation(self, samples: Samples, sa: int, sample: int) -> Realisation:
        """At the indices of an earthquake intensity and of a sample."""
        plan, one = self.plan, Samples(*(values.item(sample) for values in samples))
        mesh = self._varied(one.dead_load, one.mass, one.yield_strength)
        shaking = self.suite.shaking(one.record, plan.sa_g.item(sa), one.damping, one.mass)
        exposures = self._exposures(one.opening_factor) if plan.fire.in_time else ()
        return Realisation(mesh, shaking, plan.limits, plan.solver, exposures=exposures)
