"""The bookkeeping of batches: lists of inputs, and picking runs out of results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmlper.arrays import Array, aligned_zeros, namespace

MAX_OUTPUT_BYTES = 16 << 30


class Listed(NamedTuple):
    """The items of a list, nested or not, each of which may be a batch of one common shape."""

    items: list[Any]
    list_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.list_shape + self.items[0].batch_shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def labels(self, values: list[Any], later_axes: int = 0) -> Labels:
        """One value per item, for a result that has `later_axes` batch axes after these."""
        ones = (1,) * (len(self.items[0].batch_shape) + later_axes)
        return Labels.of(np.reshape(values, self.list_shape + ones))


def listed(given: Any, kind: type, prepare: Callable[[Any], Any] = lambda item: item) -> Listed:
    name = kind.__name__
    if isinstance(given, kind):
        found = Listed([prepare(given)], ())
    elif isinstance(given, list | tuple):
        parts = [listed(item, kind, prepare) for item in given]
        if not parts:
            raise ValueError(f"the list of {name} is empty")
        shapes = list(dict.fromkeys((part.list_shape, part.shape) for part in parts))
        if len(shapes) > 1:
            raise ValueError(
                f"each {name} in a list needs the same batch shape, "
                f"but there are {shapes[0][1]} and {shapes[1][1]}"
            )
        items = [item for part in parts for item in part.items]
        found = Listed(items, (len(parts), *parts[0].list_shape))
    else:
        raise TypeError(f"expected a {name} or a list of them, got {type(given).__name__}")
    if not found.size:
        raise ValueError(f"the batch of {name} is empty: its shape is {found.shape}")
    return found


def refuse_oversized(runs: int, bytes_per_run: int, advice: str) -> None:
    if (size := runs * bytes_per_run) > MAX_OUTPUT_BYTES:
        whose = f"the results of {runs:,} runs" if runs > 1 else "the results"
        raise ValueError(
            f"{whose} would take {size / 2**30:,.0f} GiB, and the limit is "
            f"{MAX_OUTPUT_BYTES >> 30} GiB: {advice}"
        )


def even_slices(count: int, most: int) -> list[slice]:
    """The fewest slices of `count` items with at most `most` in each, as equal as can be."""
    parts = -(-count // most)
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def take(tree: Any, index: Any, shape: tuple[int, ...]) -> Any:
    """Index the leading axes of each leaf, which have `shape`, and never the axes after them."""
    xp = namespace(tree, index)
    # NumPy where possible, because JAX takes an index past the end for the last one.
    grids = (namespace(index).broadcast_to(grid, shape) for grid in np.indices(shape, sparse=True))
    picked = tuple(grid[index] for grid in grids)
    return jax.tree.map(lambda x: xp.asarray(x)[picked], tree)


@dataclass(frozen=True)
class Labels:
    """A value for each run that stays concrete under tracing. It broadcasts to the batch."""

    shape: tuple[int, ...]
    values: tuple[Any, ...]

    @classmethod
    def of(cls, array: Any) -> Labels:
        array = np.asarray(array)
        if (array == array.flat[0]).all():
            return cls((), (np.asarray(array.flat[0]).item(),))
        return cls(array.shape, tuple(array.ravel().tolist()))

    def spread(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.broadcast_to(np.reshape(self.values, self.shape), shape)

    def take(self, index: Any, shape: tuple[int, ...]) -> Labels:
        if not self.shape:
            return self
        picked = np.asarray(self.spread(shape)[index])
        return Labels.of(picked if picked.size else max(self.values))


def padded_union(pieces: list[Array], places: Sequence[Any], count: int) -> Array:
    """Put each piece at its places along a first axis of `count`, with zeros where it is short."""
    xp = namespace(pieces)
    shape = (count, *map(max, zip(*(piece.shape[1:] for piece in pieces), strict=True)))
    whole: Any = (aligned_zeros if xp is np else xp.zeros)(shape, pieces[0].dtype)
    for place, piece in zip(places, pieces, strict=True):
        where = (place, *map(slice, piece.shape[1:]))
        if xp is np:
            whole[where] = piece
        else:
            whole = whole.at[where].set(piece)
    return whole
