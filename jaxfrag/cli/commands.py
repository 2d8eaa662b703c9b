"""What each command computes. Its docstring is its help."""

from argparse import Namespace
from typing import Any

import numpy as np

import jaxfrag as jf
from jaxfrag.cli.options import read_sources, read_survey
from jaxfrag.cli.results import Results
from jaxfrag.model import AbstractFragility
from jaxfrag.tabulation import innermost

_MODEL_FILES = ["model.json", "parameters.csv", "curves.csv", "curves.png"]
_EXPORTS = {"nrml": "fragility.xml", "pelicun": "fragility.csv", "incore": "incore.json"}
_TRANSFER_FILES = ["weights.csv", "weights.png", "funnel.png"]


def fit(given: Namespace) -> None:
    """Fit curves to the survey alone."""
    results = Results(given, [*_MODEL_FILES, *_EXPORTS.values(), *_TRANSFER_FILES])
    observed = read_survey(given, given.survey)
    if given.bootstrap is None:
        model: Any = jf.fit(observed, features=given.features)
    else:
        model = jf.bootstrap(observed, given.bootstrap, seed=given.seed, features=given.features)
    _report(model, observed, given, results, {})


def transfer(given: Namespace) -> None:
    """Adapt published models or other surveys to the survey."""
    results = Results(given, [*_MODEL_FILES, *_EXPORTS.values(), *_TRANSFER_FILES])
    observed, sources = read_survey(given, given.survey), read_sources(given)
    model: Any
    extras: dict[str, Any] = {}
    if given.method in ("transfer", "fuse"):
        import pandas as pd

        method = getattr(jf, given.method)
        model = method(observed=observed, sources=sources, seed=given.seed)
        weights = model.trust if given.method == "transfer" else model.weights
        extras["weights.csv"] = pd.DataFrame(weights.items(), columns=["source", "weight"])
        extras["weights.png"] = model.plot_weights()
    elif len(sources) != 1:
        raise ValueError(f"{given.method} takes one source, not {len(sources)}: see --ids")
    elif given.method != "reweight_source":
        model = getattr(jf, given.method)(*sources.values(), observed, seed=given.seed)
    elif isinstance(source := next(iter(sources.values())), jf.Observations):
        model = jf.reweight_source(source, observed)
        extras["funnel.png"] = model.plot_funnel()
    else:
        raise ValueError("reweight_source needs --source-data, not a model")
    _report(model, observed, given, results, extras)


def compare(given: Namespace) -> None:
    """Cross-validate the transfer methods beside the baselines."""
    results = Results(given, ["scores.csv", "comparison.png"])
    observed, sources = read_survey(given, given.survey), read_sources(given)
    table = jf.compare(observed, sources, methods=given.methods, folds=given.folds, seed=given.seed)
    print(observed, table, sep="\n")
    results.write({"scores.csv": table.to_frame().reset_index(), "comparison.png": table.plot()})


def _report(
    model: AbstractFragility,
    observed: jf.Observations,
    given: Namespace,
    results: Results,
    extras: dict[str, Any],
) -> None:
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
