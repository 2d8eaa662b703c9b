"""A batch of yielding oscillators under their motions, to be run at any strengths."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmlper.arrays import (
    Array,
    Requirement,
    as_floats,
    enforce,
    fraction,
    jit_if_traced,
    namespace,
    positive,
)
from jaxmlper.dynamics.laws import AbstractLaw, Bilinear, Elastic
from jaxmlper.dynamics.newmark import CentralDifference
from jaxmlper.dynamics.response import Status
from jaxmlper.dynamics.yielding_steps import PeakDisplacements, Run
from jaxmlper.engine.marching import MAX_SUBSTEPS
from jaxmlper.engine.primitive import run_batch
from jaxmlper.motions.table import MotionTable

# A backbone has lost its strength below this share of its yield force.
_SPENT = 0.01
_MOST_DUCTILITY = 2.0**20


class Family(NamedTuple):
    """What all the oscillators share."""

    law: Any
    collapse_ductility: Any

    @classmethod
    def of(cls, law: Any, collapse_ductility: Any) -> Family:
        law = Bilinear(1.0, 0.0) if law is None else law  # type: ignore[arg-type]
        if not (isinstance(law, AbstractLaw) and hasattr(law, "yield_displacement")):
            raise TypeError(f"law must have a yield_displacement, as Bilinear does, got {law!r}")
        limit = as_floats(collapse_ductility, "collapse_ductility")
        for name, value in (law.parameters() | {"collapse_ductility": limit}).items():
            if np.size(value) != 1:
                raise ValueError(f"{name} must be one number, but has shape {np.shape(value)}")
        law, limit = jax.tree.map(lambda x: namespace(x).reshape(x, ()), (law, limit))
        within = ((limit > 1) & (limit < _MOST_DUCTILITY)) | (limit == np.inf)
        enforce([Requirement("collapse_ductility", limit, within, "be from 1 to 1e6, or inf")])
        spent = _spent_ductility(law)
        return cls(law, namespace(limit, spent).minimum(limit, spent))


@jax.jit
def _spent_ductility(law: Any) -> jax.Array:
    """Where the backbone has no strength left, or inf. Past it a peak would mean nothing."""
    law = jax.lax.stop_gradient(law)
    ductility = jnp.asarray(np.geomspace(1.001, 1e3, 4096), law.yield_displacement.dtype)
    reach = ductility * law.yield_displacement
    force = law.step(law.initial_state(jnp.zeros_like(reach)), reach)[0]
    return jnp.where(force < _SPENT * law.yield_displacement, ductility, jnp.inf).min()


class Peaks(NamedTuple):
    """`yield_accel` is the yield force over the mass, in m/s²."""

    status: Any
    ductility: Any
    yield_accel: Any


class Oscillators(NamedTuple):
    """A flat batch, in which each has its own period and damping, and a `motion` of the table."""

    family: Family
    table: MotionTable
    motion: np.ndarray
    periods: Array
    damping: Array

    def picked(self, index: np.ndarray) -> Oscillators:
        return Oscillators._make([*self[:2], *(each[index] for each in self[2:])])

    def elastic_accel(self) -> Array:
        """The least strength that stays elastic, by the same steps as the yielding runs take."""
        elastic = self._replace(family=Family(Elastic(), np.inf))
        return elastic.peaks(np.ones(len(self.motion))).ductility

    def peaks(self, yield_accel: Array) -> Peaks:
        """At the strengths `[oscillator]` or `[oscillator, strength]`."""
        run, *others = _plan(self, yield_accel)
        return _peaks(run_batch(PeakDisplacements(), run, *others)[0], run, yield_accel)


def _reach(law: Any) -> Any:
    """The displacement at a ductility of 1. That of an elastic law is its unit."""
    return getattr(law, "yield_displacement", 1.0)


@jit_if_traced
def _peaks(peak: Array, run: Run, yield_accel: Array) -> Peaks:
    xp = namespace(peak, run)
    valid = run.limit[:, None] > 0
    peak = xp.where(valid, peak, np.nan)
    status = xp.select(
        [xp.broadcast_to(~valid, peak.shape), xp.isnan(peak), xp.isinf(peak)],
        [Status.INVALID, Status.NOT_CONVERGED, Status.COLLAPSED],
        Status.OK,
    )
    # An infinite peak would make the gradient NaN.
    finite = xp.where(xp.isfinite(peak), peak, 0) / xp.reshape(_reach(run.law), (-1, 1))
    found = status.astype(np.int32), xp.where(xp.isfinite(peak), finite, peak), yield_accel
    return Peaks._make(x.reshape(yield_accel.shape) for x in found)


@jit_if_traced
def _plan(batch: Oscillators, yield_accel: Array) -> tuple[Any, ...]:
    """The arguments of `run_batch`."""
    xp, (law, collapse_ductility) = namespace(batch, yield_accel), batch.family
    limit = collapse_ductility * _reach(law)
    scale = _reach(law) / yield_accel.reshape(len(batch.motion), -1)
    table, motion, periods, damping = jax.tree.map(xp.asarray, batch[1:])
    dt, samples, omega = table.dt[motion], table.samples[motion], 2 * np.pi / periods
    substeps = xp.ceil(dt * CentralDifference().accurate_rate(omega, omega, damping, dt * samples))
    wording = (
        f"be long enough for {MAX_SUBSTEPS} substeps of the record to follow (check the units)"
    )
    feasible = Requirement("periods", periods, substeps <= MAX_SUBSTEPS, wording)
    enforce([feasible])
    valid = table.valid[motion] & positive("the yield strength", scale).met.all(axis=1)
    for each in (feasible, positive("periods", periods), fraction("damping", damping)):
        valid &= each.met
    for each in law.requirements():
        valid &= each.met
    substeps = xp.where(valid, substeps, 1).astype(np.int32)

    def per_run(value: Any) -> Array:
        return xp.broadcast_to(value, motion.shape).astype(dt.dtype)

    angle, limit = omega * dt / substeps, xp.where(valid, limit, 0)
    law, angle, damping, limit = jax.tree.map(per_run, (law, angle, damping, limit))
    run = Run(law, angle, damping, substeps, limit, xp.asarray(scale, dt.dtype))
    return run, table.accel, motion.astype(np.int32), samples, substeps
