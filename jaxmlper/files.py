"""The JSON files that describe a folder, and say which format it is in."""

import json
from pathlib import Path
from typing import Any

from _jaxquake.files import write_atomically
from _jaxquake.reading import read_within, require_version

MOST_BYTES = 1 << 30


def write_description(path: Path, kind: str, version: int, contents: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": kind, "version": version} | contents) + "\n")


def read_description(path: Path, kind: str, version: int) -> dict[str, Any]:
    if not path.is_file():
        raise FileNotFoundError(f"{path.parent} is not a {kind}: it has no {path.name}")
    try:
        contents = dict(json.loads(read_within(path, MOST_BYTES)))
        if contents.pop("format", None) != kind:
            raise ValueError(f"it does not describe a {kind}")
        require_version(contents.pop("version", None), version)
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return contents
