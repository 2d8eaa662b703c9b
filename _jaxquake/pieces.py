"""The finished parts of a long command's work, kept on disk so that the command can resume."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import jax
import numpy as np

from _jaxquake.files import digest, staged


class Pieces:
    """Each piece is named by a digest of the work and of the release, so no other can read it.

    Args:
        work: All that decides the results: plain values, arrays, and the paths of files.
    """

    def __init__(self, folder: Path, work: Any) -> None:
        releases = [each.version for each in distributions(name="jaxquake")]
        numerics = jax.__version__, jax.default_backend(), jax.config.read("jax_enable_x64")
        self._folder, self._work = folder, _digest([work, releases, numerics])
        for path in folder.glob("*.npz"):
            if not path.name.startswith(self._work):
                path.unlink()

    def kept(self, key: Any, compute: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
        """The named arrays of `compute()`, which is called unless an earlier run finished it."""
        path = self._folder / f"{self._work}-{_digest(key)}.npz"
        with suppress(FileNotFoundError, BadZipFile), path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
        arrays: dict[str, Any] = {name: np.asarray(values) for name, values in compute().items()}
        with staged(path) as partial:
            np.savez(partial, **arrays)
        return arrays


def _digest(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, Path):
            if other.is_fifo() or other.is_char_device() or other.is_socket():
                return str(uuid4())  # it cannot be read again, so it matches no earlier run
            return [str(other), digest(other) if other.is_file() else None]
        array = np.asarray(other)
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()[:32]
