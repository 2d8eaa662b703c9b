"""The covariance of a fit, allowing for groups and class weights."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array, is_traced, precisely, to_host
from jaxfrag.forms import Form
from jaxfrag.likelihood import Rows, padded, padded_size, row_log_likelihood
from jaxfrag.observations import Observations
from jaxfrag.parametric import Estimate
from jaxfrag.priors import BETWEEN_GROUPS, AbstractPenalty
from jaxfrag.solve import Solution

_LEAST_EFFECTIVE_GROUPS = 4


def estimated(
    observed: Observations, form: Form, rows: Rows, found: Solution, penalty: AbstractPenalty
) -> Estimate:
    """The uncertainty of the curves of all groups together."""
    if not is_traced(found) and not found.converged:
        raise ValueError("the fit did not converge: look for extreme intensities or covariates")
    covariance, group, clusters = found.covariance, observed.group_index, 0
    if observed.clusters and observed.effective_groups >= _LEAST_EFFECTIVE_GROUPS:
        clusters = round(observed.effective_groups)
    group = None if group is None else padded(group, len(rows.state))
    with precisely(rows, found, penalty, group):
        fit = form, padded_size(len(observed.group_labels)), rows, found, penalty
        if clusters or rows.class_weights is not None:
            covariance = to_host(_sandwich(*fit, group if clusters else None))
        if group is not None and not clusters:
            covariance = covariance + to_host(_from_few_groups(*fit, group))
    return Estimate(covariance, found.log_likelihood, np.False_, clusters)


def _row_gradients(
    form: Form, rows: Rows, found: Solution, penalty: AbstractPenalty, shift: Array = 0.0
) -> Array:
    def per_row(point: Array) -> Array:
        return row_log_likelihood(form, penalty.vector(point), rows, shift=shift)

    return jax.jacfwd(per_row)(found.point)


@partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _sandwich(
    form: Form, groups: int, rows: Rows, found: Solution, penalty: AbstractPenalty, group: Array
) -> Array:
    gradients = _row_gradients(form, rows, found, penalty)
    if group is None:
        scatter = (rows.count * gradients.T) @ gradients
    else:
        gradients = jax.ops.segment_sum(rows.count[:, None] * gradients, group, groups)
        share = jax.ops.segment_sum(rows.count, group, groups) / rows.count.sum()
        # A large group pulls the fit towards itself, which hides that much of its deviation.
        gradients /= jnp.maximum(1 - share, 0.1)[:, None]
        scatter = gradients.T @ gradients
    filling = scatter + jax.hessian(lambda at: penalty(at))(found.point)
    return found.covariance @ filling @ found.covariance


@partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _from_few_groups(
    form: Form, groups: int, rows: Rows, found: Solution, penalty: AbstractPenalty, group: Array
) -> Array:
    """Too few groups cannot show how much groups differ, so the prior on that stands in."""
    pulls = jax.jacfwd(partial(_row_gradients, form, rows, found, penalty))(0.0)
    moves = jax.ops.segment_sum(rows.count[:, None] * pulls, group, groups) @ found.covariance
    return form.link.spread**2 * np.exp(BETWEEN_GROUPS[0]) * moves.T @ moves
