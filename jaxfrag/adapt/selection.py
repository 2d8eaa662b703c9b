"""The three steps that choose and weigh a source's rows."""

import numpy as np

from jaxfrag.adapt.similarity import Sample, weighted_median
from jaxfrag.forms import LogisticForm
from jaxfrag.likelihood import Rows, padded, padded_size
from jaxfrag.priors import ridge
from jaxfrag.solve import solve


def most_similar(
    source: Sample,
    source_state: np.ndarray,
    target: Sample,
    target_state: np.ndarray,
    bandwidth: float,
    keep: float,
) -> np.ndarray:
    """Each row's similarity to the target's centroid in its state; 0 outside the nearest `keep`."""
    similarity = np.zeros(len(source_state))
    for state in np.unique(source_state):
        rows, count = np.flatnonzero(source_state == state), target.count * (target_state == state)
        centroid = np.average(target.points, 0, count if count.any() else target.count)
        distance = ((source.points[rows] - centroid) ** 2).sum(1)
        # Ties are broken at random, so that the order of a file's rows favours none.
        order = np.lexsort([np.random.default_rng(0).random(len(rows)), distance])
        count = source.count[rows[order]]
        kept = order[np.cumsum(count) - count < keep * count.sum() - 1e-9]
        similarity[rows[kept]] = np.maximum(np.exp(-distance[kept] / (2 * bandwidth**2)), 1e-12)
    return similarity


def density_ratio(source: Sample, target: Sample, cap: float) -> np.ndarray:
    """g/(1 − g) at the source's rows, over its median and within 1/cap to cap.

    g is a logistic classifier of the domain, with the same total weight on each.
    """
    form = LogisticForm(1, source.points.shape[1])
    total = min(source.count.sum(), target.count.sum())
    x = np.concatenate([source.points, target.points])
    is_target = (np.arange(len(x)) >= len(source.points)).astype(int)
    count = np.concatenate([each.count * total / each.count.sum() for each in (source, target)])
    rows = Rows(*(padded(each, padded_size(len(x))) for each in (x, is_target, count)))
    penalty = ridge(form, 1.0)
    logit = form.scores(solve(form, rows, penalty, penalty.mean).vector, source.points)[:, 0]
    logit -= weighted_median(logit, source.count)
    return np.exp(np.clip(logit, -np.log(cap), np.log(cap)))


def label_agreement(exceedance: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The probability given to the row's own side of a threshold, averaged over the thresholds."""
    reached = state[:, None] > np.arange(exceedance.shape[1])
    return np.where(reached, exceedance, 1 - exceedance).mean(1)
