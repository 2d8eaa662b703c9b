"""Gaussian-kernel comparisons of two samples."""

from typing import NamedTuple

import numpy as np

from jaxfrag.arrays import Array

_MOST_PAIRED = 2000


class Sample(NamedTuple):
    """Points `[n, d]`, the structures at each, and the weight of one such structure."""

    points: np.ndarray
    count: Array
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(*(each[rows] for each in self))

    def thinned(self, most: int = _MOST_PAIRED) -> "Sample":
        """A fixed random selection of the rows that carry weight, since pairs grow as n²."""
        rows = np.flatnonzero(self.count * self.weight)
        return self.take(np.sort(np.random.default_rng(0).permutation(rows)[:most]))


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return cdist(first, second, "sqeuclidean")


def weighted_median(values: np.ndarray, count: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=count, method="inverted_cdf"))


def median_distance(first: Sample, second: Sample) -> float:
    """Between distinct points of the two samples together."""
    both = Sample(*map(np.concatenate, zip(first, second, strict=True))).thinned(500)
    distance, pairs = _squared_distances(both.points, both.points), np.outer(both.count, both.count)
    apart = distance > 0
    return weighted_median(distance[apart], pairs[apart]) ** 0.5 if apart.any() else 1.0


def mmd_squared(first: Sample, second: Sample, bandwidth: float) -> float:
    """The unbiased estimate, which can be slightly negative. NaN without two structures a side."""

    def mean_kernel(a: Sample, b: Sample) -> float:
        kernel = np.exp(-_squared_distances(a.points, b.points) / (2 * bandwidth**2))
        left, right = a.count * a.weight, b.count * b.weight
        with_itself = np.minimum(a.count, a.count**2) @ a.weight**2 if a is b else 0.0
        pairs = left.sum() * right.sum() - with_itself
        return (left @ kernel @ right - with_itself) / pairs if pairs > 1e-12 else np.nan

    first, second = first.thinned(), second.thinned()
    across = mean_kernel(first, second)
    return float(mean_kernel(first, first) + mean_kernel(second, second) - 2 * across)
