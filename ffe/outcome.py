"""What a backend is asked, and what it answers."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ffe.exposure import Exposure
from ffe.limits import DAMAGE_STATES, Limits
from ffe.mesh import Mesh
from ffe.solver import Solver

_FREE_CYCLES = 3


class Status(IntEnum):
    """Whether the analysis finished. A collapse is a finished analysis."""

    OK = 0
    NUMERICAL_FAILURE = 1
    CRASHED = 2
    TIMED_OUT = 3
    NOT_RUN = 4


class Phase(IntEnum):
    """A part of the sequence, in the order in which they are run."""

    GRAVITY = 0
    EARTHQUAKE = 1
    FREE_VIBRATION = 2
    FIRE = 3


class Limit(IntEnum):
    """What brought the frame to its complete damage state."""

    NONE = 0
    DRIFT = 1
    EQUILIBRIUM = 2
    DEFLECTION = 3
    STRENGTH = 4


class Shaking(NamedTuple):
    """A scaled ground motion in m/s² at the analysis' time step, and the frame's damping.

    Rayleigh damping, on the mass and the last converged tangent, has the ratio `damping` at the
    two `periods`.
    """

    accel: np.ndarray
    dt: float
    damping: float
    periods: tuple[float, float]

    @property
    def rayleigh(self) -> tuple[Any, Any]:
        """The factors on the mass and on the tangent."""
        low, high = (2 * math.pi / period for period in self.periods)
        per_stiffness = 2 * self.damping / (low + high)
        return per_stiffness * low * high, per_stiffness

    @property
    def steps(self) -> tuple[int, int]:
        """Those of the record, which ends at rest, and those of the free vibration after it."""
        return len(self.accel) + 1, math.ceil(_FREE_CYCLES * self.periods[0] / self.dt)


class Realisation(NamedTuple):
    """One sequence: gravity, the shaking if any, then heating to at most `heat_to` °C.

    With `exposures`, the shaken frame goes through each instead; they come from `in_steps`. With
    `sharp`, the JAX backend works in float64 and finds the limit to 2e-5 °C. It stops the shaking
    at `leeway` times the drift limit, and a peak between the two does no damage.
    """

    mesh: Mesh
    shaking: Shaking | None = None
    limits: Limits = Limits()
    solver: Solver = Solver()
    heat_to: float = np.inf
    exposures: tuple[Exposure, ...] = ()
    sharp: bool = False
    leeway: float = 1.0


class Outcome(NamedTuple):
    """What a sequence found. In a study, each field is an array over `[sa, sample]`.

    Under a fire in time, it is over `[sa, sample, fire load]`.

    Attributes:
        status: A `Status`.
        phase: The `Phase` in which the analysis ended.
        limit: The `Limit` that governed.
        temperature: The steel's, in °C, at which each damage state was reached: 20 if that was
            before the fire, and infinity if it was not reached. In a fire in time, it is the
            highest that any steel had had by then.
        valid_to: States not reached are known to be so up to this temperature. It is infinite
            for a finished analysis, and 0 for one that failed before the fire.
        peak_drift, residual_drift: The worst storey's ratio, in and after the earthquake.
        fatigue: The highest Miner's sum among the fibres after it; 1 or more is broken.
        time: In s, at which a fire in time brought complete damage. Otherwise NaN.
    """

    status: Any
    phase: Any = Phase.GRAVITY
    limit: Any = Limit.NONE
    temperature: Any = (np.inf,) * len(DAMAGE_STATES)
    valid_to: Any = 0.0
    peak_drift: Any = np.nan
    residual_drift: Any = np.nan
    fatigue: Any = np.nan
    time: Any = np.nan

    @property
    def critical_temperature(self) -> Any:
        """In °C, at complete damage. NaN where the analysis did not finish."""
        finished = np.asarray(self.status) == Status.OK
        return np.where(finished, np.asarray(self.temperature)[..., -1], np.nan)[()]

    def __repr__(self) -> str:
        if np.ndim(self.status):
            return f"Outcome(shape {np.shape(self.status)})"
        status, phase, limit = Status(self.status), Phase(self.phase), Limit(self.limit)
        if status > Status.NUMERICAL_FAILURE:
            return f"Outcome({status.name})"
        ending = f"limit {limit.name}" if status == Status.OK else status.name
        heat = min(self.temperature[-1], self.valid_to)
        at = f" at {heat:.0f} °C" if phase == Phase.FIRE and np.isfinite(heat) else ""
        return f"Outcome({ending} in phase {phase.name}{at}, peak drift {self.peak_drift:.2%})"
