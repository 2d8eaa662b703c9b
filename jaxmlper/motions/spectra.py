"""Elastic response spectra."""

from __future__ import annotations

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
from jaxmlper.motions.oscillators import PeakResponses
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
        import pandas as pd

        columns: dict[str, Any] = {
            "motion": self.names.spread(self.psa.shape),
            "period (s)": self.periods,
            "damping": self.damping,
            "psa (m/s2)": self.psa,
            "sd (m)": self.sd,
            "sa (m/s2)": self.sa,
        }
        return pd.DataFrame(
            {name: np.broadcast_to(x, self.psa.shape).ravel() for name, x in columns.items()}
        )

    def plot(self) -> Figure:
        """Plot pseudo-acceleration against period."""
        from jaxmlper.plot import plot_spectrum

        return plot_spectrum(self)

    def __repr__(self) -> str:
        return f"Spectrum(shape {self.psa.shape}, with psa, sd and sa)"


def response_spectrum(
    motions: GroundMotion | Sequence[Any], periods: Any, damping: Any = 0.05
) -> Spectrum:
    """The response is exact for piecewise-linear motion, and its peak is taken over the samples.

    It is differentiable with respect to the motions, the periods and the damping.

    Args:
        motions: One, a batch, or a list, whose items may differ in length and time step.
        periods: In s, of any shape. Zero gives the peak ground acceleration.
        damping: The ratio. An array broadcasts against `periods`.

    >>> import jaxmlper as jm
    >>> jm.response_spectrum(jm.far_field(), [0.2, 1.0, 2.0]).psa.shape
    (44, 3)
    """
    records = listed(motions, GroundMotion)
    periods, damping = as_floats(periods, "periods"), as_floats(damping, "damping")
    enforce(_requirements(periods, damping))
    try:
        shape = np.broadcast_shapes(periods.shape, damping.shape)
    except ValueError:
        raise ValueError(
            f"periods has shape {periods.shape} and damping {damping.shape}, which do not "
            "broadcast; for every pair, pass damping[:, None]"
        ) from None
    if not (count := int(np.prod(shape))):
        raise ValueError("there are no periods")
    dtype = working_dtype(*(motion.accel for motion in records.items))
    refuse_oversized(records.size, 3 * count * dtype.itemsize, "pass fewer motions or periods")
    table = tabulate(records.items, dtype)
    periods, damping, *plan = _plan(table, periods, damping)
    peaks, _ = run_batch(PeakResponses(count), *plan)
    arrays = _ordinates(periods, damping, peaks, records.shape + shape)
    names = records.labels([motion.name for motion in records.items], len(shape))
    return Spectrum(names, *jax.device_put((periods, damping, *arrays)))


def _requirements(periods: Array, damping: Array) -> Iterator[Requirement]:
    xp = namespace(periods)
    periods = xp.asarray(periods)
    yield Requirement("periods", periods, xp.isfinite(periods) & (periods >= 0), "be zero or above")
    yield fraction("damping", damping)


@jit_if_traced
def _plan(table: MotionTable, periods: Array, damping: Array) -> tuple[Any, ...]:
    """The broadcast periods and damping, then the arguments of `run_batch`."""
    xp, count = namespace(table, periods, damping), len(table.dt)
    periods, damping = xp.broadcast_arrays(
        *(xp.asarray(x, table.dt.dtype) for x in (periods, damping))
    )
    angle = 2 * np.pi * table.dt[:, None] / xp.where(periods > 0, periods, 1).ravel()
    parameters = angle, xp.broadcast_to(damping.ravel(), angle.shape), table.valid
    rows = xp.arange(count, dtype=np.int32)
    return periods, damping, parameters, table.accel, rows, table.samples, xp.ones_like(rows)


@jit_if_traced
def _ordinates(
    periods: Array, damping: Array, peaks: Any, shape: tuple[int, ...]
) -> tuple[Array, Array, Array]:
    xp = namespace(periods, damping, peaks)
    periods, damping = periods.ravel(), damping.ravel()
    *peaks, pga = map(xp.asarray, peaks)
    valid = xp.stack([each.met for each in _requirements(periods, damping)]).all(axis=0)
    psa, sa = (xp.where(valid, xp.where(periods > 0, x, pga[:, None]), np.nan) for x in peaks)
    return (
        psa.reshape(shape),
        (psa * (periods / (2 * np.pi)) ** 2).reshape(shape),
        sa.reshape(shape),
    )
