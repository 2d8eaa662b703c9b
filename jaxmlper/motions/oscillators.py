"""Linear oscillators under piecewise-linear ground motion, stepped exactly.

With λ = ω·(−ζ + i·√(1 − ζ²)), the complex z = u̇ − conj(λ)·u obeys ż = λ·z − ground. The state is z,
scaled so that its imaginary part is ω²·u. Arrays are `[oscillators, lanes]`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.kernels import lanes_first, lanes_last, running_peak
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import Stepper
from jaxmlper.engine.programs import lanes_for

_SERIES_TERMS = 18
_MANY_OSCILLATORS = 16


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

    def most_substeps(self) -> int:
        return 1

    def running(self, state: State) -> Array:
        return self.substeps > 0

    def substep(self, state: State, target: Array, share: Array, active: Array) -> State:
        before, real, imag = state[:3]
        (decay, turn), target = self.growth, computed_once(target)
        forced = [
            a * before + b * target for a, b in zip(self.from_before, self.from_after, strict=True)
        ]
        real, imag = (
            computed_once(real + active * (decay * real - turn * imag + forced[0])),
            computed_once(imag + active * (decay * imag + turn * real + forced[1])),
        )
        accel = self.to_accel[0] * real + self.to_accel[1] * imag
        return State(target, real, imag, *map(running_peak, state[3:], (imag, accel, target)))


def _second_phi(x: Array) -> Array:
    """(exp(x) − 1 − x) / x², by its series where that would cancel."""
    small = jnp.abs(x) < 1
    near, far = jnp.where(small, x, 0), jnp.where(small, 1, x)
    series = lax.fori_loop(
        0,
        _SERIES_TERMS,
        lambda done, total: 1 + total * near / (_SERIES_TERMS + 2 - done).astype(x.real.dtype),
        jnp.ones_like(x),
    )
    return jnp.where(small, series / 2, (jnp.exp(far) - 1 - far) / far**2)


@dataclass(frozen=True)
class PeakResponses:
    """The engine's problem: one run is one motion through all the oscillators."""

    oscillators: int

    def lanes(self, runs: int) -> int:
        return 1 if self.oscillators >= _MANY_OSCILLATORS else lanes_for(runs)

    def start(self, parameters: Any, first_sample: Array) -> tuple[Oscillators, State]:
        angle, ratio, valid = lanes_last(parameters)  # the angle is ω·dt
        root = jnp.sqrt(1 - ratio**2)
        x = angle * lax.complex(-ratio, root)
        second = _second_phi(x)
        first = jnp.where(jnp.abs(x) < 1, 1 + x * second, (jnp.exp(x) - 1) / x)
        gain = -angle / root
        pairs = [(z.real, z.imag) for z in (x * first, gain * (first - second), gain * second)]
        pairs.append((2 * ratio * root, 1 - 2 * ratio**2))
        zeros = jnp.zeros_like(angle)
        state = State(first_sample, zeros, zeros, zeros, zeros, jnp.abs(first_sample))
        return Oscillators(valid.astype(jnp.int32), *pairs), state

    def finish(self, stepper: Oscillators, state: State, final: State) -> tuple[Array, ...]:
        valid = stepper.running(state)
        return lanes_first(tuple(jnp.where(valid, peak, jnp.nan) for peak in state[3:]))
