"""Ground motions made ready for one frame: scaled to Sa(T1), trimmed and resampled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from ffe.checks import instance, number
from ffe.frame import Frame
from ffe.outcome import Shaking
from ffe.solver import Solver
from jaxmlper.arrays import STANDARD_GRAVITY

MOST_SA_G = 50
# The share by which trimming may change a record's Sa.
_MOST_CHANGE = 0.02
# The ratio between the periods that may set the time step.
_LADDER = 1.5
_MOST_SCALED = 2048


class Suite:
    """Records scaled to a 5%-damped Sa of 1 g at `period`, by default the frame's first."""

    def __init__(
        self,
        frame: Frame,
        motions: Sequence[jm.GroundMotion],
        solver: Solver,
        period: float | None = None,
    ) -> None:
        if not len(motions):
            raise ValueError("motions is empty")
        for motion in motions:
            if instance("each motion", motion, jm.GroundMotion).batch_shape:
                raise ValueError("each motion must be one record, not a batch")
        self.periods = frame.periods()
        self.period = checked_period(period) or float(self.periods[0])
        # Variants of a design share a period for Sa, and their time step must not follow their own.
        rung = round(math.log(self.periods[0] / self.period, _LADDER))
        self.dt = solver.step_for(self.period * _LADDER**rung)
        whole = [motion.resampled(self.dt) for motion in motions]
        trimmed = [_trimmed(motion, solver.trim) for motion in whole]
        # In float64, so that a study does not depend on the caller's precision.
        with jax.enable_x64(True):
            spectrum = jm.response_spectrum([*motions, *trimmed], self.period)
        psa, trimmed_psa = np.asarray(spectrum.psa, float).reshape(2, -1)
        if not psa.all():
            raise ValueError(f"motion {psa.argmin()} is all zeros, so it cannot be scaled")
        # A record's quiet ends can hold the long waves that a tall frame answers to.
        harmless = np.abs(trimmed_psa / psa - 1) <= _MOST_CHANGE
        self.accel = accel = [
            np.asarray((trimmed if cut else whole)[index].accel, float)
            * STANDARD_GRAVITY
            / psa[index]
            for index, cut in enumerate(harmless)
        ]
        # Many samples take the same record at the same intensity, and share its array.
        self._scaled = lru_cache(_MOST_SCALED)(lambda record, sa_g: accel[record] * sa_g)

    def shaking(self, record: int, sa_g: float, damping: float, mass: float = 1) -> Shaking | None:
        """Damping is set at the first and third modes, of the frame with its mass factor."""
        if not sa_g:
            return None
        periods = damped_periods(self.periods * math.sqrt(mass))
        return Shaking(self._scaled(record, sa_g), self.dt, damping, periods)


def damped_periods(periods: Any) -> tuple[Any, Any]:
    return periods[0], periods[min(2, len(periods) - 1)]


def checked_period(period: float | None) -> float | None:
    return None if period is None else number("period", period, 0.01, 20, "s")


def _trimmed(motion: jm.GroundMotion, trim: float) -> jm.GroundMotion:
    if not trim:
        return motion
    arias = np.cumsum(np.asarray(motion.accel, float) ** 2)
    first, last = np.searchsorted(arias, arias[-1] * np.array([0.1 * trim, 1 - 0.9 * trim]))
    return jm.GroundMotion(motion.accel[first : last + 1], motion.dt) if last > first else motion
