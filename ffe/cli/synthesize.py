"""Make a surface from two curves, or from a grid's boundaries and score it (figures 9 to 12)."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import ffe
import jaxfrag as jf
from _jaxquake import output
from ffe.cli import grids

_FILES = [
    "synthesis.csv",
    "scores.csv",
    "figure9.png",
    "figure10.png",
    "figure11.png",
    "figure12.png",
]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("grid", nargs="?", help=grids.GRID_HELP)
    curves = parser.add_argument_group(
        "two curves instead of a grid",
        "Each is a lognormal's median and dispersion, or a table of 'intensity' and 'probability'.",
    )
    curves.add_argument(
        "--first", nargs="+", metavar="CURVE", help="of the hazard that comes first"
    )
    curves.add_argument("--second", nargs="+", metavar="CURVE", help="of the one that follows")
    grids.add_options(parser)
    output.add_options(parser)


def run(options: Namespace) -> int:
    import pandas as pd

    from ffe import plot
    from ffe.boundaries import edges, lognormal
    from ffe.synthesis import METHODS

    given = [each is not None for each in (options.grid, options.first, options.second)]
    if given not in ([True, False, False], [False, True, True]):
        raise ValueError("pass either a grid, or both --first and --second")
    if options.grid is None:
        if options.fire or options.fire_load or options.columns or options.state != "complete":
            raise ValueError("--fire, --fire-load, --state and --columns need a grid, not curves")
        grid, labels = None, ("First intensity", "Second intensity")
        (im1, p_first), (im2, p_second) = (
            _curve(x, options) for x in (options.first, options.second)
        )
        inputs = [Path(x[0]) for x in (options.first, options.second) if len(x) == 1]
    else:
        grid, inputs = grids.load(options), grids.inputs(options)
        if min(grid.probability.shape) < 2:
            raise ValueError("the grid needs at least two values of each intensity")
        im1, im2, labels, (p_first, p_second) = (
            grid.im1,
            grid.im2,
            grid.labels,
            edges(grid.probability),
        )
    with output.claimed(options, _FILES, inputs) as results:
        made = {method: ffe.synthesize(p_first, p_second, method) for method in METHODS}
        columns = (
            dict(zip(("im1", "im2"), np.meshgrid(im1, im2, indexing="ij"), strict=True)) | made
        )
        curves = [lognormal(im1, p_first), lognormal(im2, p_second)]
        tables, figures = (
            {},
            {"figure9.png": plot.plot_synthesis(im1, im2, made["trees"], curves, labels)},
        )
        if grid is not None:
            columns["given"] = grid.probability
            tables["scores.csv"] = ffe.score_synthesis(grid.probability, grid.samples)
            print(tables["scores.csv"].to_string(index=False, float_format="%.4f", na_rep=""))
            figures["figure10.png"] = plot.plot_contours(
                im1, im2, grid.probability, made["trees"], labels
            )
            figures["figure11.png"] = plot.plot_difference(
                im1, im2, grid.probability, made["trees"], labels
            )
            figures["figure12.png"] = plot.plot_agreement(grid.probability, made)
        tables["synthesis.csv"] = pd.DataFrame(
            {name: each.ravel() for name, each in columns.items()}
        )
        results.write(tables | figures)
    return 0


def _curve(words: list[str], options: Namespace) -> tuple[np.ndarray, np.ndarray]:
    if len(words) == 1:
        table = grids.read_probabilities(words[0], ["intensity", "probability"], options)
        return table["intensity"].to_numpy(), table["probability"].to_numpy()
    try:
        median, dispersion = map(float, words)
    except ValueError:
        raise ValueError(f"a curve is a file, or a median and a dispersion; got {words}") from None
    curve = jf.LognormalFragility(median=[median], dispersion=dispersion)
    axis = ffe.curve_axis(curve)
    return axis, np.asarray(curve.exceedance(axis))[:, 0]
