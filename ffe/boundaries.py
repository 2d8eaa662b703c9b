"""The edges of a surface, where one hazard acts alone."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

import jaxfrag as jf


class Boundaries(NamedTuple):
    """Each hazard's own fragility, from the edges of a grid.

    Attributes:
        first, second: Lognormal fits by maximum likelihood, with `median` and `dispersion`.
            None for an edge with no failures, no survivals or under two intensities above zero.
        p_first, p_second: The probabilities on the axes, with any dips averaged out, ready for
            `synthesize`.
    """

    first: Any
    second: Any
    p_first: np.ndarray
    p_second: np.ndarray

    def __repr__(self) -> str:
        curves = (
            f"{name}: median {curve.median.item():.4g}, dispersion {curve.dispersion.item():.3f}"
            if curve is not None
            else f"{name}: no fit"
            for name, curve in (("first", self.first), ("second", self.second))
        )
        return f"Boundaries({'; '.join(curves)})"


def edges(probability: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first column and row of a grid, as the nearest curves that never fall."""
    from scipy.optimize import isotonic_regression

    probability = np.asarray(probability, float)
    if probability[0, 0] > 0.05:
        warnings.warn(
            f"the lowest intensities already give a probability of {probability[0, 0]:.2g}, so the "
            "grid's edges are not one hazard alone: start both axes at zero",
            stacklevel=3,
        )
    return isotonic_regression(probability[:, 0]).x, isotonic_regression(probability[0]).x


def boundaries_of(im1: Any, im2: Any, probability: Any, samples: Any) -> Boundaries:
    probability = np.asarray(probability, float)
    samples = np.broadcast_to(samples, probability.shape)
    first = lognormal(np.asarray(im1, float), probability[:, 0], samples[:, 0])
    second = lognormal(np.asarray(im2, float), probability[0], samples[0])
    return Boundaries(first, second, *edges(probability))


def lognormal(im: np.ndarray, probability: np.ndarray, samples: Any = 1) -> Any:
    # Where the trials are not known, each cell counts as 200, so that no prior outweighs it.
    samples = np.broadcast_to(200 if np.all(samples == 1) else samples, im.shape)
    im, probability, samples = (
        each[(im > 0) & (samples > 0)] for each in (im, probability, samples)
    )
    if im.size < 2 or not 0 < probability.mean() < 1:
        return None
    count = np.r_[samples * (1 - probability), samples * probability]
    return jf.fit(jf.Observations(im=np.tile(im, 2), state=np.repeat([0, 1], im.size), count=count))
