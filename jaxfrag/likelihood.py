"""The ordinal likelihood of a form, on rows padded so that few sizes ever compile."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array, is_traced, namespace, positive, require
from jaxfrag.forms import Form, LinearForm, LogisticForm
from jaxfrag.links import log_interval
from jaxfrag.newton import Local, local_model
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility

type ClassWeights = str | Sequence[float] | None
"""A weight per state, or "balanced" for the same total weight in each."""

_LEAST_ROWS = 128
# Stands for infinity beyond the first and last cuts.
_BEYOND = 100.0


def padded_size(size: int, least: int = _LEAST_ROWS) -> int:
    return max(least, 1 << (size - 1).bit_length())


def padded(values: Array, size: int, mode: str = "constant") -> Array:
    widths = [(0, size - len(values))] + [(0, 0)] * (values.ndim - 1)
    return namespace(values).pad(values, widths, mode)


def require_possible(model: ParametricFragility, observed: Observations) -> None:
    """Refuse damage at zero intensity. Call it before rows are joined or split, to name the row."""
    if not isinstance(model.form, LogisticForm) or "log(im)" in model.terms.features:
        struck = (observed.inputs.im > 0).any(1) | (observed.count == 0)
        wording = "be 0 where the intensity is zero"
        require("state", observed.state, struck | (observed.state == 0), wording)


class Rows(NamedTuple):
    """Padding has a count of zero."""

    x: Array
    state: Array
    count: Array
    class_weights: Array | None = None
    tilt: Array | None = None
    """Class weights that the model of the weighted data allows for, so that they bias nothing."""

    @classmethod
    def of(
        cls,
        model: ParametricFragility,
        observed: Observations,
        class_weights: ClassWeights = None,
        calibrate: bool = True,
    ) -> "Rows":
        x, size = model.design(observed.inputs), padded_size(len(observed))
        require_possible(model, observed)
        count = observed.count
        if is_traced(observed):
            # Traced values cannot be refused, so a bad one must spoil the result.
            known = (observed.state >= 0) & (observed.state < observed.n_states)
            count = jnp.where(
                known & (observed.inputs.im >= 0).all(1) & (count >= 0), count, np.nan
            )
        weights = None if class_weights is None else state_weights(observed, class_weights)
        x, state = padded(x, size, "edge"), padded(observed.state, size, "edge")
        return cls(x, state, padded(count, size), weights, weights if calibrate else None)


def state_weights(observed: Observations, class_weights: ClassWeights) -> Array:
    """Scaled to leave the total count as it is."""
    counts = observed.state_counts
    xp = namespace(counts)
    if isinstance(class_weights, str) and class_weights == "balanced":
        weights = 1 / xp.maximum(counts, xp.minimum(1.0, counts.max()))
    elif isinstance(class_weights, str) or np.shape(class_weights) != counts.shape:  # type: ignore[arg-type]
        raise ValueError(f'class_weights must be "balanced", or {len(counts)} numbers: one a state')
    else:
        weights = positive(class_weights, "class_weights")
    return weights * counts.sum() / (weights * counts).sum()


def state_ends(demand: Array, cuts: Array, state: Array) -> tuple[Array, Array]:
    """The scores between which a row's state lies. `cuts` has a last axis of thresholds."""
    k = cuts.shape[-1]
    below, above = cuts[..., 0], cuts[..., k - 1]
    # Selection, because a gather's derivative is a slow scatter.
    for i in range(1, k):
        below = jnp.where(state > i, cuts[..., i], below)
        above = jnp.where(state < k - i, cuts[..., k - i - 1], above)
    upper, lower = demand - below, demand - above
    upper = jnp.where(state == 0, jax.lax.stop_gradient(abs(lower)) + _BEYOND, upper)
    return upper, jnp.where(state == k, -jax.lax.stop_gradient(abs(upper)) - _BEYOND, lower)


def _class_weight(rows: Rows) -> Array:
    return 1.0 if rows.class_weights is None else jnp.asarray(rows.class_weights)[rows.state]


def row_log_likelihood(
    form: Form, vector: Array, rows: Rows, group: Array | None = None, shift: Array = 0.0
) -> Array:
    """Of one structure in each row. With `group`, `vector` has a row for each group."""
    if group is None:
        demand, cuts = form.demand(vector, rows.x), form.cuts(vector)
    else:
        demand, cuts = form.demand(vector[group], rows.x), form.cuts(vector)[group]
    demand += shift
    log_mass = log_interval(form.link, *state_ends(demand, cuts, rows.state))[0]
    if rows.tilt is not None:
        # Weighted data follow the model's probabilities times the weights, normalised.
        probabilities = form.link.state_probabilities(demand[:, None] - cuts)
        log_mass -= jnp.log((probabilities * rows.tilt).sum(-1))
    return _class_weight(rows) * log_mass


def log_likelihood(form: Form, vector: Array, rows: Rows, group: Array | None = None) -> Array:
    return (rows.count * row_log_likelihood(form, vector, rows, group)).sum()


def local_loss(form: Form, vector: Array, rows: Rows) -> Local:
    """Minus the log-likelihood, with its derivatives.

    Where demand is linear in x, they follow from a few weighted sums over the rows, at a third
    of the cost of automatic differentiation.
    """
    if rows.tilt is not None or not isinstance(form, LinearForm):
        return local_model(lambda at: -log_likelihood(form, at, rows), vector)
    weights, cuts = form.weights(vector), form.cuts(vector)
    ends = state_ends(form.demand(vector, rows.x), cuts, rows.state)
    log_mass, by_upper, by_lower = form.link.interval(*ends)
    seconds = form.link.curvature(*ends, by_upper, by_lower)
    x, count = rows.x.T, -rows.count * _class_weight(rows)
    in_state = (rows.state == jnp.arange(form.k + 1)[:, None]).astype(x.dtype)
    log_mass, by_upper, by_lower, twice_upper, mixed, twice_lower = (
        count * each for each in (log_mass, by_upper, by_lower, *seconds)
    )
    # Cut i is the upper end of state i + 1, and the lower end of state i.
    over, under = in_state[1:], in_state[:-1]
    by_weights, by_cuts = x @ (by_upper + by_lower), -(over @ by_upper + under @ by_lower)
    twice_cuts, neighbours = over @ twice_upper + under @ twice_lower, over[:-1] @ mixed

    def against_x(basis: Array, values: Array) -> Array:
        if len(x) > 1:
            return basis @ (x * values).T
        return (basis @ (x[0] * values))[:, None]

    twice_weights = against_x(x, twice_upper + 2 * mixed + twice_lower)
    across = -against_x(over, twice_upper + mixed) - against_x(under, mixed + twice_lower)

    def nearby(at: Array) -> Array:
        w, c = form.weights(at) - weights, form.cuts(at) - cuts
        by_w = w @ (by_weights + twice_weights @ w / 2)
        return (
            by_w + c @ (by_cuts + across @ w + twice_cuts * c / 2) + c[1:] @ (neighbours * c[:-1])
        )

    return local_model(nearby, vector)._replace(value=log_mass.sum())
