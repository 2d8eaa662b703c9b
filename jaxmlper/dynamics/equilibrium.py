"""Newton's method for one step of the average-acceleration scheme, differentiated implicitly."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.storeys import Kinematics, Storeys, across_storeys, on_floors
from jaxmlper.engine.kernels import any_lane, every_row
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
    """A guess at the step's mean absolute acceleration, and the drift that it leads to.

    `force` is what the storeys would have to bear for the floors to be in balance.
    """

    accel: Array
    drift: Array
    force: Array


def _mean_velocity(step: Step, accel: Array) -> Array:
    return step.before.velocity + step.storeys.step / 2 * (accel - step.ground)


def _travel(step: Step, accel: Array) -> Array:
    return computed_once(step.length * across_storeys(_mean_velocity(step, accel)))


def _extra_travel(step: Step, extra_accel: Array) -> Array:
    return computed_once(step.length**2 / 2 * across_storeys(extra_accel))


def _bisect(too_far: Callable[[Array], Array], like: Array, count: Array) -> Array:
    """The least share up to 1 that is too far, lane by lane."""

    def halve(_: Array, carry: Any) -> Any:
        share, width = carry
        return share - width * too_far(share - width), width / 2

    return lax.fori_loop(0, count, halve, (jnp.ones_like(like), jnp.asarray(0.5, like.dtype)))[0]


def _converge(
    step: Step, resist: Callable[[Any, Array], Any], law_state: Any, elastic: Trial, scale: Array
) -> tuple[Trial, Any]:
    """Correct an elastic solution until the storeys bear its forces, and commit their state."""
    storeys, dtype = step.storeys, elastic.drift.dtype
    precision = max(32 * float(jnp.finfo(dtype).eps), 1e-12)

    def balanced(trial: Trial, force: Array) -> Array:
        tolerance = precision * storeys.stiffness * (scale + jnp.abs(trial.drift))
        return ~(jnp.abs(force - trial.force) > tolerance)  # NaN is past help

    def pending_unless(done: Array) -> Array:
        return computed_once(jnp.where(every_row(done), 0, step.length))

    def iterate(carry: Any) -> Any:
        _, trial, law_state, pending = carry

        def improve(carry: Any) -> Any:
            count, trial, pending = carry
            force, tangent, _ = resist(law_state, trial.drift)
            defect, tangent = (
                computed_once((force - trial.force) * (pending > 0)),
                computed_once(tangent),
            )
            given_up = jnp.where((count == MAX_ITERATIONS) & (pending > 0), jnp.nan, 0).astype(
                dtype
            )
            accel = storeys.solve(tangent, on_floors(defect) / 2 + given_up)
            travel = _extra_travel(step, accel)
            shift = defect + tangent * travel
            if storeys.leftover is not None:
                shift -= times(storeys.leftover, accel)

            def moved(share: Array) -> Trial:
                return Trial(
                    *(x + share * dx for x, dx in zip(trial, (accel, travel, shift), strict=True))
                )

            def overshoots(share: Array) -> Array:
                _, drift, force = moved(share)
                return jnp.greater(sum((resist(law_state, drift)[0] - force) * travel), 0)

            # Full steps can cycle between a law's branches. The line's lowest energy cannot.
            better = moved(
                _bisect(overshoots, pending, jnp.where(count < _FULL_STEPS, 0, _BISECTIONS))
            )
            return (
                count + 1,
                better,
                pending_unless(balanced(better, resist(law_state, better.drift)[0])),
            )

        _, trial, pending = lax.while_loop(lambda c: any_lane(c[2]), improve, (0, trial, pending))
        return False, trial, resist(law_state, trial.drift)[2], pending

    force, _, trial_state = resist(law_state, elastic.drift)
    unchanged = jax.tree.leaves(jax.tree.map(jnp.equal, trial_state, law_state))
    pending = pending_unless(reduce(and_, unchanged, balanced(elastic, force)))
    # A loop of at most one turn, because `cond` would copy the trial in every elastic step.
    start = any_lane(pending), elastic, law_state, pending
    return lax.while_loop(lambda carry: carry[0], iterate, start)[1:3]


@eqx.filter_custom_jvp
def equilibrate(step: Step, scale: Array) -> tuple[Trial, Any]:
    """Solve the step, and return the law's new state too. NaN if it does not converge.

    An elastic step needs no iteration. `scale` is the drift against which rounding is judged.
    """
    storeys, before, ground, _ = step
    accel = storeys.accelerate(before.force, before.velocity, ground)
    travel = _travel(step, accel)
    elastic = Trial(accel, before.drift + travel, before.force + storeys.net_stiffness * travel)
    return _converge(step, storeys.resist, before.law_state, elastic, scale)


def _outcome(step: Step, accel: Array) -> tuple[Trial, Any]:
    before = step.before
    drift = before.drift + _travel(step, accel)
    force, _, law_state = step.storeys.resist(before.law_state, drift)
    return Trial(accel, drift, jnp.where(step.length > 0, force, before.force)), law_state


def _imbalance(step: Step, accel: Array) -> Array:
    force = (step.before.force + _outcome(step, accel)[0].force) / 2
    damping = times(step.storeys.damping, computed_once(_mean_velocity(step, accel)))
    return step.storeys.mass * computed_once(accel + damping) - on_floors(computed_once(force))


@equilibrate.def_jvp
def _equilibrate_jvp(primals: Any, tangents: Any) -> Any:
    (step, scale), (step_dot, _) = primals, tangents
    (solution, law_state), storeys = equilibrate(step, scale), step.storeys
    tangent = computed_once(storeys.resist(step.before.law_state, solution.drift)[1])
    half = storeys.step / 2

    def jacobian(accel: Array) -> Array:
        inertia = storeys.mass * (accel + half * times(storeys.damping, accel))
        return inertia - on_floors(tangent * _extra_travel(step, accel)) / 2

    def resist(_: None, drift: Array) -> tuple[Array, Array, None]:
        return tangent * drift, tangent, None

    def solve(_: Any, load: Array) -> Array:
        free = computed_once(load * storeys.inverse_mass)
        accel = computed_once(free - half * times(storeys.drag, free))
        travel = _extra_travel(step, accel)
        elastic = Trial(accel, travel, storeys.net_stiffness * travel)
        return _converge(step, resist, None, elastic, jnp.abs(travel))[0].accel

    _, imbalance = eqx.filter_jvp(lambda s: _imbalance(s, solution.accel), (step,), (step_dot,))
    if imbalance is None:
        imbalance = jnp.zeros_like(solution.accel)
    accel_dot = lax.custom_linear_solve(jacobian, -imbalance, solve, symmetric=True)
    _, dots = eqx.filter_jvp(_outcome, (step, solution.accel), (step_dot, accel_dot))
    return (solution, law_state), dots
