"""The buildings and records of a data set, and the simulation of their time series."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmlper.arrays import whole_number
from jaxmlper.batches import listed
from jaxmlper.dynamics.damping import least_ratio, ratio_of
from jaxmlper.dynamics.response import Response, Status
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import alike_batches, simulate
from jaxmlper.mlper import paper
from jaxmlper.mlper.architecture import DT, SAMPLES
from jaxmlper.mlper.catalogue import Catalogue
from jaxmlper.mlper.spectrogram import Spectrogram, refuse_unfit
from jaxmlper.mlper.twins import event_keys, kind_of, numbered, system_keys
from jaxmlper.motions.record import GroundMotion

# The deviation of white noise at the base, in m/s², at which the largest roof acceleration of the
# paper's grid is about the paper's 7.4e-5 g.
BASE_NOISE = 6.0e-5
# The start-up transient is dropped until it has fallen to this share.
TRANSIENT_LEFT = 1e-3
LONGEST_START_UP = 1800.0
SHARD_VALUES = 1 << 24
MAX_SAMPLE_COUNT = 20_000_000


class Shard(NamedTuple):
    """Buildings that are simulated and stored together, and their numbers in the data set."""

    numbers: np.ndarray
    buildings: ShearBuilding


class Design:
    """A plan for a data set: every building under every record. By default, the paper's.

    Args:
        buildings: One, a batch or a list, numbered in that order.
        records: Earthquakes. They are resampled to 100 Hz, then cut or padded to `samples`.
        events: A label for each record's earthquake, which the independent split keeps to one
            side. By default it is read from the shipped suites' names and from PEER's file names,
            and any other record is an earthquake of its own, shared with its scaled copies.
        windows: Of ambient vibration, per building.
        samples: Of each series, at 100 Hz.
        seed: Of the ambient noise.

    >>> Design()
    Design(32,319 samples: 1,197 buildings of 133 systems × 3 windows × 9 records of 8 earthquakes)
    """

    def __init__(
        self,
        buildings: ShearBuilding | Sequence[Any] | None = None,
        records: GroundMotion | Sequence[Any] | None = None,
        *,
        events: Sequence[Hashable] | None = None,
        windows: int = 3,
        samples: int = SAMPLES,
        seed: int = 0,
    ) -> None:
        self.seed, windows = whole_number("seed", seed, 0), whole_number("windows", windows, 1, 100)
        Spectrogram().shape(samples := whole_number("samples", samples, 8, 100_000))
        motions = _singles(paper.earthquakes() if records is None else records, GroundMotion)
        names = [motion.name or f"record {i + 1}" for i, motion in enumerate(motions)]
        names = [
            name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names)
        ]
        self.earthquakes = np.array(
            [_cut(motion, name, samples) for motion, name in zip(motions, names, strict=True)], "f4"
        )
        refuse_unfit(self.earthquakes, names)
        if events is not None and len(events) != len(names):
            raise ValueError(f"events has {len(events)} labels for {len(names)} records")

        buildings = paper.buildings() if buildings is None else buildings
        if (count := _count(buildings) * windows * len(names)) > MAX_SAMPLE_COUNT:
            raise ValueError(f"that is {count:,} samples, and the limit is {MAX_SAMPLE_COUNT:,}")
        designs = _singles(buildings, ShearBuilding)
        size = max(1, SHARD_VALUES // ((windows + len(names)) * samples))
        groups = alike_batches(designs, np.dtype("f4"))
        self.shards = [
            Shard(np.array(numbers[start : start + size]), batch[start : start + size])
            for numbers, batch in groups.items()
            for start in range(0, len(numbers), size)
        ]
        order = np.argsort(np.concatenate([shard.numbers for shard in self.shards]))
        batches = [shard.buildings for shard in self.shards]
        systems = [key for batch in groups.values() for key in system_keys(batch)]
        frequency = np.concatenate([batch.frequencies[:, 0] for batch in batches])[order]
        self._start_up = [_start_up(batch) for batch in batches]
        self.catalogue = Catalogue(
            fingerprint=self._fingerprint(windows),
            samples=samples,
            windows=windows,
            storeys=[building.storeys for building in designs],
            frequency=[float(f"{each:.5g}") for each in frequency],
            system=numbered(systems[index] for index in order),
            records=names,
            event=numbered(event_keys(names, self.earthquakes) if events is None else events),
        )

    def _fingerprint(self, windows: int) -> str:
        digest = hashlib.sha256(f"{windows} {self.seed} {self.earthquakes.shape}".encode())
        digest.update(self.earthquakes.tobytes())
        for numbers, batch in self.shards:
            digest.update(f"{numbers.tolist()} {kind_of(batch)}".encode())
            for leaf in jax.tree.leaves(batch):
                digest.update(np.ascontiguousarray(leaf).tobytes())
        return digest.hexdigest()[:16]

    def series(self, index: int) -> np.ndarray:
        """A shard's roof accelerations: `[building, ambient window or record, sample]`."""
        (numbers, buildings), catalogue = self.shards[index], self.catalogue
        kept = catalogue.windows * catalogue.samples
        # Drawn backwards in time, so that a building's windows do not depend on the start-up.
        noise = [
            np.random.default_rng([self.seed, number]).standard_normal(kept + self._start_up[index])
            for number in numbers
        ]
        base = (BASE_NOISE * np.array(noise)[:, ::-1]).astype("f4")
        ambient = _paired(buildings, base)
        shaken = simulate(buildings, GroundMotion(self.earthquakes, DT))
        _refuse_failures(ambient, numbers, ["ambient noise"])
        _refuse_failures(shaken, numbers, catalogue.records)
        windows = np.asarray(ambient.roof_accel)[:, -kept:].reshape(
            len(base), catalogue.windows, -1
        )
        responses = np.asarray(shaken.roof_accel)
        labels = [f"building {n} under {name}" for n in numbers for name in catalogue.records]
        refuse_unfit(responses.reshape(len(labels), -1), labels)
        return np.concatenate([windows, responses], axis=1)

    def __repr__(self) -> str:
        return f"Design({self.catalogue})"


