"""Restating sources in a family that can be fitted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxfrag.arrays import Array, namespace, replace
from jaxfrag.curves import LogisticFragility, LognormalFragility, TwoHazardFragility
from jaxfrag.fitting import fit_quietly
from jaxfrag.inputs import Inputs, group_label, listed
from jaxfrag.model import AbstractFragility
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.sources import Source, aligned, named
from jaxfrag.terms import Terms
from jaxfrag.wrappers import Adapted


def as_model(source: Source, observed: Observations) -> AbstractFragility:
    """Source data are fitted, on the states and covariates that they share with the target."""
    if isinstance(source, AbstractFragility):
        return source
    shared = [name for name in source.covariates if name in observed.covariates]
    source = replace(source, names=observed.names, n_states=observed.n_states)
    return fit_quietly(source, covariates=shared)


def outline(model: AbstractFragility, near: Inputs | None = None) -> Observations:
    """Fractional observations that follow a model wherever its curves rise.

    The rows take their covariates, and their mix of two hazards, from `near`.
    """
    near = near or Inputs(np.ones((1, model.hazards)), {})
    rows = np.flatnonzero((near.im > 0).any(1))
    low, high = 1e-8, 1e8
    for _ in range(2):
        # The first sweep finds where the curves rise, and the second fills that range.
        factors = np.geomspace(low, high, 384)
        inputs = near.take(np.random.default_rng(0).choice(rows, len(factors)))
        im = factors[:, None] * inputs.im / inputs.im.max(1, keepdims=True)
        step = (factors[1] / factors[0]) ** 0.5
        before, after = (
            model._exceedance(Inputs(im * s, inputs.covariates)) for s in (1 / step, step)
        )
        rise = (after - before).max(1)
        if not rise.max() > 0:
            raise ValueError(f"the curves of this {type(model).__name__} never rise with intensity")
        rising = np.flatnonzero(rise > 0.02 * rise.max())
        low, high = factors[rising[0]] / step**2, factors[rising[-1]] * step**2
    inputs = Inputs(im, inputs.covariates).take(rising[:: -(-len(rising) * model.n_states // 512)])
    count = 1000 * model._state_probabilities(inputs)
    inputs = inputs.take(np.repeat(np.arange(len(count)), model.n_states))
    return Observations(
        inputs.im,
        np.tile(np.arange(model.n_states), len(count)),
        count=count.ravel(),
        covariates={name: inputs.covariates[name] for name in model.needs},
        n_states=model.n_states,
    )


def approximate(model: AbstractFragility, near: Observations | None = None) -> ParametricFragility:
    """The lognormal curves with one dispersion that are closest to a model's, in log-loss.

    A model of two hazards gives the closest two-hazard form. `near` supplies the covariates.

    >>> from jaxfrag import LogisticFragility
    >>> approximate(LogisticFragility(["log(im)"], [3.0], intercept=0.0)).median.round(1)
    array([1.])
    """
    if model.needs and near is None:
        raise ValueError(f"fix the covariates {list(model.needs)} first, with model.at(...)")
    return replace(
        fit_quietly(outline(model, None if near is None else near.inputs)),
        estimate=None,
        names=model.names,
    )


def as_parametric(source: Source, observed: Observations) -> ParametricFragility:
    model = as_model(source, observed)
    while isinstance(model, Adapted):
        model = model.model
    if isinstance(model, TwoHazardFragility) and model.ceiling is not None:
        return approximate(model, observed)
    return model if isinstance(model, ParametricFragility) else approximate(model, observed)


def _restated(
    models: Sequence[ParametricFragility], terms: Terms, observed: Observations
) -> list[ParametricFragility]:
    """The same curves on `terms`, standardised for the target. New terms get a slope of zero."""
    terms = terms.standardised(observed.inputs, observed.count)
    xp, restated = namespace(models, terms), []
    places = [np.eye(len(terms))[[terms.names.index(x) for x in m.terms.names]] for m in models]
    for model, place in zip(models, places, strict=True):
        # A target in which a term hardly varies must not loosen the prior on the source's slope.
        least = model.terms.scale
        if model.estimate is None:
            steepness = xp.where(model.slopes == 0, np.inf, abs(model.slopes))
            least = least * 0.5 * model.form.unit / steepness
        terms = replace(terms, scale=xp.maximum(terms.scale, least @ place))
    for model, place in zip(models, places, strict=True):
        form, raw = model.form, model.slopes / model.terms.scale
        shift = raw @ (place @ terms.centre - model.terms.centre)
        vector = form.parted(model.vector)[: form.size - form.terms] - shift * form.recentring()
        vector = xp.concatenate([vector, raw @ place * terms.scale])
        restated.append(replace(model, terms=terms, names=observed.names).with_vector(vector))
    return restated


def starting_curves(
    source: Source, observed: Observations, covariates: Sequence[str] | None = None
) -> ParametricFragility:
    """A source's curves, with a zero slope on each of the target's covariates that it lacks."""
    model = as_parametric(source, observed)
    if covariates is None:
        covariates = [name for name in observed.covariates if name not in model.needs]
    added = Terms.of_covariates(
        [name for name in listed(covariates) if name not in model.terms.names]
    )
    return _restated([model], model.terms.followed_by(added), observed)[0]


def common_curves(
    sources: Sequence[Source], observed: Observations, covariates: Sequence[str] | None = None
) -> list[ParametricFragility]:
    """Every source in one family and on the same terms, so that their vectors can be mixed."""
    models = [as_parametric(source, observed) for source in sources]
    logistic = [isinstance(model, LogisticFragility) for model in models]
    if len({(model.terms.names, model.terms.features) for model in models}) == 1 and all(logistic):
        return _restated(models, starting_curves(models[0], observed, covariates).terms, observed)
    models = [
        approximate(model, observed) if is_logistic else model
        for model, is_logistic in zip(models, logistic, strict=True)
    ]
    assert all(isinstance(model, LognormalFragility | TwoHazardFragility) for model in models)
    wanted = listed(observed.covariates if covariates is None else covariates)
    wanted += [name for model in models for name in model.needs]
    return _restated(models, Terms.of_covariates(list(dict.fromkeys(wanted))), observed)


def by_group(
    source: Source | Mapping[Any, Source], observed: Observations, covariates: Sequence[str] | None
) -> tuple[Observations, ParametricFragility, dict[str, Array]]:
    """The target, the mean source, and each group's own source vector if a dict gives them."""
    if not isinstance(source, Mapping):
        observed = aligned(observed, {"the source": source})
        return observed, starting_curves(source, observed, covariates), {}
    sources = named({group_label(label): model for label, model in source.items()})
    observed = aligned(observed, sources)
    if observed.group_index is None:
        raise ValueError("a dict of sources gives one per group, but the target has no groups")
    if missing := [label for label in observed.group_labels if label not in sources]:
        raise ValueError(f"no source is given for the groups {missing[:10]}")
    curves = common_curves(list(sources.values()), observed, covariates)
    vectors = {label: model.vector for label, model in zip(sources, curves, strict=True)}
    return observed, curves[0].with_vector(np.mean(list(vectors.values()), 0)), vectors
