"""A Monte Carlo study's outcomes, and the probabilities that follow from them."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np

from ffe.boundaries import Boundaries, boundaries_of
from ffe.fire import Fire
from ffe.fitting import fit_surface
from ffe.limits import DAMAGE_STATES, state_index
from ffe.outcome import Limit, Outcome, Phase, Status
from ffe.plan import Plan
from ffe.sampling import Samples, wilson_interval
from ffe.surface import Surface

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Bounds the memory that a large study's fires take.
_FIRES_AT_ONCE = 1 << 20


class Study(eqx.Module):
    """Simulated outcomes over earthquake intensities and samples.

    A `state` is "slight", "moderate", "extensive" or "complete", or its number from 1 to 4.

    Attributes:
        plan: The arguments that made it.
        period: In s, at which Sa is measured.
        records: The motions' names.
        samples: The random variables, `[sample]`.
        outcomes: `[sa, sample]`, or under a fire in time `[sa, sample, fire load]`.
        peak_temperature: The steel's in °C, `[sample, fire load]`.

    >>> import ffe
    >>> study = ffe.example_study()
    >>> study.probability.shape == (len(study.sa_g), len(study.fire_load))
    True
    """

    plan: Plan
    period: float
    records: tuple[str, ...] = eqx.field(static=True)
    samples: Samples
    outcomes: Outcome
    peak_temperature: np.ndarray

    @property
    def sa_g(self) -> np.ndarray:
        """The earthquake intensities, in g."""
        return self.plan.sa_g

    @property
    def fire_load(self) -> np.ndarray:
        """In MJ per m² of floor."""
        return self.plan.fire_load

    @property
    def _status(self) -> np.ndarray:
        """`[sa, sample]`: a run has finished if all of its fires have."""
        return np.atleast_3d(self.outcomes.status).max(2)

    @property
    def sample_counts(self) -> np.ndarray:
        """The runs made at each earthquake intensity."""
        return np.sum(self._status != Status.NOT_RUN, 1)

    @property
    def failed_runs(self) -> int:
        """Numerical failures, crashes and time-outs. A collapse is none of these."""
        return int(self.sample_counts.sum() - np.sum(self._status == Status.OK))

    @property
    def probability(self) -> np.ndarray:
        """Of complete damage, `[sa, fire load]`."""
        return self.exceedance()

    def counts(self, state: int | str = "complete") -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the runs that reached the state, and all those that decide the cell."""
        thresholds = np.atleast_3d(self.outcomes.temperature[..., state_index(state)])
        # A fire in time was run as it is, so any temperature that it lists was reached.
        peak = np.finfo(float).max if self.plan.fire.in_time else self.peak_temperature
        reached, decided = [], []
        for threshold, valid_to in zip(
            thresholds, np.atleast_3d(self.outcomes.valid_to), strict=True
        ):
            hit = peak >= threshold
            reached.append(hit.sum(0))
            decided.append(np.sum(hit | (peak <= valid_to), 0))
        return np.array(reached), np.array(decided)

    def exceedance(self, state: int | str = "complete") -> np.ndarray:
        """The probability of the state or worse, `[sa, fire load]`. NaN where no run decides."""
        reached, decided = self.counts(state)
        if (undecided := np.max(1 - decided / self.sample_counts[:, None])) > 0.05:
            warnings.warn(
                f"up to {undecided:.0%} of a cell's runs did not finish, so its probability may be "
                "biased: survivors take longest, and near-collapses converge worst. See `interval`",
                stacklevel=2,
            )
        return reached / np.where(decided, decided, np.nan)

    def interval(
        self, confidence: float = 0.95, state: int | str = "complete"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's bounds for each cell, wide enough for failed runs to have gone either way."""
        (reached, decided), total = self.counts(state), self.sample_counts[:, None]
        low, _ = wilson_interval(reached, total, confidence)
        _, high = wilson_interval(reached + total - decided, total, confidence)
        return low, high

    def with_fire(self, fire: Fire | str | None = None, fire_load: Any = None) -> Study:
        """The same runs under another fire model or other fire loads. No frame is analysed."""
        changes = {k: v for k, v in {"fire": fire, "fire_load": fire_load}.items() if v is not None}
        plan = Plan(**vars(self.plan) | changes)
        if plan.fire.in_time or self.plan.fire.in_time:
            raise ValueError("a fire in time needs runs of its own: call run_monte_carlo with it")
        peaks = peak_temperatures(plan, self.samples)
        return Study(plan, self.period, self.records, self.samples, self.outcomes, peaks)

    def boundaries(self, state: int | str = "complete") -> Boundaries:
        """The earthquake-only and fire-only curves."""
        return boundaries_of(
            self.sa_g, self.fire_load, self.exceedance(state), self.counts(state)[1]
        )

    def fit(self, state: int | str = "complete", **options: Any) -> Surface:
        """Fit a surface. The options are those of `fit_surface`."""
        probability, (_, decided) = self.exceedance(state), self.counts(state)
        return fit_surface(self.sa_g, self.fire_load, probability, samples=decided, **options)

    def describe_failures(self) -> str:
        """An account of the runs that did not finish."""
        kinds = [
            f"{count} {status.name.lower().replace('_', ' ')}"
            for status in (Status.NUMERICAL_FAILURE, Status.CRASHED, Status.TIMED_OUT)
            if (count := np.sum(self._status == status))
        ]
        detail = f" ({', '.join(kinds)})" if kinds else ""
        return f"{self.failed_runs} of {self.sample_counts.sum()} runs did not finish{detail}"

    def to_frame(self) -> pd.DataFrame:
        """One row per cell: each state's probability, its 95% bounds and its undecided runs."""
        import pandas as pd

        sa, load = np.meshgrid(self.sa_g, self.fire_load, indexing="ij")
        total = np.broadcast_to(self.sample_counts[:, None], sa.shape)
        columns = {"sa_g": sa, "fire_load_mj_m2": load, "samples": total}
        for state in DAMAGE_STATES:
            columns[f"p_{state}"] = self.exceedance(state)
            columns[f"low_{state}"], columns[f"high_{state}"] = self.interval(0.95, state)
            columns[f"undecided_{state}"] = total - self.counts(state)[1]
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    def runs(self) -> pd.DataFrame:
        """One row per run, or per fire in time: its sample, what governed when, and how hot."""
        import pandas as pd

        sa, sample, *fire = made = np.nonzero(self.outcomes.status != Status.NOT_RUN)
        found = Outcome(*(field[made] for field in self.outcomes))
        columns = {"sa_g": self.sa_g[sa], "sample": sample}
        if fire:
            columns |= {"fire_load_mj_m2": self.fire_load[fire[0]], "complete_at_s": found.time}
        columns |= {name: values[sample] for name, values in self.samples._asdict().items()}
        columns["motion"] = np.array(self.records)[columns.pop("record")]
        for name, kind in {"status": Status, "phase": Phase, "limit": Limit}.items():
            columns[name] = np.array([each.name.lower() for each in kind])[getattr(found, name)]
        columns["phase"] = np.where(found.status > Status.NUMERICAL_FAILURE, "", columns["phase"])
        columns |= {key: getattr(found, key) for key in ("peak_drift", "residual_drift", "fatigue")}
        for state, temperature in zip(DAMAGE_STATES, found.temperature.T, strict=True):
            known = (temperature <= found.valid_to) | np.isfinite(temperature)
            columns[f"{state}_at_celsius"] = np.where(known, temperature, np.nan)
        return pd.DataFrame(columns)

    def plot(self, state: int | str = "complete") -> Figure:
        """The simulated probabilities and their fitted surface."""
        return self.fit(state).plot(labels=AXIS_LABELS)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an `.npz` file of plain arrays, which `ffe.load_study` reads."""
        from ffe.study_file import save_study

        save_study(self, path, overwrite)

    def __repr__(self) -> str:
        return (
            f"Study({len(self.sa_g)} earthquake intensities × {len(self.fire_load)} fire loads, "
            f"up to {self.sample_counts.max()} samples; {self.describe_failures()})"
        )


AXIS_LABELS = ("Sa(T1) (g)", "Fire load (MJ/m²)")


def peak_temperatures(plan: Plan, samples: Samples) -> np.ndarray:
    """`[sample, fire load]`, in float64 whatever the caller's precision."""
    load, size = plan.fire_load, max(_FIRES_AT_ONCE // len(plan.fire_load), 1)
    parts = np.split(samples.opening_factor[:, None], range(size, len(samples.record), size))
    with jax.enable_x64(True):
        return np.concatenate([plan.fire.peak_temperature(plan.frame, load, x) for x in parts])
