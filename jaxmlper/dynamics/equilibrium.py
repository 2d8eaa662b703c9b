"""Newton's method for one step of the average-acceleration scheme, differentiated implicitly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.storeys import Kinematics, Storeys, across_storeys, on_floors, times
from jaxmlper.engine.kernels import computed_once

MAX_ITERATIONS = 400
_PLAIN_ITERATIONS = 12


class Step(NamedTuple):
    storeys: Storeys
    before: Kinematics
    ground: Array  # the mean over the step
    active: Array


class Trial(NamedTuple):
    """A guess at the step's mean absolute acceleration, and what it leads to."""

    accel: Array
    drift: Array
    force: Array
    tangent: Array
    law_state: Any


def _mean_velocity(step: Step, accel: Array) -> Array:
    return step.before.velocity + step.storeys.step / 2 * (accel - step.ground)


def _try(step: Step, accel: Array) -> Trial:
    storeys, before, _, active = step
    rate = across_storeys(computed_once(_mean_velocity(step, accel)))
    drift = computed_once(before.drift + storeys.step * active * rate)
    return Trial(accel, drift, *storeys.resist(before.law_state, drift))


def _iterate(step: Step, attempt: Callable[[Array], Trial], first: Trial, defect: Array, scale: Array) -> Trial:
    """Remove `defect`, the storey forces that a linear solution did not foresee."""
    storeys, active = step.storeys, step.active
    precision = max(8 * float(jnp.finfo(defect.dtype).eps), 1e-12)

    def unbalanced(trial: Trial, defect: Array) -> Array:
        tolerance = precision * storeys.stiffness * (scale + jnp.abs(trial.drift))
        excess = jnp.abs(defect) - tolerance
        excess = jnp.where(excess > 0, excess, 0)
        return (sum(excess) * active > 0).astype(defect.dtype)

    def improve(carry: Any) -> Any:
        count, trial, defect, pending = carry
        # Plain Newton can cycle between the branches of a law; a stiffer tangent cannot.
        caution = jnp.where(count < _PLAIN_ITERATIONS, 0, 0.5 ** (count % 4)).astype(defect.dtype)
        tangent = trial.tangent + caution * (storeys.net_stiffness - trial.tangent)
        change = storeys.solve(tangent, on_floors(defect) * (pending / 2))
        better = attempt(trial.accel + change)
        defect = better.force - trial.force - tangent * (better.drift - trial.drift)
        if storeys.leftover is not None:
            defect += times(storeys.leftover, change)
        return count + 1, better, defect, unbalanced(better, defect)

    _, trial, _, pending = lax.while_loop(
        lambda carry: (carry[0] < MAX_ITERATIONS) & (carry[3].sum() > 0),
        improve,
        (0, first, defect, unbalanced(first, defect)),
    )
    return trial._replace(accel=trial.accel + jnp.where(pending > 0, jnp.nan, 0).astype(defect.dtype))


@eqx.filter_custom_jvp
def equilibrate(step: Step, scale: Array) -> Trial:
    """Solve the step, which needs no iteration while it is elastic. NaN if it does not converge.

    `scale` is the size of drift against which rounding is judged.
    """
    storeys, before, ground, _ = step
    first = _try(step, storeys.accelerate(before.force, before.velocity, ground))
    defect = first.force - before.force - storeys.net_stiffness * (first.drift - before.drift)
    return _iterate(step, lambda accel: _try(step, accel), first, defect, scale)


def _imbalance(step: Step, accel: Array) -> Array:
    storeys = step.storeys
    damping = times(storeys.damping, computed_once(_mean_velocity(step, accel)))
    force = (step.before.force + _try(step, accel).force) / 2
    return storeys.mass * (accel + damping) - on_floors(force)


@equilibrate.def_jvp
def _equilibrate_jvp(primals: Any, tangents: Any) -> tuple[Trial, Any]:
    (step, scale), (step_dot, _) = primals, tangents
    solution, storeys = equilibrate(step, scale), step.storeys
    half = storeys.step / 2

    def attempt(accel: Array) -> Trial:
        drift = 2 * half**2 * across_storeys(accel)
        return Trial(accel, drift, solution.tangent * drift, solution.tangent, None)

    def jacobian(accel: Array) -> Array:
        inertia = storeys.mass * (accel + half * times(storeys.damping, accel))
        return inertia - on_floors(attempt(accel).force) / 2

    def solve(_: Any, load: Array) -> Array:
        free = computed_once(load * storeys.inverse_mass)
        first = attempt(computed_once(free - half * times(storeys.drag, free)))
        defect = first.force - storeys.net_stiffness * first.drift
        return _iterate(step, attempt, first, defect, jnp.abs(first.drift)).accel

    _, imbalance = eqx.filter_jvp(lambda s: _imbalance(s, solution.accel), (step,), (step_dot,))
    if imbalance is None:
        imbalance = jnp.zeros_like(solution.accel)
    accel_dot = lax.custom_linear_solve(jacobian, -imbalance, solve, symmetric=True)
    return solution, eqx.filter_jvp(_try, (step, solution.accel), (step_dot, accel_dot))[1]
