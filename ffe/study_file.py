"""Studies on disk: plain arrays beside a JSON description."""

from __future__ import annotations

import io
import json
import os
import zlib
from importlib.resources import as_file, files
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from _jaxquake.files import write_atomically
from _jaxquake.reading import require_unpacked_size, require_version
from ffe.outcome import Outcome
from ffe.plan import Plan
from ffe.sampling import Samples
from ffe.study import Study
from ffe.tables import from_tables, to_tables

FORMAT_VERSION = 2
# Unpacked: above that of the largest study that `Plan` allows.
MOST_BYTES = 2 << 30


def save_study(study: Study, path: str | os.PathLike[str], overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or pass overwrite=True")
    header = {"plan": to_tables(study.plan), "period": study.period, "records": study.records}
    arrays = study.samples._asdict() | study.outcomes._asdict()
    np.savez_compressed(
        contents := io.BytesIO(),
        version=FORMAT_VERSION,
        header=np.frombuffer(json.dumps(header).encode(), np.uint8),
        peak_temperature=study.peak_temperature,
        **arrays,
    )
    write_atomically(path, contents.getvalue())


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read what `Study.save` or `ffe run` wrote. No backend is needed.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     example_study().save(f"{folder}/study.npz")
    ...     load_study(f"{folder}/study.npz").probability.shape
    (11, 20)
    """
    try:
        require_unpacked_size(Path(path), MOST_BYTES)
        with np.load(path, allow_pickle=False) as file:
            require_version(version := file["version"].item(), FORMAT_VERSION)
            stored = dict(file)
        if version == 1:  # it had no fires in time
            stored["time"] = np.full(stored["status"].shape, np.nan)
        header = json.loads(stored["header"].tobytes())
        return Study(
            Plan(**from_tables(header["plan"])),
            header["period"],
            tuple(header["records"]),
            Samples(*(stored[name] for name in Samples._fields)),
            Outcome(*(stored[name] for name in Outcome._fields)),
            stored["peak_temperature"],
        )
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
        raise ValueError(f"{path} is not a readable study: {error}") from None


def example_study() -> Study:
    """The simulated study of `Frame.example()`, made by `ffe run` from `ffe/data/example.toml`.

    >>> example_study().probability.shape  # Sa, fire load
    (11, 20)
    """
    with as_file(files("ffe") / "data" / "example_study.npz") as path:
        return load_study(path)
