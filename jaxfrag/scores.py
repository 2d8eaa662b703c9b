"""How well predicted probabilities match observed damage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxfrag.model import AbstractFragility
from jaxfrag.observations import Observations
from jaxfrag.sources import aligned

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LEAST_PROBABILITY = 1e-15
_RESAMPLES = 400
_BINS = 10


def _precision_recall_f1(confusion: np.ndarray) -> np.ndarray:
    """`[3, states]`, with zero for a state that is never predicted or never seen."""
    hits, predicted, seen = np.diag(confusion), confusion.sum(0), confusion.sum(1)
    wholes = np.array([predicted, seen, (predicted + seen) / 2])
    return hits / np.where(wholes > 0, wholes, 1)


def weighted_f1(confusion: np.ndarray) -> float:
    return float(np.average(_precision_recall_f1(confusion)[2], weights=confusion.sum(1)))


class _Ranking:
    """The AUC of every threshold together."""

    def __init__(self, exceedance: np.ndarray, state: np.ndarray) -> None:
        ranks = [np.unique(column, return_inverse=True)[1] for column in exceedance.T]
        self.cells = [(2 * rank + (state > k), rank.max() + 1) for k, rank in enumerate(ranks)]

    def auc(self, count: np.ndarray) -> float:
        ordered = pairs = 0.0
        for cell, ranks in self.cells:
            below, above = np.bincount(cell, count, 2 * ranks).reshape(-1, 2).T
            ordered += float(above @ (np.cumsum(below) - below / 2))
            pairs += above.sum() * below.sum()
        return ordered / pairs if pairs else np.nan


def exceedances(probabilities: np.ndarray) -> np.ndarray:
    return np.cumsum(probabilities[:, :0:-1], 1)[:, ::-1]


@dataclass(frozen=True, repr=False)
class Scores:
    """Means over structures. For more than two states:

    - `brier` and `auc` are taken over all thresholds of damage;
    - `precision`, `recall` and `f1`, of the likeliest state, are means over the damaged states
      that are seen or predicted. `confusion` is `[observed, predicted]`.

    `auc_interval` is a 95% bootstrap interval, by group where there are at least five.
    `calibration` has the mean predicted and observed exceedance in bins, for each state.
    """

    log_loss: float
    brier: float
    auc: float
    auc_interval: tuple[float, float]
    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: np.ndarray
    calibration: pd.DataFrame

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        observed: Observations,
        ranked_by: np.ndarray | None = None,
        seed: int = 0,
        resamples: int = _RESAMPLES,
    ) -> Scores:
        state, count, size = observed.state, observed.count, probabilities.shape[1]
        exceedance = exceedances(probabilities)
        reached = state[:, None] > np.arange(size - 1)
        given = np.maximum(probabilities[np.arange(len(state)), state], _LEAST_PROBABILITY)
        cells = np.bincount(state * size + probabilities.argmax(1), count, size**2)
        confusion = cells.reshape(size, size)
        damaged = 1 + np.flatnonzero((confusion.sum(0) + confusion.sum(1))[1:])
        by_state = _precision_recall_f1(confusion)[:, damaged]
        precision, recall, f1 = by_state.sum(1) / max(len(damaged), 1)
        ranking = _Ranking(exceedance if ranked_by is None else ranked_by, state)
        random = np.random.default_rng(seed)
        aucs = [ranking.auc(observed.resampled_counts(random)) for _ in range(resamples)]
        low, high = np.quantile([x for x in aucs if not np.isnan(x)] or [np.nan], [0.025, 0.975])
        return cls(
            log_loss=float(-np.average(np.log(given), weights=count)),
            brier=float(np.average(((exceedance - reached) ** 2).mean(1), weights=count)),
            auc=float(ranking.auc(count)),
            auc_interval=(float(low), float(high)),
            accuracy=float(np.trace(confusion) / count.sum()),
            precision=float(precision),
            recall=float(recall),
            f1=float(f1),
            confusion=confusion,
            calibration=binned(exceedance, reached, count, "predicted"),
        )

    def summary(self) -> dict[str, float]:
        ranks = {"auc": self.auc, "auc_low": self.auc_interval[0], "auc_high": self.auc_interval[1]}
        labels = {name: getattr(self, name) for name in ("accuracy", "precision", "recall", "f1")}
        return {"log_loss": self.log_loss, "brier": self.brier} | ranks | labels

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([self.summary()])

    def plot(self, ax: Any = None) -> Figure:
        """Observed against predicted exceedance."""
        from jaxfrag.plot import plot_calibration

        return plot_calibration(self.calibration, ax)

    def __repr__(self) -> str:
        return str(self.to_frame().to_string(index=False, float_format="%.3f"))


def binned(values: np.ndarray, reached: np.ndarray, count: np.ndarray, name: str) -> pd.DataFrame:
    """For each state, the share that reached it, in bins of `values` with about equal counts."""
    import pandas as pd

    bins, rows = int(np.clip(np.sqrt(count.sum() / 3), 1, _BINS)), []
    for k, (value, hit) in enumerate(zip(values.T, reached.T, strict=True)):
        levels = np.unique(value)
        if len(levels) > 2 * bins:
            shares = np.arange(1, bins) / bins
            levels = np.quantile(value, shares, weights=count, method="inverted_cdf")
        which = np.searchsorted(levels, value)
        sums = zip(*(np.bincount(which, count * x) for x in (1, value, hit)), strict=True)
        rows += [(k + 1, total / n, hits / n, n) for n, total, hits in sums if n]
    return pd.DataFrame(rows, columns=["state", name, "observed", "count"])


def predicted(model: AbstractFragility, observed: Observations) -> np.ndarray:
    return np.asarray(model.state_probabilities(observed.im, observed.group, observed.covariates))


def score(model: AbstractFragility, observed: Observations, *, seed: int = 0) -> Scores:
    """Score a model on observations. To judge a method, use `compare`, which holds rows out.

    >>> from jaxfrag import LognormalFragility, Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> print(f"{score(LognormalFragility([0.4], 0.54), observed).log_loss:.3f}")
    0.325
    """
    observed = aligned(observed, {"the model": model}).compressed()
    return Scores.of(predicted(model, observed), observed, seed=seed)
