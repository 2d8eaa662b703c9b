"""Writing files, so that a failure leaves the earlier ones whole."""

import os
import tempfile
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """Replace `path` in one step. Text is written as UTF-8."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial") as staging:
        partial = Path(staging, target.name)
        partial.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        partial.replace(target)
