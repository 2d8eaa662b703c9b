"""How capacities move with the building.

A capacity s keeps the drift D at its limit, so d log s = −d log D / (∂ log D / ∂ log s). But D
weaves as s rises, and a capacity jumps when a hump of its curve touches the limit. The slope at the
crossing misses those jumps, and for strength can be twice too steep. So the limit is blurred, and
each stretch of the curve's running maximum counts by its share of the blur.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmlper.analysis.capacities import Bracket, Search, bracket, bracket_like, hunt
from jaxmlper.analysis.trials import MOST_SA_G, Trials
from jaxmlper.arrays import is_traced
from jaxmlper.engine.batching import power_of_two
from jaxmlper.engine.outside import concretely
from jaxmlper.engine.programs import LANES

# In logarithms: the spacing of the runs about a capacity, and the nudge that gives their slopes.
_SPACING, _NUDGE = 0.03, 2e-3
# The blur's half-width. A collapse is blurred about this share of the records' median last drift.
_BLUR, _COLLAPSE_BLUR, _COLLAPSE_LEVEL = 0.25, 0.4, 0.9
# Runs on each side of a capacity, and those of them that count as near it.
_FAR, _NEAR = 15, 3
# A stretch that rises more slowly than this counts by its length, and not by its rise.
_FLAT = 0.5


def _offsets(limits: np.ndarray) -> np.ndarray:
    return np.arange(-_FAR, 1 + (_FAR if limits[0] < np.inf else _NEAR))


def _implicit(slope: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Least squares over neighbouring runs, so that a flat one cannot dominate."""
    return -slope / np.maximum(squares, 1e-12)


def _weights(trials: Trials, lower: np.ndarray, limits: np.ndarray) -> tuple[Any, Any]:
    """Intensities about each capacity, and the weight of each one's log drift in its logarithm."""
    offsets, known = _offsets(limits), np.isfinite(lower)[..., None]
    sa_g = np.where(known, lower[..., None], 0.01) * np.exp(_SPACING * offsets)
    building, record, *_ = np.indices(sa_g.shape, sparse=True)
    drift = np.log(trials.drifts(building, record, sa_g), dtype=float)
    highest = np.fmax.accumulate(np.minimum(drift, 1e3), -1)
    collapse = trials.per_building(lambda batch: batch.collapse_drift_ratio)
    falls = (limits >= collapse[:, None].astype(float).round(6))[:, None, :, None]
    last = np.nan_to_num(np.minimum(highest[..., _FAR, None], 0))
    level = np.median(last, 1, keepdims=True) + np.log(_COLLAPSE_LEVEL)
    level = np.where(falls, level, np.log(limits)[:, None])
    blur = np.where(falls, _COLLAPSE_BLUR, _BLUR)
    place = np.clip((highest - level) / blur, -1, 1)
    # Only runs beside the blur or the capacity need a slope.
    crosses = np.diff(place, prepend=-1, append=1) > 0
    beside = crosses[..., 1:] | crosses[..., :-1] | (np.abs(offsets) <= _NEAR)
    usable, slope = known & np.isfinite(drift), np.zeros_like(drift)
    runs = np.nonzero(usable & beside)
    less = np.log(trials.drifts(runs[0], runs[1], sa_g[runs] * np.exp(-_NUDGE)), dtype=float)
    slope[runs] = np.where(np.isfinite(less), (drift[runs] - less) / _NUDGE, 0)
    stands = (highest < 1e3)[..., 1:] & usable[..., 1:]
    share = np.diff(place * (0.75 - 0.25 * place**2)) * stands
    steep = np.diff(highest) > _FLAT * _SPACING
    squares = slope[..., 1:] ** 2 + slope[..., :-1] ** 2
    weight, on_record = np.zeros_like(drift), np.zeros_like(drift)
    for end in (slice(None, -1), slice(1, None)):
        weight[..., end] += steep * share * _implicit(slope[..., end], squares)
        density = 0.75 * (1 - place[..., end] ** 2) / blur
        on_record[..., end] -= (stands & ~steep) * density * _SPACING / 2
    # On a plateau, the run that holds the record so far is the one that matters.
    holder = np.maximum.accumulate((drift >= highest) * np.arange(len(offsets)), -1)
    np.add.at(weight, (*np.indices(drift.shape, sparse=True)[:-1], holder), on_record)
    # A collapse leaps over the rest of the blur.
    near = slope * (np.abs(offsets) <= _NEAR)
    rest = 1 - share.sum(-1, keepdims=True)
    weight += rest * _implicit(near, np.sum(near**2, -1, keepdims=True))
    return sa_g, np.where(usable, weight, 0)


def differentiable(trials: Trials, found: Bracket, limits: np.ndarray) -> Any:
    """The bracket's estimate, with its slope against the buildings if they are traced."""
    if not is_traced(trials):
        return found.estimate
    like = jax.ShapeDtypeStruct((*found.lower.shape, len(_offsets(limits))), trials.table.dt.dtype)
    sa_g, weight = concretely(_weights, (like, like), trials, found.lower, limits)
    # Under jit the weights are not known, and every run is made.
    places = np.flatnonzero(np.ones(like.shape) if is_traced(weight) else weight)
    count = len(places)
    places = np.resize(places, _rounded_up(count))
    runs = np.unravel_index(places, like.shape)
    drift = trials.drifts(runs[0], runs[1], sa_g[runs])
    collapse = trials.per_building(lambda batch: batch.collapse_drift_ratio)
    weight = weight[runs] * (np.arange(len(places)) < count)
    return _moving(found.estimate, drift, weight, runs[:3], np.minimum(limits, 1), collapse)


def _rounded_up(count: int) -> int:
    """By at most a quarter, so that an optimiser's steps meet few shapes to compile for."""
    step = max(power_of_two(count) // 8, LANES)
    return -(-count // step) * step


@jax.jit
def _moving(estimate: Any, drift: Any, weight: Any, runs: Any, limits: Any, collapse: Any) -> Any:
    """`runs` are the building, the record and the limit of each `drift` and its `weight`."""
    limit = jnp.minimum(limits[runs[2]], collapse[runs[0]])
    excess = jnp.log(jnp.where(weight != 0, drift, 1) / limit)
    shift = jnp.zeros(estimate.shape, excess.dtype).at[runs].add(weight * excess)
    known = jnp.isfinite(estimate)
    moving = jnp.where(known, estimate, 1) * jnp.exp(with_slope_of(0, shift))
    return jnp.where(known, moving, estimate)


def log_capacities(trials: Trials, limits: np.ndarray) -> jax.Array:
    """By a search of their own, for the slopes of an analysis that makes none."""

    def search(trials: Trials) -> Bracket:
        return bracket(trials, Search(), hunt(trials, Search(), limits[-1]), limits)

    found = concretely(search, bracket_like(trials, limits), trials)
    capacity = differentiable(trials, found, limits)
    return jnp.log(jnp.where(jnp.isfinite(capacity), capacity, MOST_SA_G))


def with_slope_of(value: Any, smooth: jax.Array) -> Any:
    return value + (smooth - jax.lax.stop_gradient(smooth))
