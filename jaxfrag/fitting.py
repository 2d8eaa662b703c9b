"""Maximum-likelihood fits, with their standard errors."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxfrag.arrays import Array, is_traced, namespace, positive, replace
from jaxfrag.forms import Form, LogisticForm, TwoHazardForm
from jaxfrag.likelihood import ClassWeights, Rows
from jaxfrag.model import AbstractFragility
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.priors import GaussianPenalty, generic_curves, generic_penalty
from jaxfrag.solve import Solution, solve
from jaxfrag.sources import aligned, require_observations
from jaxfrag.terms import Features
from jaxfrag.uncertainty import estimated


class FitWarning(UserWarning):
    """A result is usable, but its `notes` qualify it."""


def warn(notes: Sequence[str]) -> None:
    if notes:
        warnings.warn("; ".join(notes), FitWarning, stacklevel=3)


class Problem(NamedTuple):
    template: ParametricFragility
    rows: Rows
    penalty: GaussianPenalty
    fallback: GaussianPenalty | None
    """For data that do not determine the fit. A user's prior needs none."""

    def within(self, lower: Array, upper: Array) -> "Problem":
        fallback = self.fallback and self.fallback.within(lower, upper)
        return self._replace(penalty=self.penalty.within(lower, upper), fallback=fallback)


def _constant_terms(model: ParametricFragility, observed: Observations) -> Array:
    return (observed.count[:, None] * model.terms(observed.inputs) ** 2).max(0) < 1e-12


def posed(
    observed: Observations,
    features: Features | None = None,
    covariates: Sequence[str] | None = None,
    prior: AbstractFragility | None = None,
    prior_scale: Any = 0.5,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
) -> tuple[Observations, Problem]:
    from jaxfrag.restating import starting_curves  # It fits, and so imports this module.

    require_observations(observed)
    fallback = None
    if prior is None:
        template = generic_curves(observed, features, covariates)
        fallback = generic_penalty(template)
        # A term that never varies gets no slope, and leaves the rest of the fit as it is.
        held = _constant_terms(template, observed)
        held = namespace(held).pad(1.0 * held, (template.form.size - len(held), 0))
        penalty = replace(fallback, precision=held * np.eye(len(held)))
    elif features is not None:
        raise ValueError("a prior brings its own family of curves, so features= cannot be given")
    else:
        observed = aligned(observed, {"the prior": prior})
        template = starting_curves(prior, observed, covariates)
        scale = positive(prior_scale, "prior_scale")
        if scale.shape not in [(), (template.form.size,)]:
            raise ValueError(f"prior_scale must be one number, or {template.form.size}")
        precision = np.eye(template.form.size) / scale**2
        penalty = GaussianPenalty(*template.form.bounds(), template.vector, precision)
    rows = Rows.of(template, observed, class_weights, calibrate)
    return observed, Problem(template, rows, penalty, fallback)


def undetermined(form: Form, found: Solution) -> Array:
    """Whether a maximum-likelihood fit is too poorly fixed by its data to be returned."""
    widest = np.full(form.size, 30.0)
    if not isinstance(form, LogisticForm):
        # The steepness is within two standard errors of zero, or of infinity.
        widest[form.k] = 0.5
        widest[form.k + 1 :] = 3.0
    matters = np.ones(form.size, bool)
    if isinstance(form, TwoHazardForm):
        matters[form.k + 2] = False  # hazards that do not interact have log C at its bound
    xp, (lower, upper) = namespace(found), form.bounds()
    variance = xp.diagonal(found.covariance, axis1=-2, axis2=-1)
    inside = (found.vector > lower + 1e-3) & (found.vector < upper - 1e-3)
    fixed = (inside & (variance < widest**2) | ~matters).all(-1)
    return ~(found.converged & fixed)


def _chosen(condition: Array, first: Any, second: Any) -> Any:
    xp = namespace(condition, first, second)
    return jax.tree.map(lambda a, b: xp.where(condition, a, b), first, second)


