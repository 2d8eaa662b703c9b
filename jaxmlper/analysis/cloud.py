"""Cloud analysis: records as they are, and a regression that allows for collapses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import jaxfrag as jf
from _jaxquake.arrays import special
from jaxmlper.analysis.capacities import checked_limits
from jaxmlper.analysis.preparation import Buildings, Motions, prepare
from jaxmlper.analysis.results import (
    LEAST_DISPERSION,
    Analysis,
    collapses,
    counted,
    lognormal,
    usable,
)
from jaxmlper.analysis.slopes import log_capacities, with_slope_of
from jaxmlper.arrays import Requirement, as_floats, enforce, is_traced, namespace
from jaxmlper.engine.outside import values_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Standard scores at which each curve is tabulated, about its demand's median and its collapse's.
_SCORES = np.linspace(-5, 5, 81)


class Regression(NamedTuple):
    """Among the survivors, log drift = intercept + slope·log Sa, with this standard deviation."""

    intercept: Any
    slope: Any
    dispersion: Any


class Cloud(Analysis):
    """Every run of a cloud analysis. Intensities are in g.

    Attributes:
        sa_g: `[scale, record]`.
        drift: The worst storey's peak drift ratio, `[building, scale, record]`. It is infinite
            after a collapse, and NaN for a run that did not converge.
    """

    sa_g: np.ndarray
    drift: Any

    def regression(self) -> Regression:
        """Of the survivors' log drift on log Sa."""
        xp = namespace(self.drift)
        stands = xp.isfinite(self.drift)
        if not is_traced(stands) and len(np.unique(self.sa_g[stands.any(0)].round(6))) < 3:
            raise ValueError("a cloud needs runs that survive at three or more intensities")
        x, y, count = np.log(self.sa_g), xp.log(xp.where(stands, self.drift, 1)), stands.sum()
        mean_x, mean_y = xp.sum(stands * x) / count, y.sum() / count
        x, y = stands * (x - mean_x), stands * (y - mean_y)
        slope = xp.sum(x * y) / xp.sum(x * x)
        variance = xp.maximum(xp.sum((y - slope * x) ** 2) / (count - 2), LEAST_DISPERSION**2)
        return Regression(mean_y - slope * mean_x, slope, xp.sqrt(variance))

    def _collapse_curve(self) -> Any:
        """Its log median and dispersion, or None if no run collapsed."""
        if (drift := values_of(self.drift)) is None:
            raise TypeError("a cloud's fragility works under grad, but not under jit or vmap")
        known, collapsed = usable(drift := np.asarray(drift)), np.isinf(drift)
        if not collapsed.any():
            return None
        fitted: Any = jf.fit(counted(self.sa_g, collapsed[..., None], known, {}))
        centre, width = np.log(fitted.median.item()), fitted.dispersion.item()
        if not is_traced(self.trials):
            return centre, width
        # A cloud has too few collapses for a slope, so the curve moves as the capacities do.
        logs = log_capacities(self.trials, np.array([np.inf]))
        return with_slope_of(centre, logs.mean()), with_slope_of(width, logs.std())

    def fragility(
        self, drift_limits: Any, state_names: Sequence[str] | None = None, tabulated: bool = False
    ) -> Any:
        """P(collapse) + (1 − P(collapse))·P(drift ≥ limit), among the survivors.

        The arguments are those of `Stripes.fragility`. The result is the closest lognormal curves
        in g, or with `tabulated` the sum itself.
        """
        limits, collapse = checked_limits(drift_limits), self._collapse_curve()
        intercept, slope, scatter = self.regression()
        if not is_traced(slope) and slope <= 0:
            raise ValueError("drift does not rise with Sa in this cloud: add records or scales")
        # The regression of survivors says nothing of drifts at which none survive.
        most = np.max(values_of(self.trials.per_building(lambda batch: batch.collapse_drift_ratio)))
        most = round(float(most), 6)
        drift = np.asarray(values_of(self.drift))
        for limit in limits:
            if (short := not np.any(drift >= limit)) or not np.any(drift < limit):
                what = "collapses" if limit >= most else f"reaches a drift ratio of {limit:g}"
                runs, side = ("no", "larger") if short else ("every", "smaller")
                raise ValueError(f"{runs} run {what}, so its curve is not known: add {side} scales")
        xp, labels = namespace(slope, collapse), self._labels(state_names)
        median = (np.log(np.minimum(limits, 1e9)) - intercept) / slope
        dispersion = scatter / slope
        if collapse is None and not tabulated:
            return lognormal(xp.exp(median), dispersion, labels)
        median = xp.where(limits < most, median, 30)
        curves = [(each, dispersion) for each in median] + [collapse] * (collapse is not None)
        x = xp.sort(xp.concatenate([centre + width * _SCORES for centre, width in curves]))[:, None]
        ndtr = special(xp.asarray(x)).ndtr
        standing = 1 if collapse is None else ndtr((collapse[0] - x) / collapse[1])
        probability = 1 - standing * ndtr((median - x) / dispersion)
        if tabulated:
            # Equal intensities would not make a table.
            im = xp.exp(x[:, 0] + 1e-5 * np.arange(len(x)))
            return jf.TabulatedFragility(im, probability, **labels)
        # Each curve's own mean and standard deviation in log Sa.
        share, middle = xp.diff(probability, axis=0), (x[1:] + x[:-1]) / 2
        mean = xp.sum(share * middle, 0) / share.sum(0)
        return lognormal(
            xp.exp(mean), xp.sqrt(xp.sum(share * (middle - mean) ** 2, 0) / share.sum(0)), labels
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per run."""
        return self._runs(self.drift, sa_g=self.sa_g)

    def plot(self) -> Figure:
        """The runs, the survivors' regression, and the collapses."""
        from jaxmlper.analysis.plot import plot_cloud

        return plot_cloud(self)

    def __repr__(self) -> str:
        return self._summary(*collapses(self.drift))


def cloud_analysis(
    buildings: Buildings, motions: Motions, scales: Any = 1.0, **options: Any
) -> Cloud:
    """Run every building under every record, times each of `scales`.

    The runs must lie on both sides of each drift limit. `options` are those of `stripe_analysis`.

    >>> import jaxmlper as jm
    >>> building = jm.ShearBuilding.uniform(2, 2.0, law=jm.Bilinear(0.01, 0.05))
    >>> jm.cloud_analysis(building, jm.far_field()[:12], scales=[1, 2]).drift.shape
    (1, 2, 12)
    """
    trials, factors = prepare(buildings, motions, **options), np.ravel(as_floats(scales, "scales"))
    enforce([Requirement("scales", factors, (factors > 0) & (factors <= 100), "be from 0 to 100")])
    sa_g = factors[:, None] * trials.natural
    building, _, record = np.indices((trials.shape[0], *sa_g.shape), sparse=True)
    return Cloud(trials, sa_g, trials.drifts(building, record, sa_g))
