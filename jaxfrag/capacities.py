"""Published curves whose states each have their own distribution of capacity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import numpy as np

from jaxfrag.arrays import (
    Array,
    finite,
    is_traced,
    namespace,
    replace,
    safe_log,
    special,
)
from jaxfrag.curves import LognormalFragility
from jaxfrag.curves.arguments import checked_limits
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility, uncrossed
from jaxfrag.names import Label, Names

if TYPE_CHECKING:
    import pandas as pd

type Limits = tuple[float | None, float | None]


def _lognormal(im: Array, median: Array, dispersion: Array) -> Array:
    log_ratio = safe_log(namespace(im).maximum(im, 0.0)) - safe_log(median)
    return special(im, median).ndtr(log_ratio / dispersion)


def _normal(im: Array, mean: Array, deviation: Array) -> Array:
    return special(im, mean).ndtr((im - mean) / deviation)


def _weibull(im: Array, scale: Array, shape: Array) -> Array:
    xp = namespace(im, scale)
    exponent = shape * safe_log(xp.maximum(im, 0.0) / scale)
    return -xp.expm1(-xp.exp(xp.minimum(exponent, 10.0)))


def _uniform(im: Array, lower: Array, upper: Array) -> Array:
    return namespace(im, lower).clip((im - lower) / (upper - lower), 0.0, 1.0)


def _multilinear(im: Array, points: Array, probability: Array) -> Array:
    return namespace(im, points).interp(im, points, probability)


def _deterministic(im: Array, capacity: Array) -> Array:
    return (im > capacity) * 1.0


def _is_distribution(points: np.ndarray, probability: np.ndarray) -> bool:
    rising = (np.diff(points) > 0).all() and (np.diff(probability) >= 0).all()
    return bool(rising and probability[0] == 0 and probability[-1] == 1)


# Each family's distribution function, what its parameters must be, and the test of that.
_FAMILIES: dict[str, tuple[Callable[..., Array], str, Callable[..., Any]]] = {
    "lognormal": (_lognormal, "a positive median and dispersion", lambda a, b: min(a, b) > 0),
    "normal": (_normal, "a mean and a positive standard deviation", lambda _, b: b > 0),
    "weibull": (_weibull, "a positive scale and shape", lambda a, b: min(a, b) > 0),
    "uniform": (_uniform, "a lower limit and a higher one", lambda a, b: a < b),
    "multilinear": (
        _multilinear,
        "rising intensities, and as many probabilities that go from 0 to 1 without falling",
        _is_distribution,
    ),
    "deterministic": (_deterministic, "one capacity, not negative", lambda a: a >= 0),
}


def _checked(family: str, parameters: Any, state: int) -> Array:
    if family not in _FAMILIES:
        raise ValueError(f"the family of state {state} is {family!r}, not one of {list(_FAMILIES)}")
    _, wording, is_valid = _FAMILIES[family]
    values = finite(parameters, f"each parameter of state {state}")
    shape = {"deterministic": (1,), "multilinear": (2, values.size // 2 or 1)}.get(family, (2,))
    if values.shape != shape or not (is_traced(values) or is_valid(*values)):
        raise ValueError(f"state {state} is {family}, and so needs {wording}")
    return values


class CapacityFragility(AbstractFragility):
    """P(state ≥ k) is the probability that capacity k, or a later one, is below the intensity.

    Args:
        families, parameters: for each state, "lognormal" (median, dispersion), "normal" (mean,
            standard deviation), "weibull" (scale, shape), "uniform" (lower, upper),
            "deterministic" (capacity,) or "multilinear" (intensities, probabilities).
        truncation: for each state, the lower and upper limits of its capacity, or None for none.
        im_range, no_damage_limit: as for `LognormalFragility`.

    >>> model = CapacityFragility(["normal", "uniform"], [(90.0, 10.0), (80.0, 180.0)])
    >>> model.exceedance([90.0])
    array([[0.5, 0.1]])
    """

    parameters: tuple[Array, ...]
    families: tuple[str, ...] = eqx.field(static=True)
    truncation: tuple[Limits, ...] = eqx.field(static=True)
    im_range: tuple[float, float] | None = eqx.field(static=True)
    no_damage_limit: float | None = eqx.field(static=True)

    def __init__(
        self,
        families: Sequence[str],
        parameters: Sequence[Any],
        *,
        truncation: Sequence[Limits] | None = None,
        im_range: tuple[float, float] | None = None,
        no_damage_limit: float | None = None,
        im_name: Label = None,
        unit: Label = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        truncation = [(None, None)] * len(families) if truncation is None else truncation
        if not len(families) == len(parameters) == len(truncation):
            raise ValueError("families, parameters and truncation each need an entry per state")
        self.names = Names.of(1, im_name, unit, state_names, len(families) + 1)
        self.families = tuple(families)
        self.parameters = tuple(map(_checked, families, parameters, range(1, len(families) + 1)))
        self.truncation = tuple((lower, upper) for lower, upper in truncation)
        self.im_range, self.no_damage_limit = checked_limits(im_range, no_damage_limit)
        for curve in range(len(families)):
            below, within = self._truncated_mass(curve)
            if not is_traced(within) and not within > 1e-9 * below:
                raise ValueError(f"the truncation of state {curve + 1} leaves no probability")

    @property
    def n_states(self) -> int:
        return len(self.families) + 1

    def _untruncated(self, curve: int, im: Array) -> Array:
        return _FAMILIES[self.families[curve]][0](im, *self.parameters[curve])

    def _truncated_mass(self, curve: int) -> tuple[Array, Array]:
        """The probabilities below the truncation limits, and between them."""
        lower, upper = self.truncation[curve]
        below = 0.0 if lower is None else self._untruncated(curve, lower)
        return below, (1.0 if upper is None else self._untruncated(curve, upper)) - below

    def curves(self, im: Array) -> Array:
        """`[n, k]`: each capacity's distribution function. Unlike `exceedance`, they may cross."""
        xp = namespace(self, im)
        im = xp.clip(im, *self.im_range) if self.im_range else im
        columns = []
        for curve in range(len(self.families)):
            below, within = self._truncated_mass(curve)
            columns.append((self._untruncated(curve, im) - below) / within)
        curves = xp.clip(xp.stack(columns, -1), 0.0, 1.0)
        if self.no_damage_limit:
            return xp.where(im[:, None] <= self.no_damage_limit, 0.0, curves)
        return curves

    def _exceedance(self, inputs: Inputs) -> Array:
        return uncrossed(self.curves(inputs.im[:, 0]))

    def _keep(self, thresholds: np.ndarray) -> Self:
        fields = ("families", "parameters", "truncation")
        return replace(self, **{x: tuple(getattr(self, x)[i] for i in thresholds) for x in fields})

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        parameters = [
            f"{x.shape[1]} points" if x.ndim == 2 else ", ".join(f"{value:.4g}" for value in x)
            for x in self.parameters
        ]
        columns: dict[str, Any] = {"family": self.families, "parameters": parameters}
        if set(self.truncation) != {(None, None)}:
            columns["truncation"] = self.truncation
        states = (self.state_names or range(self.n_states))[1:]
        return pd.DataFrame(columns, pd.Index(states, name="state"))


def lognormal_curves(median: Any, dispersion: Any, **options: Any) -> AbstractFragility:
    """A `LognormalFragility`, unless the medians fall, as some published ones do."""
    if (np.diff(median) >= 0).all():
        return LognormalFragility(median, dispersion, **options)
    pairs = list(zip(median, dispersion, strict=True))
    return CapacityFragility(["lognormal"] * len(pairs), pairs, **options)
