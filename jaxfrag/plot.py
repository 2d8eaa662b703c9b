"""Figures of curves, scores and transfers. Each function returns a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import graded_colours, gridded, legend, literal, plain_log_ticks
from jaxfrag.inputs import Inputs, group_label
from jaxfrag.model import AbstractFragility
from jaxfrag.names import Names
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.restating import outline
from jaxfrag.scores import binned
from jaxfrag.sources import aligned

if TYPE_CHECKING:
    import pandas as pd

    from jaxfrag.comparison import Comparison

_MOST_BARS = 25


def _state_label(names: Names, state: int) -> str:
    return f"≥ {literal(names.states[state], 24)}" if names.states else f"State ≥ {state}"


def plot_observations(observed: Observations, ax: Any = None, labelled: bool = True) -> Figure:
    """Shares in bins of intensity, with areas that follow their counts; or two hazards' rows."""
    ax, names, k = gridded(ax), observed.names, observed.n_states - 1
    if observed.hazards == 2:
        shown = observed[:: -(-len(observed) // 3000)]
        for state, colour in enumerate(["0.7", *graded_colours(k)]):
            label = literal(names.states[state], 24) if names.states else f"State {state}"
            ax.scatter(*shown.im[shown.state == state].T, s=12, color=colour, label=label)
        ax.set(xlabel=literal(names.axis_label(0)), ylabel=literal(names.axis_label(1)))
    else:
        reached = observed.state[:, None] > np.arange(k)
        bins = binned(np.tile(observed.im[:, None], k), reached, observed.count, "im")
        for (state, rows), colour in zip(bins.groupby("state"), graded_colours(k), strict=True):
            area = 8 + 32 * rows["count"] / bins["count"].max()
            label = _state_label(names, state) if labelled else ""
            ax.scatter(
                rows.im, rows.observed, area, color=colour, label=label, clip_on=False, zorder=3
            )
        ax.set(xlabel=literal(names.axis_label()), ylabel="Probability of exceedance", ylim=(0, 1))
    if labelled:
        legend(ax, beside=observed.hazards == 2)
    return ax.figure


def plot_curves(
    model: AbstractFragility,
    observed: Observations | None = None,
    group: Any = None,
    covariates: Any = None,
    level: float = 0.9,
    ax: Any = None,
) -> Figure:
    """Covariates that are not given are held at their mean in `observed`."""
    alone = ax is None and observed is None
    ax, title = gridded(ax), [] if group is None else [f"group {group}"]
    if observed is not None:
        observed = aligned(observed, {"the model": model})
        covariates = observed.mean_covariates | dict(covariates or {})
        if group is not None:
            observed = observed.by_group().get(group_label(group), observed)
        plot_observations(observed, ax, labelled=model.hazards == 2)
    fixed = model.at(group, covariates)
    title += [f"{name} = {float(np.ravel(covariates[name])[0]):.3g}" for name in model.needs]
    if observed is not None and observed.im.any():
        reach = (1.5 if model.hazards == 1 else 1.05) * observed.inputs.im.max(0)
    elif model.hazards == 1:
        reach = np.quantile(outline(fixed).im, [0.75])
    else:
        along = [outline(fixed, Inputs(axis[None], {})).im.max(1) for axis in np.eye(2)]
        reach = np.array([np.quantile(im, 0.75) for im in along])
    names, colours = model.names, graded_colours(model.n_states - 1)
    if model.hazards == 2:
        x, y = np.meshgrid(*(np.linspace(0, max(end, 1e-9), 60) for end in reach))
        top = fixed.exceedance(np.stack([x, y], -1))[..., -1]
        ax.clabel(ax.contour(x, y, top, [0.1, 0.25, 0.5, 0.75, 0.9], colors="k", linewidths=1))
        ax.set(xlabel=literal(names.axis_label(0)), ylabel=literal(names.axis_label(1)))
        title.insert(0, f"P({_state_label(names, model.n_states - 1)})")
    else:
        im = reach[0] * np.linspace(0, 1, 200) ** 1.5
        # Curves far apart would leave the first one hidden against the axis.
        if alone and fixed.exceedance(0.02 * reach[:1])[0, 0] > 0.5:
            rising = outline(fixed).im
            im = np.geomspace(rising.min(), rising.max(), 200)
            ax.set_xscale("log")
        curves = fixed.exceedance(im)
        band = fixed.interval(im, level) if fixed.has_interval else None
        for k, colour in enumerate(colours):
            ax.plot(im, curves[:, k], color=colour, label=_state_label(names, k + 1))
            if band:
                ax.fill_between(im, band[0][:, k], band[1][:, k], color=colour, alpha=0.15, lw=0)
        ax.set(xlabel=literal(names.axis_label()), ylabel="Probability of exceedance")
        if observed is not None:
            ax.scatter([], [], 20, color="0.4", label="Observed, in bins")
        ax.set(xlim=(im[0], im[-1]), ylim=(0, 1))
        if im[0]:
            plain_log_ticks(ax.xaxis)
        legend(ax, f"With {level:.0%} bands" if band else None)
    if group is None and getattr(model, "groups", None):
        pooled = isinstance(model.model, ParametricFragility)  # type: ignore[attr-defined]
        title.append("for all groups together" if pooled else "for a new group")
    ax.set_title(", ".join(map(literal, title)), fontsize="medium")
    return ax.figure


def plot_calibration(calibration: pd.DataFrame, ax: Any = None) -> Figure:
    """Observed against predicted exceedance, with 95% Wilson intervals for independent rows."""
    ax, states = gridded(ax, (4.8, 4.6)), calibration.groupby("state")
    ax.plot([0, 1], [0, 1], color="0.5", linestyle="--", linewidth=1)
    for (state, rows), colour in zip(states, graded_colours(len(states)), strict=True):
        share, pull = rows.observed, 1.96**2 / rows["count"]
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * (share * (1 - share)).clip(0) + pull**2 / 4) / (1 + pull)
        ax.vlines(rows.predicted, centre - reach, centre + reach, color=colour, alpha=0.5)
        ax.plot(rows.predicted, share, "o", color=colour, label=f"State ≥ {state}", clip_on=False)
    ax.set(xlabel="Predicted probability", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
    legend(ax)
    return ax.figure


def _bars(values: Mapping[str, float], label: str, pattern: str, ax: Any) -> Figure:
    names = [literal(name, 32) for name in values]
    ax = gridded(ax, (5.5 + 0.08 * max(map(len, names)), 1.2 + 0.28 * len(names)))
    ax.grid(False)
    ax.bar_label(ax.barh(range(len(names)), list(values.values())), fmt=pattern, padding=3)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel=label, xlim=(0, 1.18 * max(values.values())), ylim=(len(names) - 0.4, -0.6))
    return ax.figure


def plot_weights(weights: Mapping[str, float], label: str, ax: Any = None) -> Figure:
    heaviest = sorted(weights.items(), key=lambda item: -item[1])[:_MOST_BARS]
    if len(heaviest) < len(weights):
        label += f"\n(the highest {len(heaviest)} of {len(weights):,})"
    return _bars(dict(heaviest), label, "{:.2f}", ax)


def plot_funnel(funnel: Mapping[str, float], ax: Any = None) -> Figure:
    return _bars(funnel, "Source structures kept", "{:,.0f}", ax)


def plot_comparison(comparison: Comparison) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4.4), layout="constrained")
    losses = comparison.to_frame()["log_loss"]
    _bars(losses.to_dict(), "Held-out log-loss (lower is better)", "{:.3f}", left)
    comparison[losses.idxmin()].plot(right)
    right.set_title(f"Calibration of {literal(losses.idxmin())}", fontsize="medium")
    return figure


def plot_learning_curve(runs: pd.DataFrame, score: str, ax: Any = None) -> Figure:
    ax = gridded(ax, (7.5, 4.2))
    for method, rows in runs.groupby("method", sort=False):
        means = rows.groupby("size")[score].mean()
        ax.plot(means.index, means, "o-", markersize=4, label=literal(method, 24))
    ax.set(xlabel="Training structures", ylabel=f"Held-out {score.replace('_', '-')}", xscale="log")
    ax.set_xticks(means.index, map(str, means.index))
    ax.minorticks_off()
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax.figure
