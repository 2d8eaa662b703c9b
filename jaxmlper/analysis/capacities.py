"""The intensity at which a record first takes a building to a drift limit."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmlper.analysis.trials import MOST_SA_G, Trials, refuse_too_many
from jaxmlper.arrays import STANDARD_GRAVITY, Requirement, as_floats, enforce, is_traced

# The hunt starts where an elastic building would drift by about this ratio.
_FIRST_DRIFT, _LEAST_SA_G = 0.004, 1e-3
# A few records' steps are run many at a time, and a bracket is cut in five, to fill the lanes.
_RUNS_WANTED, _FEWEST_STEPS, _MOST_STEPS, _CUTS = 384, 2, 12, 4
# A limit below the first step is sought down to this share of it.
_FLOOR = 1e-3


class Search(NamedTuple):
    """The ratio of one intensity to the last, and the relative width of the final bracket."""

    step: float = 1.2
    tolerance: float = 0.01

    @property
    def sa_g(self) -> np.ndarray:
        """Whole powers of the step, so that variants of a building meet the same intensities."""
        low, high = np.log([_LEAST_SA_G, MOST_SA_G]) / np.log(self.step)
        return self.step ** np.arange(np.floor(low), np.floor(high) + 1)


def checked_limits(drift_limits: Any) -> Any:
    """None stands for collapse alone, as infinity does for a last state."""
    limits = as_floats(np.inf if drift_limits is None else drift_limits, "drift_limits")
    limits = limits[None] if not limits.ndim else limits
    if is_traced(limits) or limits.ndim != 1 or not 1 <= len(limits) < 20:
        raise ValueError("drift_limits must list 1 to 19 concrete drift ratios")
    limits = np.asarray(limits, float)
    within = (limits > np.r_[0, limits[:-1]]) & ((limits < 0.3) | (limits == np.inf))
    wording = "be rising ratios below 0.3 (2% is 0.02), or inf for collapse"
    enforce([Requirement("drift_limits", limits, within, wording)])
    return limits


def hunt(trials: Trials, search: Search, until: float = np.inf) -> np.ndarray:
    """Peak drifts at `search.sa_g`, `[building, record, step]`, until one reaches `until`.

    They are infinite after that one, and -1 before the first that was run.
    """
    sa_g = search.sa_g
    refuse_too_many((*trials.shape, len(sa_g)))

    def first_intensity(batch: Any) -> Any:
        return _FIRST_DRIFT * batch.storey_height.sum(-1) * (2 * np.pi / batch.periods[:, 0]) ** 2

    first = np.searchsorted(sa_g, trials.per_building(first_intensity) / 2 / STANDARD_GRAVITY)
    drift = np.full((*trials.shape, len(sa_g)), -1, np.float32)
    building, record = np.indices(trials.shape).reshape(2, -1, 1)
    start = np.minimum(first, len(sa_g) - 1)[building]
    while len(start):
        count = np.clip(_RUNS_WANTED // len(start), _FEWEST_STEPS, _MOST_STEPS)
        steps = np.minimum(start + np.arange(count), len(sa_g) - 1)
        drift[building, record, steps] = found = trials.drifts(building, record, sa_g[steps])
        going = (found < until).all(1) & (steps[:, -1] < len(sa_g) - 1)
        building, record, start = building[going], record[going], start[going] + count
    ended = np.maximum.accumulate(~(drift < until), -1)
    drift[..., 1:][ended[..., :-1]] = np.inf
    return drift


class Bracket(NamedTuple):
    """Intensities in g that fall short of a limit, reach it, and between them are its estimate.

    Each is `[building, record, limit]`. The last two are infinite where the limit is never
    reached, and all are NaN where a run failed.
    """

    lower: Any
    upper: Any
    estimate: Any


def bracket(trials: Trials, search: Search, curves: np.ndarray, limits: np.ndarray) -> Bracket:
    """Close in between the last step of `hunt` that falls short of each limit and the next."""
    sa_g, shape = search.sa_g, (*trials.shape, len(limits))
    building, record, limit = np.indices(shape).reshape(3, -1)
    reached = np.stack([~(curves < each) for each in limits], 2)
    step, ever, limit = reached.argmax(-1).ravel(), reached.any(-1).ravel(), limits[limit]
    over, under = (curves[building, record, each].astype(float) for each in (step, step - 1))
    upper, unknown = np.where(ever, sa_g[step], np.inf), ever & ((step == 0) | (under < 0))
    lower = np.where(unknown, _FLOOR * upper, sa_g[step - 1])
    under[unknown] = 0
    widest = 1 + search.tolerance
    while (wide := np.flatnonzero(ever & ~np.isnan(over) & (upper > lower * widest))).size:
        cuts = np.geomspace(lower[wide], upper[wide], _CUTS + 2, axis=1)
        inner = trials.drifts(building[wide, None], record[wide, None], cuts[:, 1:-1])
        found, rows = np.c_[under[wide], inner, over[wide]], np.arange(len(wide))
        past = np.argmax(~(found < limit[wide, None]), 1)
        lower[wide], under[wide] = cuts[rows, past - 1], found[rows, past - 1]
        upper[wide], over[wide] = cuts[rows, past], found[rows, past]
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.where(np.isfinite(over) & ever, (limit - under) / (over - under), 0.5)
    failed = np.where(np.isnan(over), np.nan, 0)
    return Bracket(
        *((x + failed).reshape(shape) for x in (lower, upper, lower + share * (upper - lower)))
    )


def bracket_like(trials: Trials, limits: np.ndarray) -> Bracket:
    dtype = trials.table.dt.dtype
    return Bracket(*[jax.ShapeDtypeStruct((*trials.shape, len(limits)), dtype)] * 3)
