"""Cross-validate the transfer methods beside the baselines."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from itertools import count
from typing import TYPE_CHECKING

from jaxfrag.cli import inputs

if TYPE_CHECKING:
    from _jaxquake.pieces import Pieces
    from jaxfrag.methods import Predictor


def add_options(parser: ArgumentParser) -> None:
    inputs.add_survey(parser)
    inputs.add_sources(parser)
    parser.add_argument(
        "--methods", nargs="+", choices=inputs.METHODS, help="(default: all but the last)"
    )
    parser.add_argument("--folds", type=int, default=5, help="(default: 5)")
    inputs.add_seed_and_output(parser)


def _resuming(name: str, predict: Predictor, pieces: Pieces) -> Predictor:
    folds = count()
    return lambda train, test: pieces.kept(
        [name, next(folds)], lambda: {"probabilities": predict(train, test)}
    )["probabilities"]


def run(given: Namespace) -> int:
    from jaxfrag.comparison import cross_validated, prepared

    with inputs.claimed(given, ["scores.csv", "comparison.png"]) as results:
        observed, sources = inputs.read_survey(given, given.survey), inputs.read_sources(given)
        rows, every = prepared(observed, sources, given.methods, given.seed)
        pieces = results.pieces()
        every = {name: _resuming(name, predict, pieces) for name, predict in every.items()}
        table = cross_validated(rows, every, given.folds, given.seed)
        print(observed, table, sep="\n")
        results.write(
            {"scores.csv": table.to_frame().reset_index(), "comparison.png": table.plot()}
        )
    return 0
