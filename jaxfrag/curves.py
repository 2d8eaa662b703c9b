"""The families of fragility curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import (
    Array,
    finite,
    namespace,
    not_negative,
    positive,
    replace,
    require,
    safe_log,
)
from jaxfrag.forms import LogisticForm, LognormalForm, TwoHazardForm, pack_thresholds
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility, uncrossed
from jaxfrag.names import Label, Names
from jaxfrag.parametric import ParametricFragility
from jaxfrag.terms import Features, Terms

if TYPE_CHECKING:
    import pandas as pd


def _per_state(values: Array, name: str, rising: bool = True) -> Array:
    values = namespace(values).atleast_1d(values)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} needs one value per damage state, but has shape {values.shape}")
    ordered = namespace(values).diff(values, prepend=values[0]) * (1 if rising else -1) >= 0
    require(name, values, ordered, f"not {'fall' if rising else 'rise'} from state to state")
    return values


def _single(value: Array, name: str) -> Array:
    if value.size != 1:
        raise ValueError(f"{name} must be one number, but has shape {value.shape}")
    return value.reshape(())


def checked_limits(
    im_range: Sequence[float] | None, no_damage_limit: float | None
) -> tuple[tuple[float, float] | None, float | None]:
    if im_range is not None and not (len(im_range) == 2 and 0 <= im_range[0] < im_range[1]):
        raise ValueError(f"im_range must be two rising intensities, but is {im_range}")
    limit = float(not_negative(no_damage_limit or 0.0, "no_damage_limit")) or None
    return None if im_range is None else (float(im_range[0]), float(im_range[1])), limit


def limited(
    im: Array, im_range: tuple[float, float] | None, no_damage_limit: float | None
) -> Array:
    """The intensity as OpenQuake takes it: clamped, and then zero up to the limit."""
    xp = namespace(im)
    im = xp.clip(im, *im_range) if im_range else im
    return xp.where(im <= no_damage_limit, 0.0, im) if no_damage_limit else im


def _covariate_terms(
    coefficients: Mapping[str, Any] | None, reference: Mapping[str, Any] | None
) -> tuple[Array, Terms]:
    names, reference = list(coefficients or {}), reference or {}
    if unknown := set(reference) - set(names):
        raise ValueError(f"reference names {sorted(unknown)}, which have no coefficient")
    slopes = finite(list((coefficients or {}).values()), "coefficients")
    centre = finite([reference.get(name, 0.0) for name in names], "reference")
    return slopes, replace(Terms.of_covariates(names), centre=centre)


def _beside(own: dict[str, Array], coefficients: dict[str, Array]) -> dict[str, Array]:
    return own | {f"{n} slope" if n in own else n: value for n, value in coefficients.items()}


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
        self.median = _per_state(positive(median, "median"), "median")
        dispersion = positive(dispersion, "dispersion")
        if dispersion.shape not in [(), (1,), self.median.shape]:
            raise ValueError(f"dispersion needs one value, or {len(self.median)} as median has")
        self.dispersion = namespace(dispersion).broadcast_to(dispersion, self.median.shape)
        self.slopes, self.terms = _covariate_terms(coefficients, reference)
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
        return _beside({"median": self.median, "dispersion": self.dispersion}, self.coefficients)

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
        self.cuts = -_per_state(finite(intercept, "intercept"), "intercept", rising=False)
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
        return _beside({"intercept": self.intercept}, self.coefficients)

    def _fields(self, vector: Array) -> dict[str, Array]:
        return {"cuts": self.form.thresholds(vector)}

    def design(self, inputs: Inputs) -> Array:
        return self.terms(inputs)

    def _scores(self, inputs: Inputs) -> Array:
        return (self.terms(inputs) * self.slopes).sum(1, keepdims=True) - self.cuts

    def _keep(self, thresholds: np.ndarray) -> Self:
        return replace(self, cuts=self.cuts[..., thresholds])


class TwoHazardFragility(ParametricFragility):
    """P = ceiling·Zⁿ/(1 + Zⁿ), with Z = x/a + y/b + c·(x/a)(y/b) and n the exponent.

    Args:
        thresholds: for ordinal damage, the Z at the median of each state. The first is 1.
        coefficients: a covariate multiplies Z by exp(coefficient·(value − reference)).

    >>> TwoHazardFragility(a=2.0, b=1.0, c=0.5, exponent=4.0).exceedance([[0.0, 1.0]])
    array([[0.5]])
    """

    a: Array
    b: Array
    c: Array
    exponent: Array
    thresholds: Array
    ceiling: Array | None

    def __init__(
        self,
        a: Any,
        b: Any,
        c: Any,
        exponent: Any,
        ceiling: Any = None,
        *,
        thresholds: Any = 1.0,
        coefficients: Mapping[str, Any] | None = None,
        reference: Mapping[str, Any] | None = None,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        self.a, self.b = _single(positive(a, "a"), "a"), _single(positive(b, "b"), "b")
        self.c = _single(not_negative(c, "c"), "c")
        self.exponent = _single(positive(exponent, "exponent"), "exponent")
        if ceiling is not None:
            ceiling = _single(positive(ceiling, "ceiling"), "ceiling")
            require("ceiling", ceiling, ceiling <= 1, "be at most 1")
        self.ceiling = None if isinstance(ceiling, np.ndarray) and ceiling == 1 else ceiling
        self.thresholds = _per_state(positive(thresholds, "thresholds"), "thresholds")
        require("thresholds", self.thresholds[:1], self.thresholds[:1] == 1, "start at 1")
        self.slopes, self.terms = _covariate_terms(coefficients, reference)
        self.names = Names.of(2, im_name, unit, state_names, len(self.thresholds) + 1)
        self.estimate = None

    @property
    def form(self) -> TwoHazardForm:
        return TwoHazardForm(self.thresholds.shape[-1], len(self.terms))

    @property
    def vector(self) -> Array:
        xp = namespace(self)
        first = pack_thresholds(xp.log(self.a[..., None] * self.thresholds))
        own = safe_log(xp.stack([self.exponent, self.b, self.c], -1))
        return xp.concatenate([first, own, self.slopes], -1)

    @property
    def parameters(self) -> dict[str, Array]:
        own = {"a": self.a, "b": self.b, "c": self.c, "exponent": self.exponent}
        own |= {"threshold": self.thresholds} if self.n_states > 2 else {}
        own |= {} if self.ceiling is None else {"ceiling": self.ceiling}
        return _beside(own, self.coefficients)

    @property
    def log_entries(self) -> dict[str, int]:
        k = self.form.k
        return {"a": 0, "exponent": k, "b": k + 1, "c": k + 2}

    def _fields(self, vector: Array) -> dict[str, Array]:
        xp, indices = namespace(vector), self.log_entries
        fields = {name: xp.asarray(xp.exp(vector[..., i])) for name, i in indices.items()}
        thresholds = xp.exp(self.form.thresholds(vector) - vector[..., :1])
        return fields | {"thresholds": thresholds, "ceiling": None}

    def design(self, inputs: Inputs) -> Array:
        columns = [inputs.im, self.terms(inputs)]
        return namespace(columns).concatenate(columns, 1)

    def _exceedance(self, inputs: Inputs) -> Array:
        return super()._exceedance(inputs) * (1.0 if self.ceiling is None else self.ceiling)

    def _state_probabilities(self, inputs: Inputs) -> Array:
        below = super()._state_probabilities(inputs)
        if self.ceiling is None:
            return below
        return self.ceiling * below + (1 - self.ceiling) * np.eye(self.n_states)[0]

    def _keep(self, thresholds: np.ndarray) -> Self:
        kept = self.thresholds[..., thresholds]
        first = kept[..., 0]
        a, b, c = self.a * first, self.b * first, self.c * first
        return replace(self, a=a, b=b, c=c, thresholds=kept / kept[..., :1])


class TabulatedFragility(AbstractFragility):
    """Curves through points, straight between them in intensity, and level past the last.

    Args:
        im: `[m]` rising intensities.
        probability: `[m, k]`, of reaching each state.
        no_damage_limit: the curves start from zero at this intensity. By default they start
            from zero intensity.

    >>> TabulatedFragility([0.1, 0.3], [0.2, 0.6]).exceedance([0.05, 0.2, 9.0]).ravel()
    array([0.1, 0.4, 0.6])
    """

    im: Array
    probability: Array

    def __init__(
        self,
        im: Any,
        probability: Any,
        *,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
        no_damage_limit: float | None = None,
    ) -> None:
        im, probability = not_negative(im, "im"), not_negative(probability, "probability")
        probability = probability[:, None] if probability.ndim == 1 else probability
        if im.ndim != 1 or probability.ndim != 2 or len(probability) != len(im) or not im.size:
            raise ValueError(
                f"im must be [m] and probability [m, k], not {im.shape} and {probability.shape}"
            )
        xp = namespace(im, probability)
        require("im", im, xp.diff(im, prepend=-1.0) > 0, "rise")
        require("probability", probability, probability <= 1, "be at most 1")
        start = float(not_negative(no_damage_limit or 0.0, "no_damage_limit"))
        if xp is not np or start < im[0]:
            im = xp.concatenate([xp.array([start]), im])
            probability = xp.concatenate([0 * probability[:1], probability])
        elif start:
            raise ValueError(f"no_damage_limit, {start:g}, must be below the first intensity")
        self.im, self.probability = im, probability
        self.names = Names.of(1, im_name, unit, state_names, probability.shape[1] + 1)

    @property
    def n_states(self) -> int:
        return int(self.probability.shape[1]) + 1

    def _exceedance(self, inputs: Inputs) -> Array:
        xp = namespace(self, inputs)
        curves = [xp.interp(inputs.im[:, 0], self.im, column) for column in self.probability.T]
        return uncrossed(xp.stack(curves, -1))

    def _keep(self, thresholds: np.ndarray) -> Self:
        return replace(self, probability=self.probability[:, thresholds])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        index = pd.Index(self.im, name=self.names.axis_label())
        states = (self.state_names or range(self.n_states))[1:]
        return pd.DataFrame(self.probability, index, [f"P(state >= {name})" for name in states])
