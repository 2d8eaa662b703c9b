"""The temperatures of the heated members through a fire."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ffe.checks import between, rising
from ffe.steel import AMBIENT, HOTTEST
from jaxmlper.arrays import as_floats, enforce

if TYPE_CHECKING:
    from ffe.frame import Frame

MOST_TIMES = 1_000_000
# No fire takes steel through this many °C in all, so a record that does is mostly noise.
_LONGEST_PATH = 50_000


class Exposure(NamedTuple):
    """Steel temperatures in time, from `ParametricFire.exposure` or from your own heat analysis.

    Attributes:
        time: In s, increasing.
        temperature: In °C, `[time, member, plate]`. The members are the heated columns from the
            left, then the heated beams. The plates are a beam's bottom flange, web and top flange,
            or a column's right flange, web and left flange. An axis of length 1 serves them all.
    """

    time: Any
    temperature: Any

    @classmethod
    def uniform(cls, stop: float, step: float) -> Exposure:
        """All members rise together, in steps and at no particular time. See `in_steps`."""
        rows = np.r_[AMBIENT, np.arange(AMBIENT, stop, step), stop]
        return cls(np.full(len(rows), np.nan), rows[:, None, None])

    def checked(self, frame: Frame) -> Exposure:
        """With all three axes in full."""
        time, temperature = (
            np.asarray(as_floats(*x), float) for x in zip(self, self._fields, strict=True)
        )
        if time.ndim != 1 or not 2 <= len(time) <= MOST_TIMES:
            raise ValueError(
                f"time must list 2 to {MOST_TIMES:,} values, but has shape {time.shape}"
            )
        shape = len(time), len(frame.heated_lines) + len(frame.heated_bays), 3
        given = temperature[:, None, None].shape if temperature.ndim == 1 else temperature.shape
        if (
            len(given) != 3
            or given[0] != shape[0]
            or given[1] not in (1, shape[1])
            or given[2] not in (1, 3)
        ):
            raise ValueError(
                f"temperature must be [time, heated member, plate], here {shape}, or one value per "
                f"time, but has shape {temperature.shape}"
            )
        enforce([rising("time", time), between("temperature", temperature, -50, 1400, "°C")])
        # The standard's steel is the same below 20 °C, and is gone at 1,200 °C.
        temperature = np.clip(temperature, AMBIENT, HOTTEST).reshape(given)
        return Exposure(time, np.broadcast_to(temperature, shape))

    def in_steps(self, step: float) -> Exposure:
        """Two cold rows, then rows between which nothing changes by more than `step` °C."""
        curves = self.temperature.reshape(len(self.time), -1)
        curves = np.r_[np.full_like(curves[:1], AMBIENT), curves]
        time = np.r_[self.time[0], self.time]
        path = np.r_[0, np.abs(np.diff(curves, axis=0)).max(1).cumsum()]
        if path[-1] > _LONGEST_PATH:
            raise ValueError(
                f"the temperatures rise and fall by {path[-1]:,.0f} °C in all, above the limit of "
                f"{_LONGEST_PATH:,} °C: smooth them"
            )
        # Each plate's peak is a row, so that no step cuts it off.
        rows = np.unique(np.r_[np.arange(0, path[-1], step), path[curves.argmax(0)], path[-1]])
        rows = np.r_[0, rows]
        temperature = np.stack([np.interp(rows, path, each) for each in curves.T], 1)
        # Time runs on while nothing changes, so a row takes the first time at which it holds.
        after = np.searchsorted(path, rows).clip(1, len(path) - 1)
        start, end = path.take(after - 1), path.take(after)
        share = (rows - start) / np.maximum(end - start, 1e-300)
        earlier, later = time.take(after - 1), time.take(after)
        times = earlier + share * (later - earlier)
        return Exposure(times, temperature.reshape(len(rows), *self.temperature.shape[1:]))

    def hottest_by(self, row: Any) -> Any:
        """The highest temperature up to a row, which may be a fraction. Infinity stays."""
        hottest = np.maximum.accumulate(self.temperature.max((1, 2)))
        return np.interp(row, np.arange(len(hottest)), hottest, right=np.inf)

    def time_at(self, row: float) -> float:
        return float(np.interp(row, np.arange(len(self.time)), self.time, right=np.nan))
