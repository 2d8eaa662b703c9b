"""Figures of curves, scores and transfers. Each function returns a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from jaxfrag.inputs import Inputs, group_label
from jaxfrag.model import AbstractFragility
from jaxfrag.names import Names
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.scores import binned
from jaxfrag.sources import aligned, outline

if TYPE_CHECKING:
    import pandas as pd

    from jaxfrag.comparison import Comparison

_MOST_BARS = 25


def _axes(ax: Any, size: tuple[float, float] = (6.5, 4.2)) -> Any:
    return plt.figure(figsize=size, layout="constrained").add_subplot() if ax is None else ax


def _plain(text: Any) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return str(text)[:60].replace("$", r"\$")


def _colours(count: int) -> np.ndarray:
    return plt.colormaps["viridis_r"](np.linspace(0.25, 1, count) if count > 1 else [0.7])


def _state_label(names: Names, state: int) -> str:
    return f"≥ {_plain(names.states[state])}" if names.states else f"State ≥ {state}"


def plot_observations(observed: Observations, ax: Any = None, labelled: bool = True) -> Figure:
    """Shares in bins of intensity, with areas that follow their counts; or two hazards' rows."""
    ax, names, k = _axes(ax), observed.names, observed.n_states - 1
    if observed.hazards == 2:
        shown = observed[:: -(-len(observed) // 3000)]
        for state, colour in enumerate(["0.7", *_colours(k)]):
            label = _plain(names.states[state]) if names.states else f"State {state}"
            ax.scatter(*shown.im[shown.state == state].T, s=12, color=colour, label=label)
        ax.set(xlabel=_plain(names.axis_label(0)), ylabel=_plain(names.axis_label(1)))
    else:
        reached = observed.state[:, None] > np.arange(k)
        bins = binned(np.tile(observed.im[:, None], k), reached, observed.count, "im")
        for (state, rows), colour in zip(bins.groupby("state"), _colours(k), strict=True):
            area = 8 + 32 * rows["count"] / bins["count"].max()
            label = _state_label(names, state) if labelled else ""
            ax.scatter(
                rows.im, rows.observed, area, color=colour, label=label, clip_on=False, zorder=3
            )
        ax.set(xlabel=_plain(names.axis_label()), ylabel="Probability of exceedance", ylim=(0, 1))
    if labelled:
        ax.legend()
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
    ax, title = _axes(ax), [] if group is None else [f"group {group}"]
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
    names, colours = model.names, _colours(model.n_states - 1)
    if model.hazards == 2:
        x, y = np.meshgrid(*(np.linspace(0, max(end, 1e-9), 60) for end in reach))
        top = fixed.exceedance(np.stack([x, y], -1))[..., -1]
        ax.clabel(ax.contour(x, y, top, [0.1, 0.25, 0.5, 0.75, 0.9], colors="k", linewidths=1))
        ax.set(xlabel=_plain(names.axis_label(0)), ylabel=_plain(names.axis_label(1)))
        title.insert(0, f"P({_state_label(names, model.n_states - 1)})")
    else:
        im = reach[0] * np.linspace(0, 1, 200) ** 1.5
        curves = fixed.exceedance(im)
        band = fixed.interval(im, level) if fixed.has_interval else None
        for k, colour in enumerate(colours):
            ax.plot(im, curves[:, k], color=colour, label=_state_label(names, k + 1))
            if band:
                ax.fill_between(im, band[0][:, k], band[1][:, k], color=colour, alpha=0.15, lw=0)
        ax.set(xlabel=_plain(names.axis_label()), ylabel="Probability of exceedance")
        ax.set(xlim=(0, im[-1]), ylim=(0, 1))
        ax.legend(title=f"With {level:.0%} bands" if band else None, loc="upper left")
    if group is None and getattr(model, "groups", None):
        pooled = isinstance(model.model, ParametricFragility)  # type: ignore[attr-defined]
        title.append("all groups together" if pooled else "a new group")
    ax.set_title(", ".join(map(_plain, title)), fontsize="medium")
    ax.grid(alpha=0.3)
    return ax.figure


def plot_calibration(calibration: pd.DataFrame, ax: Any = None) -> Figure:
    """Observed against predicted exceedance, with 95% Wilson intervals for independent rows."""
    ax, states = _axes(ax, (4.8, 4.6)), calibration.groupby("state")
    ax.plot([0, 1], [0, 1], color="0.5", linestyle="--", linewidth=1)
    for (state, rows), colour in zip(states, _colours(len(states)), strict=True):
        share, pull = rows.observed, 1.96**2 / rows["count"]
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * (share * (1 - share)).clip(0) + pull**2 / 4) / (1 + pull)
        ax.vlines(rows.predicted, centre - reach, centre + reach, color=colour, alpha=0.5)
        ax.plot(rows.predicted, share, "o", color=colour, label=f"State ≥ {state}", clip_on=False)
    ax.set(xlabel="Predicted probability", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
    ax.legend(loc="lower right")
    return ax.figure


def _bars(values: Mapping[str, float], label: str, pattern: str, ax: Any) -> Figure:
    ax = _axes(ax, (6.5, 1.2 + 0.32 * len(values)))
    ax.bar_label(ax.barh(range(len(values)), list(values.values())), fmt=pattern, padding=3)
    ax.set_yticks(range(len(values)), [_plain(name) for name in values])
    ax.set(xlabel=label, xlim=(0, 1.18 * max(values.values())))
    ax.invert_yaxis()
    return ax.figure


def plot_weights(weights: Mapping[str, float], label: str, ax: Any = None) -> Figure:
    heaviest = sorted(weights.items(), key=lambda item: -item[1])[:_MOST_BARS]
    return _bars(dict(heaviest), label, "{:.2f}", ax)


def plot_funnel(funnel: Mapping[str, float], ax: Any = None) -> Figure:
    return _bars(funnel, "Source structures kept", "{:,.0f}", ax)


def plot_comparison(comparison: Comparison) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4.4), layout="constrained")
    losses = comparison.to_frame()["log_loss"]
    _bars(losses.to_dict(), "Held-out log-loss (lower is better)", "{:.3f}", left)
    comparison[losses.idxmin()].plot(right)
    right.set_title(f"Calibration of {_plain(losses.idxmin())}", fontsize="medium")
    return figure


def plot_learning_curve(runs: pd.DataFrame, score: str, ax: Any = None) -> Figure:
    ax = _axes(ax, (7.5, 4.2))
    for method, rows in runs.groupby("method", sort=False):
        means = rows.groupby("size")[score].mean()
        ax.plot(means.index, means, "o-", markersize=4, label=" " + _plain(method))
    ax.set(xlabel="Training structures", ylabel=f"Held-out {score.replace('_', '-')}", xscale="log")
    ax.set_xticks(means.index, map(str, means.index))
    ax.minorticks_off()
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    ax.grid(alpha=0.3)
    return ax.figure
