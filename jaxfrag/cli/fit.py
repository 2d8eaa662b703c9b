"""Fit curves to the survey alone."""

from argparse import ArgumentParser, Namespace
from typing import Any

import jaxfrag as jf
from jaxfrag.cli import inputs, report


def add_options(parser: ArgumentParser) -> None:
    inputs.add_survey(parser)
    parser.add_argument("--features", nargs="+", help="of a logistic model: 'log(im)' 'im / depth'")
    parser.add_argument("--bootstrap", type=int, metavar="N", help="bands from N resamples")
    report.add_options(parser)
    inputs.add_seed_and_output(parser)


def run(given: Namespace) -> int:
    with inputs.claimed(given, report.FILES) as results:
        observed, features = inputs.read_survey(given, given.survey), given.features
        if given.bootstrap is None:
            model: Any = jf.fit(observed, features=features)
        else:
            model = jf.bootstrap(observed, given.bootstrap, seed=given.seed, features=features)
        report.write(model, observed, given, results, {})
    return 0
