"""The paper's figures 8 to 12. Each function returns a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import gridded, literal
from ffe.scores import score
from ffe.surface import Surface

Labels = tuple[str, str]


def _name_axes(ax: Any, labels: Labels, title: str) -> None:
    ax.set(xlabel=literal(labels[0], 40), ylabel=literal(labels[1], 40), title=title)


def _draw_surface(
    ax: Any, im1: Any, im2: Any, probability: Any, labels: Labels, title: str
) -> None:
    x, y = np.meshgrid(im1, im2, indexing="ij")
    ax.plot_surface(x, y, np.asarray(probability), cmap="viridis", vmin=0, vmax=1, alpha=0.85)
    _name_axes(ax, labels, title)
    ax.set(zlabel="Probability", zlim=(0, 1))
    ax.locator_params(nbins=5)
    ax.view_init(25, -130)
    ax.set_box_aspect(None, zoom=0.9)


def plot_surface(surface: Surface, labels: Labels) -> Figure:
    """Figure 8: a fitted surface and its data."""
    figure, ax = plt.subplots(
        figsize=(7, 6),
        layout="constrained",
        subplot_kw={"projection": "3d", "computed_zorder": False},
    )
    im1, im2 = (
        np.linspace(axis[0], axis[-1], 50) for axis in map(np.asarray, (surface.im1, surface.im2))
    )
    _draw_surface(
        ax, im1, im2, surface(im1[:, None], im2), labels, f"{surface.family}: {surface.scores}"
    )
    x, y = np.meshgrid(surface.im1, surface.im2, indexing="ij")
    ax.plot(
        x.ravel(),
        y.ravel(),
        np.ravel(surface.probability),
        "k.",
        markersize=4,
        zorder=9,
        label="Data",
    )
    ax.legend(loc="upper left")
    return figure


def plot_synthesis(
    im1: Any, im2: Any, synthesized: Any, curves: Sequence[Any], labels: Labels
) -> Figure:
    """Figure 9: the two boundaries, with lognormal `curves` or None, and the surface from them."""
    figure = plt.figure(figsize=(14, 4.5), layout="constrained")
    sides = zip((im1, im2), (synthesized[:, 0], synthesized[0]), curves, labels, strict=True)
    for place, (im, probability, curve, label) in enumerate(sides, 1):
        ax = gridded(figure.add_subplot(1, 3, place))
        ax.plot(im, probability, "k.", label="Boundary")
        if curve is not None:
            fine = np.linspace(im[0], im[-1], 200)
            fit = f"θ = {curve.median.item():.4g}, β = {curve.dispersion.item():.3f}"
            ax.plot(fine, np.asarray(curve.exceedance(fine))[:, 0], label=f"Lognormal: {fit}")
        _name_axes(ax, (label, "Probability"), f"{('First', 'Second')[place - 1]} hazard alone")
        ax.set_ylim(-0.02, 1.02)
        ax.legend()
    _draw_surface(
        figure.add_subplot(1, 3, 3, projection="3d"), im1, im2, synthesized, labels, "Synthesized"
    )
    return figure


def plot_contours(im1: Any, im2: Any, simulated: Any, synthesized: Any, labels: Labels) -> Figure:
    """Figure 10: two surfaces from above."""
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained", sharey=True)
    for ax, grid, title in zip(
        axes, (simulated, synthesized), ("Simulated", "Synthesized"), strict=True
    ):
        filled = ax.contourf(im1, im2, grid.T, np.linspace(0, 1, 21))
        lines = ax.contour(
            im1, im2, grid.T, np.linspace(0.1, 0.9, 9), colors="white", linewidths=0.7
        )
        ax.clabel(lines, lines.levels[::2], fontsize=8)
        _name_axes(ax, labels, title)
        ax.label_outer()
    figure.colorbar(filled, ax=axes, label="Probability", ticks=np.linspace(0, 1, 6))
    return figure


def plot_difference(im1: Any, im2: Any, simulated: Any, synthesized: Any, labels: Labels) -> Figure:
    """Figure 11: where synthesis is too high or too low, with lines at ±1 percentage point."""
    figure, ax = plt.subplots(figsize=(6.5, 4.5), layout="constrained")
    points = 100 * (synthesized - simulated).T
    most = np.ceil(max(np.abs(points).max(), 2))
    filled = ax.contourf(im1, im2, points, np.linspace(-most, most, 42), cmap="RdBu_r")
    ax.clabel(ax.contour(im1, im2, points, [-1, 1], colors="k", linewidths=0.7), fontsize=8)
    _name_axes(ax, labels, "Synthesized minus simulated")
    figure.colorbar(filled, ax=ax, label="Percentage points", ticks=np.linspace(-most, most, 5))
    return figure


def plot_agreement(simulated: Any, synthesized: dict[str, Any]) -> Figure:
    """Figure 12: each method's cells against the simulated ones."""
    ax = gridded(size=(6.5, 6))
    ax.plot([0, 1], [0, 1], "k", linewidth=0.7)
    for index, (method, grid) in enumerate(synthesized.items()):
        label = f"{method}: {score(grid, simulated)}"
        ax.plot(simulated.ravel(), grid.ravel(), ".+"[index % 2], alpha=0.7, label=label)
    ax.set(xlabel="Simulated probability", ylabel="Synthesized probability", aspect="equal")
    ax.legend(fontsize="small")
    return ax.figure
