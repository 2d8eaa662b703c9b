"""From the arguments of an analysis to its `Trials`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxmlper.analysis.scatter import Scatter
from jaxmlper.analysis.trials import MOST_SA_G, Measure, Trials
from jaxmlper.arrays import (
    Requirement,
    as_floats,
    enforce,
    is_traced,
    namespace,
    working_dtype,
)
from jaxmlper.batches import listed
from jaxmlper.dynamics.newmark import AbstractSolver
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import alike_batches, checked_solver, screened
from jaxmlper.engine.outside import values_of
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.resample import resample
from jaxmlper.motions.table import MotionTable, tabulate

_MOST_WRITTEN_OUT = 1 << 24

Buildings = ShearBuilding | Sequence[Any]
Motions = GroundMotion | Sequence[Any]


def intensities(name: str, value: Any, zero: bool = False) -> np.ndarray:
    if is_traced(value):
        raise TypeError(f"{name} cannot be traced")
    values = np.atleast_1d(np.asarray(as_floats(value, name), float))
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be a list of intensities in g, but has shape {values.shape}")
    within = (values >= 0 if zero else values > 0) & (values <= MOST_SA_G)
    rises = np.diff(values, prepend=-1) > 0
    wording = f"rise, from {'0' if zero else 'above 0'} to at most {MOST_SA_G:g} g"
    enforce([Requirement(name, values, within & rises, wording)])
    return values


def prepare(
    buildings: Buildings,
    motions: Motions,
    *,
    period: float | None = None,
    average: bool = False,
    scatter: Scatter | None = None,
    p_delta: bool = True,
    solver: AbstractSolver | None = None,
    **unknown: Any,
) -> Trials:
    if unknown:
        raise TypeError(
            f"there is no option {next(iter(unknown))!r}: the analyses take period, average, "
            "scatter, p_delta and solver"
        )
    if average and period == 0:
        raise ValueError("period=0 is PGA, which has no average: give a period, or drop average")
    designs = listed(buildings, ShearBuilding, ShearBuilding.conformed)
    measure = Measure(_period(designs.items, period), bool(average))
    if scatter is not None:
        if not isinstance(scatter, Scatter):
            raise TypeError(f"scatter must be a Scatter, got {type(scatter).__name__}")
        designs = listed(scatter.draw(buildings), ShearBuilding)  # type: ignore[arg-type]
    items = [_toppling(each, p_delta) for each in designs.items]
    records = listed(motions, GroundMotion)
    if is_traced(records.items):
        raise TypeError("the motions of an analysis cannot be traced")
    dtype = working_dtype(
        *(x for b in items for x in (b.mass, b.stiffness)), *(m.accel for m in records.items)
    )
    with jax.ensure_compile_time_eval():
        natural = measure.of(records.items)
    names = records.labels([motion.name for motion in records.items]).spread(records.shape).ravel()
    if not natural.all():
        raise ValueError(f"motion {natural.argmin()} is all zeros, so it cannot be scaled")
    groups, each = alike_batches(items, dtype), designs.size // len(items)
    order = [item * each + member for group in groups for item in group for member in range(each)]
    solver, batches = checked_solver(solver), tuple(groups.values())
    table = _evenly_stepped(tabulate(records.items, dtype), batches, solver)
    return Trials(batches, table, natural, tuple(order), tuple(names.tolist()), measure, solver)


def _toppling(building: ShearBuilding, p_delta: bool) -> ShearBuilding:
    """With no limit on its drift, a building that falls over would pass for a failed run."""
    limit = namespace(building.collapse_drift_ratio).minimum(building.collapse_drift_ratio, 0.99)
    return dataclasses.replace(building, p_delta=p_delta, collapse_drift_ratio=limit)


def _evenly_stepped(table: MotionTable, batches: Any, solver: AbstractSolver) -> MotionTable:
    """The same motions and steps, with the substeps that all the buildings take written out.

    A chunk of runs costs its longest record times its most substeps, and in a suite the longest
    records have the fewest.
    """
    if solver.substeps or (known := values_of(batches)) is None:
        return table
    counts = [screened(jax.tree.map(np.asarray, batch), table, solver)[0] for batch in known]
    factors = np.gcd.reduce(np.concatenate(counts).reshape(-1, len(table.dt)))
    samples = ((table.samples - 1) * factors + 1).astype(np.int32)
    if factors.max() == 1 or samples.max() * len(samples) > _MOST_WRITTEN_OUT:
        return table
    rows = zip(table.accel, table.samples, factors, strict=True)
    longest = int(samples.max())
    accel = np.stack([resample(x[:count], 1 / parts, longest) for x, count, parts in rows])
    return MotionTable(accel, (table.dt / factors).astype(accel.dtype), samples, table.valid)


def _period(buildings: list[ShearBuilding], period: float | None) -> float:
    if period is None:
        if (values := values_of(buildings)) is None:
            raise TypeError("under jit or vmap, pass the period at which Sa is measured")
        periods = [jax.tree.map(np.asarray, each).periods[..., 0].ravel() for each in values]
        return float(np.median(np.concatenate(periods)))
    given = values_of(as_floats(period, "period"))
    if given is None or given.ndim:
        raise ValueError("period must be one concrete number, in s")
    enforce([Requirement("period", given, (given >= 0) & (given <= 30), "be from 0 to 30 s")])
    return float(given)
