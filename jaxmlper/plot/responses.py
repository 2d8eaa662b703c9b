"""Figures of motions and of responses to them."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import faint_lines, floor_axis, gridded, legend, literal
from jaxmlper.dynamics.response import Response, Status
from jaxmlper.motions.record import GroundMotion


def _one_run(response: Response, field: str, output: str) -> np.ndarray:
    if response.shape:
        raise ValueError(
            f"this plot is of one run, not a batch of {response.shape}: index it first"
        )
    if getattr(response, field) is None:
        raise ValueError(f"this plot needs {field}: simulate with output={output!r}")
    return np.asarray(getattr(response, field))


def plot_motion(motion: GroundMotion, ax: Any = None) -> Figure:
    """Ground acceleration against time."""
    ax = gridded(ax, (8, 3))
    accel = np.asarray(motion.accel)
    time, accel = (
        np.broadcast_to(x, accel.shape).reshape(-1, motion.samples) for x in (motion.time, accel)
    )
    order = np.argsort(-np.abs(accel).max(1))  # the weakest on top, where it shows
    ax.plot(time[order].T, accel[order].T, linewidth=0.7)
    ax.margins(x=0)
    ax.set(xlabel="Time (s)", ylabel="Ground acceleration (m/s²)", title=literal(motion.name))
    return ax.figure


def plot_history(response: Response, ax: Any = None) -> Figure:
    """One run's roof acceleration against time."""
    accel, time = _one_run(response, "roof_accel", "roof"), np.asarray(response.time)
    ax = gridded(ax, (8, 3))
    ax.plot(time, accel, linewidth=0.7)
    if np.isnan(accel).any():
        ax.axvspan(time[np.isnan(accel)][0], time[-1], color="C3", alpha=0.12, label="Stopped")
        ax.legend(loc="upper right")
    ax.set(xlabel="Time (s)", ylabel="Roof acceleration (m/s²)", xlim=(0, time[-1]))
    return ax.figure


def plot_hysteresis(response: Response, storey: int | None = None, ax: Any = None) -> Figure:
    """Force against drift in one run's `storey`, from 1; by default the one that drifts most."""
    drift, force = (_one_run(response, name, "full") for name in ("drift_ratio", "storey_force"))
    if storey is None:
        storey = 1 + int(np.argmax(response.peak_drift_ratio))
    if not 1 <= storey <= drift.shape[1]:
        raise ValueError(f"storey must be from 1 to {drift.shape[1]}, got {storey}")
    ax = gridded(ax, (5, 4))
    ax.plot(100 * drift[:, storey - 1], force[:, storey - 1] / 1e3, linewidth=0.7)
    ax.set(xlabel="Drift ratio (%)", ylabel=f"Force in storey {storey} (kN)")
    return ax.figure


def plot_drift_profile(response: Response, ax: Any = None) -> Figure:
    """Peak and residual drift up the building: of one run, or of a batch's runs that ended OK."""
    if not response.status.size:
        raise ValueError("there are no runs to plot")
    ax = gridded(ax, (5, 4))
    storeys = response.storeys.spread(response.shape).ravel()
    shown = np.ravel(response.ok) if response.shape else np.array([True])
    levels = floor_axis(ax, storeys.max())
    for colour, label, values in [
        ("C0", "Peak", response.peak_drift_ratio),
        ("C1", "Residual", response.residual_drift_ratio),
    ]:
        drift = 100 * np.reshape(values, (len(storeys), -1))[:, : storeys.max()]
        drift = np.ma.masked_array(drift, np.arange(storeys.max()) >= storeys[:, None])[shown]
        drift = drift.repeat(2, axis=1)
        if len(drift) > 1:
            faint_lines(ax, drift, levels, colour)
            label += ", median"
        if np.isfinite(drift).any():
            ax.plot(np.ma.median(drift, axis=0), levels, color=colour, linewidth=2, label=label)
    if response.shape:
        ax.set_title(f"{shown.sum():,} of {shown.size:,} runs ended OK and are shown")
    legend(ax)
    ax.set(xlabel="Drift ratio (%)", xlim=(0, None))
    return ax.figure


def plot_response(response: Response) -> Figure:
    """Drift profiles and, for one run, whichever of its history and hysteresis were recorded."""
    if response.shape:
        return plot_drift_profile(response)
    if response.storey_force is not None:
        layout, size = "HH;DL", (9.0, 6.5)
    else:
        layout, size = ("D", (5.5, 4.0)) if response.roof_accel is None else ("HHD", (11, 3.8))
    figure, axes = plt.subplot_mosaic(layout, figsize=size, layout="constrained")
    panels: dict[str, Any] = {"H": plot_history, "D": plot_drift_profile, "L": plot_hysteresis}
    for key, ax in axes.items():
        panels[key](response, ax=ax)
    status, name = Status(int(response.status)), literal(response.names.values[0])
    figure.suptitle(name if status == Status.OK else f"{name} ({status.name})")
    return figure