@jax.jit
@jax.vmap
def _paired(building: ShearBuilding, base: jax.Array) -> Response:
    return simulate(building, GroundMotion(base, DT))


def _count(buildings: Any) -> int:
    if isinstance(buildings, list | tuple):
        return sum(map(_count, buildings))
    return listed(buildings, ShearBuilding, ShearBuilding.conformed).size


def _singles(given: Any, kind: type) -> list[Any]:
    """Batches and lists, whose shapes may differ, as one flat list."""
    if isinstance(given, list | tuple) and given:
        return [single for item in given for single in _singles(item, kind)]
    (item,) = listed(given, kind, getattr(kind, "conformed", lambda item: item)).items
    return [item[index] for index in np.ndindex(item.batch_shape)] if item.batch_shape else [item]


def _cut(motion: GroundMotion, name: str, samples: int) -> Any:
    peak_time = np.abs(motion.accel).argmax() * motion.dt
    if peak_time >= samples * DT:
        raise ValueError(
            f"{name} peaks at {peak_time:.1f} s, after the {samples * DT:g} s that are kept: "
            "cut its start, or keep more samples"
        )
    return paper.conformed(motion, samples).accel


def _start_up(buildings: ShearBuilding) -> int:
    decay = least_ratio(buildings.damping) * 2 * np.pi * buildings.frequencies[:, 0]
    if decay.min() * LONGEST_START_UP < -math.log(TRANSIENT_LEFT):
        raise ValueError(
            f"a building with damping {ratio_of(buildings.damping)[decay.argmin()]:g} does not "
            f"reach stationary ambient vibration within {LONGEST_START_UP:g} s"
        )
    return math.ceil(-math.log(TRANSIENT_LEFT) / decay.min() / DT)


def _refuse_failures(response: Response, numbers: np.ndarray, names: Sequence[str]) -> None:
    status = np.asarray(response.status).reshape(len(numbers), -1)
    if status.any():
        building, record = np.argwhere(status)[0].tolist()
        raise ValueError(
            f"building {numbers[building]} is {Status(status[building, record]).name} under "
            f"{names[record]}, so it has no response to learn: leave one out, in a new folder"
        )
