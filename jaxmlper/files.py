"""The JSON files that describe a folder, and say which format it is in."""

import json
from pathlib import Path
from typing import Any

from _jaxquake.files import write_atomically


def write_description(path: Path, kind: str, version: int, contents: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": kind, "version": version} | contents) + "\n")


def read_description(path: Path, kind: str, version: int) -> dict[str, Any]:
    if not path.is_file():
        raise FileNotFoundError(f"{path.parent} is not a {kind}: it has no {path.name}")
    try:
        contents = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    if contents.pop("format", None) != kind:
        raise ValueError(f"{path} does not describe a {kind}")
    if (found := contents.pop("version", None)) != version:
        raise ValueError(
            f"{path} has format version {found}, and this release reads version {version}"
        )
    return contents
