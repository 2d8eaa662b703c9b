"""What a format's reader finds in a file."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

type Kind = Literal["horizontal", "vertical", "borehole", "uncorrected"]


class OtherContent(ValueError):
    """The file says that it holds something else, such as velocity. It is not damaged."""


class Unrecognised(ValueError):
    """Nothing in the file looks like a record."""


class Contents(NamedTuple):
    """One channel in the file's own units. What the file does not state is None."""

    values: np.ndarray
    dt: float | None
    units: str | None


class Channel(NamedTuple):
    """A series whose numbers are parsed only on demand. `kind` is None if the file is silent."""

    label: str
    kind: Kind | None
    read: Callable[[], Contents]


def channel_index(channel: int | None, channels: list[Channel]) -> int:
    """Turn the user's choice, counted from 1, into an index."""
    if channel is None and len(channels) > 1:
        choices = ", ".join(f"{i} for {each.label!r}" for i, each in enumerate(channels[:9], 1))
        raise ValueError(f"ambiguous: it has {len(channels)} channels. Pass channel= {choices}")
    if channel is not None and channel > len(channels):
        raise ValueError(f"channel={channel} does not exist: the file has {len(channels)}")
    return (channel or 1) - 1


def check_count(found: int, stated: int | None) -> None:
    if stated is not None and found != stated:
        hint = "; it looks truncated" if found < stated else ""
        raise ValueError(f"the header gives {stated} samples, but the file holds {found}{hint}")


def check_peak(values_gal: np.ndarray, stated_gal: float | None) -> None:
    """Catch numbers that were rescaled under their old header, or that lost a decimal point."""
    peak = np.abs(values_gal).max(initial=0)
    # Headers round to three decimals, and may give the peak from before a resampling.
    if stated_gal and abs(peak - abs(stated_gal)) > 0.05 * peak + 0.001:
        raise ValueError(
            f"the header gives a peak of {abs(stated_gal):.6g} cm/s2, but the data reach "
            f"{peak:.6g}: they are damaged, or were rescaled under the old header"
        )
