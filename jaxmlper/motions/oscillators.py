"""Linear oscillators under piecewise-linear ground motion, stepped exactly.

With λ = ω·(−ζ + i·√(1 − ζ²)), the complex z = u̇ − conj(λ)·u obeys ż = λ·z − ground. The state is z,
scaled so that its imaginary part is ω²·u. Arrays are `[oscillators, lanes]`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmlper.arrays import namespace, whole_number
from jaxmlper.engine.kernels import lanes_first, lanes_last, running_peak
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import MAX_SUBSTEPS, Stepper
from jaxmlper.engine.programs import lanes_for

_SERIES_TERMS = 18
_MANY_OSCILLATORS = 16
_MOST_STEPS_PER_PERIOD = 100


class State(NamedTuple):
    ground: Array
    real: Array
    imag: Array
    psa: Array
    sa: Array
    pga: Array


class Oscillators(Stepper):
    """Each pair is a real and an imaginary part."""

    growth: tuple[Array, Array]  # exp(λ·dt) − 1, which keeps float32's digits at long periods
    from_before: tuple[Array, Array]
    from_after: tuple[Array, Array]
    to_accel: tuple[Array, Array]
    parts: Array | None  # each oscillator's own substeps, if the step is divided

    def most_substeps(self) -> Any:
        return 1 if self.parts is None else self.substeps.max()

    def running(self, state: State) -> Array:
        return self.substeps > 0

    def substep(self, state: State, target: Array, share: Array, active: Array) -> State:
        before, real, imag = state[:3]
        (decay, turn), target = self.growth, computed_once(target)
        after = target
        if self.parts is not None:
            # As lanes do, an oscillator waits until no more substeps are left than it takes.
            active = active * (share * (self.parts + 0.5) > 1).astype(active.dtype)
            after = computed_once(before + share * active * (target - before))
        forced = [
            a * before + b * after for a, b in zip(self.from_before, self.from_after, strict=True)
        ]
        real, imag = (
            computed_once(real + active * (decay * real - turn * imag + forced[0])),
            computed_once(imag + active * (decay * imag + turn * real + forced[1])),
        )
        accel = self.to_accel[0] * real + self.to_accel[1] * imag
        return State(after, real, imag, *map(running_peak, state[3:], (imag, accel, target)))


def _second_phi(x: Any) -> Any:
    """(exp(x) − 1 − x) / x², by its series where that would cancel."""
    xp = namespace(x)
    small = xp.abs(x) < 1
    near, far = xp.where(small, x, 0), xp.where(small, 1, x)

    def add_term(done: Any, total: Any) -> Any:
        return 1 + total * near / xp.asarray(_SERIES_TERMS + 2 - done, x.real.dtype)

    series = xp.ones_like(x)
    if xp is np:
        for done in range(_SERIES_TERMS):
            series = add_term(done, series)
    else:
        series = lax.fori_loop(0, _SERIES_TERMS, add_term, series)
    return xp.where(small, series / 2, (xp.exp(far) - 1 - far) / far**2)


def exact_step(angle: Any, ratio: Any) -> tuple[Any, Any, Any]:
    """The weights of z, the ground before and the ground after in z's change over `angle`, ω·dt."""
    xp = namespace(angle, ratio)
    root = xp.sqrt(1 - ratio**2)
    x = angle * (1j * root - ratio)
    second = _second_phi(x)
    first = xp.where(xp.abs(x) < 1, 1 + x * second, (xp.exp(x) - 1) / x)
    gain = -angle / root
    return x * first, gain * (first - second), gain * second


def divided_step(dt: Any, periods: Any, steps_per_period: int | None) -> tuple[Any, Any]:
    """ω·dt for a substep, and the substeps per sample. A period of zero needs neither."""
    xp = namespace(dt, periods)
    share = dt / xp.where(periods > 0, periods, 1)
    if steps_per_period is None:
        return 2 * np.pi * share, xp.ones_like(share)
    steps = whole_number("steps_per_period", steps_per_period, 1, _MOST_STEPS_PER_PERIOD)
    # Rounding must not add a substep to a period of exactly so many steps. An oscillator that
    # meets the limit swings ten times within a sample, and only follows the ground.
    parts = xp.clip(xp.ceil(steps * share * (periods > 0) * (1 - 1e-6)), 1, MAX_SUBSTEPS)
    return 2 * np.pi * share / parts, parts


def pseudo_accel(accel: Any, step: tuple[Any, Any, Any]) -> Any:
    """The history of ω²·u for one oscillator, from rest, given its `exact_step`."""
    growth, from_before, from_after = step
    if namespace(accel, step) is jnp:

        def advance(z: Array, forced: Array) -> tuple[Array, Array]:
            return z + (growth * z + forced), z.imag

        forced = from_before * accel + from_after * jnp.append(accel[1:], 0)
        return lax.scan(advance, jnp.zeros_like(forced[0]), forced)[1]

    from scipy.signal import lfilter

    # The imaginary part of that recurrence, as a real filter whose state cancels the first sample.
    back = -(1 + growth).conjugate()
    above = from_after.imag, (from_before + from_after * back).imag, (from_before * back).imag
    state = -accel[0] * from_after.imag, -accel[0] * (from_after * back).imag
    return lfilter(above, (1, 2 * back.real, abs(back) ** 2), accel, zi=state)[0]


@dataclass(frozen=True)
class PeakResponses:
    """The engine's problem: one run is one motion through some oscillators."""

    oscillators: int

    def lanes(self, runs: int) -> int:
        return 1 if self.oscillators >= _MANY_OSCILLATORS else lanes_for(runs)

    def start(self, parameters: Any, first_sample: Array) -> tuple[Oscillators, State]:
        angle, ratio, substeps, parts = lanes_last(parameters)
        pairs = [(z.real, z.imag) for z in exact_step(angle, ratio)]
        to_accel = 2 * ratio * jnp.sqrt(1 - ratio**2), 1 - 2 * ratio**2
        zeros = jnp.zeros_like(angle)
        ground = first_sample if parts is None else first_sample + zeros
        state = State(ground, zeros, zeros, zeros, zeros, jnp.abs(first_sample))
        return Oscillators(substeps, pairs[0], pairs[1], pairs[2], to_accel, parts), state

    def finish(self, stepper: Oscillators, state: State, final: State) -> tuple[Array, ...]:
        valid = stepper.running(state)
        return lanes_first(tuple(jnp.where(valid, peak, jnp.nan) for peak in state[3:]))
