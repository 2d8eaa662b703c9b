"""The posterior of a form's vector under a Gaussian mixture, with or without group effects."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.adapt import importance
from jaxfrag.adapt.group_effects import marginal_log_likelihood
from jaxfrag.adapt.importance import Mixture
from jaxfrag.arrays import Array
from jaxfrag.forms import Form
from jaxfrag.likelihood import Rows, log_likelihood, padded, padded_size
from jaxfrag.monotone import Sweeps
from jaxfrag.newton import invert, local_model, minimise
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.solve import joined, lane_count, on_threads

DRAWS = 1024


def _likelihood(
    form: Form, point: Array, rows: Rows, group: Array | None, groups: int
) -> tuple[Array, Any]:
    if group is None:
        return log_likelihood(form, point, rows), None
    return marginal_log_likelihood(form, point, rows, group, groups)


@partial(jax.jit, static_argnums=(0, 4))
def _likelihoods(form: Form, points: Array, rows: Rows, group: Array | None, groups: int) -> Any:
    return jax.vmap(lambda point: _likelihood(form, point, rows, group, groups), 1, -1)(points.T)


@partial(jax.jit, static_argnums=(0, 4))
def _peak(
    form: Form, prior: tuple[Array, ...], rows: Rows, group: Array | None, groups: int
) -> tuple[Array, Array, Array]:
    """Laplace's approximation under one Gaussian prior: the log height, mode and covariance."""
    mean, precision, lower, upper = prior

    def loss(point: Array) -> Array:
        penalty = (point - mean) @ precision @ (point - mean) / 2
        return penalty - _likelihood(form, point, rows, group, groups)[0]

    found = minimise(partial(local_model, loss), mean, lower, upper, tolerance=0.02, most_steps=25)
    covariance, definite = invert(found.local.hessian)
    return -found.local.value, found.point, jnp.where(definite, covariance, invert(precision)[0])


def posterior(
    template: ParametricFragility, prior: Mixture, observed: Observations, random: Any
) -> importance.Weighted:
    """Find the peak under each component, and correct their Laplace approximations by sampling."""
    form, rows, group = template.form, Rows.of(template, observed), observed.group_index
    groups = padded_size(len(observed.group_labels), least=64)
    sweeps = Sweeps(template, observed)
    lower, upper = sweeps.bounds_near(prior.mean[:, : form.size])
    if group is not None:
        group, lower, upper = padded(group, len(rows.state)), np.r_[lower, -12], np.r_[upper, 6]
    precision = np.linalg.inv(prior.covariance)
    peaks = on_threads(
        lambda i: _peak(form, (prior.mean[i], precision[i], lower, upper), rows, group, groups),
        range(len(precision)),
    )
    height, mode, covariance = map(np.array, zip(*peaks, strict=True))
    evidence = np.log(prior.weight) + height + np.linalg.slogdet(covariance @ precision)[1] / 2
    evidence = np.nan_to_num(evidence, nan=-np.inf)
    weight = np.exp(evidence - evidence.max())
    kept = weight > 1e-4
    guess = Mixture(weight[kept] / weight[kept].sum(), mode[kept], covariance[kept])
    lanes = lane_count(len(rows.state), cells=2**14, most=128)

    def likelihood(points: np.ndarray) -> tuple[np.ndarray, Any]:
        def chunk(first: int) -> Any:
            some = padded(points[first : first + lanes], lanes, "edge")
            return jax.tree.map(
                lambda x: np.asarray(x).T, _likelihoods(form, some, rows, group, groups)
            )

        value, effects = joined(on_threads(chunk, range(0, len(points), lanes)), len(points))
        inside = ((points >= lower) & (points <= upper)).all(1)
        return np.where(inside, value, -np.inf), effects

    return importance.sample(prior, guess, likelihood, 2 * DRAWS, random)
