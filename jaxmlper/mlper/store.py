"""Data sets on disk: ArrayRecord shards under a manifest, loaded with Grain."""

from __future__ import annotations

import dataclasses
import hashlib
import importlib.util
import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from _jaxquake.files import digest, sole_writer, staged
from jaxmlper.files import read_description, write_description
from jaxmlper.mlper.catalogue import Catalogue
from jaxmlper.mlper.dataset import Dataset, Signals
from jaxmlper.mlper.design import Design

FORMAT, VERSION = "jaxquake MLPER data set", 1
MANIFEST, EARTHQUAKES = "manifest.json", "earthquakes.array_record"
_VALUE = "<f4"


def _require_libraries() -> None:
    for name in ("array_record", "grain"):
        if importlib.util.find_spec(name) is None:
            raise ModuleNotFoundError(
                f"data sets on disk need {name}, which is not installed (it has no build for "
                "Python 3.15, Windows or Intel Macs). Without it, train from "
                "the integrator: use SimulatedDataset, or give the command no data set"
            )


def _shard_name(index: int) -> str:
    return f"buildings-{index:05d}.array_record"


def _layout_digest(manifest: dict[str, Any]) -> str:
    """A changed count would put every later series in another's place."""
    return hashlib.sha256(
        json.dumps([manifest["catalogue"], manifest["shards"]]).encode()
    ).hexdigest()


def _fault(path: Path, digests: dict[str, str]) -> str | None:
    if path.name not in digests:
        return "has not been written yet"
    if not path.is_file():
        return "is missing"
    return None if digest(path) == digests[path.name] else "is corrupt"


def _write_series(path: Path, series: np.ndarray) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    with staged(path) as partial:
        try:
            # One series per group, for random access. Noise in floats hardly compresses.
            writer = ArrayRecordWriter(str(partial), "group_size:1,uncompressed")
            for row in series.reshape(-1, series.shape[-1]):
                writer.write(row.astype(_VALUE).tobytes())
            writer.close()
        except RuntimeError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def write_dataset(
    folder: str | os.PathLike[str], design: Design | None = None, progress: bool = True
) -> StoredDataset:
    """Simulate and store a data set, by default the paper's.

    Called again with the same design, it writes only the shards that are missing or corrupt.
    """
    _require_libraries()
    folder, design = Path(folder), design or Design()
    manifest: dict[str, Any] = {
        "catalogue": dataclasses.asdict(design.catalogue),
        "shards": [shard.numbers.tolist() for shard in design.shards],
    }
    with sole_writer(folder):
        digests: dict[str, str] = {}
        if (folder / MANIFEST).exists():
            stored = read_description(folder / MANIFEST, FORMAT, VERSION)
            digests = stored.pop("sha256", {})
            if stored != manifest:
                raise ValueError(f"{folder} holds a data set of another design: choose another")
        elif any(folder.glob("*.array_record")):
            raise ValueError(f"{folder} holds other ArrayRecord files: choose another folder")
        digests[MANIFEST] = _layout_digest(manifest)

        def note() -> None:
            write_description(folder / MANIFEST, FORMAT, VERSION, manifest | {"sha256": digests})

        note()
        for index in tqdm(range(-1, len(design.shards)), unit="shard", disable=not progress):
            path = folder / (EARTHQUAKES if index < 0 else _shard_name(index))
            if _fault(path, digests):
                _write_series(path, design.earthquakes if index < 0 else design.series(index))
                digests[path.name] = digest(path)
                note()
    return StoredDataset(folder)


class StoredDataset(Dataset):
    """Open a folder that `write_dataset` made, and check every shard against its digest."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        _require_libraries()
        import grain

        folder = Path(folder).absolute()
        manifest = read_description(folder / MANIFEST, FORMAT, VERSION)
        try:
            self.catalogue = Catalogue(**manifest["catalogue"])
            self._places = np.argsort(np.concatenate(manifest["shards"]))
            digests = dict(manifest["sha256"])
            if digests[MANIFEST] != _layout_digest(manifest):
                raise ValueError("it does not match its digest")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{folder / MANIFEST} is damaged: {error!r}") from None
        shards = [folder / _shard_name(index) for index in range(len(manifest["shards"]))]
        for path in [folder / EARTHQUAKES, *shards]:
            if fault := _fault(path, digests):
                raise ValueError(
                    f"the shard {path} {fault}: generate the data set again in the same folder, "
                    "which keeps the other shards"
                )
        self._source = grain.sources.ArrayRecordDataSource(shards)
        records = grain.sources.ArrayRecordDataSource([folder / EARTHQUAKES])
        self.earthquakes = self._rows(records, np.arange(len(records)))

    def _rows(self, source: Any, numbers: np.ndarray) -> np.ndarray:
        rows = np.frombuffer(b"".join(source[int(number)] for number in numbers), _VALUE)
        return rows.reshape(len(numbers), self.catalogue.samples)

    def read(self, buildings: np.ndarray, slots: np.ndarray) -> np.ndarray:
        _, windows, records = self.catalogue.shape
        return self._rows(self._source, self._places[buildings] * (windows + records) + slots)

    def batches(self, numbers_at: Callable[[int], np.ndarray], steps: range) -> Iterator[Signals]:
        import grain

        if steps:
            pipeline = grain.MapDataset.source(steps).map(numbers_at).map(self.__getitem__)
            options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=8)
            with closing(iter(pipeline.to_iter_dataset(options))) as prefetched:
                yield from prefetched
