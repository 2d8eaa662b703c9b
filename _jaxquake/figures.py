"""What the three packages' figures share: axes, ticks, legends and users' text."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator

# A legend of more rows than this, or of longer labels, would hide the curves.
_LEGEND_ROWS, _LEGEND_CHARACTERS = 6, 40


def gridded(ax: Any = None, size: tuple[float, float] = (6.5, 4.2)) -> Any:
    """These axes, or those of a new figure, with a light grid."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.grid(alpha=0.3)
    return ax


def literal(text: Any, most: int = 60) -> str:
    """A user's text, which Matplotlib must neither read as mathematics nor hide from a legend.

    A long one loses its middle, since files' names tend to differ at their ends.
    """
    text = " ".join(str(text).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def graded_colours(count: int) -> np.ndarray:
    """From light to dark, for curves that have an order."""
    return plt.colormaps["viridis_r"](np.linspace(0.2, 1, count) if count > 1 else [0.7])


def faint_lines(ax: Any, x: Any, y: Any, colour: Any) -> None:
    """The background of a median: up to 200 of `[line, point]`, fainter the more there are."""
    count = len(x if np.ndim(x) == 2 else y)
    x, y = (each[:: -(-count // 200)].T if np.ndim(each) == 2 else each for each in (x, y))
    ax.plot(x, y, color=colour, alpha=np.clip(1.5 / np.sqrt(count), 0.15, 0.5), linewidth=0.7)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.1, 0.2, 0.5, 1, or as its span allows. Call it after drawing."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    if decades < 0.7:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def legend(ax: Any, title: str | None = None, beside: bool = False) -> None:
    """Inside the axes if it is small. Otherwise beside them, or under them if it is wide.

    Of more than 20 curves, whose colours are graded, it names an even selection.
    """
    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "labelspacing": 0.3}
    if max(map(len, labels)) > _LEGEND_CHARACTERS:
        style |= {"loc": "upper center", "bbox_to_anchor": (0.5, -0.18)}
    elif beside or len(labels) > _LEGEND_ROWS:
        style |= {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    else:
        style |= {"loc": "best"}  # by default, Matplotlib would warn if finding it is slow
    step = -(-len(labels) // 20)
    ax.legend(handles[::step], labels[::step], title=title, **style)


def floor_axis(ax: Any, storeys: int) -> np.ndarray:
    """Put the floors on the y axis. Returns the y of values per storey, each repeated twice."""
    ax.set(ylabel="Floor", ylim=(0, storeys))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return np.repeat(np.arange(storeys + 1), 2)[1:-1]
