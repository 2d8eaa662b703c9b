"""The options that all the commands have, and the surveys and sources that they name."""

from __future__ import annotations

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import jaxfrag as jf
from _jaxquake import output

if TYPE_CHECKING:
    from jaxfrag.sources import Source

METHODS = ("transfer", "fine_tune", "fuse", "reweight_source", "fit_hierarchical")


def add_survey(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("survey")
    group.add_argument("survey", type=Path, help="CSV, text or Excel")
    group.add_argument("--im", required=True, nargs="+", help="column of intensities, or two")
    group.add_argument("--state", required=True, help="column of damage states, from 0")
    group.add_argument("--count", help="column of structures per row")
    group.add_argument("--group", help="column of groups, such as towns")
    group.add_argument("--covariates", nargs="+", default=[], metavar="COLUMN")
    group.add_argument("--im-name", nargs="+", help="if the column's name does not give it")
    group.add_argument("--unit", nargs="+", help="if the column's name does not give it")
    group.add_argument("--state-names", nargs="+", metavar="NAME", help="from no damage up")
    group.add_argument("--n-states", type=int, help="no damage included")
    group.add_argument(
        "--merge-states", nargs="+", type=int, metavar="S", help="each state's new one: 0 1 2 3 4 4"
    )
    group.add_argument("--sheet", help="of a workbook")
    group.add_argument("--decimal", choices=[".", ","], help="if the file leaves it open")


def add_sources(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sources")
    files = {"nargs": "+", "action": "extend", "type": Path, "metavar": "FILE"}
    for name, about in {
        "--sources": "models: NRML, pelicun, IN-CORE or jaxfrag",
        "--source-data": "other surveys, with the same columns",
    }.items():
        group.add_argument(name, default=[], help=about, **files)  # type: ignore[arg-type]
    group.add_argument(
        "--merge-source-states", nargs="+", type=int, metavar="S", help="as above, for the models"
    )
    group.add_argument("--ids", nargs="+", metavar="PATTERN", help="the models to use: 'LF.URM.*'")


def add_seed_and_output(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    output.add_options(parser)


def files(given: Namespace) -> list[Path]:
    return [given.survey, *getattr(given, "sources", []), *getattr(given, "source_data", [])]


@contextmanager
def claimed(given: Namespace, names: Sequence[str]) -> Iterator[output.Results]:
    with output.claimed(given, names, files(given)) as results, warnings.catch_warnings():
        # The notes are printed with the model.
        warnings.simplefilter("ignore", jf.FitWarning)
        yield results


def read_survey(given: Namespace, path: Path) -> jf.Observations:
    names = ["im", "state", "count", "group", "covariates", "im_name", "unit", "state_names"]
    names += ["n_states", "sheet", "decimal"]
    observed = jf.read_observations(path, **{name: getattr(given, name) for name in names})
    return observed.merge_states(given.merge_states) if given.merge_states else observed


def read_sources(given: Namespace) -> dict[str, Source]:
    found: list[tuple[Path, str, Source]] = [
        (path, name, model)
        for path in given.sources
        for name, model in jf.read_fragility(path).items()
    ]
    ids = [name for _, name, _ in found]
    for pattern in given.ids or []:
        if not any(name == pattern or fnmatchcase(name, pattern) for name in ids):
            raise ValueError(f"--ids {pattern!r} matches no model. The first are {ids[:10]}")
    if given.ids:
        found = [x for x in found if any(x[1] == p or fnmatchcase(x[1], p) for p in given.ids)]
    if mapping := given.merge_source_states:
        found = [(path, name, model.merge_states(mapping)) for path, name, model in found]
    found += [(path, path.stem, read_survey(given, path)) for path in given.source_data]
    names = [name for _, name, _ in found]
    return {f"{path}: {x}" if names.count(x) > 1 else x: source for path, x, source in found}
