"""The time history of yielding oscillators of many strengths, as a problem for the engine.

A weaker oscillator is the same one under a stronger motion, so all share one law and differ in the
scale of their ground. The scheme is `CentralDifference`, with time counted in substeps. Arrays are
`[strengths, lanes]`, so a lane reads its record once for all of its strengths.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.laws import AbstractLaw
from jaxmlper.engine.kernels import every_row, lanes_first, lanes_last, running_peak
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import Stepper
from jaxmlper.engine.programs import LANES

# An oscillator that can collapse vibrates freely for at least this many periods after its record.
_FREE_PERIODS = 10


class Run(NamedTuple):
    """One period under one motion.

    Attributes:
        angle: ω times the length of a substep.
        limit: The law's displacement at collapse. A run with a limit of zero never starts.
        scale: For each strength, what turns the ground's acceleration into the law's force.
    """

    law: AbstractLaw
    angle: Any
    damping: Any
    substeps: Any
    limit: Any
    scale: Any


class State(NamedTuple):
    ground: Array
    displacement: Array
    travel: Array  # in the next substep
    law_state: Any
    peak: Array


class Swinging(Stepper):
    """`gain` and `loss` are the travel that a substep loses per force and per travel."""

    law: AbstractLaw
    scale: Array
    gain: Array
    loss: Array
    limit: Array
    free_samples: Array

    settles = True

    def most_substeps(self) -> Any:
        return self.substeps.max()

    def running(self, state: State) -> Array:
        return self.limit > 0

    def substep(self, state: State, target: Array, share: Array, active: Array) -> State:
        ground = computed_once(state.ground + share * active * (target - state.ground))
        moves = active * (state.peak < self.limit)
        displacement = computed_once(state.displacement + moves * state.travel)
        force, _, law_state = self.law.step(state.law_state, displacement)
        slowing = self.loss * state.travel + self.gain * (force + self.scale * ground)
        peak = running_peak(state.peak, displacement)
        return State(ground, displacement, state.travel - active * slowing, law_state, peak)

    def settled(self, state: State, samples: Array) -> Array:
        # With little strength left, one swing can take many periods.
        outward = (state.displacement * state.travel > 0) & (state.peak < self.limit)
        falling = outward & (jnp.abs(state.displacement) >= state.peak) & (self.limit < jnp.inf)
        return (samples >= self.free_samples) & every_row(~falling)


@dataclass(frozen=True)
class PeakDisplacements:
    """Each strength's peak in its record, or infinity if it collapses then or afterwards."""

    def lanes(self, runs: int) -> int:
        return LANES

    def start(self, run: Run, first_sample: Array) -> tuple[Swinging, State]:
        law, angle, damping, substeps, limit, scale = lanes_last(run)
        gain, loss = (x / (1 + damping * angle) for x in (angle**2, 2 * damping * angle))
        free = jnp.where(limit < jnp.inf, _FREE_PERIODS * 2 * jnp.pi / (angle * substeps), 0)
        stepper = Swinging(substeps, law, scale, gain, loss, *lax.stop_gradient((limit, free)))
        zeros, travel = jnp.zeros_like(scale), -(angle**2) / 2 * scale * first_sample
        return stepper, State(first_sample, zeros, travel, law.initial_state(zeros), zeros)

    def finish(self, stepper: Swinging, state: State, final: State) -> Array:
        return lanes_first(jnp.where(final.peak >= stepper.limit, jnp.inf, state.peak))
