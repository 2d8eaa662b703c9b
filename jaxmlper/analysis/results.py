"""What the analyses' results share."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np

import jaxfrag as jf
from jaxmlper.analysis.trials import Trials
from jaxmlper.arrays import is_traced, jit_if_traced, namespace

if TYPE_CHECKING:
    import pandas as pd

_MOST_FAILED = 0.05
# For a building that every record takes to a limit at the same Sa, as an elastic oscillator.
LEAST_DISPERSION = 1e-3


class Analysis(eqx.Module):
    """Its arrays start with an axis of buildings, also when there is one."""

    trials: Trials

    @property
    def period(self) -> float:
        """In s, at which Sa is measured."""
        return self.trials.measure.period

    def _labels(self, state_names: Sequence[str] | None = None) -> dict[str, Any]:
        return {"im_name": self.trials.measure.name, "unit": "g", "state_names": state_names}

    def _runs(self, drift: Any, **columns: Any) -> pd.DataFrame:
        """One row per run of `drift`, `[building, ..., record]`, which the columns broadcast to."""
        import pandas as pd

        drift = np.asarray(drift)
        building, *_, record = np.indices(drift.shape, sparse=True)
        status = np.select([np.isnan(drift), np.isinf(drift)], ["NOT_CONVERGED", "COLLAPSED"], "OK")
        columns = {"building": building, "motion": np.array(self.trials.names)[record]} | columns
        columns |= {"status": status, "peak drift ratio": np.where(np.isinf(drift), np.nan, drift)}
        return pd.DataFrame(
            {k: np.broadcast_to(x, drift.shape).ravel() for k, x in columns.items()}
        )

    def _summary(self, *parts: str) -> str:
        buildings, records = self.trials.shape
        sizes = f"{buildings:,} building{'s' * (buildings > 1)}, {records} records"
        return f"{type(self).__name__}({', '.join([sizes, self.trials.measure.name, *parts])})"


def collapses(drift: Any) -> list[str]:
    if is_traced(drift):
        return []
    failed = [f"{count:,} did not converge"] if (count := np.isnan(drift).sum()) else []
    return [f"{np.isinf(drift).sum():,} of {drift.size:,} runs collapsed", *failed]


def usable(values: Any, what: str = "runs") -> Any:
    """Which are not NaN. A few failures are left out with a warning, and more are an error."""
    known = ~namespace(values).isnan(values)
    if not is_traced(known) and (count := np.sum(~known)):
        message = f"{count:,} of {known.size:,} {what} did not converge"
        if count > _MOST_FAILED * known.size:
            raise ValueError(f"{message}, which is too many to leave out: use the default solver")
        warnings.warn(f"{message}, and are left out", stacklevel=3)
    return known


def lognormal(median: Any, dispersion: Any, labels: dict[str, Any]) -> jf.LognormalFragility:
    """Curves that were found one by one. A higher state's median is never the lower."""
    return jf.LognormalFragility(_never_falling(median), dispersion, **labels)


@jit_if_traced
def _never_falling(values: Any) -> Any:
    xp = namespace(values)
    return xp.stack(list(accumulate(values, xp.maximum)))


@jit_if_traced
def _state_counts(reached: Any, known: Any) -> Any:
    xp = namespace(reached, known)
    at_least = xp.concatenate([known[..., None], reached * known[..., None]], -1).sum(0) * 1.0
    return -xp.diff(at_least, append=0)


def counted(im: np.ndarray, reached: Any, known: Any, labels: dict[str, Any]) -> jf.Observations:
    """Runs as observations. Runs of one record resemble each other, so each record is a group.

    Args:
        im: `[intensity, record]`, with a further axis of 2 for two hazards.
        reached: 0 or 1, `[building, intensity, record, limit]`.
        known: `[building, intensity, record]`.
    """
    count = _state_counts(reached, known)
    step, record, state = np.indices(count.shape).reshape(3, -1)
    return jf.Observations(
        im[step, record],
        state,
        count=count.ravel(),
        group=record,
        n_states=count.shape[-1],
        **labels,
    )
