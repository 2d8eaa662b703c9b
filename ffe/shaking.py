"""Ground motions made ready for one frame: scaled to Sa(T1), trimmed and resampled."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np

import jaxmlper as jm
from ffe.checks import instance
from ffe.frame import Frame
from ffe.outcome import Shaking
from ffe.solver import Solver
from jaxmlper.arrays import STANDARD_GRAVITY

MOST_SA_G = 50


class Suite:
    """Records scaled to a 5%-damped Sa of 1 g at the nominal frame's first period."""

    def __init__(self, frame: Frame, motions: Sequence[jm.GroundMotion], solver: Solver) -> None:
        if not len(motions):
            raise ValueError("motions is empty")
        for motion in motions:
            if instance("each motion", motion, jm.GroundMotion).batch_shape:
                raise ValueError("each motion must be one record, not a batch")
        self.periods = frame.periods()
        self.dt = solver.step_for(self.periods[0])
        # In float64, so that a study does not depend on the caller's precision.
        with jax.enable_x64(True):
            psa = np.asarray(jm.response_spectrum(list(motions), self.periods[0]).psa, float)
        if not psa.all():
            raise ValueError(f"motion {psa.argmin()} is all zeros, so it cannot be scaled")
        self.accel = [
            _trimmed(motion, self.dt, solver.trim) * STANDARD_GRAVITY / each
            for motion, each in zip(motions, psa, strict=True)
        ]

    def shaking(self, record: int, sa_g: float, damping: float, mass: float = 1) -> Shaking | None:
        """Damping is set at the first and third modes, of the frame with its mass factor."""
        if not sa_g:
            return None
        first, *_, third = np.r_[self.periods[0], self.periods[:3]] * np.sqrt(mass)
        return Shaking(self.accel[record] * sa_g, self.dt, damping, (first, third))


def _trimmed(motion: jm.GroundMotion, dt: float, trim: float) -> np.ndarray:
    accel = np.asarray(motion.resampled(dt).accel, float)
    if not trim:
        return accel
    arias = np.cumsum(accel**2)
    first, last = np.searchsorted(arias, arias[-1] * np.array([0.1 * trim, 1 - 0.9 * trim]))
    return accel[first : last + 1]
