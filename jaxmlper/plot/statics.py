"""Figures of cyclic tests and pushovers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from _jaxquake.figures import floor_axis, gridded, legend

if TYPE_CHECKING:
    from jaxmlper.dynamics.cycling import Cycles
    from jaxmlper.dynamics.pushing import Pushover


def plot_cycles(cycles: Cycles, ax: Axes | None = None) -> Figure:
    """Force against displacement in a cyclic test."""
    axes = gridded(ax, (5, 4))
    scale, unit = (1e3, "kN") if abs(cycles.force).max() >= 1e4 else (1, "N")
    axes.plot(cycles.displacement, cycles.force / scale, linewidth=1)
    axes.set(xlabel="Displacement (m)", ylabel=f"Force ({unit})")
    return axes.figure


def plot_pushover(result: Pushover) -> Figure:
    """The capacity curve, and the drifts at its peak and at its end."""
    figure, both = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
    curve, profile = map(gridded, both)
    curve.plot(result.roof_displacement, result.base_shear / 1e3, color="0.3")
    curve.set(xlabel="Roof displacement (m)", ylabel="Base shear (kN)")
    floors = floor_axis(profile, result.drift_ratio.shape[1])
    for label, step in [("At the peak", int(result.base_shear.argmax())), ("At the end", -1)]:
        curve.plot(result.roof_displacement[step], result.base_shear[step] / 1e3, "o")
        profile.plot(100 * result.drift_ratio[step].repeat(2), floors, label=label)
    profile.set_xlabel("Drift ratio (%)")
    legend(profile)
    return figure
