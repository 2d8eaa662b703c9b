"""Logistic curves of any features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jaxfrag.arrays import (
    Array,
    finite,
    namespace,
    replace,
)
from jaxfrag.curves.arguments import (
    per_state,
    with_slopes,
)
from jaxfrag.forms import LogisticForm, pack_thresholds
from jaxfrag.inputs import Inputs
from jaxfrag.names import Label, Names
from jaxfrag.parametric import ParametricFragility
from jaxfrag.terms import Features, Terms


class LogisticFragility(ParametricFragility):
    """logit P(state ≥ k) = intercept k + Σ coefficient·feature.

    Args:
        features: arithmetic on `im` (`im1` and `im2` with two hazards) and on covariates, such as
            `"abs(clearance - im)"`; or a dict of names to such text, or to functions of
            `(im, covariates)`, which are given those of `covariates`.
        coefficients: one per feature.
        intercept: one, or `[k]` that fall from state to state.

    >>> model = LogisticFragility(["im / depth"], coefficients=[2.0], intercept=-3.0)
    >>> model.exceedance(3.0, covariates={"depth": 2.0})
    array([0.5])
    """

    cuts: Array

    def __init__(
        self,
        features: Features,
        coefficients: Any,
        intercept: Any,
        *,
        covariates: Sequence[str] = (),
        hazards: int = 1,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        self.terms = Terms.of_features(features, covariates)
        self.slopes = finite(coefficients, "coefficients").ravel()
        if len(self.slopes) != len(self.terms):
            raise ValueError(f"there are {len(self.terms)} features, but not as many coefficients")
        self.cuts = -per_state(finite(intercept, "intercept"), "intercept", rising=False)
        self.names = Names.of(hazards, im_name, unit, state_names, len(self.cuts) + 1)
        self.estimate = None

    @property
    def intercept(self) -> Array:
        centre = self.terms.centre / self.terms.scale
        return -self.cuts - (self.slopes * centre).sum(-1, keepdims=True)

    @property
    def form(self) -> LogisticForm:
        return LogisticForm(self.cuts.shape[-1], len(self.terms))

    @property
    def vector(self) -> Array:
        return namespace(self).concatenate([pack_thresholds(self.cuts), self.slopes], -1)

    @property
    def parameters(self) -> dict[str, Array]:
        return with_slopes({"intercept": self.intercept}, self.coefficients)

    def _fields(self, vector: Array) -> dict[str, Array]:
        return {"cuts": self.form.thresholds(vector)}

    def design(self, inputs: Inputs) -> Array:
        return self.terms(inputs)

    def _scores(self, inputs: Inputs) -> Array:
        return (self.terms(inputs) * self.slopes).sum(1, keepdims=True) - self.cuts

    def _keep(self, thresholds: np.ndarray) -> Self:
        return replace(self, cuts=self.cuts[..., thresholds])
