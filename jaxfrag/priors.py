"""Penalties on a parameter vector, and the generic curves that complete a weak fit."""

from collections.abc import Sequence
from typing import Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import Array, namespace, replace, safe_log
from jaxfrag.curves import LogisticFragility, LognormalFragility, TwoHazardFragility
from jaxfrag.forms import Form, LogisticForm
from jaxfrag.inputs import listed
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.terms import Features, Terms

# The logit of the share of latent variance between groups: 33%, and at 90% from 10% to 69%.
BETWEEN_GROUPS = -0.7, 0.9


class AbstractPenalty(eqx.Module):
    """A fit searches over a point within bounds, which gives the form's vector and a penalty."""

    lower: Array
    upper: Array

    def vector(self, point: Array) -> Array:
        return point

    def within(self, lower: Array, upper: Array) -> Self:
        xp = namespace(self, lower, upper)
        return replace(
            self, lower=xp.maximum(self.lower, lower), upper=xp.minimum(self.upper, upper)
        )

    def __call__(self, point: Array) -> Array:
        raise NotImplementedError


class GaussianPenalty(AbstractPenalty):
    mean: Array
    precision: Array

    def __call__(self, point: Array) -> Array:
        return (point - self.mean) @ self.precision @ (point - self.mean) / 2


def generic_covariance(form: Form) -> np.ndarray:
    """Wide enough for any hazard: at 95%, medians within 20× and dispersions within 4×."""
    slope = 1.25 if isinstance(form, LogisticForm) else 0.5
    return form.covariance(shift=1.5, stretch=0.5, shape=0.5, slope=slope)


def generic_penalty(template: ParametricFragility) -> GaussianPenalty:
    precision = np.linalg.inv(generic_covariance(template.form))
    return GaussianPenalty(*template.form.bounds(), template.vector, precision)


def ridge(form: Form, strength: float) -> GaussianPenalty:
    """L2 on the slopes. The cuts get only enough to stay finite where a state is missing."""
    precision = np.r_[0.05, np.full(form.k - 1, 0.5), np.full(form.terms, strength)]
    return GaussianPenalty(*form.bounds(), np.zeros(form.size), np.diag(precision))


def generic_curves(
    observed: Observations,
    features: Features | None = None,
    covariates: Sequence[str] | None = None,
) -> ParametricFragility:
    """Curves in the family that suits the data, placed at their intensities so no unit matters.

    The first median is the geometric mean intensity, each next one is 1.8 times higher, and the
    dispersion is 0.7.
    """
    steps, inputs = 1.8 ** np.arange(observed.n_states - 1), observed.inputs
    xp = namespace(observed)
    weight = observed.count[:, None] * (inputs.im > 0)
    typical = xp.exp((weight * safe_log(inputs.im)).sum(0) / xp.maximum(weight.sum(0), 1e-30))
    if xp is np and not weight.any():
        raise ValueError("every intensity is zero, so the observations say nothing of the curves")
    model: ParametricFragility
    if features is not None:
        if covariates is not None:
            raise ValueError("a logistic model takes its covariates through features=")
        terms = Terms.of_features(features, list(observed.covariates))
        model = LogisticFragility(["im"], [0.0], -2.5 * np.log(steps))
    else:
        terms = Terms.of_covariates(
            listed(observed.covariates if covariates is None else covariates)
        )
        if observed.hazards == 1:
            model = LognormalFragility(typical[0] * steps, 0.7)
        else:
            model = TwoHazardFragility(2 * typical[0], 2 * typical[1], 0.5, 2.5, thresholds=steps)
    terms = terms.standardised(inputs, observed.count)
    return replace(model, names=observed.names, terms=terms, slopes=np.zeros(len(terms)))
