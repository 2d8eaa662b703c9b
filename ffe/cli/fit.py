"""Fit a surface, to parameters.csv, fit.csv and the paper's figure 8."""

from argparse import ArgumentParser, Namespace

import ffe
from _jaxquake import output
from ffe.cli import grids

_FILES = ["parameters.csv", "fit.csv", "figure8.png"]
FAMILIES = ("equation1", "gumbel")
LOSSES = ("least_squares", "binomial")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("grid", help=grids.GRID_HELP)
    parser.add_argument(
        "--family", choices=["best", *FAMILIES], default="best", help="default: best"
    )
    parser.add_argument("--loss", choices=LOSSES, default=LOSSES[0], help=f"default: {LOSSES[0]}")
    grids.add_options(parser)
    output.add_options(parser)


def run(options: Namespace) -> int:
    import pandas as pd

    im1, im2, probability, samples, labels = grids.load(options)
    with output.claimed(options, _FILES, grids.inputs(options)) as results:
        surface = ffe.fit_surface(
            im1, im2, probability, options.family, options.loss, samples=samples
        )
        print(surface)
        numbers = surface.parameters | surface.scores._asdict()
        numbers |= {"im1_max": im1[-1], "im2_max": im2[-1]}
        try:
            print(boundaries := surface.boundaries())
            for name, curve in (("first", boundaries.first), ("second", boundaries.second)):
                numbers |= {f"{name}_median": curve.median, f"{name}_dispersion": curve.dispersion}
        except ValueError as error:
            print(f"Note: {error}")
        row = {"family": surface.family} | {name: value.item() for name, value in numbers.items()}
        tables = {"parameters.csv": pd.DataFrame([row]), "fit.csv": surface.to_frame()}
        results.write(tables | {"figure8.png": surface.plot(labels)})
    return 0
