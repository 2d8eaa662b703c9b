"""The highest strength at which an oscillator reaches a ductility."""

import numpy as np

from jaxmlper.dynamics.response import Status
from jaxmlper.dynamics.yielding_oscillators import Oscillators, Peaks

# The strengths that each oscillator tries in a round.
_TRIES = 16
_MOST_RATIO = 1e4
_DUCTILITY_TOLERANCE, _STRENGTH_TOLERANCE = 1e-3, 1e-5


def highest_strength(
    oscillators: Oscillators, elastic_accel: np.ndarray, target: np.ndarray, resolution: float
) -> Peaks:
    """Weaken each oscillator from the elastic strength until it first reaches its target.

    Demand is not monotonic in strength, so bisection could settle on a weaker root.
    """
    count = len(target)
    # The strength ratio `low` falls short of the target, and `high` does not.
    low, high = np.zeros(count), np.full(count, np.nan)
    status, ductility = np.full(count, Status.NOT_CONVERGED, np.int32), np.full(count, np.nan)
    properties = np.c_[oscillators.motion, oscillators.periods, oscillators.damping]
    kind = np.unique(properties, axis=0, return_inverse=True)[1].ravel()

    def narrow(rows: np.ndarray, ratios: np.ndarray) -> None:
        """Try rising `ratios`, `[rows, tries]`. A failed run also stops the search."""
        # Oscillators that differ only in their target share their runs.
        wanted = np.c_[kind[rows], ratios[:, [0, -1]]]
        _, runs, back = np.unique(wanted, axis=0, return_index=True, return_inverse=True)
        index, back = rows[runs], back.ravel()
        peaks = oscillators.picked(index).peaks(elastic_accel[index, None] / ratios[runs])
        short = np.logical_and.accumulate(peaks.ductility[back] < target[rows, None], axis=1)
        low[rows] = np.maximum(low[rows], (ratios * short).max(axis=1))
        reached = np.flatnonzero(~short[:, -1])
        first, rows = short[reached].sum(axis=1), rows[reached]
        high[rows], status[rows] = ratios[reached, first], peaks.status[back[reached], first]
        ductility[rows] = peaks.ductility[back[reached], first]

    scan = (1 + resolution) ** np.arange(_TRIES)
    while True:
        scanning = np.isnan(high) & (scan[0] < _MOST_RATIO)
        close = ductility <= target * (1 + _DUCTILITY_TOLERANCE)
        refining = ~close & (high - low > _STRENGTH_TOLERANCE * np.maximum(high, 1))
        if not (rows := np.flatnonzero(scanning | refining)).size:
            break
        inside = np.linspace(low[rows], high[rows], _TRIES + 2, axis=1)[:, 1:-1]
        narrow(rows, np.where(scanning[rows, None], scan, inside))
        scan = scan * (1 + resolution) ** _TRIES
    return Peaks(status, ductility, np.where(np.isnan(ductility), np.nan, elastic_accel / high))
