"""Elastic response spectra."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np

from jaxmlper.arrays import (
    Array,
    Requirement,
    as_floats,
    enforce,
    fraction,
    jit_if_traced,
    namespace,
    working_dtype,
)
from jaxmlper.batches import Labels, listed, refuse_oversized
from jaxmlper.engine.primitive import run_batch
from jaxmlper.motions.grids import long_frame, on_one_grid
from jaxmlper.motions.oscillators import PeakResponses, divided_step
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.table import MotionTable, tabulate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Spectrum(eqx.Module):
    """Peak responses of linear oscillators. The motions' axes come first, then the periods'.

    Attributes:
        periods: In s.
        damping: The ratio at each period.
        psa: Pseudo-acceleration, ω²·sd, in m/s².
        sd: Displacement relative to the ground, in m.
        sa: Absolute acceleration, in m/s².
    """

    names: Labels = eqx.field(static=True)
    periods: jax.Array
    damping: jax.Array
    psa: jax.Array
    sd: jax.Array
    sa: jax.Array

    def to_frame(self) -> pd.DataFrame:
        """One row per motion and period."""
        columns = {
            "period (s)": self.periods,
            "damping": self.damping,
            "psa (m/s2)": self.psa,
            "sd (m)": self.sd,
            "sa (m/s2)": self.sa,
        }
        return long_frame(self.names, self.psa.shape, columns)

    def plot(self) -> Figure:
        """Plot pseudo-acceleration against period."""
        from jaxmlper.plot import plot_spectrum

        return plot_spectrum(self)

    def __repr__(self) -> str:
        return f"Spectrum(shape {self.psa.shape}, with psa, sd and sa)"


def response_spectrum(
    motions: GroundMotion | Sequence[Any],
    periods: Any,
    damping: Any = 0.05,
    *,
    steps_per_period: int | None = None,
) -> Spectrum:
    """The response is exact for piecewise-linear motion, and its peak is taken over the samples.

    It is differentiable with respect to the motions, the periods and the damping.

    Args:
        motions: One, a batch, or a list, whose items may differ in length and time step.
        periods: In s, of any shape. Zero gives the peak ground acceleration.
        damping: The ratio. An array broadcasts against `periods`.
        steps_per_period: Also look between the samples, by dividing the time step until a period
            has this many, up to 100. PEER's NGA-West2 uses 10, and 30 finds the peak within 1%.

    >>> import jaxmlper as jm
    >>> jm.response_spectrum(jm.far_field(), [0.2, 1.0, 2.0]).psa.shape
    (44, 3)
    """
    records = listed(motions, GroundMotion)
    periods, damping = checked_oscillators(periods, damping)
    shape, count = periods.shape, periods.size
    dtype = working_dtype(*(motion.accel for motion in records.items))
    refuse_oversized(records.size, 3 * count * dtype.itemsize, "pass fewer motions or periods")
    table = tabulate(records.items, dtype)
    periods, damping, *plan = _plan(table, periods, damping, steps_per_period)
    peaks, _ = run_batch(PeakResponses(plan[0][0].shape[1]), *plan)
    arrays = _ordinates(periods, damping, peaks, records.shape + shape)
    names = records.labels([motion.name for motion in records.items], len(shape))
    return Spectrum(names, *jax.device_put((periods, damping, *arrays)))


def checked_oscillators(periods: Any, damping: Any) -> list[Array]:
    """A user's periods and damping, broadcast together."""
    periods, damping = as_floats(periods, "periods"), as_floats(damping, "damping")
    enforce(_requirements(periods, damping))
    return on_one_grid(periods, damping=damping)


def valid_oscillators(periods: Array, damping: Array) -> Array:
    first, second = _requirements(periods, damping)
    return first.met & second.met


def _requirements(periods: Array, damping: Array) -> Iterator[Requirement]:
    xp = namespace(periods)
    periods = xp.asarray(periods)
    yield Requirement("periods", periods, xp.isfinite(periods) & (periods >= 0), "be zero or above")
    yield fraction("damping", damping)


@jit_if_traced
def _plan(
    table: MotionTable, periods: Array, damping: Array, steps_per_period: int | None
) -> tuple[Any, ...]:
    """The periods and damping in the working precision, then the arguments of `run_batch`."""
    xp = namespace(table, periods, damping)
    periods, damping = (xp.asarray(x, table.dt.dtype) for x in (periods, damping))
    angle, parts = divided_step(table.dt[:, None], periods.ravel(), steps_per_period)
    ratio = xp.broadcast_to(damping.ravel(), angle.shape)
    # A core takes a motion through all the oscillators at once. A GPU has a thread for each.
    together = periods.size if jax.default_backend() == "cpu" else 1
    angle, ratio, parts = (x.reshape(-1, together) for x in (angle, ratio, parts))
    rows = xp.repeat(xp.arange(len(table.dt), dtype=np.int32), periods.size // together)
    substeps = xp.where(table.valid[rows], parts.max(axis=1), 0).astype(np.int32)
    parameters = angle, ratio, substeps, None if steps_per_period is None else parts
    return periods, damping, parameters, table.accel, rows, table.samples[rows], substeps


@jit_if_traced
def _ordinates(
    periods: Array, damping: Array, peaks: Any, shape: tuple[int, ...]
) -> tuple[Array, Array, Array]:
    xp = namespace(periods, damping, peaks)
    periods, damping = periods.ravel(), damping.ravel()
    *peaks, pga = map(xp.asarray, peaks)
    valid = valid_oscillators(periods, damping)
    pga, *peaks = (x.reshape(math.prod(shape) // periods.size, -1) for x in (pga, *peaks))
    psa, sa = (xp.where(valid, xp.where(periods > 0, x, pga), np.nan) for x in peaks)
    return (
        psa.reshape(shape),
        (psa * (periods / (2 * np.pi)) ** 2).reshape(shape),
        sa.reshape(shape),
    )
