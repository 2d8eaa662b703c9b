"""A ground motion: evenly sampled acceleration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

from jaxmlper.arrays import (
    Array,
    Requirement,
    as_floats,
    enforce,
    finite,
    is_traced,
    namespace,
    positive,
)
from jaxmlper.batches import refuse_oversized, take
from jaxmlper.motions.processing import band_pass, remove_baseline
from jaxmlper.motions.resample import resample, resampled_length

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_SAMPLES = 10_000_000


class GroundMotion(eqx.Module):
    """Ground acceleration, taken to vary linearly between samples.

    Args:
        accel: Acceleration in m/s², `[..., samples]`. Leading axes make a batch of motions.
        dt: Time step in s: one number, or one per motion of the batch.
        name: A label for tables and plots.

    >>> motion = GroundMotion([0.0, 1.0, -2.0, 0.0], dt=0.01)
    >>> float(motion.scaled(1.5).pga)
    3.0
    """

    accel: Array
    dt: Any
    name: str = eqx.field(static=True)

    def __init__(self, accel: Any, dt: Any, name: str = "") -> None:
        if dt is None:
            raise ValueError("the time step dt is missing")
        self.accel = as_floats(accel, "accel")
        step = as_floats(dt, "dt")
        self.dt = step if step.ndim or is_traced(step) else float(step)
        self.name = "" if name is None else str(name)
        if self.accel.ndim == 0 or not 2 <= self.samples <= MAX_SAMPLES:
            raise ValueError(
                f"accel needs 2 to {MAX_SAMPLES:,} samples on its last axis, "
                f"but has shape {self.accel.shape}"
            )
        if self.accel.ndim == 2 and 10 * self.samples < min(100, len(self.accel)):
            raise ValueError(
                f"accel has shape {self.accel.shape}, which looks like a table with time down its "
                "rows: pass its acceleration column, or put the samples on the last axis"
            )
        if step.ndim and step.shape != self.batch_shape:
            raise ValueError(
                f"dt has shape {step.shape}, but accel of shape {self.accel.shape} "
                "needs one number, or one per motion"
            )
        enforce(self.requirements())

    def requirements(self) -> Iterator[Requirement]:
        yield finite("accel", self.accel)
        yield positive("the time step dt", _per_motion(self.dt))

    @property
    def samples(self) -> int:
        return self.accel.shape[-1]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.accel.shape[:-1]

    @property
    def duration(self) -> Any:
        """Time from the first sample to the last, in s."""
        return (self.samples - 1) * self.dt

    @property
    def time(self) -> Array:
        """Time of each sample in s, from zero."""
        return np.arange(self.samples) * _per_motion(self.dt)

    @property
    def pga(self) -> Array:
        """Peak absolute acceleration in m/s²."""
        return namespace(self).abs(self.accel).max(axis=-1)

    def scaled(self, factor: Any) -> GroundMotion:
        """Multiply the acceleration. An array of factors broadcasts against the batch axes."""
        factors = as_floats(factor, "the scale factor")
        enforce([finite("the scale factor", factors)])
        xp = namespace(self, factors)
        accel = xp.asarray(self.accel)
        count = np.prod(np.broadcast_shapes(accel.shape[:-1], factors.shape), dtype=int)
        refuse_oversized(int(count), accel.dtype.itemsize * self.samples, "scale fewer at a time")
        accel = accel * xp.asarray(factors, accel.dtype)[..., None]
        dt = xp.broadcast_to(self.dt, accel.shape[:-1]) if np.ndim(self.dt) else self.dt
        return GroundMotion(accel, dt, self.name)

    def resampled(self, dt: float) -> GroundMotion:
        """Sample the same motion every `dt` seconds, from time zero to at most its duration.

        A finer step interpolates linearly, so a whole fraction of the step leaves the motion as
        it was. A coarser step first removes what it cannot hold, with no time shift: content
        below 80% of the new Nyquist frequency is kept, and content above that frequency is gone.
        In a batch with several steps, the shorter motions are padded with zeros.

        The acceleration may be traced. Both steps must be concrete, as they set the shape.

        >>> GroundMotion([0.0, 1.0, -2.0], dt=0.02).resampled(0.01).accel
        array([ 0. ,  0.5,  1. , -0.5, -2. ])
        """
        if is_traced(self.dt, dt):
            raise TypeError(
                "resampled needs concrete time steps, as they set the result's shape. Resample "
                "outside jit, or pass only the acceleration to the traced function"
            )
        step = np.asarray(as_floats(dt, "dt"), float)
        if step.ndim:
            raise ValueError(f"dt must be one number, but has shape {step.shape}")
        enforce([positive("the time step dt", step)])
        ratios = step / np.asarray(self.dt, float)
        length = resampled_length(self.samples, max(ratios.min(), 1 / MAX_SAMPLES))
        if not 2 <= length <= MAX_SAMPLES:
            raise ValueError(
                f"dt={step:g} is too {'long' if length < 2 else 'short'} for a motion of "
                f"{np.max(self.duration):g} s: it must give 2 to {MAX_SAMPLES:,} samples"
            )
        if not ratios.ndim:
            return GroundMotion(resample(self.accel, float(ratios), length), step, self.name)
        xp = namespace(self.accel)
        rows = xp.asarray(self.accel).reshape(-1, self.samples)
        groups = {ratio: np.flatnonzero(ratios == ratio) for ratio in np.unique(ratios)}
        parts = [resample(rows[members], ratio, length) for ratio, members in groups.items()]
        accel = xp.concatenate(parts)[np.argsort(np.concatenate(list(groups.values())))]
        return GroundMotion(accel.reshape(*self.batch_shape, length), step, self.name)

    def baseline_corrected(self, degree: int = 1, *, fit: str = "accel") -> GroundMotion:
        """Subtract a least-squares polynomial in time from the acceleration.

        Args:
            degree: The polynomial's, from 0 (an offset) to 6.
            fit: What it makes smallest: "accel", or the "velocity" or "displacement" that
                follows from rest. The last removes drift best.

        >>> GroundMotion([1.0, 2.0, 6.0], dt=0.01).baseline_corrected(0).accel
        array([-2., -1.,  3.])
        """
        return GroundMotion(remove_baseline(self.accel, degree, fit), self.dt, self.name)

    def filtered(
        self,
        low: float | None = None,
        high: float | None = None,
        *,
        order: int = 4,
        taper: float = 0.05,
        keep_pads: bool = True,
    ) -> GroundMotion:
        """Keep the frequencies from `low` to `high` Hz, with no phase shift.

        The gain is that of a Butterworth filter run forwards and backwards: a half at each
        corner. The motion first loses its mean (if `low` is given), is tapered, and gains
        `0.75 * order / corner` seconds of zeros at each end, for the lowest corner.

        Args:
            low: The high-pass corner in Hz, or None.
            high: The low-pass corner in Hz, or None.
            order: Of each corner in each direction, from 1 to 10.
            taper: The share of the duration at each end that a half cosine brings to zero.
            keep_pads: The filter spreads the motion into the pads. Cutting them off restores
                the length and timing, but lets the velocity and displacement drift.

        >>> GroundMotion(np.ones(1000), dt=0.01).filtered(0.5, 25).samples
        2200
        """
        accel, pad = band_pass(self.accel, self.dt, low, high, order, taper, MAX_SAMPLES)
        return GroundMotion(accel if keep_pads else accel[..., pad:-pad], self.dt, self.name)

    def __getitem__(self, index: Any) -> GroundMotion:
        """Pick from a batch."""
        if not self.batch_shape:
            raise TypeError("this is one motion, not a batch")
        dt = take(self.dt, index, self.batch_shape) if np.ndim(self.dt) else self.dt
        return GroundMotion(take(self.accel, index, self.batch_shape), dt, self.name)

    def to_frame(self) -> pd.DataFrame:
        """One row per sample of a single motion. Saved as CSV, `read_record` reads it back."""
        import pandas as pd

        if self.batch_shape:
            raise ValueError(f"to_frame needs one motion, not a batch of {self.batch_shape}")
        return pd.DataFrame({"time (s)": self.time, "accel (m/s2)": np.asarray(self.accel)})

    def plot(self) -> Figure:
        """Plot the acceleration against time."""
        from jaxmlper.plot import plot_motion

        return plot_motion(self)

    def __repr__(self) -> str:
        if not isinstance(self.dt, float) or is_traced(self) or self.batch_shape:
            return f"GroundMotion({self.name!r}, accel of shape {np.shape(self.accel)})"
        return (
            f"GroundMotion({self.name!r}, {self.samples} samples at {self.dt:g} s, "
            f"PGA {self.pga:.4g} m/s²)"
        )


def _per_motion(value: Any) -> Any:
    return value[..., None] if np.ndim(value) else value
