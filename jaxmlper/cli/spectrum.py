"""Elastic response spectra, to spectrum.csv and spectrum.png."""

from argparse import ArgumentParser, Namespace

import numpy as np

import jaxmlper as jm
from _jaxquake import output
from jaxmlper.cli import records


def add_options(parser: ArgumentParser) -> None:
    records.add_options(parser)
    parser.add_argument(
        "--periods",
        type=float,
        nargs="+",
        default=np.geomspace(0.05, 10, 100),
        help="in s (default: 100 from 0.05 to 10, evenly spaced on a log scale)",
    )
    parser.add_argument(
        "--damping", type=float, nargs="+", default=[0.05], help="ratios (default: 0.05)"
    )
    output.add_options(parser)


def run(options: Namespace) -> int:
    motions = records.load(options)
    damping, inputs = np.array(options.damping)[:, None], records.inputs(options)
    with output.claimed(options, ["spectrum.csv", "spectrum.png"], inputs) as results:
        spectrum = jm.response_spectrum(motions, options.periods, damping)
        results.write({"spectrum.csv": spectrum.to_frame(), "spectrum.png": spectrum.plot()})
    return 0
