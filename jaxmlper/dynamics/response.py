"""The results of `simulate`."""

from __future__ import annotations

import dataclasses
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxmlper.arrays import Array, is_traced, namespace
from jaxmlper.batches import Labels, take

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Status(IntEnum):
    """How a run ended."""

    OK = 0
    COLLAPSED = 1
    NOT_CONVERGED = 2
    INVALID = 3


class Energy(eqx.Module):
    """Energies in J at each sample, for motion relative to the ground. Input is the others' sum.

    `strain` is all the work done on the storeys: stored, dissipated, and less that of P-delta.
    """

    input: Any
    kinetic: Any
    damping: Any
    strain: Any


_PEAKS = ("peak_drift_ratio", "peak_floor_accel", "rest_drift_ratio")
_HISTORIES = ("roof_accel", "energy")
_FLOOR_HISTORIES = (
    "floor_accel",
    "floor_velocity",
    "floor_displacement",
    "drift_ratio",
    "storey_force",
)


def _on_device(values: Array) -> Array:
    if is_traced(values):
        return values
    # Results made in float64 keep it, also once float64 is no longer enabled.
    with jax.enable_x64(True):
        return jax.device_put(values)


class Response(eqx.Module):
    """One run, or a batch whose leading axes are the buildings' and then the motions'.

    Shorter records and lower buildings are padded with zeros; `response[i, j]` is one run without
    them. Histories that were not asked for are None. A collapsed run keeps the peaks that it had
    reached, and its histories are NaN from then on. Other failed runs have NaN peaks.

    Attributes:
        status: A `Status` per run.
        peak_drift_ratio: Largest magnitude of drift over height, `[..., storey]`.
        peak_floor_accel: Largest magnitude of absolute acceleration in m/s², `[..., storey]`.
        rest_drift_ratio: Signed drift over height once the building is at rest, `[..., storey]`.
        substeps: The steps taken per sample.
        dt: The time between samples, in s.
        roof_accel: Absolute, in m/s², `[..., sample]`.
        floor_accel: Absolute, in m/s², `[..., sample, storey]`, as are the next four.
        floor_velocity: Relative to the ground, in m/s.
        floor_displacement: Relative to the ground, in m.
        drift_ratio: Drift over height.
        storey_force: The springs' forces in N, without damping or P-delta.
        energy: See `Energy`.
    """

    status: jax.Array
    peak_drift_ratio: jax.Array
    peak_floor_accel: jax.Array
    rest_drift_ratio: jax.Array
    substeps: jax.Array
    dt: jax.Array
    storeys: Labels = eqx.field(static=True)
    samples: Labels = eqx.field(static=True)
    names: Labels = eqx.field(static=True)
    roof_accel: Any = None
    floor_accel: Any = None
    floor_velocity: Any = None
    floor_displacement: Any = None
    drift_ratio: Any = None
    storey_force: Any = None
    energy: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.status.shape

    @property
    def residual_drift_ratio(self) -> jax.Array:
        """The magnitude of `rest_drift_ratio`."""
        return jnp.abs(self.rest_drift_ratio)

    @property
    def ok(self) -> jax.Array:
        """Whether each run ended with `Status.OK`."""
        return self.status == Status.OK

    @property
    def collapsed(self) -> jax.Array:
        """Whether each run ended with `Status.COLLAPSED`."""
        return self.status == Status.COLLAPSED

    @property
    def time(self) -> Array:
        """The time of each sample in s, `[..., sample]`."""
        dt = namespace(self.dt).asarray(self.dt)
        return dt[..., None] * np.arange(max(self.samples.values), dtype=dt.dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("this response is one run, not a batch")
        return self.shape[0]

    def __getitem__(self, index: Any) -> Response:
        """Pick runs, and cut the padding that none of them needs."""
        len(self)
        labels = {
            name: getattr(self, name).take(index, self.shape)
            for name in ("storeys", "samples", "names")
        }
        storeys, samples = (slice(max(labels[name].values)) for name in ("storeys", "samples"))
        cuts: dict[str, tuple[slice, ...]] = dict.fromkeys(("status", "substeps", "dt"), ())
        cuts |= dict.fromkeys(_PEAKS, (storeys,)) | dict.fromkeys(_HISTORIES, (samples,))
        cuts |= dict.fromkeys(_FLOOR_HISTORIES, (samples, storeys))
        fields = {
            name: jax.tree.map(
                lambda x, cut=cut: _on_device(x[..., *cut]),
                take(getattr(self, name), index, self.shape),
            )
            for name, cut in cuts.items()
        }
        return dataclasses.replace(self, **fields, **labels)

    def to_frame(self, per_storey: bool = False) -> pd.DataFrame:
        """One row per run, with the largest of each result over the storeys, or one per storey."""
        import pandas as pd

        peaks = {
            "peak drift ratio": np.asarray(self.peak_drift_ratio),
            "residual drift ratio": np.abs(np.asarray(self.rest_drift_ratio)),
            "peak floor accel (m/s2)": np.asarray(self.peak_floor_accel),
        }
        runs = {
            "motion": self.names.spread(self.shape),
            "storeys": self.storeys.spread(self.shape),
            "status": np.array([status.name for status in Status])[np.asarray(self.status)],
        }
        index = pd.MultiIndex.from_product(map(range, self.shape)) if len(self.shape) > 1 else None
        frame = pd.DataFrame({name: np.ravel(column) for name, column in runs.items()}, index)
        if not per_storey:
            return frame.assign(**{name: x.max(-1).ravel() for name, x in peaks.items()})
        run, storey = np.nonzero(
            np.arange(max(self.storeys.values)) < frame[["storeys"]].to_numpy()
        )
        columns = {
            name: x.reshape(len(frame), x.shape[-1])[run, storey] for name, x in peaks.items()
        }
        return frame.iloc[run].assign(storey=storey + 1, **columns)

    def plot(self) -> Figure:
        """Drift profiles and, for one run, what else was recorded of it."""
        from jaxmlper.plot import plot_response

        return plot_response(self)

    def __repr__(self) -> str:
        if is_traced(self) or np.asarray(self.status).dtype.kind != "i":
            return f"Response(shape {self.shape})"
        status = np.asarray(self.status)
        counts = np.bincount(status.ravel(), minlength=len(Status))
        if self.shape:
            found = [f"{counts[each]} {each.name}" for each in Status if counts[each]]
            parts = [f"shape {self.shape}", *found]
        else:
            parts = [Status(int(status)).name]
        if counts[Status.OK]:
            lead = "the OK runs reach " if self.shape else ""
            drift, accel = (
                np.asarray(peak)[status == Status.OK].max()
                for peak in (self.peak_drift_ratio, self.peak_floor_accel)
            )
            parts.append(f"{lead}drift {100 * drift:.3g}%, floor acceleration {accel:.3g} m/s²")
        return f"Response({', '.join(parts)})"
