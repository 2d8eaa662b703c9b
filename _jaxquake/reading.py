"""Reading files within limits on their size and their format's version."""

import zipfile
from pathlib import Path
from typing import Any


def require_size(path: Path, most: int) -> None:
    if (size := path.stat().st_size) > most:
        raise ValueError(f"the file has {size:,} bytes, and the limit is {most >> 20:,} MiB")


def read_within(path: Path, most: int) -> bytes:
    """A file's bytes. A pipe or a device states no size, and may never end."""
    require_size(path, most)
    with path.open("rb") as file:
        contents = file.read(-1 if path.is_file() else most + 1)
    if len(contents) > most:
        raise ValueError(f"the file is over the limit of {most >> 20:,} MiB")
    return contents


def require_unpacked_size(path: Path, most: int) -> None:
    """Of a zip archive. `zipfile` unpacks no more than the sizes that it states."""
    if path.exists() and not path.is_file():
        raise ValueError("it is not a regular file")
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > most:
            raise ValueError(f"it unpacks to over the limit of {most >> 20:,} MiB")


def require_version(found: Any, newest: int) -> None:
    """Every version from 1 stays readable."""
    if found not in range(1, newest + 1):
        advice = ": upgrade jaxquake" if isinstance(found, int) and found > newest else ""
        raise ValueError(
            f"the file has format version {found!r}, and this release reads up to {newest}{advice}"
        )
