"""The ordinal likelihood of a form, on rows padded so that few sizes ever compile."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array, is_traced, namespace, positive, require
from jaxfrag.forms import Form, LogisticForm
from jaxfrag.links import log_interval
from jaxfrag.newton import Local, local_model
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility

ClassWeights: TypeAlias = str | Sequence[float] | None
"""A weight per state, or "balanced" for the same total weight in each."""

_LEAST_ROWS = 128
# Stands for infinity beyond the first and last cuts.
_BEYOND = 100.0


def padded_size(size: int, least: int = _LEAST_ROWS) -> int:
    return max(least, 1 << (size - 1).bit_length())


def padded(values: Array, size: int, mode: str = "constant") -> Array:
    widths = [(0, size - len(values))] + [(0, 0)] * (values.ndim - 1)
    return namespace(values).pad(values, widths, mode)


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
        if not isinstance(model.form, LogisticForm) or "log(im)" in model.terms.features:
            struck = (observed.inputs.im > 0).any(1) | (observed.count == 0)
            wording = "be 0 where the intensity is zero"
            require("state", observed.state, struck | (observed.state == 0), wording)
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


def _tilt(form: Form, vector: Array, rows: Rows) -> Array:
    """The log of the mean class weight at each row, under the model."""
    probabilities = form.link.state_probabilities(form.scores(vector, rows.x))
    return jnp.log((probabilities * rows.tilt).sum(-1))


def _class_weight(rows: Rows) -> Array:
    return 1.0 if rows.class_weights is None else jnp.asarray(rows.class_weights)[rows.state]


def row_log_likelihood(form: Form, vector: Array, rows: Rows) -> Array:
    """Of one structure in each row. `vector` is `[p]`, or `[n, p]`."""
    ends = state_ends(form.demand(vector, rows.x), form.cuts(vector), rows.state)
    log_mass = log_interval(form.link, *ends)[0]
    return _class_weight(rows) * (
        log_mass - (0 if rows.tilt is None else _tilt(form, vector, rows))
    )


def log_likelihood(form: Form, vector: Array, rows: Rows) -> Array:
    return (rows.count * row_log_likelihood(form, vector, rows)).sum()


def local_loss(form: Form, vector: Array, rows: Rows) -> Local:
    """Minus the log-likelihood, with its derivatives.

    A row depends on the vector only through its demand and two cuts, so the chain rule by hand
    needs one evaluation of the link per row where automatic differentiation needs several.
    """
    if rows.tilt is not None:
        return local_model(lambda at: -log_likelihood(form, at, rows), vector)
    weight, k = -rows.count * _class_weight(rows), form.k
    ends = state_ends(form.demand(vector, rows.x), form.cuts(vector), rows.state)
    log_mass, by_upper, by_lower = form.link.interval(*ends)
    twice_upper, mixed, twice_lower = form.link.curvature(*ends, by_upper, by_lower)
    per_row = weight * jnp.stack([log_mass, by_upper, by_lower, twice_upper, mixed, twice_lower])

    d_demand = jax.jacfwd(form.demand)(vector, rows.x)
    in_state = (rows.state[:, None] == jnp.arange(k + 1)).astype(vector.dtype)
    totals = per_row @ in_state
    # Cut i is the upper end of state i + 1, and the lower end of state i.
    by_cuts = -totals[1, 1:] - totals[2, :-1]
    neighbours = jnp.diag(totals[4, 1:-1], 1)
    twice_cuts = jnp.diag(totals[3, 1:] + totals[5, :-1]) + neighbours + neighbours.T
    with_upper, with_lower = per_row[3] + per_row[4], per_row[4] + per_row[5]
    across = -(in_state[:, 1:] * with_upper[:, None] + in_state[:, :-1] * with_lower[:, None])
    d_cuts, by_demand = jax.jacfwd(form.cuts)(vector), per_row[1] + per_row[2]
    across = d_cuts.T @ (across.T @ d_demand)
    hessian = (d_demand * (with_upper + with_lower)[:, None]).T @ d_demand
    hessian += across + across.T + d_cuts.T @ twice_cuts @ d_cuts

    bending = local_model(
        lambda at: by_demand @ form.demand(at, rows.x) + by_cuts @ form.cuts(at), vector
    )
    return Local(totals[0].sum(), bending.gradient, hessian + bending.hessian)
