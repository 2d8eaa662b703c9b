"""Buildings and a scaled suite, ready for any list of runs. Every analysis is made of these."""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxmlper.arrays import (
    STANDARD_GRAVITY,
    jit_if_traced,
    namespace,
)
from jaxmlper.dynamics.newmark import AbstractSolver
from jaxmlper.dynamics.response import Status
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import screened
from jaxmlper.dynamics.time_history import Rest, Run, TimeHistory
from jaxmlper.engine.primitive import run_batch
from jaxmlper.engine.programs import LANES
from jaxmlper.motions.measures import average_sa
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.spectra import response_spectrum
from jaxmlper.motions.table import MotionTable

MOST_RUNS, MOST_SA_G = 100_000_000, 100.0
_RUNS_AT_ONCE = 1 << 18


class Measure(NamedTuple):
    """An intensity in g: Sa at `period`, or its geometric mean over the periods around it."""

    period: float
    average: bool

    @property
    def name(self) -> str:
        if not self.period:
            return "PGA"
        return f"{'AvgSA' if self.average else 'SA'}({self.period:.5g})"

    def of(self, motions: list[GroundMotion]) -> np.ndarray:
        if self.average:
            return np.ravel(np.asarray(average_sa(motions, self.period))) / STANDARD_GRAVITY
        return np.asarray(response_spectrum(motions, self.period).psa).ravel() / STANDARD_GRAVITY


class Peaks(NamedTuple):
    """The worst storey's peak drift ratio: infinite after a collapse, and NaN if the run failed."""

    drift: Any
    rest: Rest | None = None


class Trials(eqx.Module):
    """Every building and every record, of which any pair can be run at any intensity.

    Attributes:
        batches: The buildings, one flat batch for each kind. `order` lists their given places.
        natural: Each record's intensity as it was given.
    """

    batches: tuple[ShearBuilding, ...]
    table: MotionTable
    natural: Any
    order: tuple[int, ...] = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True)
    measure: Measure = eqx.field(static=True)
    solver: AbstractSolver = eqx.field(static=True)

    @property
    def shape(self) -> tuple[int, int]:
        """Buildings and records."""
        return len(self.order), len(self.names)

    def per_building(self, take: Any) -> Any:
        """`take(batch)` for every building, in their given order."""
        return _gathered([take(batch) for batch in self.batches], np.argsort(self.order))

    def drifts(self, building: Any, record: Any, sa_g: Any) -> Any:
        """The `Peaks.drift` of the runs that these broadcast to. The indices must be concrete."""
        shape = np.broadcast_shapes(*map(np.shape, (building, record, sa_g)))
        refuse_too_many(shape)
        building, record = (np.broadcast_to(each, shape).ravel() for each in (building, record))
        sa_g, found, places = namespace(sa_g).broadcast_to(sa_g, shape).ravel(), [], []
        for batch, runs, members in self.by_kind(building):
            for start in range(0, len(runs), _RUNS_AT_ONCE):
                part = slice(start, start + _RUNS_AT_ONCE)
                places.append(some := runs[part])
                found.append(self.run(batch, members[part], record[some], sa_g[some]).drift)
        if not found:
            return np.zeros(shape)
        return _gathered(found, np.argsort(np.concatenate(places)).reshape(shape))

    def by_kind(self, building: np.ndarray) -> Any:
        """Each batch, the runs that are of its buildings, and their indices in it."""
        flat, first = np.argsort(self.order)[building], 0
        for batch in self.batches:
            runs = np.flatnonzero((flat >= first) & (flat < first + len(batch)))
            yield batch, runs, flat[runs] - first
            first += len(batch)

    def run(
        self,
        batch: ShearBuilding,
        members: np.ndarray,
        record: np.ndarray,
        sa_g: Any,
        start: Rest | None = None,
    ) -> Peaks:
        """Runs that have a `start` give their `rest` too."""
        # A few runs would otherwise compile a second, narrower program.
        filled = np.resize(np.arange(len(members)), max(len(members), LANES))
        given = jax.tree.map(lambda x: x[filled], (members, record, sa_g, start))
        plan = _plan(batch, self.table, self.natural, self.solver, *given)
        summary, _ = run_batch(TimeHistory(self.solver, "peaks", start is not None), *plan)
        found = summary["status"], summary["peak_drift_ratio"], summary.get("rest")
        return _peaks(found, len(members))


@jit_if_traced
def _gathered(parts: list[Any], index: np.ndarray) -> Any:
    return namespace(parts).concatenate(parts)[index]


@jit_if_traced
def _peaks(found: Any, count: int) -> Peaks:
    xp = namespace(found)
    status, drift, rest = jax.tree.map(lambda x: xp.asarray(x)[:count], found)
    return Peaks(xp.where(status == Status.COLLAPSED, np.inf, drift.max(-1)), rest)


@jit_if_traced
def _plan(
    batch: ShearBuilding,
    table: MotionTable,
    natural: Any,
    solver: AbstractSolver,
    members: Any,
    record: Any,
    sa_g: Any,
    start: Rest | None,
) -> tuple[Any, ...]:
    xp, record = namespace(batch, sa_g, members), record.astype(np.int32)
    table, natural, batch = jax.tree.map(xp.asarray, (table, natural, batch))
    substeps, valid = (x[members * len(table.dt) + record] for x in screened(batch, table, solver))
    scale = (sa_g / natural[record]).astype(table.dt.dtype)
    run = Run(
        jax.tree.map(lambda x: x[members], batch), table.dt[record], substeps, valid, scale, start
    )
    return run, table.accel, record, table.samples[record], substeps


def refuse_too_many(shape: tuple[int, ...]) -> None:
    if (runs := np.prod(shape, dtype=float)) > MOST_RUNS:
        raise ValueError(f"the analysis needs {runs:,.0f} runs, and the limit is {MOST_RUNS:,}")
