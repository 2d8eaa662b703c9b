"""Two members of Newmark's family with γ = ½, and how finely each must step."""

from __future__ import annotations

import math
from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar

import equinox as eqx
import jax

from jaxmlper.arrays import Array, namespace
from jaxmlper.dynamics.equilibrium import Step, equilibrate
from jaxmlper.dynamics.storeys import Kinematics, Storeys, across_storeys
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import MAX_SUBSTEPS

# The weight of a step's end in the mean of a velocity or an acceleration over the step.
AVERAGE_ACCELERATION, BACKWARD_EULER = 0.5, 1.0


def at_end(start: Any, mean: Any, weight: float) -> Any:
    """A velocity or an acceleration at a step's end, from its start and its mean over the step."""
    return (mean - (1 - weight) * start) * (1 / weight)


def rates_after(velocity: Any, accel: Any, travel: Any, rate: Any, weight: float) -> Any:
    """The velocity and acceleration after a step of `1 / rate` s that moves by `travel`."""
    after = computed_once(at_end(velocity, travel * rate, weight))
    return after, at_end(accel, (after - velocity) * rate, weight)


class AbstractSolver(eqx.Module):
    substeps: int | None = eqx.field(static=True, default=None)

    beta: ClassVar[float]

    def __check_init__(self) -> None:
        count = self.substeps
        if not (count is None or (isinstance(count, Integral) and 1 <= count <= MAX_SUBSTEPS)):
            raise ValueError(
                f"substeps must be a whole number from 1 to {MAX_SUBSTEPS}, or None to have "
                f"them chosen, got {count!r}"
            )

    @abstractmethod
    def start(self, storeys: Storeys, rest: Kinematics) -> Kinematics:
        """The scheme's state for a building at rest."""

    @abstractmethod
    def advance(
        self, storeys: Storeys, before: Kinematics, ground: jax.Array, active: jax.Array, scale: Any
    ) -> Kinematics:
        """Step to where the ground's acceleration is `ground`, in the lanes that are `active`."""

    @abstractmethod
    def velocity(self, storeys: Storeys, state: Kinematics) -> jax.Array:
        """The floors' velocities at the time of the state's drifts."""

    def stable_rate(self, highest: Array) -> Array:
        """Steps per second below which a mode of this circular frequency blows up."""
        return highest * math.sqrt(0.25 - self.beta)

    def accurate_rate(self, lowest: Array, highest: Array, ratio: Array, duration: Array) -> Array:
        """Steps per second for a converged response, given the range of circular frequencies.

        The error in a mode's period, (β − 1/12)·(ω·dt)²/2, builds up for as long as it rings, which
        gives the rate for the first mode. Higher modes and yielding have no such formula: theirs
        is an envelope of simulated runs under real records. `benchmarks.accuracy` checks both.
        """
        xp = namespace(lowest, highest, ratio, duration)
        ringing = 1 / (ratio + 1 / (lowest * duration))
        first_mode = 2 * lowest * xp.sqrt(ringing)
        envelope = 16.5 * lowest**0.1 * highest**0.45 * ringing**0.4
        accurate = xp.maximum(first_mode, envelope) * math.sqrt(abs(12 * self.beta - 1))
        return xp.maximum(accurate, 1.1 * self.stable_rate(highest))


class CentralDifference(AbstractSolver):
    """Newmark's explicit scheme, β = 0: the default, because it converges in the least time.

    Args:
        substeps: Steps per sample of the record. By default each run takes as many as it needs.

    >>> CentralDifference(substeps=8)
    CentralDifference(substeps=8)
    """

    beta = 0.0

    def start(self, storeys: Storeys, rest: Kinematics) -> Kinematics:
        # The velocity is kept half a step ahead of everything else.
        return rest._replace(velocity=rest.velocity - storeys.step / 2 * rest.ground)

    def advance(
        self, storeys: Storeys, before: Kinematics, ground: jax.Array, active: jax.Array, scale: Any
    ) -> Kinematics:
        step = computed_once(storeys.step * active)
        drift = computed_once(before.drift + step * across_storeys(before.velocity))
        force, _, law_state = storeys.resist(before.law_state, drift)
        accel = storeys.accelerate(computed_once(force), before.velocity, ground)
        velocity = before.velocity + step * (accel - ground)
        return Kinematics(ground, drift, velocity, accel, force, law_state)

    def velocity(self, storeys: Storeys, state: Kinematics) -> jax.Array:
        return state.velocity - storeys.step / 2 * (state.accel - state.ground)


class Newmark(AbstractSolver):
    """Average acceleration, β = ¼, with Newton iterations to convergence. Stable at any step.

    Args:
        substeps: Steps per sample of the record. By default each run takes as many as it needs.
            With 1, this is OpenSees' `Newmark 0.5 0.25` at the record's step.

    >>> Newmark(substeps=1)
    Newmark(substeps=1)
    """

    beta = 0.25

    def start(self, storeys: Storeys, rest: Kinematics) -> Kinematics:
        return rest

    def advance(
        self, storeys: Storeys, before: Kinematics, ground: jax.Array, active: jax.Array, scale: Any
    ) -> Kinematics:
        mean_ground = computed_once((before.ground + ground) / 2)
        length = computed_once(storeys.step * active)
        mean, law_state = equilibrate(Step(storeys, before, mean_ground, length), scale)
        velocity = before.velocity + length * (mean.accel - mean_ground)
        accel = at_end(before.accel, mean.accel, AVERAGE_ACCELERATION)
        if self.substeps is None:  # some lanes only wait for others, and will need it again
            accel = active * accel + (1 - active) * before.accel
        return Kinematics(ground, mean.drift, velocity, accel, mean.force, law_state)

    def velocity(self, storeys: Storeys, state: Kinematics) -> jax.Array:
        return state.velocity
