"""Data sets: what they have in common, and one that is simulated into memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from jaxmlper.batches import refuse_oversized
from jaxmlper.mlper.catalogue import Catalogue
from jaxmlper.mlper.design import Design


class Signals(NamedTuple):
    """Accelerations in m/s² at 100 Hz, `[..., sample]`: of the roof, the ground and the roof."""

    ambient: Any
    earthquake: Any
    response: Any


class Dataset(ABC):
    """`data[numbers]` gives the `Signals` of those samples, which `data.catalogue` describes."""

    catalogue: Catalogue
    earthquakes: np.ndarray

    @abstractmethod
    def read(self, buildings: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """One series per pair. A building's slots are its ambient windows, then its responses."""

    def batches(self, numbers_at: Callable[[int], np.ndarray], steps: range) -> Iterator[Signals]:
        return (self[numbers_at(step)] for step in steps)

    def __len__(self) -> int:
        return len(self.catalogue)

    def __getitem__(self, index: Any) -> Signals:
        numbers = np.array(range(len(self))[index] if isinstance(index, slice) else index)
        if (
            numbers.dtype.kind not in "iu"
            or ((numbers < -len(self)) | (numbers >= len(self))).any()
        ):
            raise IndexError(f"samples are numbered from 0 to {len(self) - 1}, got {index!r:.60}")
        building, window, record = self.catalogue.locate(numbers.ravel() % len(self))
        signals = (
            self.read(building, window),
            self.earthquakes[record],
            self.read(building, self.catalogue.windows + record),
        )
        return Signals(*(x.reshape(*numbers.shape, self.catalogue.samples) for x in signals))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.catalogue})"


class SimulatedDataset(Dataset):
    """Straight from the integrator, with no files. The paper's takes 345 MB of memory.

    >>> import jaxmlper as jm
    >>> design = jm.mlper.Design(jm.ShearBuilding.uniform(1, 2.0), jm.far_field()[0], samples=1000)
    >>> SimulatedDataset(design, progress=False)[0].response.shape
    (1000,)
    """

    def __init__(self, design: Design | None = None, progress: bool = True) -> None:
        design = design or Design()
        self.catalogue, self.earthquakes = design.catalogue, design.earthquakes
        buildings, windows, records = self.catalogue.shape
        shape = buildings, windows + records, self.catalogue.samples
        refuse_oversized(shape[0] * shape[1], 4 * shape[2], "store it with write_dataset")
        self._series = np.empty(shape, np.float32)
        for index, shard in enumerate(tqdm(design.shards, unit="shard", disable=not progress)):
            self._series[shard.numbers] = design.series(index)

    def read(self, buildings: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return self._series[buildings, slots]
