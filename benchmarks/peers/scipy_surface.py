"""Equation 1 by SciPy's `curve_fit`, under the constraints of `ffe.fit_surface`."""

import numpy as np
from scipy.optimize import curve_fit


def _equation1(
    at: np.ndarray, corner: float, first: float, second: float, n: float, top: float
) -> np.ndarray:
    """Bounds on the index and the probability at the corners keep it rising, and at most 1."""
    x, y = at
    power = (corner * (first * x + second * y + (1 - first - second) * x * y)) ** n
    return top * (1 + corner**-n) * power / (1 + power)


def rmse(
    im1: np.ndarray,
    im2: np.ndarray,
    probability: np.ndarray,
    start: tuple[float, ...] = (4, 0.5, 0.5, 5, 0.99),
) -> float:
    at = np.reshape(np.meshgrid(im1 / im1[-1], im2 / im2[-1], indexing="ij"), (2, -1))
    bounds = (0.01, 1e-4, 1e-4, 0.2, 0), (1e3, 1, 1, 100, 1)
    found, _ = curve_fit(_equation1, at, probability.ravel(), start, bounds=bounds, max_nfev=2000)
    return float(np.sqrt(np.mean((_equation1(at, *found) - probability.ravel()) ** 2)))
