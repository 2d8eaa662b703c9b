"""Lognormal curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import (
    Array,
    namespace,
    positive,
    replace,
    safe_log,
)
from jaxfrag.curves.arguments import (
    checked_limits,
    covariate_terms,
    limited,
    per_state,
    with_slopes,
)
from jaxfrag.forms import LognormalForm, pack_thresholds
from jaxfrag.inputs import Inputs
from jaxfrag.model import uncrossed
from jaxfrag.names import Label, Names
from jaxfrag.parametric import ParametricFragility


class LognormalFragility(ParametricFragility):
    """P(state ≥ k) = Φ(log(im / median k) / dispersion k).

    Args:
        median: `[k]`, in the intensity's unit.
        dispersion: the log standard deviation; one, or `[k]`. Where unequal ones make curves
            cross, the lower state takes the higher one's probability.
        coefficients: a covariate multiplies the intensity by exp(coefficient·(value − reference)).
        im_range: intensities are clamped to it, as in OpenQuake.
        no_damage_limit: at and below this (clamped) intensity there is no damage.

    >>> LognormalFragility(median=[0.2, 0.5], dispersion=0.6).exceedance([0.2]).round(3)
    array([[0.5  , 0.063]])
    """

    median: Array
    dispersion: Array
    im_range: tuple[float, float] | None = eqx.field(static=True)
    no_damage_limit: float | None = eqx.field(static=True)

    def __init__(
        self,
        median: Any,
        dispersion: Any,
        *,
        coefficients: Mapping[str, Any] | None = None,
        reference: Mapping[str, Any] | None = None,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
        im_range: tuple[float, float] | None = None,
        no_damage_limit: float | None = None,
    ) -> None:
        self.median = per_state(positive(median, "median"), "median")
        dispersion = positive(dispersion, "dispersion")
        if dispersion.shape not in [(), (1,), self.median.shape]:
            raise ValueError(f"dispersion needs one value, or {len(self.median)} as median has")
        self.dispersion = namespace(dispersion).broadcast_to(dispersion, self.median.shape)
        self.slopes, self.terms = covariate_terms(coefficients, reference)
        self.im_range, self.no_damage_limit = checked_limits(im_range, no_damage_limit)
        self.estimate = None
        self.names = Names.of(1, im_name, unit, state_names, len(self.median) + 1)

    @property
    def form(self) -> LognormalForm:
        return LognormalForm(self.median.shape[-1], len(self.terms))

    @property
    def vector(self) -> Array:
        """Unequal dispersions are replaced by their geometric mean."""
        xp = namespace(self)
        spread = xp.log(self.dispersion).mean(-1, keepdims=True)
        return xp.concatenate([pack_thresholds(xp.log(self.median)), spread, self.slopes], -1)

    @property
    def parameters(self) -> dict[str, Array]:
        return with_slopes(
            {"median": self.median, "dispersion": self.dispersion}, self.coefficients
        )

    def flattened(self, parameters: dict[str, Array]) -> dict[str, Array]:
        if not np.ptp(self.dispersion, axis=-1).any():
            parameters = parameters | {"dispersion": parameters["dispersion"][..., 0]}
        return super().flattened(parameters)

    @property
    def log_entries(self) -> dict[str, int]:
        return {"median 1": 0, "dispersion": self.form.k}

    def _fields(self, vector: Array) -> dict[str, Array]:
        exp = namespace(vector).exp
        median = exp(self.form.thresholds(vector))
        dispersion = exp(vector[..., [self.form.k] * self.form.k])
        return dict(median=median, dispersion=dispersion, im_range=None, no_damage_limit=None)  # noqa: C408

    def design(self, inputs: Inputs) -> Array:
        columns = [safe_log(inputs.im), self.terms(inputs)]
        return namespace(columns).concatenate(columns, 1)

    def _scores(self, inputs: Inputs) -> Array:
        xp, im = namespace(self, inputs), limited(inputs.im, self.im_range, self.no_damage_limit)
        demand = safe_log(im) + (self.terms(inputs) * self.slopes).sum(1, keepdims=True)
        return uncrossed((demand - xp.log(self.median)) / self.dispersion)

    def _keep(self, thresholds: np.ndarray) -> Self:
        median, dispersion = self.median[..., thresholds], self.dispersion[..., thresholds]
        return replace(self, median=median, dispersion=dispersion)
