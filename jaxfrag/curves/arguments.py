"""What the families share: the checks of their arguments, and their parameters' names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jaxfrag.arrays import (
    Array,
    finite,
    namespace,
    not_negative,
    replace,
    require,
)
from jaxfrag.terms import Terms


def per_state(values: Array, name: str, rising: bool = True) -> Array:
    values = namespace(values).atleast_1d(values)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} needs one value per damage state, but has shape {values.shape}")
    ordered = namespace(values).diff(values, prepend=values[0]) * (1 if rising else -1) >= 0
    require(name, values, ordered, f"not {'fall' if rising else 'rise'} from state to state")
    return values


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


def covariate_terms(
    coefficients: Mapping[str, Any] | None, reference: Mapping[str, Any] | None
) -> tuple[Array, Terms]:
    names, reference = list(coefficients or {}), reference or {}
    if unknown := set(reference) - set(names):
        raise ValueError(f"reference names {sorted(unknown)}, which have no coefficient")
    slopes = finite(list((coefficients or {}).values()), "coefficients")
    centre = finite([reference.get(name, 0.0) for name in names], "reference")
    return slopes, replace(Terms.of_covariates(names), centre=centre)


def with_slopes(own: dict[str, Array], coefficients: dict[str, Array]) -> dict[str, Array]:
    """A covariate that has a parameter's name is told apart from it."""
    return own | {f"{n} slope" if n in own else n: value for n, value in coefficients.items()}
