"""A trained network's scores, beside two baselines and the paper's figures."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from jaxmlper.mlper import paper
from jaxmlper.mlper.architecture import DT
from jaxmlper.mlper.baselines import one_oscillator
from jaxmlper.mlper.dataset import Dataset, Signals
from jaxmlper.mlper.metrics import scores
from jaxmlper.mlper.predictor import Predictor
from jaxmlper.mlper.training import require_length

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Part = Literal["validation", "training", "all"]
_AT_ONCE = 510


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores per sample and method.

    Attributes:
        title: Which samples were scored.
        table: One row per method and sample, with the catalogue's columns and the `metrics`.
        metrics: The names of the scores' columns.
    """

    title: str
    table: pd.DataFrame
    metrics: list[str]

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def summary(self) -> pd.DataFrame:
        """Each method's mean scores, beside those that the paper reports for its own split."""
        means = self.table.groupby("method", sort=False)[self.metrics].mean().T
        return means.assign(**{"reported by the paper": pd.Series(paper.SCORES)})

    def by(self, column: str) -> pd.DataFrame:
        """Mean scores for each `"frequency (Hz)"`, `"motion"` or `"storeys"`."""
        return self.table.groupby(["method", column])[self.metrics].mean()

    def plot(self, by: str = "frequency (Hz)") -> Figure:
        """Each score against a column of the table."""
        from jaxmlper.mlper.plot import plot_scores

        return plot_scores(self, by)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.summary().to_string(float_format='%.1f', na_rep='')}"


def chosen_samples(predictor: Predictor, data: Dataset, part: Part) -> np.ndarray:
    if part not in ("validation", "training", "all"):
        raise ValueError(f"part must be 'validation', 'training' or 'all', got {part!r}")
    recipe, settings = predictor.recipe, predictor.run.settings()
    require_length(data.catalogue.samples, recipe.architecture, "each series of the data set")
    if part == "all":
        return np.arange(len(data))
    if (settings["data"], settings["events"]) != (data.catalogue.fingerprint, data.catalogue.event):
        raise ValueError(
            f"{predictor.run.folder} was trained on another data set, so this one has no {part} "
            "part: give that data set, or score the part 'all'"
        )
    return getattr(data.catalogue.split(recipe.split, recipe.seed), part)


def evaluate(
    trained: Predictor | str | os.PathLike[str],
    data: Dataset,
    part: Part = "validation",
    progress: bool = True,
) -> Evaluation:
    """Score a run's last checkpoint, the ground motion itself, and one oscillator.

    Args:
        trained: A run's folder, or its `Predictor`.
        data: The data set that it was trained on, or with `part="all"` any other.
        part: Of the split that the run was trained with.
        progress: Whether to show a bar.
    """
    predictor = trained if isinstance(trained, Predictor) else Predictor(trained)
    return scored(predictor, data, part, progress, lambda _, compute: compute())


def scored(
    predictor: Predictor, data: Dataset, part: Part, progress: bool, kept: Callable[..., Any]
) -> Evaluation:
    """`kept(key, compute)` gives each batch's scores, and may have them from an earlier run."""
    numbers = chosen_samples(predictor, data, part)
    methods: dict[str, Callable[[Signals], np.ndarray]] = {
        "network": lambda x: np.asarray(predictor.roof_accel(x.ambient, x.earthquake)),
        "ground motion": lambda x: x.earthquake,
        "one oscillator": lambda x: one_oscillator(x.ambient, x.earthquake, DT),
    }

    def score(name: str, signals: Signals) -> dict[str, Any]:
        return scores(signals.response, methods[name](signals), DT)

    described, tables = data.catalogue.to_frame(), []
    size = min(_AT_ONCE, len(numbers))
    for start in tqdm(range(0, len(numbers), size), unit="batch", disable=not progress):
        chunk = numbers[start : start + size]
        signals = data[np.resize(chunk, size)]
        for name in methods:
            found = kept([start, name], partial(score, name, signals))
            found = {metric: values[: len(chunk)] for metric, values in found.items()}
            tables.append(described.loc[chunk].reset_index().assign(method=name, **found))
    whose = "" if part == "all" else f" of the {predictor.recipe.split} split's {part} part"
    title = f"{len(numbers):,} simulated samples{whose}, step {predictor.step:,}"
    return Evaluation(title, pd.concat(tables, ignore_index=True), list(found))
