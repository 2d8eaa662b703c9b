"""Annual rates of damage, from a fragility model and a hazard curve."""

import math
import warnings
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxfrag.arrays import (
    Array,
    is_traced,
    jit_if_traced,
    namespace,
    not_negative,
    positive,
    require,
    require_level,
    safe_log,
)
from jaxfrag.ensemble import Ensemble
from jaxfrag.inputs import Inputs
from jaxfrag.model import AbstractFragility
from jaxfrag.tabulation import breakpoints, innermost

_CELLS = 1024
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
# How far the curve is continued, in log intensity. What lies below it is estimated, not counted.
_BELOW, _ABOVE = math.log(10.0), math.log(1e4)
_MOST_OMITTED, _MOST_EXTRAPOLATED = 0.01, 0.1


class HazardCurveWarning(UserWarning):
    """The hazard curve does not span the intensities that matter to the model."""


class _Events(NamedTuple):
    """A hazard curve as `[n]` intensities, each with its annual rate of occurrence."""

    im: Array
    rate: Array
    omitted: Array
    """The rates below the curve's first point, where `rate` is zero."""
    extrapolated: Array
    """The part of `rate` that no point of the curve bounds from above."""


def annual_rate(
    model: AbstractFragility, im: Any, rate: Any, *, group: Any = None, covariates: Any = None
) -> Array:
    """`[k]`: the mean annual rate of reaching each of the states 1 to k.

    The hazard curve is straight between its points on log-log axes, and continues at its last
    slope. Events below its first point are not counted. A `HazardCurveWarning` says when those
    would add over 1%, or when over 10% rests on the continuation.

    Args:
        im: `[m]` rising intensities, in the model's unit.
        rate: `[m]` annual rates of exceeding them; the last ones may be zero. A probability p
            in t years is the rate −log(1 − p)/t.

    >>> from jaxfrag import LognormalFragility
    >>> model = LognormalFragility(median=[0.5], dispersion=0.4)
    >>> annual_rate(model, [0.01, 0.1, 10.0], [1.0, 1e-2, 1e-6]).round(6)
    array([0.000551])
    """
    model = _at_one_site(model, group, covariates)
    return _integrated(model, _events(model, im, rate), im)


def annual_rate_interval(
    model: AbstractFragility,
    im: Any,
    rate: Any,
    level: float = 0.9,
    *,
    group: Any = None,
    covariates: Any = None,
) -> tuple[Array, Array]:
    """The lower and upper limits, each `[k]`, of `annual_rate` over a model's draws.

    The model is a posterior or a bootstrap. The hazard curve is taken as certain.

    >>> import jaxfrag as jf
    >>> observed = jf.Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[80, 20, 20, 80])
    >>> hazard = [0.001, 0.1, 10.0], [1.0, 1e-2, 1e-6]
    >>> lower, upper = annual_rate_interval(jf.bootstrap(observed, 200), *hazard)
    >>> bool(lower[0] < jf.annual_rate(jf.fit(observed), *hazard)[0] < upper[0])
    True
    """
    require_level(level)
    model = _at_one_site(model, group, covariates)
    ensemble = innermost(model)
    if not isinstance(ensemble, Ensemble):
        raise ValueError("an interval needs draws, such as those of jf.bootstrap or jf.transfer")
    events = _events(model, im, rate)
    _integrated(model, events, im)  # For its warnings.
    inputs, _ = Inputs.checked(events.im, None, covariates, 1, ensemble.needs)
    xp, cdf, rates = namespace(model, events), ensemble.template.form.link.cdf, 0.0
    for rows in np.array_split(np.arange(len(events.im)), 16):
        each = ensemble._summary(inputs.take(rows), cdf)
        rates += (events.rate[rows, None, None] * each).sum(0)
    lower, upper = xp.quantile(rates, ensemble.tail_shares(level), axis=0)
    return lower, upper


def _at_one_site(model: AbstractFragility, group: Any, covariates: Any) -> AbstractFragility:
    if not isinstance(model, AbstractFragility):
        raise TypeError(f"model must be one fragility model, not {type(model).__name__}")
    if model.hazards != 1:
        raise ValueError("a hazard curve has one intensity measure, but this model has two")
    return model.at(group, covariates)


def _integrated(model: AbstractFragility, events: _Events, im: Any) -> Array:
    xp = namespace(model, events)
    exceedance = xp.asarray(model.exceedance(events.im))
    total, omitted = ((x[:, None] * exceedance).sum(0) for x in (events.rate, events.omitted))
    # Events past the last point do at least the damage that they would do at it.
    rise = exceedance - model.exceedance(positive(im, "im")[-1])
    shares = xp.stack([omitted, (events.extrapolated[:, None] * rise).sum(0)], -1)
    shares = shares / xp.maximum(total, 1e-30)[:, None]
    if not is_traced(shares):
        return total + _warn(shares)
    # Unlike a debug callback, this one sees a whole batch at once under vmap.
    zeros, shares = jax.ShapeDtypeStruct(total.shape, total.dtype), jax.lax.stop_gradient(shares)
    return total + jax.pure_callback(_warn, zeros, shares, vmap_method="broadcast_all")


