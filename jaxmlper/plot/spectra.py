"""Figures of spectra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import (
    faint_lines,
    graded_colours,
    gridded,
    legend,
    literal,
    plain_log_ticks,
)
from jaxmlper.arrays import STANDARD_GRAVITY
from jaxmlper.batches import Labels

if TYPE_CHECKING:
    from jaxmlper.dynamics.inelastic_spectra import InelasticSpectrum
    from jaxmlper.motions.rotated import RotatedSpectrum
    from jaxmlper.motions.scaling import ScaledSuite
    from jaxmlper.motions.spectra import Spectrum

_MOST_LABELLED = 6
_PSA = "Pseudo-acceleration (g)"


def plot_spectrum(spectrum: Spectrum, ax: Any = None) -> Figure:
    """Pseudo-acceleration against period for each damping; of many motions, the median too."""
    kinds, psa = _damping_labels(spectrum.damping), _in_g(spectrum.psa)
    return _against_period(ax, spectrum.names, spectrum.periods, kinds, psa, _PSA)


def plot_rotated_spectrum(spectrum: RotatedSpectrum, ax: Any = None) -> Figure:
    """RotD50 and RotD100 against period."""
    psa = _in_g([spectrum.rotd50, spectrum.rotd100])
    measures = np.reshape(["RotD50, ", "RotD100, "], (2,) + (1,) * (psa.ndim - 1))
    kinds = np.char.add(measures, _damping_labels(spectrum.damping))
    return _against_period(ax, spectrum.names, spectrum.periods, kinds, psa, _PSA)


def plot_inelastic_spectrum(spectrum: InelasticSpectrum, ax: Any = None) -> Figure:
    """Strength at constant ductility, or ductility at constant strength, against period."""
    held, target = spectrum.held, np.asarray(spectrum.target)
    pattern = {"ductility": "μ = %.3g, ", "strength_ratio": "R = %.3g, "}.get(held, "%.3g g, ")
    kinds = np.char.add(np.char.mod(pattern, target), _damping_labels(spectrum.damping))
    values, label = np.asarray(spectrum.ductility), "Ductility"
    if held == "ductility":
        values, label = _in_g(spectrum.yield_accel), "Yield strength over weight"
    figure = _against_period(ax, spectrum.names, spectrum.periods, kinds, values, label)
    ax = ax or figure.axes[0]
    if held != "ductility" and np.isfinite(values).any():
        ax.autoscale(axis="y")
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    if missing := np.sum(~np.isfinite(values)):
        gaps = f"{missing:,} of {values.size:,} collapsed or failed, and leave gaps"
        ax.set_title(f"{ax.get_title()}\n{gaps}".strip(), fontsize="medium")
    return ax.figure


def plot_scaled_suite(suite: ScaledSuite, ax: Any = None) -> Figure:
    """The scaled spectra, their mean and the target."""
    ax = gridded(ax)
    order = np.argsort(np.asarray(suite.periods))
    periods, target = np.asarray(suite.periods)[order], _in_g(suite.target)[order]
    psa, marker = _in_g(suite.psa)[..., order], "o" if len(order) < 10 else None
    mean = psa.reshape(-1, len(order)).mean(axis=0)
    ax.plot(periods, target, "k--", marker=marker, label="Target", zorder=3)
    ax.plot(periods, mean, "C0", marker=marker, label="Mean", zorder=3)
    names = Labels.of(suite.names.spread(suite.factors.shape)[..., None])
    _against_period(ax, names, periods, np.array("scaled"), psa, _PSA)
    return ax.figure


def _in_g(accel: Any) -> np.ndarray:
    return np.asarray(accel) / STANDARD_GRAVITY


def _damping_labels(damping: Any) -> np.ndarray:
    return np.char.mod("%.3g%% damping", 100 * np.asarray(damping))


def _against_period(
    ax: Any, motions: Labels, periods: Any, kinds: np.ndarray, values: Any, ylabel: str
) -> Figure:
    """A curve per motion and kind; of many, each kind's median too. All broadcast to `values`."""
    alone, ax = ax is None, gridded(ax)
    periods, shape = np.asarray(periods), values.shape
    kinds = np.broadcast_to(kinds, np.broadcast_shapes(kinds.shape, periods.shape))
    axes = [
        a
        for a in range(-periods.ndim, 0)
        if np.ptp(periods, a).any() and (kinds == kinds.take([0], a)).all()
    ]

    def as_curves(values: Any) -> np.ndarray:
        values = np.broadcast_to(values, shape)
        values = np.moveaxis(values, axes[-1], -1) if axes else values[..., None]
        return values.reshape(-1, values.shape[-1])

    names, kinds = as_curves(motions.spread(shape))[:, 0], as_curves(kinds)[:, 0]
    periods, values = as_curves(periods), as_curves(values)
    order = np.argsort(periods[0])
    periods, values = periods[:, order], values[:, order]
    marker = "o" if len(order) < 10 else None
    rows_of = {kind: np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds)}
    earlier = len(ax.get_legend_handles_labels()[1])
    curves = []
    if len(values) <= _MOST_LABELLED or len(values) == len(rows_of):
        curves = [(literal(names[row]), kinds[row], row, values[row]) for row in range(len(values))]
    else:
        for index, (kind, rows) in enumerate(rows_of.items()):
            faint_lines(ax, periods[rows], values[rows], _colour(index, len(rows_of), earlier))
            curves.append(
                (f"Median of {len(rows):,}", kind, int(rows[0]), np.median(values[rows], 0))
            )
    # In a figure of its own, what all curves share goes in the title.
    parts = [[name, *kind.split(", ")] for name, kind, *_ in curves]
    shared = [part for part in parts[0] if alone and all(part in each for each in parts)]
    for index, ((*_, row, curve), own) in enumerate(zip(curves, parts, strict=True)):
        label = ", ".join(part for part in own if part and part not in shared)
        style = {"color": _colour(index, len(curves), earlier), "marker": marker}
        ax.plot(periods[row], curve, linewidth=1.8, label=label, **style)
    if alone:
        ax.set_title(", ".join(filter(None, shared)), fontsize="medium")
    if periods.min() > 0:
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis)
    ax.set(xlabel="Period (s)", ylabel=ylabel, ylim=(0, None))
    legend(ax)
    return ax.figure


def _colour(index: int, count: int, earlier: int) -> Any:
    return f"C{earlier + index}" if count <= _MOST_LABELLED else graded_colours(count)[index]
