"""Which buildings respond alike, and which records are of one earthquake."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from jaxmlper.dynamics.damping import ratio_of
from jaxmlper.dynamics.shear_building import ShearBuilding

# "Kobe, Japan 1995, ..." in the shipped suites, and "RSN1111_KOBE_NIS090" in PEER's file names.
_SUITE_EVENT = re.compile(r"^(.*?)(?:-\d\d)? (?:19|20)\d\d, ")
_PEER_EVENT = re.compile(r"RSN\d+_([^_]+)_", re.IGNORECASE)


def kind_of(batch: ShearBuilding) -> str:
    modes = getattr(batch.damping, "modes", None)
    return f"{batch.storeys} {type(batch.law).__name__} {modes} {batch.p_delta}"


def system_keys(batch: ShearBuilding) -> Iterator[Hashable]:
    """A key per building that is the same when all masses and stiffnesses are scaled together."""
    unit = batch.mass[:, :1]
    columns = [batch.mass / unit, batch.stiffness / unit, batch.net_stiffness / unit]
    columns += [np.broadcast_to(x, batch.mass.shape) for x in batch.law.parameters().values()]
    rows = np.log1p(np.abs(np.column_stack([*columns, ratio_of(batch.damping)])))
    yield from ((kind_of(batch), row.tobytes()) for row in _snapped(rows))


def _snapped(rows: np.ndarray, tolerance: float = 1e-5) -> np.ndarray:
    """Give one value to those of a column that differ by rounding, which rounding them may not."""
    order = np.argsort(rows, axis=0)
    ranked = np.take_along_axis(rows, order, axis=0)
    starts = np.diff(ranked, axis=0, prepend=-np.inf) > tolerance
    snapped = np.empty_like(rows)
    np.put_along_axis(snapped, order, np.maximum.accumulate(np.where(starts, ranked, -1)), axis=0)
    return snapped


def event_keys(names: list[str], accel: np.ndarray) -> list[Hashable]:
    from scipy.sparse.csgraph import connected_components

    suite, peer = (
        np.array([found[1].lower() if (found := form.search(name)) else "" for name in names])
        for form in (_SUITE_EVENT, _PEER_EVENT)
    )
    # PEER abbreviates, so its names meet the suites' by their first letters.
    pairs = [(suite, suite), (peer, peer), (suite.astype("U3"), peer.astype("U3"))]
    alike = np.any([(ours[:, None] == theirs) & (theirs != "") for ours, theirs in pairs], axis=0)
    unit = accel / np.maximum(np.linalg.norm(accel, axis=1, keepdims=True), 1e-30)
    return list(connected_components(alike | (abs(unit @ unit.T) > 0.99))[1])


def numbered(keys: Iterable[Hashable]) -> list[int]:
    seen: dict[Hashable, int] = {}
    return [seen.setdefault(key, len(seen)) for key in keys]
