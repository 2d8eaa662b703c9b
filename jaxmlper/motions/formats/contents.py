"""What a format's reader finds in a file."""

from typing import NamedTuple

import numpy as np


class Contents(NamedTuple):
    """One channel in the file's own units. What the file does not state is None."""

    values: np.ndarray
    dt: float | None
    units: str | None


def channel_index(channel: int | None, labels: list[str]) -> int:
    """Turn the user's choice, counted from 1, into an index."""
    if channel is None and len(labels) > 1:
        choices = ", ".join(f"{i} for {label}" for i, label in enumerate(labels[:9], 1))
        raise ValueError(f"ambiguous: it has {len(labels)} channels. Pass channel= {choices}")
    if channel is not None and channel > len(labels):
        raise ValueError(f"channel={channel} does not exist: the file has {len(labels)}")
    return (channel or 1) - 1


def check_count(found: int, stated: int | None) -> None:
    if stated is not None and found != stated:
        hint = "; it looks truncated" if found < stated else ""
        raise ValueError(f"the header gives {stated} samples, but the file holds {found}{hint}")
