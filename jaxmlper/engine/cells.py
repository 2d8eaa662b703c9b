"""Where a GPU thread keeps an array: in registers, as a NumPy grid of scalars, or in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jax import lax


class Unsuited(Exception):
    """The loop does something that a thread cannot, so it must run as ordinary XLA code."""


def grid(cells: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


@dataclass
class Memory:
    """One lane's array in a reference to `[value, lane]`, or to `[value]` if the lanes share it."""

    reference: Any
    lane: Any
    shape: tuple[int, ...]
    dtype: Any
    stale: bool = False

    def read(self, starts: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        values = [self.reference[place] for place in self._places(starts, shape)]
        return grid([x != 0 for x in values] if self.dtype == bool else values, shape)

    def read_all(self) -> np.ndarray:
        return self.read([None] * len(self.shape), self.shape)

    def write(self, starts: Sequence[Any], cells: np.ndarray) -> Memory:
        if self.reference.ndim == 1:
            raise Unsuited("an array that the lanes share is updated")
        for place, cell in zip(self._places(starts, cells.shape), cells.flat, strict=True):
            self.reference[place] = lax.convert_element_type(cell, self.reference.dtype)
        return self.handed_on()

    def handed_on(self) -> Memory:
        successor = replace(self)
        self.stale = True
        return successor

    def _places(self, starts: Sequence[Any], shape: tuple[int, ...]) -> list[Any]:
        """Of a slice's values. As in XLA, a slice is moved until it fits."""
        if self.stale:
            raise Unsuited("an array is read after it has been updated in place")
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(shape))]
        first: Any = np.int32(0)
        for start, size, whole, stride in zip(starts, shape, self.shape, strides, strict=True):
            if size < whole:
                start = lax.max(lax.convert_element_type(start, np.int32), np.int32(0))
                first = first + lax.min(start, np.int32(whole - size)) * np.int32(stride)
        places = [first + np.int32(np.dot(index, strides)) for index in np.ndindex(shape)]
        return [(place, self.lane)[: self.reference.ndim] for place in places]
