"""The result of `predict`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxmlper.arrays import Array, is_traced, namespace, whole_number
from jaxmlper.batches import Labels, listed, refuse_oversized
from jaxmlper.dynamics.damping import ratio_of
from jaxmlper.dynamics.response import Response
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.identify.ensemble import Peaks, over_draws, quantiles, unless_collapsed
from jaxmlper.identify.periodogram import NoBuildingError
from jaxmlper.identify.subjects import Identified, Subjects
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.spectra import response_spectrum

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FLOOR_PERIODS = np.geomspace(0.05, 4, 64)


class Interval(NamedTuple):
    """The bounds of a central interval, each with the shape and unit of what it bounds."""

    lower: Any
    upper: Any


class FloorSpectrum(NamedTuple):
    """Pseudo-acceleration in m/s², `[..., period]`: the median of the draws, and an interval."""

    periods: Any
    psa: Any
    lower: Any
    upper: Any


class Prediction(eqx.Module):
    """Leading axes are an inventory's, then the motions'. Shorter results are padded with zeros.

    The peaks are medians over the draws. A collapsed draw counts as an infinite peak.

    Attributes:
        roof_accel: The most probable building's absolute acceleration in m/s², `[..., sample]`.
        draws: Every draw's peaks, with the draws' axis before the motions'.
        motions: As given.
    """

    roof_accel: Any
    draws: Peaks
    motions: Any
    subjects: Subjects = eqx.field(static=True)

    def _over_draws(self, name: str, levels: list[float]) -> list[Array]:
        values = getattr(self.draws, name)
        return quantiles(values.swapaxes(0, int(self.subjects.inventory)), levels)

    def _tails(self, level: float) -> list[float]:
        return tails(level, self.draws.max_drift_ratio.shape[self.subjects.inventory])

    @property
    def peak_roof_accel(self) -> Array:
        """The largest magnitude at the motion's samples, in m/s²."""
        return self._over_draws("peak_roof_accel", [0.5])[0]

    @property
    def max_drift_ratio(self) -> Array:
        """The peak drift ratio of whichever storey drifts most."""
        return self._over_draws("max_drift_ratio", [0.5])[0]

    @property
    def peak_drift_ratio(self) -> Array:
        """Per storey. If their number was not given, this takes it to be the most probable."""
        return self._over_draws("peak_drift_ratio", [0.5])[0]

    @property
    def peak_floor_accel(self) -> Array:
        """Per storey likewise, in m/s², between samples too."""
        return self._over_draws("peak_floor_accel", [0.5])[0]

    @property
    def collapse_probability(self) -> Array:
        """The share of the draws in which a storey reaches a drift of 10%."""
        drift, xp = self.draws.max_drift_ratio, namespace(self.draws)
        collapsed = xp.where(xp.isnan(drift), np.nan, xp.isinf(drift))
        return collapsed.mean(int(self.subjects.inventory))

    def _central(self, take: Callable[[ShearBuilding], Any]) -> np.ndarray:
        return self.subjects.gather(lambda each: np.asarray(take(each.batches[0][0])))[()]

    @property
    def frequency(self) -> np.ndarray:
        """The most probable building's first, in Hz."""
        return self._central(lambda building: building.frequencies[0])

    @property
    def damping(self) -> np.ndarray:
        """Its viscous damping ratio."""
        return self._central(lambda building: ratio_of(building.damping))

    @property
    def storeys(self) -> np.ndarray:
        """Its number of storeys, or zero for a refused building."""
        return np.nan_to_num(self._central(lambda building: building.storeys)).astype(int)

    @property
    def refusals(self) -> dict[int, str]:
        """Why buildings of an inventory have no results, by their place in it."""
        members = enumerate(self.subjects.members)
        return {i: str(each) for i, each in members if isinstance(each, NoBuildingError)}

    @property
    def buildings(self) -> Any:
        """The equally likely draws, for `simulate`. The first is the most probable building.

        They are a batch if the storeys were given, and otherwise a list. An inventory has a list
        of those, with None for a refused building.
        """
        found = [x.buildings if isinstance(x, Identified) else None for x in self.subjects.members]
        return found if self.subjects.inventory else found[0]

    def interval(self, level: float = 0.9, of: str = "roof_accel") -> Interval:
        """The central interval of `roof_accel`, at each sample, or of one of the four peaks.

        The roof's band is not stored: asking for it runs the draws again.
        """
        levels = self._tails(level)
        if of in Peaks._fields:
            return Interval(*self._over_draws(of, levels))
        if of != "roof_accel":
            raise ValueError(f"of must be 'roof_accel' or one of {Peaks._fields}, got {of!r}")

        def band(building: Identified) -> Interval:
            refuse_oversized(
                sum(map(len, building.batches)),
                12 * self.roof_accel[(0,) * self.subjects.inventory].size,
                "predict fewer motions at a time",
            )
            roof = over_draws(building.batches, self.motions, lambda runs: runs.roof_accel)
            xp = namespace(roof)
            # After a collapse, a draw could be anywhere.
            lower, upper = (xp.where(xp.isnan(roof), np.inf, x) for x in (-roof, roof))
            return Interval(-quantiles(lower, levels[1:])[0], quantiles(upper, levels[1:])[0])

        return self.subjects.gather(band, "Simulating")

    def floor_spectrum(
        self, periods: Any = None, damping: Any = 0.05, floor: int | None = None, level: float = 0.9
    ) -> FloorSpectrum:
        """The response spectrum of a floor's motion. This runs the draws again.

        Args:
            periods: In s. By default, 64 from 0.05 to 4.
            damping: Of what stands on the floor.
            floor: From 1, taking the storeys to be the most probable. By default the roof.
            level: Of the interval.
        """
        periods, levels = FLOOR_PERIODS if periods is None else periods, [0.5, *self._tails(level)]

        def psa(runs: Response) -> Array:
            xp = namespace(runs)
            accel = runs.roof_accel if floor is None else runs.floor_accel[..., floor - 1]
            motion = GroundMotion(xp.where(xp.isnan(accel), 0, accel), runs.dt)
            found = xp.asarray(response_spectrum(motion, periods, damping).psa)
            sound = runs.ok.reshape(runs.shape + (1,) * (found.ndim - len(runs.shape)))
            return unless_collapsed(runs, xp.where(sound, found, np.nan))

        def spectrum(building: Identified) -> list[Array]:
            if floor is None:
                return quantiles(over_draws(building.batches, self.motions, psa), levels)
            whole_number("floor", floor, 1, building.batches[0].storeys)
            return quantiles(over_draws(building.batches[:1], self.motions, psa, "full"), levels)

        return FloorSpectrum(np.asarray(periods), *self.subjects.gather(spectrum, "Simulating"))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.roof_accel.shape[:-1]

    @property
    def names(self) -> Labels:
        records = listed(self.motions, GroundMotion)
        return records.labels([motion.name for motion in records.items])

    def __getitem__(self, index: int) -> Prediction:
        """One building of an inventory."""
        if not self.subjects.inventory or not isinstance(index, int | np.integer):
            raise TypeError("only an inventory's prediction can be indexed, by a building's place")
        if isinstance(member := self.subjects.members[index], NoBuildingError):
            raise NoBuildingError(f"recording {index} shows no building: {member}")
        roof, worst, drift, accel = (each[index] for each in self.draws)
        own = slice(member.batches[0].storeys)
        draws = Peaks(roof, worst, drift[..., own], accel[..., own])
        return Prediction(self.roof_accel[index], draws, self.motions, Subjects([member], False))

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        """One row per building and motion, with intervals of this level."""
        import pandas as pd

        per_building = {
            "building": np.arange(len(self.subjects.members)),
            "storeys": self.storeys,
            "frequency (Hz)": self.frequency,
            "damping": self.damping,
        }
        shape = (len(self.subjects.members), *self.shape[self.subjects.inventory :])
        columns: dict[str, Any] = {
            name: np.reshape(x, (-1, *[1] * (len(shape) - 1))) for name, x in per_building.items()
        }
        columns["motion"] = self.names.spread(self.shape)
        for name, label in [
            ("peak_roof_accel", "peak roof accel (m/s2)"),
            ("max_drift_ratio", "max drift ratio"),
        ]:
            lower, upper = self.interval(level, name)
            columns |= {
                label: getattr(self, name),
                f"{label}, lower": lower,
                f"{label}, upper": upper,
            }
        columns["collapse probability"] = self.collapse_probability
        return pd.DataFrame(
            {name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()}
        )

    def plot(self, motion: Any = 0, level: float = 0.9) -> Figure:
        """One building's spectrum over the measured one, and its response to one of the motions."""
        from jaxmlper.identify.plot import plot_prediction

        return plot_prediction(self, motion, level)

    def __repr__(self) -> str:
        if is_traced(self) or self.subjects.inventory:
            refused = f", {len(self.refusals)} buildings refused" if self.refusals else ""
            return f"Prediction(shape {self.shape}{refused})"
        text = f"{self.storeys} storeys, {self.frequency:.3g} Hz, {100 * self.damping:.2g}% damping"
        if self.shape:
            return f"Prediction({text}; shape {self.shape})"

        def spread(name: str, unit: float) -> str:
            median, low, high = (unit * x for x in self._over_draws(name, [0.5, 0.05, 0.95]))
            return f"{median:.3g} ({low:.3g} to {high:.3g})"

        text += f"; with 90% intervals, roof {spread('peak_roof_accel', 1)} m/s²"
        text += f", drift {spread('max_drift_ratio', 100)}%"
        if collapse := self.collapse_probability:
            text += f", {collapse:.0%} collapse"
        return f"Prediction({text})"


def tails(level: float, draws: int) -> list[float]:
    if not 0 < level <= (most := (draws - 1) / (draws + 1)):
        raise ValueError(
            f"level must be a probability such as 0.9, and with {draws} draws at most "
            f"{most:.3f}, got {level!r}"
        )
    return [(1 - level) / 2, (1 + level) / 2]
