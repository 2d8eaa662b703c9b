"""The files behind a folder, a pattern, a zip archive or a list of these."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from jaxmlper.motions.formats.raw import read_bytes, read_file

type Source = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

MAX_FILES = 20_000
MAX_TOTAL_BYTES = 2_000_000_000

_OTHER_SUFFIXES = re.compile(
    r"\.(pdf|png|jpe?g|gif|svg|eps|fig|docx?|xls[xm]?|pptx?|html?|xml|json|ya?ml|toml|ini|kml|kmz"
    r"|md|rst|tex|log|py|ipynb|m|mat|r|tcl|sh|bat|exe|db|np[yz]|h5|bak)",
    re.IGNORECASE,
)
_ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"}


class Entry(NamedTuple):
    """A file, with the reason to leave it unread if its name or type gives one."""

    path: PurePath
    size: int
    read: Callable[[], bytes]
    unwanted: str | None


def is_collection(path: Path) -> bool:
    """Whether a path stands for several files."""
    if path.exists():
        return path.is_dir() or (path.is_file() and path.suffix.lower() == ".zip")
    return bool(re.search(r"[*?\[]", str(path)))


def list_entries(source: Source, archives: ExitStack) -> list[Entry]:
    """Nothing is read yet. The zip archives stay open until `archives` closes."""
    entries: list[Entry] = []
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        entries += _limited(_expand(Path(item), archives), len(entries))
    if sum(entry.size for entry in entries if not entry.unwanted) > MAX_TOTAL_BYTES:
        raise ValueError(f"the files are over the limit of {MAX_TOTAL_BYTES // 10**9} GB in all")
    return entries


def _limited(entries: Iterator[Entry], before: int) -> list[Entry]:
    found = list(islice(entries, MAX_FILES - before + 1))
    if before + len(found) > MAX_FILES:
        raise ValueError(f"the source is over the limit of {MAX_FILES:,} files")
    return sorted(found, key=_natural_order)


def _natural_order(entry: Entry) -> tuple[list[str | int], str]:
    """RSN6 comes before RSN10, on every system."""
    name = entry.path.as_posix()
    parts = re.split(r"([0-9]{1,50})", name.lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _expand(path: Path, archives: ExitStack) -> Iterator[Entry]:
    if path.is_dir():
        yield from map(_file, path.iterdir())
    elif path.exists():
        yield from _members(path, archives) if is_collection(path) else [_file(path)]
    else:
        matched = False
        for match in map(Path, glob.iglob(str(path), recursive=True)):  # noqa: PTH207
            matched = True
            if match.is_file():
                yield from _expand(match, archives)
            elif not (match.is_dir() and "**" in path.parts):
                yield _file(match)
        if not matched:
            raise FileNotFoundError(f"no file or folder matches {path}")


def _file(path: Path) -> Entry:
    unwanted = _unwanted(path)
    if path.is_dir():
        unwanted = "a folder: to search folders, end the source with /**"
    elif path.exists() and not path.is_file():
        unwanted = "not a regular file"
    return Entry(
        path, path.stat().st_size if path.is_file() else 0, partial(read_file, path), unwanted
    )


def _members(path: Path, archives: ExitStack) -> Iterator[Entry]:
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"{path}: the zip archive is damaged or truncated: {error}") from None
    for member in archive.infolist():
        if not member.is_dir():
            name = path / member.filename.replace("\\", "/").lstrip("/")
            yield Entry(name, member.file_size, partial(_unzip, archive, member), _unwanted(name))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Python inflates the other methods without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed by a method other than deflate: unzip it first")
    if member.flag_bits & 1:
        raise ValueError("it is encrypted: unzip it first")
    try:
        with archive.open(member) as file:
            return read_bytes(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"the zip archive is damaged: {error}") from None


def _unwanted(path: PurePath) -> str | None:
    if path.name.startswith((".", "~$")) or "__MACOSX" in path.parts:
        return "a hidden or system file"
    if path.name.lower().startswith("_searchresults"):
        return "PEER's search results, whose scale factors are not applied"
    if path.suffix.lower() in _ARCHIVES:
        return "an archive: pass a zip archive itself, and unpack any other"
    if _OTHER_SUFFIXES.fullmatch(path.suffix):
        return f"a {path.suffix} file is not read as a record"
    return None
