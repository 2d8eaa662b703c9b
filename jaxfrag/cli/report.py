"""The files that describe a fitted model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

import jaxfrag as jf
from _jaxquake.output import Results

if TYPE_CHECKING:
    from jaxfrag.model import AbstractFragility

_EXPORTS = {"nrml": "fragility.xml", "pelicun": "fragility.csv", "incore": "incore.json"}
FILES = ["model.json", "parameters.csv", "curves.csv", "curves.png", *_EXPORTS.values()]
FILES += ["weights.csv", "weights.png", "funnel.png"]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--export", choices=_EXPORTS, help="write this too")


def write(
    model: AbstractFragility,
    observed: jf.Observations,
    given: Namespace,
    results: Results,
    extras: dict[str, Any],
) -> None:
    from jaxfrag.tabulation import innermost

    print(observed, model, sep="\n")
    results.write(
        {
            "model.json": lambda path: jf.write_fragility({given.survey.stem: model}, path),
            "parameters.csv": model.to_frame().reset_index(),
            "curves.csv": _curves(model, observed),
            "curves.png": model.plot(observed),
        }
        | extras
    )
    if given.export:
        # After the rest, so that a format's refusal costs nothing else.
        path = given.out / _EXPORTS[given.export]
        if given.export == "incore" and not isinstance(innermost(model), jf.LognormalFragility):
            model = jf.approximate(model)
            print("IN-CORE holds only lognormal curves, so it gets the closest:", model, sep="\n")
        jf.write_fragility(model, path, given.export)
        print(f"Wrote {path}")


def _curves(model: AbstractFragility, observed: jf.Observations) -> Any:
    """For a new group with the mean covariates, to 1.5 times the largest intensity."""
    import pandas as pd

    steps = 101 if model.hazards == 1 else 31
    axes = [np.linspace(0, 1.5 * top, steps) for top in observed.inputs.im.max(0)]
    im = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, model.hazards)
    table = pd.DataFrame(im, columns=[model.names.axis_label(i) for i in range(model.hazards)])
    means = observed.mean_covariates
    for name in model.needs:
        table[name] = means[name]
    im = im[:, 0] if model.hazards == 1 else im
    curves = [model.exceedance(im, covariates=means), *model.interval(im, covariates=means)]
    for k, state in enumerate((model.state_names or range(model.n_states))[1:]):
        for values, suffix in zip(curves, ["", " 5%", " 95%"], strict=True):
            table[f"P(state >= {state}){suffix}"] = values[:, k]
    return table
