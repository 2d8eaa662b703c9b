"""Where a model's curves bend sharply, and tables that follow any curves within a bound."""

import itertools

import numpy as np

from jaxfrag.arrays import Array, namespace
from jaxfrag.capacities import CapacityFragility
from jaxfrag.curves import LognormalFragility, TabulatedFragility
from jaxfrag.model import AbstractFragility
from jaxfrag.wrappers import Adapted, Conditional

TOLERANCE = 1e-4
"""The most by which a table's probabilities differ from its model's."""
MOST_POINTS = 5000
_SPAN = (1e-8, 1e12)
# Small probabilities can decide an annual rate, so they are kept to a share of themselves.
_RELATIVE_TOLERANCE, _NEGLIGIBLE = 0.005, 1e-9


def innermost(model: AbstractFragility) -> AbstractFragility:
    """The model that answers for a new group, without its wrappers."""
    while isinstance(model, Adapted | Conditional):
        model = model.model
    return model


def breakpoints(model: AbstractFragility) -> Array:
    """The intensities at which the curves are known to have a corner, or to jump just after."""
    model, points = innermost(model), [np.zeros(1)]
    if isinstance(model, TabulatedFragility):
        points.append(model.im)
    if isinstance(model, LognormalFragility | CapacityFragility):
        points.append(np.array([*(model.im_range or ()), model.no_damage_limit or 0.0]))
    if isinstance(model, CapacityFragility):
        points.append(np.array([limit or 0.0 for pair in model.truncation for limit in pair]))
        for family, values in zip(model.families, model.parameters, strict=True):
            if family in ("multilinear", "uniform", "deterministic"):
                points.append(values[0] if family == "multilinear" else values)
    xp = namespace(points)
    return xp.maximum(xp.concatenate(points), 0.0)


def tabulated(model: AbstractFragility) -> tuple[np.ndarray, np.ndarray]:
    """`[m]` intensities and `[m, k]` exceedances, to be joined by straight lines.

    The curves are level before the first point and after the last. A table is kept exactly.
    """
    if isinstance(table := innermost(model), TabulatedFragility):
        im = np.union1d(table.im, _crossings(table.im, table.probability))
        return _trimmed(im, model.exceedance(im), 0.0)
    corners = breakpoints(model)
    corners = corners[corners <= _SPAN[1]]
    after = np.nextafter(corners[corners > 0], np.inf)
    jumps = abs(model.exceedance(after) - model.exceedance(corners[corners > 0])).max(1, initial=0)
    im = np.unique([*corners, *after[jumps > _NEGLIGIBLE], *np.geomspace(*_SPAN, 161)])
    im, probability = _trimmed(im, model.exceedance(im), _NEGLIGIBLE)
    left, right = im[:-1], im[1:]
    while left.size:
        shares = np.array([0.25, 0.5, 0.75])
        probes = left[:, None] + shares * (right - left)[:, None]
        exact = model.exceedance(probes)
        straight = np.stack([np.interp(probes, im, column) for column in probability.T], -1)
        # A corner between two probes can lie a third further from the line than either does.
        allowed = np.minimum(0.65 * TOLERANCE, _RELATIVE_TOLERANCE * exact + _NEGLIGIBLE)
        split = (abs(exact - straight) > allowed).any((1, 2))
        split &= (right > _SPAN[0]) & (right - left > 1e-12 * right)
        middle = probes[split, 1]
        order = np.argsort(im := np.r_[im, middle])
        im, probability = im[order], np.r_[probability, exact[split, 1]][order]
        left, right = np.r_[left[split], middle], np.r_[middle, right[split]]
        if len(im) > MOST_POINTS:
            raise ValueError(f"its curves need more than {MOST_POINTS:,} points to be tabulated")
    return _trimmed(im, probability, _NEGLIGIBLE)


def _crossings(im: np.ndarray, probability: np.ndarray) -> np.ndarray:
    found = [np.zeros(0)]
    for first, second in itertools.combinations(probability.T, 2):
        gap = first - second
        at = np.flatnonzero(gap[:-1] * gap[1:] < 0)
        found.append(im[at] + np.diff(im)[at] * gap[at] / (gap[at] - gap[at + 1]))
    return np.concatenate(found)


def _trimmed(
    im: np.ndarray, probability: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Without the points at either end over which the curves are level."""
    moved = [np.flatnonzero(abs(probability - probability[end]).max(1) > slack) for end in (0, -1)]
    if not moved[0].size or not moved[1].size:
        return im[[0, -1]], probability[[0, -1]]
    first, last = moved[0][0] - 1, moved[1][-1] + 1
    kept = probability[first : last + 1].copy()
    kept[0] *= probability[0] != 0
    return im[first : last + 1], kept
