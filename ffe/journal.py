"""Outcomes saved as they arrive, in an SQLite file, so that a study can resume."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from _jaxquake.reading import require_version
from ffe.outcome import Outcome

# Version 2 adds `time` to an outcome, and lists over fires in time. Its rows may follow those of 1.
FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"ffeJ")
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class Journal:
    """Each batch is one transaction, so a kill at any moment loses only runs in progress.

    Args:
        path: None keeps nothing.
        identity: Plain values that define the study. A file of any other study is refused.
    """

    def __init__(self, path: str | os.PathLike[str] | None, identity: dict[str, Any]) -> None:
        self.path = path
        if path is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.database = sqlite3.connect(
                "" if path is None else Path(path).absolute(), timeout=60
            )
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"the checkpoint must be a file; cannot open {path}: {error}"
            ) from None
        try:
            self._claim(identity)
        except BaseException:
            self.close()
            raise

    def _claim(self, identity: dict[str, Any]) -> None:
        run = self.database.execute
        with self._transaction():
            run("BEGIN IMMEDIATE")
            if not run("SELECT * FROM sqlite_master").fetchone():
                run(f"PRAGMA application_id = {_APPLICATION}")
                run(f"PRAGMA user_version = {FORMAT_VERSION}")
                run("CREATE TABLE study (identity)")
                run("CREATE TABLE outcomes (sa, sample, outcome, PRIMARY KEY (sa, sample))")
                run("INSERT INTO study VALUES (?)", [json.dumps(identity)])
            if run("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise ValueError("it is not the checkpoint of a study")
            require_version(run("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
            saved = json.loads(run("SELECT identity FROM study").fetchone()[0])
            if changed := _differences(saved, identity):
                raise ValueError(
                    f"it holds a different study, with another {', '.join(changed[:5])}: "
                    "restore its settings, or save this one elsewhere"
                )
            rows = run("SELECT * FROM outcomes")
            self.saved = {(sa, sample): Outcome(*json.loads(text)) for sa, sample, text in rows}
            run(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self.database:
                yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(_DISK_FAULTS):
                raise OSError(
                    f"cannot write the checkpoint {self.path}: {error}. The runs in it are kept: "
                    "make room, and run this again"
                ) from None
            raise ValueError(f"{self.path} is not a readable checkpoint: {error}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def add(self, outcomes: dict[tuple[int, int], Outcome]) -> None:
        """By the indices of their intensities and samples."""
        with self._transaction():
            rows = [(*key, json.dumps(outcome)) for key, outcome in outcomes.items()]
            self.database.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self.database.close()


def _differences(saved: Any, wanted: Any, name: str = "") -> list[str]:
    if not (isinstance(saved, dict) and isinstance(wanted, dict)):
        # A setting that a file does not name was not yet offered, and so was off.
        return [] if saved == wanted or (saved is None and wanted is False) else [name]
    return [
        difference
        for key in saved | wanted
        for difference in _differences(saved.get(key), wanted.get(key), f"{name}.{key}".lstrip("."))
    ]
