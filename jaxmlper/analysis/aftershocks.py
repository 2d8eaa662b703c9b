"""A mainshock, and then an aftershock on the building that it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import jaxfrag as jf
from jaxfrag.fitting import fit_quietly
from jaxmlper.analysis.capacities import checked_limits
from jaxmlper.analysis.preparation import Buildings, Motions, intensities, prepare
from jaxmlper.analysis.results import Analysis, collapses, counted, usable
from jaxmlper.analysis.trials import refuse_too_many
from jaxmlper.arrays import is_traced
from jaxmlper.dynamics.time_history import Rest

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MAINSHOCKS_AT_ONCE = 1 << 14


class Sequences(Analysis):
    """Drifts are the worst storey's peak ratios: infinite after a collapse, NaN if a run failed.

    Attributes:
        mainshock_drift: `[building, mainshock, record]`.
        aftershock_drift: In the aftershock, measured from upright, `[building, mainshock,
            aftershock, record]`. It is infinite too where the mainshock left no building.
    """

    mainshock_g: np.ndarray
    aftershock_g: np.ndarray
    mainshock_drift: np.ndarray
    aftershock_drift: np.ndarray

    @property
    def drift(self) -> np.ndarray:
        """The peak over both shocks, which sets the damage state."""
        return np.maximum(self.mainshock_drift[:, :, None], self.aftershock_drift)

    def probability(self, drift_limits: Any = None) -> np.ndarray:
        """The share of runs that reach each limit, `[mainshock, aftershock, limit]`."""
        reached = self.drift[..., None] >= checked_limits(drift_limits)
        return reached.sum((0, 3)) / usable(self.drift).sum((0, 3))[..., None]

    def observations(
        self, drift_limits: Any = None, state_names: Sequence[str] | None = None
    ) -> jf.Observations:
        """The sequences' damage states against both Sa in g, for `jf.fit`."""
        buildings, records = self.trials.shape
        drift = self.drift.reshape(buildings, -1, records)
        im = np.stack(np.meshgrid(self.mainshock_g, self.aftershock_g, indexing="ij"), -1)
        name = self.trials.measure.name
        labels = self._labels(state_names) | {
            "im_name": [f"mainshock {name}", f"aftershock {name}"],
            "unit": ["g", "g"],
        }
        im = np.broadcast_to(im.reshape(-1, 1, 2), (*drift.shape[1:], 2))
        return counted(im, drift[..., None] >= checked_limits(drift_limits), usable(drift), labels)

    def fragility(self, drift_limits: Any = None, state_names: Sequence[str] | None = None) -> Any:
        """A logistic model of both Sa in g. The arguments are those of `Stripes.fragility`.

        Its one feature is the logarithm of the norm (x^p + (r·y)^p)^(1/p), with the likeliest p
        and r. The two shocks add up at p = 1, and at a large p only the stronger one counts.
        """
        from scipy.optimize import minimize

        observed = self.observations(drift_limits, state_names)
        if not all(each.any() for each in (self.mainshock_g, self.aftershock_g)):
            raise ValueError("a surface needs a mainshock and an aftershock above 0 g")

        def fitted(logs: np.ndarray, fit: Any) -> Any:
            power, ratio = np.exp(logs)
            norm = f"log(im1**{power:.3f} + ({ratio:.3f} * im2)**{power:.3f}) / {power:.3f}"
            return fit(observed, features=[norm], monotone=False)

        best = minimize(
            lambda logs: -fitted(logs, fit_quietly).estimate.log_likelihood,
            np.log([2.5, 1]),
            method="Nelder-Mead",
            bounds=np.log([(0.5, 10.0), (0.2, 5.0)]),
            options={
                "initial_simplex": np.log([[2.5, 1.0], [4.0, 1.0], [2.5, 1.2]]),
                "xatol": 0.01,
                "fatol": np.inf,
            },
        )
        return fitted(best.x, jf.fit)

    def to_frame(self) -> pd.DataFrame:
        """One row per sequence, by its mainshock's record."""
        columns = {
            "mainshock_g": self.mainshock_g[:, None, None],
            "aftershock_g": self.aftershock_g[:, None],
        }
        return self._runs(self.drift, **columns)

    def plot(self, drift_limit: float | None = None) -> Figure:
        """The share that reaches the limit, by default collapse, after each mainshock."""
        from jaxmlper.analysis.plot import plot_sequences

        return plot_sequences(self, drift_limit)

    def __repr__(self) -> str:
        sizes = f"{len(self.mainshock_g)} × {len(self.aftershock_g)} intensities"
        return self._summary(sizes, *collapses(self.drift))


def aftershock_analysis(
    buildings: Buildings,
    motions: Motions,
    mainshock_g: Any,
    aftershock_g: Any,
    aftershocks: Motions | None = None,
    **options: Any,
) -> Sequences:
    """Run each mainshock once, let the building come to rest, and run each aftershock from there.

    The aftershock starts from the residual drifts and from each storey's hysteretic state. Both
    lists of Sa in g may start at 0. `options` are those of `stripe_analysis`.

    Args:
        aftershocks: One for each of `motions`. By default each record is followed by the one that
            is half the suite further on, which is usually of another earthquake.

    >>> import jaxmlper as jm
    >>> building = jm.ShearBuilding.uniform(2, 2.0, law=jm.Bilinear(0.01, 0.05))
    >>> sequences = jm.aftershock_analysis(building, jm.far_field()[:4], [0, 1.0], [0.5, 1.0])
    >>> sequences.probability([0.02]).shape  # mainshock, aftershock, limit
    (2, 2, 1)
    """
    if is_traced(buildings):
        raise TypeError("aftershock_analysis cannot be traced or differentiated")
    first = prepare(buildings, motions, **options)
    second = first if aftershocks is None else prepare(buildings, aftershocks, **options)
    count, records = first.shape
    main = intensities("mainshock_g", mainshock_g, zero=True)
    after = intensities("aftershock_g", aftershock_g, zero=True)
    if second.shape != first.shape:
        raise ValueError(f"there are {records} motions, but {second.shape[1]} aftershocks")
    refuse_too_many((count, len(main), len(after), records))
    follows = (np.arange(records) + (records // 2 if aftershocks is None else 0)) % records
    building, level, record = np.indices((count, len(main), records)).reshape(3, -1)
    before = np.empty(len(building), first.table.dt.dtype)
    later = np.empty((len(building), len(after)), before.dtype)
    for batch, runs, members in first.by_kind(building):
        for start in range(0, len(runs), _MAINSHOCKS_AT_ONCE):
            part, who = (each[start : start + _MAINSHOCKS_AT_ONCE] for each in (runs, members))
            upright = np.zeros((len(who), batch.storeys), before.dtype)
            whole = jax.tree.map(np.asarray, Rest(upright, batch[who].law.initial_state(upright)))
            before[part], rest = first.run(batch, who, record[part], main[level[part]], whole)
            later[part] = before[part, None]
            standing, strength = np.nonzero(np.isfinite(before[part])[:, None] & (after > 0))
            if len(standing):
                damaged = jax.tree.map(lambda x, rows=standing: x[rows], rest)
                given = who[standing], follows[record[part[standing]]], after[strength], damaged
                later[part[standing], strength] = second.run(batch, *given).drift
    shape = count, len(main), records
    return Sequences(
        first, main, after, before.reshape(shape), later.reshape(*shape, -1).swapaxes(2, 3)
    )
