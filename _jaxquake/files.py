"""Writing files, so that a failure leaves the earlier ones whole."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STAGING = ".partial"


def staging_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=parent, prefix=_STAGING)


@contextmanager
def writing_of(path: Path) -> Iterator[None]:
    """Name the file in the error of a full disk, which names none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write, which replaces `path` in one step if the block succeeds."""
    with writing_of(path), staging_folder(path.parent) as staging:
        yield Path(staging, path.name)
        Path(staging, path.name).replace(path)


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """Replace `path` in one step. Text is written as UTF-8."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    with staged(target) as partial:
        partial.write_bytes(contents.encode() if isinstance(contents, str) else contents)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other writers out. The lock ends with the process."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another process is writing to {folder}") from None
    with lock:
        for left_by_a_kill in folder.glob(f"{_STAGING}{'?' * 8}/"):
            shutil.rmtree(left_by_a_kill)
        yield


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
