"""`simulate`: every building under every motion."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import equinox as eqx
import jax
import numpy as np

from jaxmlper.arrays import (
    Array,
    all_met,
    enforce,
    jit_if_traced,
    namespace,
    working_dtype,
)
from jaxmlper.batches import listed, padded_union, refuse_oversized
from jaxmlper.dynamics.newmark import AbstractSolver, CentralDifference
from jaxmlper.dynamics.response import Response
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.substeps import choose_substeps
from jaxmlper.dynamics.time_history import Run, TimeHistory
from jaxmlper.engine.primitive import run_batch
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.table import MotionTable, tabulate


def simulate(
    buildings: ShearBuilding | Sequence[Any],
    motions: GroundMotion | Sequence[Any],
    *,
    solver: AbstractSolver | None = None,
    output: Literal["peaks", "roof", "full"] = "roof",
) -> Response:
    """Run every building, from rest, through every motion.

    It works under `jit`, `vmap`, `grad` and `jacfwd`. A run's result does not depend on the rest
    of the batch.

    Args:
        buildings: One, a batch, or a list, whose items may differ in storeys, law and damping.
        motions: One, a batch, or a list, whose items may differ in length and time step.
        solver: By default `CentralDifference()`, with the substeps that each run needs.
        output: `"peaks"` keeps no history, `"roof"` keeps the roof's acceleration, and `"full"`
            adds every floor's histories, the storey forces and the energies.

    Returns:
        A `Response` with the buildings' axes, then the motions'.

    >>> import jaxmlper as jm
    >>> buildings = jm.ShearBuilding.uniform(4, [1.0, 2.0, 3.0], law=jm.Bilinear(0.0105, 0.5))
    >>> jm.simulate(buildings, jm.far_field()).peak_drift_ratio.shape
    (3, 44, 4)
    """
    solver = checked_solver(solver)
    if output not in ("peaks", "roof", "full"):
        raise ValueError(f"output must be 'peaks', 'roof' or 'full', got {output!r}")
    designs = listed(buildings, ShearBuilding, ShearBuilding.conformed)
    records = listed(motions, GroundMotion)
    leaves = [x for b in designs.items for x in (b.mass, b.stiffness)]
    dtype = working_dtype(*leaves, *(motion.accel for motion in records.items))
    storeys = [building.storeys for building in designs.items]
    samples = [motion.samples for motion in records.items]
    per_sample = {"peaks": 0, "roof": 1, "full": 5 + 5 * max(storeys)}[output]
    per_run = 3 + 3 * max(storeys) + per_sample * max(samples)
    advice = "pass fewer at a time" + (", or ask for output='peaks'" if per_sample else "")
    refuse_oversized(designs.size * records.size, per_run * dtype.itemsize, advice)

    table = tabulate(records.items, dtype)
    groups, parts = alike_batches(designs.items, dtype), []
    for stacked in groups.values():
        plan = _plan(stacked, table, solver)
        summary, histories = run_batch(TimeHistory(solver, output), *plan)
        parts.append(summary | histories | {"dt": plan[0].dt})
    # On an accelerator, NumPy would have to fetch the results.
    merged = _merged if jax.default_backend() == "cpu" else eqx.filter_jit(_merged)
    return Response(
        **jax.device_put(merged(parts, tuple(groups), designs.shape + records.shape)),
        storeys=designs.labels(storeys, len(records.shape)),
        samples=records.labels(samples),
        names=records.labels([motion.name for motion in records.items]),
    )


def checked_solver(solver: AbstractSolver | None) -> AbstractSolver:
    if not isinstance(solver, AbstractSolver | None):
        raise TypeError(f"solver must be Newmark(...) or CentralDifference(...), got {solver!r}")
    return solver or CentralDifference()


def alike_batches(
    buildings: list[ShearBuilding], dtype: np.dtype
) -> dict[tuple[int, ...], ShearBuilding]:
    """One flat batch for each kind of building, keyed by its members' places in the list."""
    alike = defaultdict(list)
    for index, building in enumerate(buildings):
        alike[building.storeys, jax.tree.structure(building)].append(index)
    return {
        tuple(members): _stacked([buildings[index] for index in members], dtype)
        for members in alike.values()
    }


@jit_if_traced
def _stacked(buildings: list[ShearBuilding], dtype: np.dtype) -> ShearBuilding:
    """Join like buildings into one flat batch. Law parameters get a storey axis, if only of 1."""
    xp, batch = namespace(buildings), buildings[0].batch_shape

    def join(*leaves: Array) -> Array:
        flat = [xp.asarray(x, dtype).reshape(math.prod(batch), -1) for x in leaves]
        return xp.concatenate(xp.broadcast_arrays(*flat))

    def per_building(building: ShearBuilding) -> Any:
        return building.damping, building.collapse_drift_ratio

    stacked = jax.tree.map(join, *buildings)
    return eqx.tree_at(per_building, stacked, jax.tree.map(xp.ravel, per_building(stacked)))


@jit_if_traced
def screened(buildings: ShearBuilding, table: MotionTable, solver: AbstractSolver) -> Any:
    """Each building's substeps under each motion, and whether that run can be made, both flat."""
    xp = namespace(buildings, table)
    count, motions = len(buildings.mass), len(table.dt)
    enforce(buildings.requirements())
    frozen = (buildings, table) if xp is np else jax.lax.stop_gradient((buildings, table))
    substeps, conditions = choose_substeps(*frozen, solver)
    enforce(conditions)
    valid = all_met(buildings.requirements(), count)[:, None] & table.valid
    valid = valid.ravel() & all_met(conditions, count * motions)
    return xp.where(valid, substeps.ravel(), 1).astype(np.int32), valid


@jit_if_traced
def _plan(buildings: ShearBuilding, table: MotionTable, solver: AbstractSolver) -> tuple[Any, ...]:
    """Pair each building with each motion and choose its substeps: the arguments of `run_batch`."""
    xp, count, motions = namespace(buildings, table), len(buildings.mass), len(table.dt)
    substeps, valid = screened(buildings, table, solver)
    rows = xp.tile(xp.arange(motions, dtype=np.int32), count)
    paired = jax.tree.map(lambda x: xp.repeat(x, motions, axis=0), buildings)
    run = Run(paired, table.dt[rows], substeps, valid)
    return run, table.accel, rows, table.samples[rows], substeps


@jit_if_traced
def _merged(parts: list[Any], places: tuple[tuple[int, ...], ...], shape: tuple[int, ...]) -> Any:
    """Put each group's runs in the list's order, with zeros for storeys that a building lacks."""
    xp, items = namespace(parts), sum(map(len, places))
    runs_per_item = math.prod(shape) // items

    def merge(*pieces: Array) -> Array:
        whole, *others = [xp.asarray(x).reshape(-1, runs_per_item, *x.shape[1:]) for x in pieces]
        if others:
            whole = padded_union([whole, *others], list(map(np.array, places)), items)
        return whole.reshape(shape + whole.shape[2:])

    return jax.tree.map(merge, *parts)
