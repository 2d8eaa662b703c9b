"""The options that choose ground motions."""

from __future__ import annotations

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jaxmlper as jm

_SUITES = {"far-field": "far_field", "near-field": "near_field"}
COMPONENTS = ("horizontal", "vertical", "all")


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("ground motions")
    group.add_argument(
        "records", nargs="*", type=Path, metavar="RECORD", help="a file, folder, pattern or zip"
    )
    group.add_argument("--suite", choices=_SUITES, help="a FEMA P-695 suite")
    group.add_argument("--dt", type=float, help="time step in s, for files that state none")
    group.add_argument("--units", help="such as g or m/s2, for files that state none")
    group.add_argument("--channel", type=int, help="which channel or column, from 1")
    group.add_argument(
        "--inventory", type=Path, action="append", help="StationXML, for miniSEED or SAC in counts"
    )
    group.add_argument(
        "--components",
        choices=COMPONENTS,
        help="to take from a folder, pattern or zip (default: horizontal)",
    )
    group.add_argument(
        "--skip-unreadable", action="store_true", help="leave out its damaged records, and go on"
    )
    group.add_argument("--scale", type=float, default=1.0, help="a factor on every motion")


def load(
    options: Namespace, default: Callable[[], list[jm.GroundMotion]] = list
) -> list[jm.GroundMotion]:
    from jaxmlper.motions.formats.sources import is_collection

    reading = {name: getattr(options, name) for name in ("dt", "units", "channel", "inventory")}
    if not options.records and any(value is not None for value in reading.values()):
        raise ValueError(
            "--dt, --units, --channel and --inventory describe record files, and none is given"
        )
    if options.components or options.skip_unreadable or any(map(is_collection, options.records)):
        motions = _suite(options, reading)
    else:
        motions = _files(options.records, reading)
    motions += getattr(jm, _SUITES[options.suite])() if options.suite else []
    if not (motions := motions or default()):
        raise ValueError("give record files, or --suite far-field")
    return [motion.scaled(options.scale) for motion in motions]


def inputs(options: Namespace) -> list[Path]:
    """The files that results must not replace."""
    from jaxmlper.motions.formats.sources import list_entries

    with ExitStack() as archives:
        paths = (Path(entry.path) for entry in list_entries(options.records, archives))
        return [path for path in paths if path.is_file()]


def identity(motions: list[jm.GroundMotion]) -> list[Any]:
    """What a resumed command must find unchanged."""
    return [(motion.name, motion.dt, motion.accel) for motion in motions]


def _suite(options: Namespace, reading: dict[str, Any]) -> list[jm.GroundMotion]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", jm.SkippedFilesWarning)
        motions = jm.read_records(
            options.records,
            components=options.components or "horizontal",
            skip_unreadable=options.skip_unreadable,
            **reading,
        )
    for warning in caught:
        print(f"jaxmlper: {warning.message}", file=sys.stderr)
    return motions


def _files(paths: list[Path], reading: dict[str, Any]) -> list[jm.GroundMotion]:
    """Each file that is named gives one motion, whatever its kind."""
    from jaxmlper.motions.formats.collection import distinctly_named
    from jaxmlper.motions.formats.read import read_with_kind

    motions = []
    for path in paths:
        motion, kind = read_with_kind(path, **reading)
        motions.append(motion)
        if kind not in (None, "horizontal"):  # the shell may have expanded *.AT2
            print(
                f"jaxmlper: {path} is {kind}; --components horizontal would skip it",
                file=sys.stderr,
            )
    return distinctly_named(motions, list(map(str, paths)))
