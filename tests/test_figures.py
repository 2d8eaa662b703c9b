"""Figures stay readable with awkward names, ranges and numbers of curves."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxfrag as jf
from _jaxquake.figures import gridded, legend, literal, plain_log_ticks


@pytest.fixture
def ax():
    yield gridded()
    plt.close("all")


def test_a_long_name_keeps_both_ends():
    shown = literal("_RSN6" + "x" * 200 + "$180.AT2")
    assert shown.startswith(" _RSN6") and shown.endswith(r"\$180.AT2") and len(shown) < 65


@pytest.mark.parametrize("limits", [(0.8, 1.3), (0.15, 5), (0.002, 1.5), (1e-4, 100)])
def test_logarithmic_ticks_are_plain_and_apart(ax, limits):
    ax.set(xscale="log", xlim=limits)
    plain_log_ticks(ax.xaxis)
    ax.figure.draw_without_rendering()
    labels = [each for each in ax.get_xticklabels(which="both") if each.get_text()]
    boxes = [
        each.get_window_extent()
        for each in labels
        if limits[0] <= float(each.get_text().replace("−", "-")) <= limits[1]
    ]
    assert len(boxes) >= 3 and all(a.x1 < b.x0 for a, b in itertools.pairwise(boxes))


@pytest.mark.parametrize("count, name", [(60, "curve"), (3, "a long name " * 5)])
def test_a_large_legend_is_in_the_figure_and_off_the_curves(ax, count, name):
    for number in range(count):
        ax.plot([0, number], label=f"{name} {number}")
    legend(ax)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox) and all(ax.figure.bbox.contains(*p) for p in box.corners())


def test_curves_far_apart_are_drawn_on_a_logarithmic_axis(ax):
    (axes,) = jf.LognormalFragility([0.01, 8.0], 0.5).plot().axes
    assert axes.get_xscale() == "log"
    assert all(np.ptp(line.get_ydata()) > 0.9 for line in axes.lines)
