"""Incremental dynamic analysis: each record, scaled up until the building collapses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np

import jaxfrag as jf
from jaxmlper.analysis import capacities
from jaxmlper.analysis.capacities import Bracket, Search, checked_limits
from jaxmlper.analysis.preparation import Buildings, Motions, prepare
from jaxmlper.analysis.results import LEAST_DISPERSION, Analysis, lognormal, usable
from jaxmlper.analysis.slopes import differentiable
from jaxmlper.analysis.trials import MOST_SA_G, Trials
from jaxmlper.arrays import is_traced, jit_if_traced, namespace
from jaxmlper.engine.outside import concretely

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COLLAPSE = np.array([np.inf])


class Incremental(Analysis):
    """Each record's curve of drift against Sa in g, and its first collapse.

    Attributes:
        curves: Peak drift ratios at `search.sa_g`, `[building, record, step]`: -1 before the first
            step that was run, and infinite from the first collapse on.
    """

    curves: Any
    collapse: Bracket
    search: Search = eqx.field(static=True)

    def bracket(self, drift_limits: Any = None) -> Bracket:
        """Intensities in g on both sides of each capacity, `[building, record, limit]`."""
        limits = checked_limits(drift_limits)
        if not len(below := limits[limits < np.inf]):
            return self.collapse

        def close_in(trials: Trials, curves: np.ndarray) -> Bracket:
            return capacities.bracket(trials, self.search, curves, below)

        found = concretely(
            close_in, capacities.bracket_like(self.trials, below), self.trials, self.curves
        )
        if len(below) == len(limits):
            return found
        xp = namespace(found, self.collapse)
        return jax.tree.map(lambda *parts: xp.concatenate(parts, -1), found, self.collapse)

    def capacity(self, drift_limits: Any = None) -> Any:
        """The least Sa in g that reaches each limit, `[building, record, limit]`, differentiably.

        It is infinite if 100 g does not, and NaN if a run on the way did not converge.
        """
        limits = checked_limits(drift_limits)
        return differentiable(self.trials, self.bracket(limits), limits)

    def fragility(
        self, drift_limits: Any = None, state_names: Sequence[str] | None = None
    ) -> jf.LognormalFragility:
        """Lognormal curves in g, with the mean and standard deviation of the log capacities.

        The arguments are those of `Stripes.fragility`.
        """
        capacity = self.capacity(drift_limits)
        capacity = capacity.reshape(-1, capacity.shape[-1])
        known = usable(capacity, "searches")
        if len(capacity) < 2:
            raise ValueError("a dispersion needs at least two records or buildings")
        if not is_traced(capacity) and (count := np.isinf(capacity).sum(0).max()):
            raise ValueError(
                f"{count:,} of {len(capacity):,} records do not reach the last limit by "
                f"{MOST_SA_G:g} g: check the building's units and its collapse_drift_ratio"
            )
        median, dispersion = _median_and_dispersion(capacity, known)
        return lognormal(median, dispersion, self._labels(state_names))

    def to_frame(self) -> pd.DataFrame:
        """One row per step of each curve, up to its first collapse."""
        curves = np.swapaxes(self.curves, 1, 2)
        first = np.cumsum(np.isinf(curves), 1) <= 1
        runs = self._runs(curves, sa_g=self.search.sa_g[:, None])
        return runs[(first & (curves != -1)).ravel()].reset_index(drop=True)

    def plot(self) -> Figure:
        """Each record's curve, level from its collapse, with their median and spread."""
        from jaxmlper.analysis.plot import plot_incremental

        return plot_incremental(self)

    def __repr__(self) -> str:
        if is_traced(self):
            return self._summary()
        capacity = self.collapse.estimate
        parts = [f"median collapse at {np.nanmedian(capacity):.3g} g"]
        parts += [f"{count:,} did not converge"] if (count := np.isnan(capacity).sum()) else []
        return self._summary(*parts)


@jit_if_traced
def _median_and_dispersion(capacity: Any, known: Any) -> tuple[Any, Any]:
    xp = namespace(capacity, known)
    logs, count = xp.log(xp.where(known, capacity, 1)), known.sum(0)
    mean = logs.sum(0) / count
    variance = xp.sum(known * (logs - mean) ** 2, 0) / (count - 1)
    dispersion = xp.sqrt(xp.maximum(variance, LEAST_DISPERSION**2))
    return xp.exp(mean), dispersion


def incremental_analysis(
    buildings: Buildings,
    motions: Motions,
    step: float = 1.2,
    tolerance: float = 0.01,
    **options: Any,
) -> Incremental:
    """Raise each record's Sa by the factor `step` until the first collapse, then bracket that.

    A building collapses when a storey reaches its `collapse_drift_ratio`. It may stand again at a
    higher intensity; a smaller `step` finds more of such early collapses.

    Args:
        tolerance: The width of each final bracket, as a share of its intensity.
        options: See `stripe_analysis`.

    >>> import jaxmlper as jm
    >>> building = jm.ShearBuilding.uniform(2, 2.0, law=jm.Bilinear(0.01, 0.05))
    >>> analysis = jm.incremental_analysis(building, jm.far_field()[:12])
    >>> analysis.capacity([0.01, 0.02]).shape  # in g: building, record, limit
    (1, 12, 2)
    """
    if not (1.01 <= step <= 4 and 1e-4 <= tolerance <= 1):
        raise ValueError(
            f"step must be a factor from 1.01 to 4, and tolerance a share from 0.0001 to 1, but "
            f"they are {step!r} and {tolerance!r}"
        )
    trials, search = prepare(buildings, motions, **options), Search(float(step), float(tolerance))

    def run(trials: Trials) -> tuple[np.ndarray, Bracket]:
        curves = capacities.hunt(trials, search)
        return curves, capacities.bracket(trials, search, curves, _COLLAPSE)

    like = jax.ShapeDtypeStruct((*trials.shape, len(search.sa_g)), np.float32)
    curves, collapse = concretely(run, (like, capacities.bracket_like(trials, _COLLAPSE)), trials)
    return Incremental(trials, curves, collapse, search)
