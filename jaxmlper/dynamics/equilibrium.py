"""Newton's method for one step of the average-acceleration scheme, differentiated implicitly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.storeys import Kinematics, Storeys, across_storeys, on_floors
from jaxmlper.engine.kernels import any_lane
from jaxmlper.engine.linear import computed_once, times

MAX_ITERATIONS = 200
_FULL_STEPS = 5
_BISECTIONS = 24


class Step(NamedTuple):
    storeys: Storeys
    before: Kinematics
    ground: Array  # the mean over the step
    length: Array  # zero in lanes that stand still


class Trial(NamedTuple):
    """A guess at the step's mean absolute acceleration, and the drift that it leads to."""

    accel: Array
    drift: Array


def _mean_velocity(step: Step, accel: Array) -> Array:
    return step.before.velocity + step.storeys.step / 2 * (accel - step.ground)


def _travel(step: Step, accel: Array) -> Array:
    return computed_once(step.length * across_storeys(_mean_velocity(step, accel)))


def _trial(step: Step, accel: Array) -> Trial:
    return Trial(accel, step.before.drift + _travel(step, accel))


def _increment(step: Step, accel: Array) -> Trial:
    """How much a trial changes with its acceleration."""
    return Trial(accel, step.length**2 / 2 * across_storeys(accel))


def _bisect(too_far: Callable[[Array], Array], like: Array, count: Array) -> Array:
    """The least share up to 1 that is too far, lane by lane."""

    def halve(_: Array, carry: Any) -> Any:
        share, width = carry
        return share - width * too_far(share - width), width / 2

    return lax.fori_loop(0, count, halve, (jnp.ones_like(like), jnp.asarray(0.5, like.dtype)))[0]


def _converge(
    step: Step,
    resist: Callable[[Array], Any],
    elastic: Trial,
    force: Any,
    travel: Array,
    scale: Array,
) -> Trial:
    """Correct an elastic solution, in which storeys that bore `force` deformed by `travel`."""
    storeys, dtype = step.storeys, travel.dtype
    precision = max(8 * float(jnp.finfo(dtype).eps), 1e-12)

    def unbalanced(drift: Array, foreseen: Array) -> Array:
        tolerance = precision * storeys.stiffness * (scale + jnp.abs(drift))
        excess = jnp.abs(resist(drift)[0] - foreseen) - tolerance
        worst = sum(jnp.where(excess > 0, excess, 0))
        return computed_once(worst * step.length)

    def improve(carry: Any) -> Any:
        count, trial, foreseen, pending = carry
        force, tangent = resist(trial.drift)
        tangent = computed_once(tangent)
        load = on_floors(computed_once((force - foreseen) * (pending > 0) / 2))
        load += jnp.where((count == MAX_ITERATIONS) & (pending > 0), jnp.nan, 0).astype(dtype)
        change = _increment(step, storeys.solve(tangent, load))
        shift = force - foreseen + tangent * change.drift
        if storeys.leftover is not None:
            shift -= times(storeys.leftover, change.accel)

        def overshoots(share: Array) -> Array:
            defect = resist(trial.drift + share * change.drift)[0] - foreseen - share * shift
            return jnp.greater(sum(defect * change.drift), 0)

        # Full steps can cycle between a law's branches. The line's lowest energy cannot.
        share = _bisect(overshoots, pending, jnp.where(count < _FULL_STEPS, 0, _BISECTIONS))
        trial = Trial(*(old + share * new for old, new in zip(trial, change, strict=True)))
        foreseen += share * shift
        return count + 1, trial, foreseen, unbalanced(trial.drift, foreseen)

    def iterate(carry: Any) -> Any:
        _, trial, travel, pending = carry
        start = 0, trial, force + storeys.net_stiffness * travel, pending
        _, trial, spent, pending = lax.while_loop(lambda c: any_lane(c[3]), improve, start)
        return False, trial, spent, pending

    # A loop of at most one turn, because `cond` would copy the trial in every elastic step.
    pending = unbalanced(elastic.drift, force + storeys.net_stiffness * travel)
    return lax.while_loop(lambda c: c[0], iterate, (any_lane(pending), elastic, travel, pending))[1]


@eqx.filter_custom_jvp
def equilibrate(step: Step, scale: Array) -> Trial:
    """Solve the step, which needs no iteration while it is elastic. NaN if it does not converge.

    `scale` is the size of drift against which rounding is judged.
    """
    storeys, before, ground, _ = step

    def resist(drift: Array) -> tuple[Array, Array]:
        return storeys.resist(before.law_state, drift)[:2]

    accel = storeys.accelerate(before.force, before.velocity, ground)
    travel = _travel(step, accel)
    return _converge(step, resist, Trial(accel, before.drift + travel), before.force, travel, scale)


def _imbalance(step: Step, accel: Array) -> Array:
    storeys, before, trial = step.storeys, step.before, _trial(step, accel)
    force = (before.force + storeys.resist(before.law_state, trial.drift)[0]) / 2
    damping = times(storeys.damping, computed_once(_mean_velocity(step, accel)))
    return storeys.mass * computed_once(accel + damping) - on_floors(computed_once(force))


@equilibrate.def_jvp
def _equilibrate_jvp(primals: Any, tangents: Any) -> tuple[Trial, Any]:
    (step, scale), (step_dot, _) = primals, tangents
    solution, storeys = equilibrate(step, scale), step.storeys
    tangent = computed_once(storeys.resist(step.before.law_state, solution.drift)[1])

    def jacobian(accel: Array) -> Array:
        change = _increment(step, accel)
        inertia = storeys.mass * (accel + storeys.step / 2 * times(storeys.damping, accel))
        return inertia - on_floors(tangent * change.drift) / 2

    def resist(drift: Array) -> tuple[Array, Array]:
        return tangent * drift, tangent

    def solve(_: Any, load: Array) -> Array:
        free = computed_once(load * storeys.inverse_mass)
        elastic = _increment(
            step, computed_once(free - storeys.step / 2 * times(storeys.drag, free))
        )
        travel = computed_once(elastic.drift)
        return _converge(
            step, resist, Trial(elastic.accel, travel), 0, travel, jnp.abs(travel)
        ).accel

    _, imbalance = eqx.filter_jvp(lambda s: _imbalance(s, solution.accel), (step,), (step_dot,))
    if imbalance is None:
        imbalance = jnp.zeros_like(solution.accel)
    accel_dot = lax.custom_linear_solve(jacobian, -imbalance, solve, symmetric=True)
    return solution, eqx.filter_jvp(_trial, (step, solution.accel), (step_dot, accel_dot))[1]
