"""Figures of motions, responses and spectra. Each function returns a Matplotlib figure."""

from __future__ import annotations

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator

from jaxmlper.arrays import STANDARD_GRAVITY
from jaxmlper.dynamics.response import Response, Status
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.spectra import Spectrum

_MOST_LABELLED = 6
_MOST_DRAWN = 200


def _figure(ax: Axes | None, size: tuple[float, float] = (6.5, 4)) -> tuple[Any, Axes]:
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.grid(alpha=0.3)
    return ax.figure, ax


def literal(text: str) -> str:
    """A user's text, which Matplotlib must neither read as mathematics nor hide from a legend."""
    return " " * text.startswith("_") + textwrap.shorten(text, 70).replace("$", r"\$")


def _one_run(response: Response, field: str, output: str) -> np.ndarray:
    if response.shape:
        raise ValueError(
            f"this plot is of one run, not a batch of {response.shape}: index it first"
        )
    if getattr(response, field) is None:
        raise ValueError(f"this plot needs {field}: simulate with output={output!r}")
    return np.asarray(getattr(response, field))


def plot_motion(motion: GroundMotion, ax: Axes | None = None) -> Figure:
    """Ground acceleration against time."""
    figure, ax = _figure(ax, (8, 3))
    accel = np.asarray(motion.accel)
    time, accel = (
        np.broadcast_to(x, accel.shape).reshape(-1, motion.samples) for x in (motion.time, accel)
    )
    ax.plot(time.T, accel.T, linewidth=0.7)
    ax.set(xlabel="Time (s)", ylabel="Ground acceleration (m/s²)", title=literal(motion.name))
    return figure


def plot_history(response: Response, ax: Axes | None = None) -> Figure:
    """One run's roof acceleration against time."""
    accel, time = _one_run(response, "roof_accel", "roof"), np.asarray(response.time)
    figure, ax = _figure(ax, (8, 3))
    ax.plot(time, accel, linewidth=0.7)
    if np.isnan(accel).any():
        ax.axvspan(time[np.isnan(accel)][0], time[-1], color="C3", alpha=0.12, label="Stopped")
        ax.legend()
    ax.set(xlabel="Time (s)", ylabel="Roof acceleration (m/s²)", xlim=(0, time[-1]))
    return figure


def plot_hysteresis(
    response: Response, storey: int | None = None, ax: Axes | None = None
) -> Figure:
    """Force against drift in one run's `storey`, from 1; by default the one that drifts most."""
    drift, force = (_one_run(response, name, "full") for name in ("drift_ratio", "storey_force"))
    if storey is None:
        storey = 1 + int(np.argmax(response.peak_drift_ratio))
    if not 1 <= storey <= drift.shape[1]:
        raise ValueError(f"storey must be from 1 to {drift.shape[1]}, got {storey}")
    figure, ax = _figure(ax, (5, 4))
    ax.plot(100 * drift[:, storey - 1], force[:, storey - 1] / 1e3, linewidth=0.7)
    ax.set(xlabel="Drift ratio (%)", ylabel=f"Force in storey {storey} (kN)")
    return figure


def plot_drift_profile(response: Response, ax: Axes | None = None) -> Figure:
    """Peak and residual drift up the building: of one run, or of a batch's runs that ended OK."""
    if not response.status.size:
        raise ValueError("there are no runs to plot")
    figure, ax = _figure(ax, (5, 4))
    storeys = response.storeys.spread(response.shape).ravel()
    shown = np.ravel(response.ok) if response.shape else np.array([True])
    levels = np.repeat(np.arange(storeys.max() + 1), 2)[1:-1]
    for colour, label, values in [
        ("C0", "Peak", response.peak_drift_ratio),
        ("C1", "Residual", response.residual_drift_ratio),
    ]:
        drift = 100 * np.reshape(values, (len(storeys), -1))[:, : storeys.max()]
        drift = np.ma.masked_array(drift, np.arange(storeys.max()) >= storeys[:, None])[shown]
        drift = drift.repeat(2, axis=1)
        if len(drift) > 1:
            some = drift[:: -(-len(drift) // _MOST_DRAWN)]
            ax.plot(some.T, levels, color=colour, alpha=0.2, linewidth=0.7)
            label += ", median"
        if len(drift):
            ax.plot(np.ma.median(drift, axis=0), levels, color=colour, linewidth=2, label=label)
    if response.shape:
        ax.set_title(f"{shown.sum():,} of {shown.size:,} runs ended OK and are shown")
    if shown.any():
        ax.legend()
    ax.set(xlabel="Drift ratio (%)", ylabel="Floor", xlim=(0, None), ylim=(0, storeys.max()))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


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


def plot_spectrum(spectrum: Spectrum, ax: Axes | None = None) -> Figure:
    """Pseudo-acceleration against period for each damping; of many motions, the median too."""
    figure, ax = _figure(ax)
    periods, damping = np.asarray(spectrum.periods), np.asarray(spectrum.damping)
    axes = [
        a
        for a in range(-periods.ndim, 0)
        if np.ptp(periods, a).any() and not np.ptp(damping, a).any()
    ]
    psa = np.asarray(spectrum.psa) / STANDARD_GRAVITY

    def as_curves(values: Any) -> np.ndarray:
        values = np.broadcast_to(values, psa.shape)
        values = np.moveaxis(values, axes[-1], -1) if axes else values[..., None]
        return values.reshape(-1, values.shape[-1])

    names = as_curves(spectrum.names.spread(psa.shape))[:, 0]
    periods, damping, psa = map(as_curves, (periods, damping, psa))
    order = np.argsort(periods[0])
    periods, psa, ratios = periods[:, order], psa[:, order], np.unique(damping[:, 0])
    marker = "o" if len(order) < 10 else None
    for index, ratio in enumerate(ratios):
        rows, percent = np.flatnonzero(damping[:, 0] == ratio), f"{100 * ratio:.3g}% damping"
        if len(psa) <= _MOST_LABELLED:
            for each in rows:
                label = ", ".join(filter(None, [literal(str(names[each])), percent]))
                ax.plot(periods[each], psa[each], marker=marker, label=label)
            continue
        some, colour = rows[:: -(-len(rows) // _MOST_DRAWN)], f"C{index}"
        ax.plot(periods[some].T, psa[some].T, color=colour, alpha=0.2, linewidth=0.7)
        label = f"Median of {len(rows):,}, {percent}"
        ax.plot(
            periods[rows[0]],
            np.median(psa[rows], 0),
            color=colour,
            linewidth=2,
            marker=marker,
            label=label,
        )
    if periods.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.set(xlabel="Period (s)", ylabel="Pseudo-acceleration (g)", ylim=(0, None))
    ax.legend(fontsize="small")
    return figure
