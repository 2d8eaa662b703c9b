"""Figures of the analyses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import graded_colours, gridded, legend, plain_log_ticks

if TYPE_CHECKING:
    from jaxmlper.analysis.aftershocks import Sequences
    from jaxmlper.analysis.cloud import Cloud
    from jaxmlper.analysis.incremental import Incremental
    from jaxmlper.analysis.stripes import Stripes

_DRIFT = "Peak drift ratio (%)"
_MOST_CURVES, _MOST_POINTS = 150, 3000


def _measure(analysis: Any) -> str:
    measure = analysis.trials.measure
    return f"{measure._replace(period=float(f'{measure.period:.3g}')).name} (g)"


def _axes(analysis: Any, **settings: Any) -> Any:
    ax = gridded()
    ax.set(**{"xlabel": _DRIFT, "ylabel": _measure(analysis)} | settings)
    return ax


def _some(values: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(values))[:most]


def _points(ax: Any, drift: Any, sa_g: Any) -> None:
    drift, sa_g = (np.ravel(each) for each in np.broadcast_arrays(drift, sa_g))
    shown = _some(drift, _MOST_POINTS)
    ax.scatter(100 * drift[shown], sa_g[shown], s=12, alpha=0.5, linewidths=0, label="Survived")


def plot_stripes(analysis: Stripes) -> Figure:
    ax, drift = _axes(analysis, xscale="log"), np.asarray(analysis.drift)
    _points(ax, drift, analysis.sa_g[:, None])
    medians = np.nanmedian(drift, (0, 2))
    ax.plot(100 * medians, analysis.sa_g, "k", label="Median")
    shares = np.isinf(drift).mean((0, 2))
    top = 1.05 * analysis.sa_g[-1]
    if shares.any():
        # One label to each twentieth of the axis, so that close stripes' do not overlap.
        rows = [np.flatnonzero(shares)[0]]
        for row in np.flatnonzero(shares):
            if analysis.sa_g[row] - analysis.sa_g[rows[-1]] > top / 20:
                rows.append(row)
        right = ax.secondary_yaxis("right", ylabel="Collapsed")
        right.set_ticks(analysis.sa_g[rows], [f"{share:.0%}" for share in shares[rows]])
    ax.set_ylim(0, top)
    plain_log_ticks(ax.xaxis)
    ax.legend(loc="upper left")
    return ax.figure


def plot_incremental(analysis: Incremental) -> Figure:
    ax, sa_g = _axes(analysis), analysis.search.sa_g
    curves = np.asarray(analysis.curves).reshape(-1, len(sa_g))
    capacity, widest = (
        np.ravel(analysis.collapse.estimate),
        1.05 * curves[np.isfinite(curves)].max(),
    )
    drifts, reached = np.linspace(0, widest, 100), []
    for count, run in enumerate(_some(curves, _MOST_POINTS)):
        stood = np.isfinite(curves[run]) & (curves[run] >= 0)
        x, y = np.r_[0, curves[run, stood], widest], np.r_[0, sa_g[stood], capacity[run]]
        # The line to the collapse is level, so it starts from the last drift that stood.
        x, y = np.insert(x, -1, x[-2]), np.insert(y, -1, y[-1])
        reached.append(np.interp(drifts, np.maximum.accumulate(x), y))
        if count < _MOST_CURVES:
            ax.plot(100 * x, y, color="0.7", linewidth=0.6)
    with np.errstate(invalid="ignore"):
        low, median, high = np.nanpercentile(reached, [16, 50, 84], axis=0)
    ax.plot(100 * drifts, median, "C0", linewidth=2, label="Median")
    ax.plot(100 * drifts, np.c_[low, high], "C0--", label=["16th and 84th percentiles", "_"])
    ax.set(xlim=(0, 100 * widest), ylim=(0, 1.5 * high[np.isfinite(high)].max()))
    ax.legend(loc="upper left")
    return ax.figure


def plot_cloud(analysis: Cloud) -> Figure:
    ax, drift = _axes(analysis, xscale="log", yscale="log"), np.asarray(analysis.drift)
    _points(ax, drift, analysis.sa_g)
    intercept, slope, dispersion = analysis.regression()
    ends = np.array([analysis.sa_g.min(), analysis.sa_g.max()])
    line = 100 * np.exp(intercept) * ends**slope
    ax.plot(line, ends, "k", label="Regression, and one standard deviation")
    ax.fill_betweenx(
        ends, line / np.exp(dispersion), line * np.exp(dispersion), color="k", alpha=0.1
    )
    if (fell := analysis.sa_g[np.isinf(drift).any(0)]).size:
        place = ax.get_yaxis_transform()
        ax.scatter(
            np.ones(len(fell)),
            fell,
            marker=">",
            color="C3",
            transform=place,
            clip_on=False,
            label="Collapsed",
        )
    plain_log_ticks(ax.xaxis)
    plain_log_ticks(ax.yaxis)
    ax.legend(loc="upper left")
    return ax.figure


def plot_sequences(analysis: Sequences, drift_limit: float | None) -> Figure:
    what = "collapse" if drift_limit is None else f"{100 * drift_limit:g}% drift"
    ax = _axes(analysis, xlabel=f"Aftershock {_measure(analysis)}", ylim=(-0.02, 1.02))
    ax.set_ylabel(f"Probability of {what}")
    shares = analysis.probability(drift_limit)[..., 0]
    colours = graded_colours(len(shares))
    for sa_g, share, colour in zip(analysis.mainshock_g, shares, colours, strict=True):
        ax.plot(analysis.aftershock_g, share, "o-", color=colour, markersize=3, label=f"{sa_g:.3g}")
    legend(ax, "Mainshock (g)")
    return ax.figure