def fitted(
    observed: Observations, problem: Problem, monotone: bool
) -> tuple[ParametricFragility, Problem]:
    """The model, and the problem within the bounds that it came to need."""
    template, rows, penalty, fallback = problem
    form, notes = template.form, []
    found = solve(form, rows, penalty, penalty.mean)

    def again(needed: Array, changed: GaussianPenalty, note: str) -> None:
        nonlocal found, penalty
        if is_traced(needed) or needed:
            penalty = _chosen(needed, changed, penalty)
            start = _chosen(needed, penalty.mean, found.point)
            found = solve(form, rows, penalty, start)
            notes.extend([note] * (not is_traced(needed) and note not in notes))

    regularised = np.False_
    if fallback is not None:
        counts = observed.state_counts
        if not is_traced(observed):
            constant = np.compress(_constant_terms(template, observed), template.terms.names)
            notes += [f"{name} never varies, so its slope is unknown" for name in constant]
        regularised = undetermined(form, found) | (counts == 0).any()
        again(regularised, fallback, f"{_cause(counts)}, so a weak prior regularises the fit")
    if monotone and isinstance(form, LogisticForm):
        sweeps, note = Sweeps(template, observed), "slopes are held so that the curves do not fall"
        for bounds in (lambda _: sweeps.signed_bounds(), sweeps.tamed_bounds):
            again(sweeps.descend(found.vector), penalty.within(*bounds(found.vector)), note)
    estimate = estimated(observed, form, rows, found, penalty)
    estimate = replace(estimate, regularised=regularised, notes=tuple(notes))
    vector = found.vector * _chosen(found.converged, 1.0, np.nan)
    problem = problem.within(penalty.lower, penalty.upper)
    return template.with_vector(vector, estimate), problem


def _cause(counts: Array) -> str:
    if not is_traced(counts) and (missing := np.flatnonzero(counts == 0).tolist()):
        return f"no structure is in state {', '.join(map(str, missing))}"
    return "the data are separated, or do not fix how damage rises with intensity"


def fit_penalised(
    observed: Observations,
    template: ParametricFragility,
    penalty: GaussianPenalty,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
    monotone: bool = True,
) -> ParametricFragility:
    rows = Rows.of(template, observed, class_weights, calibrate)
    return fitted(observed, Problem(template, rows, penalty, None), monotone)[0]


def fit_quietly(
    observed: Observations, *, monotone: bool = True, **options: Any
) -> ParametricFragility:
    """`fit`, with its notes left on the model."""
    return fitted(*posed(observed, **options), monotone)[0]


def fit(
    observed: Observations,
    *,
    features: Features | None = None,
    covariates: Sequence[str] | None = None,
    prior: AbstractFragility | None = None,
    prior_scale: Any = 0.5,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
    monotone: bool = True,
) -> ParametricFragility:
    """Fit curves by maximum likelihood, differentiably in the data and the prior.

    The curves are lognormal with one dispersion; of the two-hazard form if there are two
    intensities; or logistic if `features` are given. Where the data do not determine them, a weak
    prior does: `regularised` is then true, and a `FitWarning` gives the cause.

    Args:
        features: see `LogisticFragility`.
        covariates: those that get a slope. By default all of the observations'.
        prior: curves to shrink towards, whose family the fit takes.
        prior_scale: the prior's standard deviation on each entry of its `vector`. For lognormal
            curves these are the logs of the first median, the log-gaps and the dispersion.
        class_weights: a weight per state, or "balanced".
        calibrate: correct the probabilities for the class weights.
        monotone: hold a logistic model's slopes so that its curves do not fall with intensity.

    >>> stripes = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[9, 1, 1, 9])
    >>> fit(stripes).median.round(3)
    array([0.4])
    """
    options = features, covariates, prior, prior_scale, class_weights, calibrate
    model = fitted(*posed(observed, *options), monotone)[0]
    warn(model.notes)
    return model
