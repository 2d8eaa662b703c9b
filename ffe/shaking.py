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
_MOST_CHANGE = 0.02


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
        whole = [motion.resampled(self.dt) for motion in motions]
        trimmed = [_trimmed(motion, solver.trim) for motion in whole]
        # In float64, so that a study does not depend on the caller's precision.
        with jax.enable_x64(True):
            spectrum = jm.response_spectrum([*motions, *trimmed], self.periods[0])
        psa, trimmed_psa = np.asarray(spectrum.psa, float).reshape(2, -1)
        if not psa.all():
            raise ValueError(f"motion {psa.argmin()} is all zeros, so it cannot be scaled")
        # A record's quiet ends can hold the long waves that a tall frame answers to.
        harmless = np.abs(trimmed_psa / psa - 1) <= _MOST_CHANGE
        self.accel = [
            np.asarray((trimmed if cut else whole)[index].accel, float)
            * STANDARD_GRAVITY
            / psa[index]
            for index, cut in enumerate(harmless)
        ]

    def shaking(self, record: int, sa_g: float, damping: float, mass: float = 1) -> Shaking | None:
        """Damping is set at the first and third modes, of the frame with its mass factor."""
        if not sa_g:
            return None
        first, *_, third = np.r_[self.periods[0], self.periods[:3]] * np.sqrt(mass)
        return Shaking(self.accel[record] * sa_g, self.dt, damping, (first, third))


def _trimmed(motion: jm.GroundMotion, trim: float) -> jm.GroundMotion:
    if not trim:
        return motion
    arias = np.cumsum(np.asarray(motion.accel, float) ** 2)
    first, last = np.searchsorted(arias, arias[-1] * np.array([0.1 * trim, 1 - 0.9 * trim]))
    return jm.GroundMotion(motion.accel[first : last + 1], motion.dt) if last > first else motion
