"""The paper's figures. Each function returns a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from _jaxquake.figures import gridded, literal
from jaxmlper.mlper import paper
from jaxmlper.mlper.architecture import DT
from jaxmlper.mlper.dataset import Signals
from jaxmlper.mlper.spectrogram import BLACK_DB, HOP, WHITE_DB, Spectrogram

if TYPE_CHECKING:
    import pandas as pd

    from jaxmlper.mlper.evaluation import Evaluation

_MOST_ROWS, _MOST_TICKS = 12, 16
_ZOOM_SECONDS = 4.0


def plot_losses(losses: pd.DataFrame) -> Figure:
    """Training and validation loss against the step, from `Run.losses`."""
    ax = gridded()
    smooth = losses["loss"].rolling(max(1, len(losses) // 50), min_periods=1).mean()
    ax.plot(losses["loss"], color="C0", alpha=0.2, linewidth=0.5)
    ax.plot(smooth, color="C0", label="Training, running mean")
    ax.plot(losses["validation loss"].dropna(), "o-", color="C1", markersize=3, label="Validation")
    ax.set(xlabel="Step", ylabel="Loss", xlim=(0, None))
    ax.legend()
    return ax.figure


def plot_scores(evaluation: Evaluation, by: str) -> Figure:
    """Each metric's mean against a column, for every method, with the paper's overall figure."""
    means, names = evaluation.by(by), evaluation.metrics
    figure, grid = plt.subplots(3, 4, figsize=(14, 9), layout="constrained")
    for ax, name in zip(grid.flat, names, strict=False):
        for method in evaluation.table["method"].unique():
            values = means.loc[method, name]
            if by == "motion":
                labels = [literal(each.split(", ")[-1], 16) for each in values.index]
                ax.plot(range(len(values)), values, "o", label=method)
                step = -(-len(labels) // _MOST_TICKS)
                ax.set_xticks(range(0, len(labels), step), labels[::step], rotation=90)
                ax.set_xlim(-0.5, len(values) - 0.5)
            else:
                ax.plot(values, ".-", label=method)
                ax.set_xlabel(by[0].upper() + by[1:])
        if name in paper.SCORES:
            ax.axhline(paper.SCORES[name], color="k", linestyle="--", label="paper, overall")
        if name.startswith("MAPE"):
            ax.set_ylim(bottom=0)
        ax.set_title(name, fontsize="medium")
        gridded(ax)
    grid.flat[-1].axis("off")
    grid.flat[-1].legend(*grid.flat[0].get_legend_handles_labels(), loc="center")
    figure.suptitle(evaluation.title)
    return figure


def plot_spectrograms(sample: Signals, predicted: Any, transform: Spectrogram) -> Figure:
    """One sample's inputs and target as the network sees them, and the images that it gave."""
    rows = {
        "Ambient": transform.images(sample.ambient),
        "Earthquake": transform.images(sample.earthquake),
        "Response": transform.images(sample.response),
        "Predicted": predicted,
    }
    figure, grid = plt.subplots(
        4, 2, figsize=(12, 8), sharex=True, sharey=True, layout="constrained"
    )
    scales = [("magnitude (dB)", BLACK_DB, WHITE_DB), ("phase (deg)", -180, 180)]
    for channel, (label, black, white) in enumerate(scales):
        for ax, (name, images) in zip(grid[:, channel], rows.items(), strict=True):
            values = black + (white - black) * np.asarray(images)[..., channel]
            extent = (0, values.shape[1] * HOP * DT, 0, 0.5 / DT)
            shown = ax.imshow(
                values, "gray", vmin=black, vmax=white, origin="lower", extent=extent, aspect="auto"
            )
            ax.set(title=f"{name}, {label}", xlabel="Time (s)", ylabel="Frequency (Hz)")
            ax.label_outer()
        figure.colorbar(shown, ax=grid[:, channel])
    return figure


def plot_predictions(true: np.ndarray, predicted: np.ndarray, names: Sequence[str]) -> Figure:
    """Simulated and predicted histories, one row each, with a closer look at the peak."""
    count = min(len(true), _MOST_ROWS)
    figure, grid = plt.subplots(
        count,
        2,
        figsize=(12, 1 + 1.5 * count),
        width_ratios=[2, 1],
        squeeze=False,
        layout="constrained",
    )
    time = DT * np.arange(true.shape[-1])
    for row, (whole, close) in enumerate(grid):
        near = np.abs(time - time[np.abs(true[row]).argmax()]) <= _ZOOM_SECONDS / 2
        for ax, shown in [(whole, time >= 0), (close, near)]:
            ax.plot(time[shown], true[row, shown], color="0.3", linewidth=0.7, label="Simulated")
            ax.plot(time[shown], predicted[row, shown], color="C1", linewidth=0.7, label="Network")
            ax.margins(x=0)
        whole.set_title(literal(names[row]), loc="left", fontsize="medium")
    grid[0, 1].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    figure.supxlabel("Time (s)")
    figure.supylabel("Roof acceleration (m/s²)")
    return figure
