"""The baselines and methods that `compare` and `learning_curve` know, each with its defaults."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxfrag.adapt.automatic import transfer
from jaxfrag.adapt.fine_tuning import fine_tune
from jaxfrag.adapt.fusion import fuse
from jaxfrag.adapt.hierarchy import fit_hierarchical
from jaxfrag.adapt.reweighting import reweight_source
from jaxfrag.fitting import FitWarning, fit, fit_penalised
from jaxfrag.model import AbstractFragility
from jaxfrag.observations import Observations
from jaxfrag.priors import generic_curves, generic_penalty
from jaxfrag.restating import as_model
from jaxfrag.scores import predicted
from jaxfrag.sources import Source

type Method = Callable[[Observations], AbstractFragility]
type Methods = Sequence[str] | Mapping[str, Method | str] | None
type Predictor = Callable[[Observations, Observations], np.ndarray]
"""From training and test rows to the state probabilities of the test rows."""


def _base_rate(train: Observations, test: Observations) -> np.ndarray:
    counts = train.state_counts + 0.5
    return np.tile(counts / counts.sum(), (len(test), 1))


def _generic(train: Observations) -> AbstractFragility:
    template = generic_curves(train)
    return fit_penalised(train, template, generic_penalty(template))


def _predictor(name: str, method: Method) -> Predictor:
    def predict(train: Observations, test: Observations) -> np.ndarray:
        with warnings.catch_warnings():
            # A fold often lacks a state. Its score is the account of that.
            warnings.simplefilter("ignore", FitWarning)
            model = method(train)
        if not isinstance(model, AbstractFragility) or model.n_states != train.n_states:
            raise ValueError(f"the method {name!r} must return a model of {train.n_states} states")
        return predicted(model, test)

    return predict


def predictors(
    sources: Mapping[str, Source], observed: Observations, methods: Methods, seed: int
) -> dict[str, Predictor]:
    """The baselines, then `methods`. A method that takes one source picks it from its training."""
    models = {name: as_model(source, observed) for name, source in sources.items()}
    data = [name for name, source in sources.items() if isinstance(source, Observations)]

    def best(train: Observations, among: Sequence[str] = tuple(models)) -> str:
        def likelihood(name: str) -> Any:
            given = predicted(models[name], train)[np.arange(len(train)), train.state]
            return train.count @ np.log(np.maximum(given, 1e-15))

        return max(among, key=likelihood)

    known: dict[str, Method] = {"transfer": partial(transfer, sources=sources, seed=seed)}
    if models:
        known["fine_tune"] = lambda train: fine_tune(models[best(train)], train, seed=seed)
        known["fuse"] = partial(fuse, models, seed=seed)
        known["fit_hierarchical"] = lambda train: fit_hierarchical(
            models[best(train)], train, seed=seed
        )
    if data:
        known["reweight_source"] = lambda train: reweight_source(sources[best(train, data)], train)  # type: ignore[arg-type]
    if methods is None:
        slow_or_idle = ["fit_hierarchical"] + ["fuse"] * (len(models) < 2)
        methods = [name for name in known if name not in slow_or_idle]
    methods = [methods] if isinstance(methods, str) else methods
    chosen = dict(methods) if isinstance(methods, Mapping) else {name: name for name in methods}

    found: dict[str, Predictor] = {"base rate": _base_rate}
    if models:
        found["direct transfer"] = lambda _, test: np.mean(
            [predicted(x, test) for x in models.values()], 0
        )
    fitted: dict[str, Method] = (
        {"best source": lambda train: models[best(train)]} if len(models) > 1 else {}
    )
    fitted |= {"target only": fit, "generic prior": _generic}
    for name, method in chosen.items():
        if name in found or name in fitted:
            raise ValueError(f"{name!r} is a baseline, which the table always holds")
        if isinstance(method, str) and method not in known:
            raise ValueError(f"with these sources, the methods are {list(known)}, not {method!r}")
        fitted[name] = known[method] if isinstance(method, str) else method
    return found | {name: _predictor(name, method) for name, method in fitted.items()}
