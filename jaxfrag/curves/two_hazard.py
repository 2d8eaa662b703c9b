"""Surfaces of two intensities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from jaxfrag.arrays import (
    Array,
    namespace,
    not_negative,
    positive,
    replace,
    require,
    safe_log,
)
from jaxfrag.curves.arguments import (
    covariate_terms,
    per_state,
    with_slopes,
)
from jaxfrag.forms import TwoHazardForm, pack_thresholds
from jaxfrag.inputs import Inputs
from jaxfrag.names import Label, Names
from jaxfrag.parametric import ParametricFragility


def _single(value: Array, name: str) -> Array:
    if value.size != 1:
        raise ValueError(f"{name} must be one number, but has shape {value.shape}")
    return value.reshape(())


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
        self.thresholds = per_state(positive(thresholds, "thresholds"), "thresholds")
        require("thresholds", self.thresholds[:1], self.thresholds[:1] == 1, "start at 1")
        self.slopes, self.terms = covariate_terms(coefficients, reference)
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
        return with_slopes(own, self.coefficients)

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
