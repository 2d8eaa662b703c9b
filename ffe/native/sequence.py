"""Gravity, the earthquake and the fire for a batch of realisations, one stage after another."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ffe.exposure import Exposure
from ffe.native import stages
from ffe.native.earthquake import Earthquake
from ffe.native.gauges import Ending
from ffe.native.layout import Layout, Structure
from ffe.native.statics import Statics
from ffe.outcome import Limit, Outcome, Phase, Realisation, Status
from ffe.steel import AMBIENT, HOTTEST
from jaxmlper.engine.relay import Finish, relay

# With more elements to a member, its equations are too ill-conditioned for float32.
_MOST_ELEMENTS_IN_FLOAT32 = 8


@dataclass
class Run:
    """A realisation, and how each stage that it has been through finished."""

    realisation: Realisation
    structure: Structure
    condition: stages.Condition
    gravity: Finish | None = None
    earthquake: Finish | None = None
    exposures: list[Exposure] = field(default_factory=list)
    fires: list[Finish] = field(default_factory=list)
    too_weak: float = np.inf

    @property
    def ending(self) -> Ending:
        """Of the last stage before the fire."""
        last = self.earthquake or self.gravity
        return Ending(last.state.ending.item()) if last else Ending.RUNNING

    @property
    def stands(self) -> bool:
        return self.ending == Ending.STANDS


class Batch:
    """Realisations that differ only in their numbers, such as those of one study.

    One that is `logged` keeps every trial's displacements, for the gradients.
    """

    def __init__(self, realisations: Sequence[Realisation], logged: bool = False) -> None:
        self.layout, self.logged = Layout(realisations[0].mesh), logged
        # A sample's intensities share its frame, and so its equilibrium under gravity.
        keys = [(id(x.mesh), id(x.limits), id(x.solver), x.sharp) for x in realisations]
        distinct = dict(zip(keys, realisations, strict=True))
        loaded = dict(zip(distinct, self._carry_gravity(distinct.values()), strict=True))
        self.runs = [
            replace(loaded[key], realisation=each, fires=[])
            for key, each in zip(keys, realisations, strict=True)
        ]
        shaken = [run for run in self.runs if run.stands and run.realisation.shaking]
        # Float32 is twice as fast, but its rounding can keep very short steps from converging.
        if len(self.layout.nodes) - 1 <= _MOST_ELEMENTS_IN_FLOAT32 and not realisations[0].sharp:
            shaken = self._shake(shaken, np.float32)
        self._shake(shaken, np.float64)
        self._burn([run for run in self.runs if run.stands])

    def _statics(self, tasks: list[tuple[Run, Exposure]], in_time: bool = False) -> list[Finish]:
        rows = stages.table_rows(max((len(each.time) for _, each in tasks), default=1))
        heated, topology = self.layout.heated, self.layout.topology
        runs = (
            stages.statics(
                run.realisation, run.structure, run.condition, heated, each.temperature, rows
            )
            for run, each in tasks
        )
        return relay(Statics(in_time), topology, runs, len(tasks), self.logged)

    def _carry_gravity(self, realisations: Iterable[Realisation]) -> list[Run]:
        cold, runs = Exposure.uniform(AMBIENT, 1), []
        for realisation in realisations:
            structure = self.layout.structure(realisation.mesh)
            runs.append(Run(realisation, structure, stages.untouched(structure)))
        for run, finish in zip(runs, self._statics([(run, cold) for run in runs]), strict=True):
            run.gravity, run.condition = finish, stages.after_gravity(finish.state)
        return runs

    def _shake(self, runs: list[Run], dtype: type) -> list[Run]:
        """Return the runs that need more precision to converge, which stay as they were."""

        def samples(run: Run) -> int:
            return len(run.realisation.shaking.accel) if run.realisation.shaking else 0

        runs = sorted(runs, key=samples, reverse=True)
        tasks = (
            stages.earthquake(
                run.realisation, run.structure, run.condition, samples(runs[0]), dtype
            )
            for run in runs
        )
        finishes = relay(Earthquake(), self.layout.topology, tasks, len(runs), self.logged)
        unfinished = []
        for run, finish in zip(runs, finishes, strict=True):
            run.earthquake = finish
            if run.ending == Ending.NOT_CONVERGED and dtype is not np.float64:
                unfinished.append(run)
            else:
                run.condition = stages.after_earthquake(finish.state)
        return unfinished

    def _burn(self, runs: list[Run]) -> None:
        for run in runs:
            mesh, _, limits, solver, heat_to, exposures, *_ = run.realisation
            run.too_weak = limits.too_weak_at(mesh, self.layout.by_element(run.condition.broken))
            stop = min(heat_to, run.too_weak, HOTTEST if mesh.heated.any() else AMBIENT)
            if stop > AMBIENT:
                mesh.steel.check_curves()
            run.exposures = list(exposures) or [Exposure.uniform(stop, solver.temperature_step)]
        tasks = [(run, each) for run in runs for each in run.exposures]
        in_time = bool(self.runs[0].realisation.exposures)
        for (run, _), finish in zip(tasks, self._statics(tasks, in_time), strict=True):
            run.fires.append(finish)


def outcome_of(run: Run, fire: int = 0) -> Outcome:
    mesh, shaking, limits, _, heat_to, *_ = run.realisation
    assert run.gravity is not None
    state, phase = run.gravity.state, Phase.GRAVITY
    residual_drift = state.residual_drift.item() if run.stands else math.nan
    peak_drift, fatigue = state.gauges[0].item(), math.nan
    drift_limits = limits.drift_ratios(len(mesh.drift))
    reached, valid_to, time = np.full(len(drift_limits), np.inf), 0.0, math.nan
    if run.earthquake and shaking:
        state, residual_drift = run.earthquake.state, math.nan
        peak_drift = max(peak_drift, state.peak_drift.item())
        fatigue = float(run.condition.fatigue.max())
        during = (
            state.time.item() + (state.ending.item() < 0) * state.size.item() <= shaking.steps[0]
        )
        phase = Phase.EARTHQUAKE if during else Phase.FREE_VIBRATION
    if run.fires:
        state, exposure = run.fires[fire].state, run.exposures[fire]
        residual_drift = state.residual_drift.item()
        peak_drift = float(np.fmax(peak_drift, residual_drift))
        if state.position.item() > 1 or state.reached[-1].item() > 1 <= state.position.item():
            phase, fatigue = Phase.FIRE, float(run.condition.fatigue.max())
            reached = exposure.hottest_by(state.reached[:, 0])
            valid_to = float(exposure.hottest_by(state.position[0]))
            time = exposure.time_at(state.reached[-1].item())

    ending, status, limit = state.ending.item(), Status.OK, Limit.NONE
    if ending == Ending.NOT_CONVERGED:
        status = Status.NUMERICAL_FAILURE
    elif ending != Ending.STANDS:
        limit, valid_to = Limit(ending), np.inf
        reached = reached if phase == Phase.FIRE else np.full_like(reached, AMBIENT)
    elif run.too_weak <= min(heat_to, HOTTEST):
        limit, valid_to, reached = Limit.STRENGTH, np.inf, np.minimum(reached, run.too_weak)
        phase = Phase.EARTHQUAKE if run.too_weak == AMBIENT else phase
    else:
        valid_to = heat_to if heat_to < HOTTEST else np.inf
    reached[peak_drift >= drift_limits * run.realisation.leeway] = AMBIENT
    measures = peak_drift, residual_drift, fatigue, time
    return Outcome(status, phase, limit, tuple(reached.tolist()), valid_to, *measures)


def analyse(realisations: Sequence[Realisation]) -> list[Outcome]:
    """The outcome of a realisation that has exposures holds a list over them in each field."""

    def outcomes(run: Run) -> Outcome:
        if not (count := len(run.realisation.exposures)):
            return outcome_of(run)
        return Outcome(
            *map(list, zip(*(outcome_of(run, fire) for fire in range(count)), strict=True))
        )

    return list(map(outcomes, Batch(realisations).runs))
