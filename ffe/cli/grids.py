"""A command's grid of probabilities: from a study, a table, or the shipped example."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ffe

FIRES = ("parametric", "paper")
DAMAGE_STATES = ("slight", "moderate", "extensive", "complete")
EXAMPLE = "example"
GRID_HELP = f"a study.npz, a CSV or Excel table with one row per cell, or '{EXAMPLE}'"


class Grid(NamedTuple):
    """`samples` is None where the trials behind the cells are not known."""

    im1: np.ndarray
    im2: np.ndarray
    probability: np.ndarray
    samples: np.ndarray | None
    labels: tuple[str, str]


def add_fire_options(parser: Any) -> None:
    parser.add_argument("--fire", choices=FIRES, help="change to this model, with its defaults")
    parser.add_argument(
        "--fire-load", type=float, nargs="+", metavar="Q", help="in MJ per m² of floor"
    )


def chosen_fire(options: Namespace, own: Any) -> Any:
    """Naming the model that a file already has keeps the file's compartment and protection."""
    from ffe.fire import FIRES as models

    return own if options.fire is None or isinstance(own, models[options.fire]) else options.fire


def add_options(parser: Any) -> None:
    parser.add_argument(
        "--state", choices=DAMAGE_STATES, default="complete", help="default: complete"
    )
    add_fire_options(parser.add_argument_group("a study, under another fire"))
    table = parser.add_argument_group("a table")
    table.add_argument(
        "--columns",
        nargs=3,
        metavar=("IM1", "IM2", "PROBABILITY"),
        help="default: those of the surface.csv that 'ffe run' writes",
    )
    table.add_argument("--decimal", choices=[".", ","], help="the mark, if the file leaves it open")
    table.add_argument("--sheet", help="of a workbook")


def inputs(options: Namespace) -> list[Path]:
    return [] if options.grid in (None, EXAMPLE) else [Path(options.grid)]


def load(options: Namespace) -> Grid:
    from ffe.study import AXIS_LABELS

    other_fire = options.fire is not None or options.fire_load is not None
    if options.grid != EXAMPLE and Path(options.grid).suffix.lower() != ".npz":
        if other_fire:
            raise ValueError("--fire and --fire-load need a study.npz, not a table")
        return _from_table(options, AXIS_LABELS)
    if options.columns:
        raise ValueError("--columns is for a table, not a study")
    study = ffe.example_study() if options.grid == EXAMPLE else ffe.load_study(options.grid)
    if other_fire:
        study = study.with_fire(chosen_fire(options, study.plan.fire), options.fire_load)
    if study.failed_runs:
        print(f"Note: {study.describe_failures()}")
    probability, (_, decided) = study.exceedance(options.state), study.counts(options.state)
    return Grid(study.sa_g, study.fire_load, probability, decided, AXIS_LABELS)


def read_probabilities(path: str, columns: list[str], options: Namespace) -> Any:
    """Columns of intensities, and last of probabilities, with no cell missing or given twice."""
    from jaxfrag.formats.numerals import is_number
    from jaxfrag.formats.tables import read_table

    if len(set(columns)) < len(columns):
        raise ValueError(f"the columns must differ, got {columns}")
    table = read_table(path, columns, sheet=options.sheet, decimal=options.decimal, others=False)[
        columns
    ]

    def refuse(rows: Any, fault: str) -> None:
        if rows.any():
            raise ValueError(f"{path}, {table.index.name} {rows.idxmax()}: {fault}")

    for name in columns:
        refuse(table[name].isna(), f"{name} is empty")
        # One stray word leaves its whole column as text, so that word is named first.
        text = table[name].map(lambda cell: isinstance(cell, str))
        refuse(text & ~table[name].map(is_number), f"{name} is not a number")
        refuse(text, f"{name} is written as a label, not a number")
        refuse(~table[name].between(0, np.inf, "left"), f"{name} must be finite, and zero or above")
    refuse(table[columns[-1]] > 1, f"{columns[-1]} must be a probability from 0 to 1 (5% is 0.05)")
    refuse(table.duplicated(columns[:-1]), "an earlier row has the same intensities")
    return table.sort_values(columns[:-1])


def _from_table(options: Namespace, labels: tuple[str, str]) -> Grid:
    first, second, values = columns = options.columns or [
        "sa_g",
        "fire_load_mj_m2",
        f"p_{options.state}",
    ]
    table = read_probabilities(options.grid, columns, options)
    im1, im2 = np.unique(table[first]), np.unique(table[second])
    if len(table) < im1.size * im2.size:
        short = table.groupby(first).size().idxmin()
        absent = np.setdiff1d(im2, table[second][table[first] == short])[0]
        raise ValueError(
            f"{options.grid} is incomplete: no row has {first} {short:g} and {second} {absent:g}"
        )
    labels = (first, second) if options.columns else labels
    return Grid(im1, im2, table[values].to_numpy().reshape(im1.size, im2.size), None, labels)
