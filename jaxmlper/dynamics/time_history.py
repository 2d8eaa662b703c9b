"""The time history of a chunk of shear buildings, as a problem for the engine."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.modes import frequency_range
from jaxmlper.dynamics.newmark import AbstractSolver
from jaxmlper.dynamics.response import Energy, Status
from jaxmlper.dynamics.rest import has_settled, rest_drift
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.storeys import Kinematics, Storeys, on_floors
from jaxmlper.engine.kernels import every_row, lanes_first, lanes_last, running_peak
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import Stepper
from jaxmlper.engine.programs import LANES, lanes_for

# Free vibration that has not settled after this many first-mode periods is unloaded as it stands.
MAX_FREE_PERIODS = 200


class Rest(NamedTuple):
    """A building that has come to rest: its storeys' drifts in m, and their laws' state."""

    drift: Any
    law_state: Any


class Run(NamedTuple):
    """`scale` multiplies the record, and `start` is where an earlier run left the building."""

    building: ShearBuilding
    dt: Any
    substeps: Any
    valid: Any
    scale: Any = None
    start: Rest | None = None


class State(NamedTuple):
    motion: Kinematics
    peak_drift: Array
    peak_accel: Array
    work: tuple[Array, Array, Array] | None  # by the ground, the damping and the storeys


class Shaking(Stepper):
    solver: AbstractSolver = eqx.field(static=True)
    output: str = eqx.field(static=True)
    storeys: Storeys
    height: Array
    collapse_drift: Array
    free_samples: Array
    scale: Array | None

    settles = True

    def most_substeps(self) -> Any:
        return self.solver.substeps or self.substeps.max()

    def substep(self, state: State, target: Array, share: Array, active: Array) -> State:
        before, work = state.motion, state.work
        target = target if self.scale is None else target * self.scale
        ground = computed_once(before.ground + share * active * (target - before.ground))
        after = self.solver.advance(self.storeys, before, ground, active, state.peak_drift)
        if work is not None:
            after = jax.tree.map(lambda new, old: jnp.where(active > 0, new, old), after, before)
            work = jax.tree.map(jnp.add, work, self._work(before, after, active))
        peak_drift = running_peak(state.peak_drift, after.drift)
        return State(after, peak_drift, running_peak(state.peak_accel, after.accel * active), work)

    def _work(self, before: Kinematics, after: Kinematics, active: Array) -> tuple[Array, ...]:
        storeys = self.storeys
        mean = jax.tree.map(lambda a, b: (a + b) / 2, before, after)
        travel = storeys.step * active * self.solver.velocity(storeys, mean)
        viscous = on_floors(mean.force) - storeys.mass * mean.accel
        strain = mean.force * (after.drift - before.drift)
        return -mean.ground * storeys.mass * travel, viscous * travel, strain

    def running(self, state: State) -> Array:
        return every_row(state.peak_drift < self.collapse_drift)  # false for NaN too

    def observe(self, state: State) -> dict[str, Any]:
        motion, storeys = state.motion, self.storeys
        seen: dict[str, Any] = {} if self.output == "peaks" else {"roof_accel": motion.accel[-1]}
        if state.work is None:
            return seen
        velocity = self.solver.velocity(storeys, motion)
        ground, damping, strain = (sum(work) for work in state.work)
        geometric = 0 if storeys.geometric is None else storeys.geometric
        return seen | {
            "floor_accel": motion.accel,
            "floor_velocity": velocity,
            "floor_displacement": jnp.stack(list(accumulate(motion.drift))),
            "drift_ratio": motion.drift / self.height,
            "storey_force": motion.force + geometric * motion.drift,
            "energy": Energy(ground, sum(storeys.mass * velocity**2) / 2, damping, strain),
        }

    def settled(self, state: State, samples: Array) -> Array:
        settled = has_settled(self.storeys, state.motion, state.peak_drift, self.collapse_drift)
        return settled | (samples >= self.free_samples)


@dataclass(frozen=True)
class TimeHistory:
    solver: AbstractSolver
    output: str
    keeps_rest: bool = False

    def lanes(self, runs: int) -> int:
        # Full histories are too large to keep for idle lanes.
        return 1 if self.output == "full" and runs < LANES else lanes_for(runs)

    def start(self, run: Run, first_sample: Array) -> tuple[Shaking, State]:
        building = run.building
        storeys = Storeys.of(building, run.dt / run.substeps, implicit=self.solver.beta > 0)
        height = jnp.asarray(building.storey_height).T
        lowest, _ = frequency_range(building.mass, building.net_stiffness)
        # No drift is below a limit of zero, so an invalid run never starts.
        limit = jnp.where(run.valid, building.collapse_drift_ratio * height, 0)
        free_samples = MAX_FREE_PERIODS * 2 * jnp.pi / (lowest * run.dt)
        limits = lax.stop_gradient((limit, free_samples))
        stepper = Shaking(
            run.substeps, self.solver, self.output, storeys, height, limits[0], limits[1], run.scale
        )

        zeros = jnp.zeros_like(storeys.mass)
        drift, law_state = lanes_last(run.start) or (zeros, storeys.law.initial_state(zeros))
        ground = first_sample if run.scale is None else first_sample * run.scale
        rest = Kinematics(ground, drift, zeros, zeros, zeros, law_state)
        work = (zeros, zeros, zeros) if self.output == "full" else None
        return stepper, State(self.solver.start(storeys, rest), jnp.abs(drift), zeros, work)

    def finish(self, stepper: Shaking, state: State, final: State) -> dict[str, Any]:
        motion = final.motion
        valid = stepper.collapse_drift[0] > 0
        solved = jnp.isfinite(final.peak_accel + final.peak_drift + motion.accel).all(0)
        standing = stepper.running(final)
        status = jnp.select(
            [~valid, ~solved, ~standing],
            [Status.INVALID, Status.NOT_CONVERGED, Status.COLLAPSED],
            Status.OK,
        )
        # A building that falls after its record has ended must still show the drift it fell at.
        fell_later = stepper.running(state) & ~standing
        peak_drift = jnp.where(fell_later, lax.stop_gradient(final.peak_drift), state.peak_drift)
        rest = rest_drift(stepper.storeys, motion.law_state, motion.drift)
        summary: dict[str, Any] = {
            "peak_drift_ratio": jnp.where(valid & solved, peak_drift / stepper.height, jnp.nan),
            "peak_floor_accel": jnp.where(valid & solved, state.peak_accel, jnp.nan),
            "rest_drift_ratio": jnp.where(status == Status.OK, rest / stepper.height, jnp.nan),
            "status": status.astype(jnp.int32),
            "substeps": jnp.where(valid, stepper.substeps, 0),
        }
        if self.keeps_rest:
            summary["rest"] = Rest(rest, stepper.storeys.resist(motion.law_state, rest)[2])
        return lanes_first(summary)
