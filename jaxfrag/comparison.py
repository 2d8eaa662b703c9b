"""Methods and baselines, judged on structures that they were not given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from jaxfrag.arrays import replace
from jaxfrag.folds import held_out_counts
from jaxfrag.likelihood import require_possible
from jaxfrag.methods import Methods, Predictor, predictors
from jaxfrag.observations import Observations
from jaxfrag.priors import generic_curves
from jaxfrag.scores import Scores, exceedances
from jaxfrag.solve import joined
from jaxfrag.sources import Sources, aligned, named

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LEAST_STRUCTURES = 5
MOST_REPEATS = 10_000


@dataclass(frozen=True, repr=False)
class Comparison:
    """The `Scores` of each method, from its predictions of the held-out rows."""

    scores: dict[str, Scores]
    folds: int
    by_group: bool

    def __getitem__(self, method: str) -> Scores:
        return self.scores[method]

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = {name: scores.summary() for name, scores in self.scores.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def plot(self) -> Figure:
        """The log-loss of every method, and the calibration of the best."""
        from jaxfrag.plot import plot_comparison

        return plot_comparison(self)

    def __repr__(self) -> str:
        kind = "of whole groups" if self.by_group else "stratified by state"
        return f"{self.folds} folds, {kind}\n{self.to_frame().to_string(float_format='%.3f')}"


@dataclass(frozen=True, repr=False)
class LearningCurve:
    """Held-out scores, with a row for each training size, repeat and method."""

    runs: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The means over the repeats."""
        means = self.runs.groupby(["method", "size"], sort=False).mean()
        return means.drop(columns="repeat")

    def plot(self, score: str = "log_loss", ax: Any = None) -> Figure:
        from jaxfrag.plot import plot_learning_curve

        return plot_learning_curve(self.runs, score, ax)

    def __repr__(self) -> str:
        table = self.to_frame()["log_loss"].unstack(sort=False)
        return f"Mean held-out log-loss\n{table.to_string(float_format='%.3f')}"


def prepared(observed: Observations, sources: Sources, methods: Methods, seed: int) -> Any:
    sources = named(sources)
    observed = aligned(observed, sources)
    if observed.count.sum() < _LEAST_STRUCTURES:
        raise ValueError(f"holding rows out needs at least {_LEAST_STRUCTURES} structures")
    require_possible(generic_curves(observed), observed)
    return observed.compressed(), predictors(sources, observed, methods, seed)


def _ranks(probabilities: np.ndarray) -> np.ndarray:
    """Each row's place among one fold's predictions for all rows.

    The AUC compares rows across folds. On probabilities it would punish a model for the level of
    its training rows, which is highest where that of the held-out rows is lowest.
    """
    import pandas as pd

    return pd.DataFrame(exceedances(probabilities)).rank().to_numpy()


def compare(
    observed: Observations,
    sources: Sources = (),
    *,
    methods: Methods = None,
    folds: int = 5,
    seed: int = 0,
) -> Comparison:
    """Cross-validate the transfer methods beside the baselines.

    Every choice, of a source as of a penalty, is made inside the folds. These are whole groups
    where there are at least five, and otherwise stratified by state.

    Args:
        methods: names among "transfer", "fine_tune", "fuse", "reweight_source" and
            "fit_hierarchical"; or a dict whose values are those, or functions from training
            observations to a model. By default all that suit the sources, but the last.

    >>> from jaxfrag import LognormalFragility, Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> table = compare(observed, [LognormalFragility([0.6], 0.5)], methods=["transfer"])
    >>> bool(table["transfer"].log_loss < table["base rate"].log_loss)
    True
    """
    observed, every = prepared(observed, sources, methods, seed)
    return cross_validated(observed, every, folds, seed)


def cross_validated(
    observed: Observations, every: dict[str, Predictor], folds: int, seed: int
) -> Comparison:
    held = held_out_counts(observed, folds, seed)
    found: dict[str, list[Any]] = {name: [] for name in every}
    for count in tqdm(held, "Folds", disable=None, delay=2, leave=False):
        train = observed.with_counts(observed.count - count)
        for name, predict in every.items():
            probabilities = predict(train, observed)
            found[name].append((probabilities[count > 0], _ranks(probabilities)[count > 0]))
    fold, rows = np.nonzero(held)
    tested, scores = replace(observed[rows], count=held[fold, rows]), {}
    for name, parts in found.items():
        probabilities, ranks = joined(parts, len(rows))
        scores[name] = Scores.of(probabilities, tested, ranks, seed)
    return Comparison(scores, len(held), bool(observed.clusters))


def learning_curve(
    observed: Observations,
    sources: Sources = (),
    *,
    sizes: Sequence[int],
    methods: Methods = None,
    repeats: int = 10,
    seed: int = 0,
) -> LearningCurve:
    """Score the methods of `compare` against the number of training structures.

    Each repeat holds out a fifth of the data, as `compare` does, and trains on random samples of
    the rest. For one group's curve, pass its rows.

    >>> from jaxfrag import Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> figure = learning_curve(observed, sizes=[10, 30], repeats=2).plot()
    """
    import pandas as pd

    observed, every = prepared(observed, sources, methods, seed)
    if np.any(observed.count % 1) or not 1 <= repeats <= MOST_REPEATS:
        raise ValueError(f"a learning curve needs whole counts, and 1 to {MOST_REPEATS:,} repeats")
    held = np.concatenate([held_out_counts(observed, 5, seed + i) for i in range(0, repeats, 5)])
    held, random, runs = held[:repeats], np.random.default_rng(seed), []
    most = int((observed.count - held).sum(1).min())
    if not len(sizes) or not 1 <= min(sizes) <= max(sizes) <= most:
        raise ValueError(f"sizes must be from 1 to {most}, the structures left for training")
    for repeat, count in enumerate(tqdm(held, "Repeats", disable=None, delay=2, leave=False)):
        test, rest = observed.with_counts(count), (observed.count - count).round().astype(int)
        for size in sizes:
            train = observed.with_counts(1.0 * random.multivariate_hypergeometric(rest, int(size)))
            for name, predict in every.items():
                scores = Scores.of(predict(train, test), test, resamples=0).summary()
                runs.append({"method": name, "size": size, "repeat": repeat} | scores)
    return LearningCurve(pd.DataFrame(runs).drop(columns=["auc_low", "auc_high"]))
