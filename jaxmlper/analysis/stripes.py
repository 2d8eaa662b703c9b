"""Multiple-stripe analysis: every record, scaled to each of a few intensities."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import jaxfrag as jf
from jaxfrag.fitting import fit_quietly
from jaxmlper.analysis.capacities import checked_limits
from jaxmlper.analysis.preparation import Buildings, Motions, intensities, prepare
from jaxmlper.analysis.results import Analysis, collapses, counted, lognormal, usable
from jaxmlper.analysis.slopes import log_capacities, with_slope_of
from jaxmlper.analysis.trials import Trials
from jaxmlper.arrays import is_traced, namespace
from jaxmlper.engine.outside import concretely, values_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LEAST_WIDTH, _FITS_AT_ONCE = 0.1, 64


class Stripes(Analysis):
    """Every run of a stripe analysis. `sa_g` holds the intensities, in g.

    Attributes:
        drift: The worst storey's peak drift ratio, `[building, intensity, record]`. It is infinite
            after a collapse, and NaN for a run that did not converge. It has no gradient.
    """

    drift: Any
    stripes: tuple[float, ...] = eqx.field(static=True)

    @property
    def sa_g(self) -> np.ndarray:
        return np.array(self.stripes)

    def _reached(self, drift_limits: Any) -> tuple[np.ndarray, Any, Any]:
        limits, known = checked_limits(drift_limits), usable(self.drift)
        reached = self.drift[..., None] >= limits
        if is_traced(self.trials):
            # Wide enough for a capacity between two stripes to move the counts of both.
            gaps = np.diff(np.log(self.sa_g))
            width = max(np.median(gaps) / 2 if gaps.size else 0, _LEAST_WIDTH)
            reached = _smoothed(reached, self.sa_g, log_capacities(self.trials, limits), width)
        return np.broadcast_to(self.sa_g[:, None], self.drift.shape[1:]), reached, known

    def observations(
        self, drift_limits: Any = None, state_names: Sequence[str] | None = None
    ) -> jf.Observations:
        """The runs' damage states, for `jf.fit` with one dispersion, `jf.bootstrap` or a plot."""
        return counted(*self._reached(drift_limits), self._labels(state_names))

    def fragility(self, drift_limits: Any = None, state_names: Sequence[str] | None = None) -> Any:
        """Lognormal curves in g, each fitted on its own by maximum likelihood.

        Args:
            drift_limits: Rising drift ratios, of which the last may be `inf` for collapse. By
                default, collapse alone. A collapse reaches every limit.
            state_names: From no damage up, so one more than the limits.
        """
        im, reached, known = self._reached(drift_limits)
        fits, labels = [], self._labels(state_names)
        for state, limit in enumerate(checked_limits(drift_limits)):
            alone = labels if reached.shape[-1] == 1 else {}
            fits.append(self._fitted(counted(im, reached[..., state, None], known, alone), limit))
        if len(fits) == 1:
            return fits[0]
        xp = namespace(fits)
        median = xp.hstack([fit.median for fit in fits])
        return lognormal(median, xp.hstack([fit.dispersion for fit in fits]), labels)

    def _fitted(self, observed: jf.Observations, limit: float) -> Any:
        """A curve that only the prior would place is an error, or under jit NaN."""
        model: Any = fit_quietly(observed)
        spared, reaching = observed.state_counts
        high, low = model.median[0] > self.stripes[-1], model.median[0] < self.stripes[0]
        loose = model.estimate.regularised
        higher, lower = (reaching < 0.5) | (loose & high), (spared < 0.5) | (loose & low)
        if (known := values_of((higher, lower, loose))) is None:
            return model.with_vector(
                model.vector * jnp.where(higher | lower, np.nan, 1), model.estimate
            )
        what = "collapse" if limit == np.inf else f"reach a drift ratio of {limit:g}"
        if known[0] or known[1]:
            few, side = ("few", "higher") if known[0] else ("many", "lower")
            raise ValueError(f"too {few} runs {what} to place its curve: add {side} stripes")
        if known[2]:
            message = f"runs {what} within one stripe or two, so a weak prior sets its dispersion"
            warnings.warn(f"{message}: add stripes near its median", jf.FitWarning, stacklevel=3)
        return model

    def each_building(self, function: Callable[[Stripes], Any]) -> Any:
        """`function` of each building's own stripes, stacked: for a portfolio, not a sample.

        It is traced, and may call `fragility` and `jaxfrag`. A building whose curve the stripes do
        not place gets NaN, and a warning counts those.
        """
        if is_traced(self):
            raise TypeError("each_building cannot be traced or differentiated")
        usable(self.drift)
        mapped = jax.jit(jax.vmap(lambda drift: function(replace(self, drift=drift[None]))))
        count = len(self.drift)
        parts = np.resize(np.arange(count), (-(-count // _FITS_AT_ONCE), _FITS_AT_ONCE))
        found = [mapped(self.drift[part]) for part in parts]
        whole = jax.tree.map(lambda *each: np.concatenate(each)[:count], *found)
        unknown = sum(np.isnan(x).reshape(count, -1).any(1) for x in jax.tree.leaves(whole))
        if lost := np.count_nonzero(unknown):
            message = (
                f"{lost:,} of {count:,} buildings have NaN: the stripes do not span their curves"
            )
            warnings.warn(message, jf.FitWarning, stacklevel=2)
        return whole

    def to_frame(self) -> pd.DataFrame:
        """One row per run."""
        return self._runs(self.drift, sa_g=self.sa_g[:, None])

    def plot(self) -> Figure:
        """Each run's drift, and the share of each stripe that collapsed."""
        from jaxmlper.analysis.plot import plot_stripes

        return plot_stripes(self)

    def __repr__(self) -> str:
        return self._summary(f"{len(self.stripes)} stripes", *collapses(self.drift))


@jax.jit
def _smoothed(reached: Any, sa_g: Any, log_capacity: Any, width: Any) -> Any:
    margin = jnp.log(sa_g)[:, None, None] - log_capacity[:, None]
    return with_slope_of(reached, jax.scipy.special.ndtr(margin / width))


def stripe_analysis(buildings: Buildings, motions: Motions, sa_g: Any, **options: Any) -> Stripes:
    """Run every building under every record, scaled to each of the rising intensities `sa_g`.

    Several buildings are a sample of one uncertain building, and share a fragility.

    Args:
        buildings: One, a batch, or a list, such as a prediction's `buildings`.
        options: Those that all the analyses take:
            period: In s, at which the 5%-damped Sa is measured. By default it is the building's
                first, or the median of several. 0 gives PGA. A gradient holds it fixed.
            average: Whether the intensity is `average_sa` instead.
            scatter: A `Scatter` of one building's properties.
            p_delta: True by default, whatever the buildings say.
            solver: As for `simulate`.

    >>> import jaxmlper as jm
    >>> building = jm.ShearBuilding.uniform(2, 2.0, law=jm.Bilinear(0.01, 0.05))
    >>> stripes = jm.stripe_analysis(building, jm.far_field()[:12], sa_g=[0.5, 1.0, 1.5])
    >>> stripes.drift.shape  # building, intensity, record
    (1, 3, 12)
    """
    trials, stripes = prepare(buildings, motions, **options), intensities("sa_g", sa_g)
    shape = trials.shape[0], len(stripes), trials.shape[1]

    def run(trials: Trials) -> Any:
        building, stripe, record = np.indices(shape, sparse=True)
        return trials.drifts(building, record, stripes[stripe])

    drift = concretely(run, jax.ShapeDtypeStruct(shape, trials.table.dt.dtype), trials)
    return Stripes(trials, drift, tuple(stripes.tolist()))
