"""Adapt published models or other surveys to the survey."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

import jaxfrag as jf
from jaxfrag.cli import inputs, report


def add_options(parser: ArgumentParser) -> None:
    inputs.add_survey(parser)
    inputs.add_sources(parser)
    parser.add_argument(
        "--method", choices=inputs.METHODS, default="transfer", help="(default: transfer)"
    )
    report.add_options(parser)
    inputs.add_seed_and_output(parser)


def run(given: Namespace) -> int:
    with inputs.claimed(given, report.FILES) as results:
        observed = inputs.read_survey(given, given.survey)
        model, extras = _adapted(observed, inputs.read_sources(given), given)
        report.write(model, observed, given, results, extras)
    return 0


def _adapted(
    observed: jf.Observations, sources: dict[str, Any], given: Namespace
) -> tuple[Any, dict[str, Any]]:
    """The model, and the files that only its method gives."""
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
    return model, extras
