"""Where a GPU thread keeps an array: in registers, as a grid of cells, or in memory.

Pallas wants every array's size to be a power of two, and cannot slice one. So an array in registers
is a NumPy grid of cells, each a vector over the warp's threads or a scalar that they all share.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

WARP = 32
# LLVM unrolls a loop of this many loads, which then overlap.
_BURST = 16


class Unsuited(Exception):
    """The loop does something that a thread cannot, so it must run as ordinary XLA code."""


def grid(cells: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def per_thread(cell: Any) -> Any:
    return cell if cell.shape else lax.broadcast(cell, (WARP,))


@dataclass
class Memory:
    """An array in a Pallas reference, `[value, lane]`. If `lanes` is None, the lanes share it."""

    reference: Any
    lanes: Any
    shape: tuple[int, ...]
    stale: bool = False

    def read(self, starts: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        count, position = math.prod(shape), self._window(starts, shape)
        if self.lanes is None:
            return grid([self.reference[position(np.int32(i))] for i in range(count)], shape)

        def load(number: Any, cell: Any) -> Any:
            return self.reference[position(number), self.lanes]

        blank = jnp.zeros(WARP, self.reference.dtype)
        return grid(_rotated([blank] * count, load), shape)

    def read_all(self) -> np.ndarray:
        return self.read([None] * len(self.shape), self.shape)

    def write(self, starts: Sequence[Any], cells: np.ndarray) -> Memory:
        position = self._window(starts, cells.shape)

        def store(number: Any, cell: Any) -> Any:
            self.reference[position(number), self.lanes] = cell
            return cell

        _rotated(list(map(per_thread, cells.flat)), store)
        return self.handed_on()

    def handed_on(self) -> Memory:
        successor = replace(self)
        self.stale = True
        return successor

    def _window(self, starts: Sequence[Any], shape: tuple[int, ...]) -> Callable[[Any], Any]:
        """The position of each of a slice's values, by its number, which stops at the last."""
        if self.stale:
            raise Unsuited("an array is read after it has been updated in place")
        first: Any = np.int32(0)
        for axis, (start, size, whole) in enumerate(zip(starts, shape, self.shape, strict=True)):
            if size < whole:
                if start.shape and self.lanes is not None:
                    raise Unsuited("lanes index their own arrays at different places")
                if math.prod(shape[:axis]) > 1:
                    raise Unsuited("a slice is not contiguous")
                inside = jnp.minimum(jnp.maximum(start.astype(np.int32), 0), whole - size)
                first = first + inside * np.int32(math.prod(self.shape[axis + 1 :]))
        return lambda number: first + jnp.minimum(number, np.int32(math.prod(shape) - 1))


def _rotated(cells: list[Any], visit: Callable[[Any, Any], Any]) -> list[Any]:
    """Replace each cell by `visit(number, cell)`, in a loop that passes the cells down a queue.

    For each load or store that is written out, Triton searches the whole kernel, in a time that
    grows with the square of its length. Written out, those of three storeys took ten seconds.
    """
    count = len(cells)
    if count <= 1:
        return [visit(np.int32(0), cell) for cell in cells]
    bursts = -(-count // _BURST)
    size = -(-count // bursts)

    def burst(index: Any, queue: list[Any]) -> list[Any]:
        def one(place: Any, part: list[Any]) -> list[Any]:
            return [*part[1:], visit(index * size + place, part[0])]

        return queue[size:] + lax.fori_loop(np.int32(0), np.int32(size), one, queue[:size])

    queue = cells + cells[-1:] * (bursts * size - count)
    if bursts == 1:
        return burst(np.int32(0), queue)
    return lax.fori_loop(np.int32(0), np.int32(bursts), burst, queue)[:count]
