"""A Whittle likelihood that allows for what the model leaves out.

A band's mean power is gamma-distributed about the spectrum. A fitted share of the bands are
outliers instead, which is how hum and foreign modes are set aside. Scatter beyond the gamma's, and
runs of residuals of one sign, make the data count for less, so a poor fit gives a wide posterior.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

# The mean excess of an outlier's log power above the spectrum, and its mean shortfall below.
_ABOVE, _BELOW = 2.5, 0.8
_MOST_OUTLIERS = 0.25
_LAGS = 8


class Allowances(NamedTuple):
    """Per row: the share of outliers, extra scatter of log power, and the input's smoothness."""

    outliers: np.ndarray
    scatter: np.ndarray
    smoothness: np.ndarray


class BandLikelihood:
    """Of `[row, band]` residuals of log power. `shape` is that of each band's gamma."""

    def __init__(self, count: np.ndarray, allowed: Allowances) -> None:
        self.shape = 1 / (1 / np.maximum(count, 1e-3) + allowed.scatter[:, None] ** 2)
        self._log_shape, self._log_gamma = np.log(self.shape), gammaln(self.shape)
        self._outliers, self._used = allowed.outliers[:, None], count > 0

    def __call__(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log likelihood, and each band's probability of being no outlier."""
        exponent = self._log_shape + residual - np.exp(np.minimum(residual, 50))
        gamma = self.shape * exponent - self._log_gamma
        outlier = -np.maximum(residual / _ABOVE, -residual / _BELOW) - np.log(_ABOVE + _BELOW)
        ordinary = (1 - self._outliers) * np.exp(np.maximum(gamma, -200))
        either = ordinary + self._outliers * np.exp(outlier)
        return (np.log(either) * self._used).sum(1), self._used * ordinary / either

    def slopes(self, residual: np.ndarray, inlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope by each band's log spectrum, and the information that weights a step."""
        ratio, ordinary = np.exp(np.minimum(residual, 50)), inlier * self.shape
        outlier_pull = (self._used - inlier) * np.where(residual > 0, 1 / _ABOVE, -1 / _BELOW)
        weight = ordinary + np.abs(outlier_pull) / np.maximum(np.abs(residual), 1)
        return ordinary * (ratio - 1) + outlier_pull, weight


def reallowed(
    residual: np.ndarray,
    count: np.ndarray,
    inlier: np.ndarray,
    shape: np.ndarray,
    before: Allowances,
    least: float,
) -> Allowances:
    """The outliers and scatter that the residuals show, with at least the scatter `least`."""
    bands = (count > 0).sum(1)
    outliers = np.clip((bands - inlier.sum(1) + 0.2) / bands, 0, _MOST_OUTLIERS)
    # Each band estimates the extra variance. Within two standard errors of none, there is none.
    deviance = 2 * (np.exp(np.minimum(residual, 4)) - 1 - residual)
    own = 1 / np.maximum(count, 1e-3)
    weight = inlier * np.maximum(shape, 1) ** 2 * (shape / np.maximum(shape, 1))
    excess = (weight * (deviance - own * (1 + own / 6))).sum(1) / (weight.sum(1) + 1e-9)
    excess -= 2 * np.sqrt(2 / (weight.sum(1) + 1e-9))
    return before._replace(outliers=outliers, scatter=np.sqrt(np.maximum(excess, least**2)))


def redundancy_of(
    residual: np.ndarray, count: np.ndarray, inlier: np.ndarray, shape: np.ndarray
) -> np.ndarray:
    """How many bands are worth one, from the runs of residuals of one sign."""
    score = (count > 0) * np.sqrt(shape) * np.expm1(np.minimum(residual, 4))
    score = np.clip(score, -2, 2) * np.sqrt(inlier)
    lagged = sum((score[:, lag:] * score[:, :-lag]).sum(1) for lag in range(2, _LAGS + 1))
    runs = 2 * lagged / ((score**2).sum(1) + 1e-9)
    return 1 + np.maximum(runs - 2 * np.sqrt(4 * _LAGS / (count > 0).sum(1)), 0)