def _warn(shares: Array) -> np.ndarray:
    """Warn of the omitted and extrapolated shares `[..., k, 2]`, and return zeros `[..., k]`."""
    shares = np.asarray(shares)
    worst = np.nan_to_num(shares).reshape(-1, *shares.shape[-2:]).max(0, initial=0.0)
    omitted, extrapolated = worst.T
    if omitted.max() > _MOST_OMITTED:
        message = (
            f"the hazard curve starts too high for this model: weaker events would add about "
            f"{omitted.max():.0%} to the rate of state {omitted.argmax() + 1}. Extend it downwards"
        )
        warnings.warn(message, HazardCurveWarning, stacklevel=4)
    if extrapolated.max() > _MOST_EXTRAPOLATED:
        message = (
            f"the hazard curve ends too low for this model: {extrapolated.max():.0%} of the rate "
            f"of state {extrapolated.argmax() + 1} rests on continuing it. Extend it upwards"
        )
        warnings.warn(message, HazardCurveWarning, stacklevel=4)
    return np.zeros_like(shares[..., 0])


def _checked(im: Any, rate: Any) -> tuple[Array, Array, Array]:
    """The curve, and whether it is valid: a traced one cannot raise, and gives NaN instead."""
    im, rate = positive(im, "im"), not_negative(rate, "rate")
    if im.ndim != 1 or im.shape != rate.shape or len(im) < 2:
        raise ValueError(
            f"im and rate must both be [m], with m at least 2, not {im.shape} and {rate.shape}"
        )
    rises = namespace(im).diff(im, prepend=0.0) > 0
    require("im", im, rises, "rise")
    falls = namespace(rate).diff(rate, prepend=rate[0]) <= 0
    require("rate", rate, falls, "not rise, being the annual rate of exceeding im")
    has_slope = (rate[1] > 0) | (rate[0] == 0)
    if not is_traced(rate) and not has_slope:
        raise ValueError("the hazard curve needs two positive rates, to have a slope")
    return im, rate, rises.all() & falls.all() & has_slope & (rate[-1] >= 0)


def _continued(im: Array, rate: Array) -> tuple[Array, Array]:
    """`[m + 2]` log intensities and log rates: the curve, and a point beyond each end.

    The last slope runs up to the first zero rate, and all points from there on coincide.
    """
    xp = namespace(im, rate)
    known = xp.asarray(rate > 0)
    x, y = xp.log(im), xp.log(xp.where(known, rate, 1.0))
    slopes = xp.where(known[1:], xp.diff(y) / xp.diff(x), 0.0)
    last, falling = xp.maximum(known.sum() - 1, 0), xp.argmax((slopes < 0) * xp.arange(len(x) - 1))
    end_x = xp.append(x, x[-1] + _ABOVE)[last + 1]
    end_y = y[last] + slopes[falling] * (end_x - x[last])
    # The cap keeps the estimate of omitted events finite in float32.
    start_y = y[0] + xp.minimum(-slopes[0] * _BELOW, 30.0)
    return (
        xp.hstack([x[0] - _BELOW, xp.where(known, x, end_x), end_x]),
        xp.hstack([start_y, xp.where(known, y, end_y), end_y]),
    )


def _events(model: AbstractFragility, im: Any, rate: Any) -> _Events:
    return _gauss_points(*_checked(im, rate), safe_log(breakpoints(model)))


@jit_if_traced
def _gauss_points(im: Array, rate: Array, valid: Array, corners: Array) -> _Events:
    """In cells that are fine in log intensity, and end at both curves' corners."""
    xp = namespace(im, rate, corners)
    x, y = map(xp.asarray, _continued(im, rate))
    # A place is a point's index plus a share of the next segment, so cells move with the curve.
    indices = xp.arange(len(x), dtype=x.dtype)
    even = xp.interp(xp.linspace(x[0], x[-1], _CELLS), x, indices)
    even = even if xp is np else jax.lax.stop_gradient(even)
    places = xp.sort(xp.concatenate([indices, even, xp.interp(corners, x, indices)]))
    segment = xp.minimum(((places[:-1] + places[1:]) / 2).astype(int), len(x) - 2)
    start, width = places[:-1] - segment, xp.diff(places)
    run, drop = xp.diff(x)[segment], xp.diff(y)[segment]
    shares = (_NODES + 1) / 2
    nodes = (x[segment] + run * start)[:, None] + (run * width)[:, None] * shares
    # Each cell's rate is exact however steep the curve, and only its sharing out is approximate.
    mass = xp.exp(y[segment] + drop * start) * -xp.expm1(drop * width)
    weights = _WEIGHTS * xp.exp((drop * width)[:, None] * (shares - shares[0]))
    weights = (mass / weights.sum(1))[:, None] * weights
    weights = xp.append(weights, xp.exp(y[-1])) * (rate[0] > 0) * xp.where(valid, 1.0, xp.nan)
    segment = xp.append(xp.repeat(segment, len(shares)), len(x) - 2)
    return _Events(
        im=xp.exp(xp.append(nodes, x[-1])),
        rate=weights * (segment > 0),
        omitted=weights * (segment == 0),
        extrapolated=weights * (segment == len(x) - 2) * (rate[-1] > 0),
    )
