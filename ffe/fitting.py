"""Fitting a compact surface to a grid of probabilities."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy

from ffe.checks import between, rising
from ffe.families import FAMILIES, Family
from ffe.optimiser import Problem, in_groups, minimise, solve
from ffe.scores import score
from ffe.surface import Surface
from jaxfrag.newton import Local
from jaxmlper.arrays import Requirement, as_floats, enforce, is_traced, positive, working_dtype

LOSSES = ("least_squares", "binomial")
MOST_CELLS = 1_000_000
# The likelihood sees no probability nearer than this to 0 or 1, so no one cell can dominate it.
_MARGIN = 1e-5


class _Grid(NamedTuple):
    """Scaled intensities, and each cell's probability and share of the weight."""

    x: jax.Array
    y: jax.Array
    probability: jax.Array
    weight: jax.Array


def fit_surface(
    im1: Any,
    im2: Any,
    probability: Any,
    family: str = "best",
    loss: str = "least_squares",
    *,
    samples: Any = None,
    domain: Any = None,
) -> Surface:
    """Fit a surface that stays in [0, 1] and rises with both intensities.

    It works under `jit` and `vmap`, and is differentiable with respect to all of its arrays.
    There, bad values give NaN instead of an error.

    Args:
        im1, im2: Increasing axes, in any units.
        probability: `[im1, im2]`.
        family: "equation1" is the paper's. "gumbel" joins two lognormal boundaries by one more
            parameter. "best" keeps the one with the lower leave-one-out loss.
        loss: "least_squares", or "binomial" for the likelihood.
        samples: The trials behind each cell, which weight the likelihood. They broadcast.
        domain: The highest two intensities at which equation 1 must be valid. By default, the
            ends of the axes.

    >>> import ffe
    >>> study = ffe.example_study()
    >>> surface = fit_surface(study.sa_g, study.fire_load, study.probability)
    >>> surface.family, bool(surface.scores.r2 > 0.99)
    ('gumbel', True)
    """
    if family not in (*FAMILIES, "best"):
        raise ValueError(f"family must be one of {[*FAMILIES, 'best']}, got {family!r}")
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {list(LOSSES)}, got {loss!r}")
    arrays = _arrays(im1, im2, probability, samples, domain)
    enforce(_requirements(*arrays))
    dtype = working_dtype(*arrays[:3])
    names = tuple(FAMILIES) if family == "best" else (family,)
    surface: Surface = _fit(names, loss, *(each.astype(dtype) for each in arrays))
    if not is_traced(surface):
        for doubt in _doubts(surface):
            warnings.warn(doubt, stacklevel=2)
    return surface


def _doubts(surface: Surface) -> Iterator[str]:
    if not surface.converged:
        yield "the fit did not converge: the grid may not determine a surface"
    if surface.scores.r2 < 0.5:
        yield (
            f"the fit is poor, with R² {surface.scores.r2:.2f}: a surface starts from zero, and "
            "rises with both intensities"
        )
    grid = np.asarray(surface.probability)
    for name, along in (("im1", grid), ("im2", grid.T)):
        between_ends = (along > 0) & (along < 1) & (np.diff(along, axis=0, prepend=0) != 0)
        if between_ends.any(1).sum() < 2:
            yield (
                f"the grid does not resolve the rise with {name}, so that hazard's parameters, "
                "and the surface between the grid's points, are arbitrary"
            )


def _arrays(im1: Any, im2: Any, probability: Any, samples: Any, domain: Any) -> tuple[Any, ...]:
    def floats(value: Any, name: str) -> Any:
        # Under a caller's jit, even a constant JAX array would be traced by indexing it.
        array = as_floats(value, name)
        return array if is_traced(array) else np.asarray(array)

    im1, im2 = floats(im1, "im1"), floats(im2, "im2")
    probability = floats(probability, "probability")
    if im1.ndim != 1 or im2.ndim != 1 or probability.shape != (im1.size, im2.size):
        raise ValueError(
            f"im1 and im2 must be 1-D axes, and probability their grid [im1, im2]; their shapes "
            f"are {im1.shape}, {im2.shape} and {probability.shape}. For a batch, use jax.vmap"
        )
    if min(probability.shape) < 2 or not 6 <= probability.size <= MOST_CELLS:
        raise ValueError(
            f"five parameters need a grid of at least 2 × 3 cells, and the most is {MOST_CELLS:,}; "
            f"probability has shape {probability.shape}"
        )
    samples = floats(1 if samples is None else samples, "samples")
    if samples.shape not in ((), probability.shape, (im1.size, 1), (1, im2.size)):
        raise ValueError(f"samples must be one number or a grid, but has shape {samples.shape}")
    domain = floats([im1[-1], im2[-1]] if domain is None else domain, "domain")
    if domain.shape != (2,):
        raise ValueError(f"domain must hold two intensities, but has shape {domain.shape}")
    return im1, im2, probability, samples, domain


def _requirements(
    im1: Any, im2: Any, probability: Any, samples: Any, domain: Any
) -> Iterator[Requirement]:
    yield rising("im1", im1)
    yield rising("im2", im2)
    yield between("probability", probability, 0, 1)
    yield positive("samples", samples)
    for end, axis in zip(domain, (im1, im2), strict=True):
        yield Requirement(
            "domain", end, (end >= axis[-1] * (1 - 1e-6)) & (end < np.inf), "cover the axes"
        )


@partial(jax.jit, static_argnums=(0, 1))
def _fit(names: tuple[str, ...], loss: str, *arrays: jax.Array) -> Surface:
    im1, im2, probability, samples, domain = arrays
    weight = jnp.broadcast_to(samples if loss == "binomial" else 1.0, probability.shape)
    weight = (weight / weight.sum()).astype(probability.dtype)
    grid = _Grid(im1[:, None] / domain[0], im2 / domain[1], probability, weight)
    valid = jnp.stack([each.met.all() for each in _requirements(*arrays)]).all()
    guess = _boundary_guess(jax.lax.stop_gradient(grid))
    vectors, converged, held_out, fitted = [], [], [], []
    for family in (FAMILIES[name] for name in names):
        problem = Problem(partial(_expand, family, loss), family.lower, family.upper)
        vector, done = minimise(problem, family.start(*guess), grid)
        vectors.append(jnp.where(valid, vector, jnp.nan))
        converged.append(valid & (done > 0))
        fitted.append(family.probability(vectors[-1], grid.x, grid.y))
        if len(names) > 1:
            validate = in_groups(partial(_held_out_loss, problem, family, loss))
            held_out.append(validate(*jax.lax.stop_gradient((vector, grid))))
    choice = (
        jnp.argmin(jnp.nan_to_num(jnp.stack(held_out), nan=jnp.inf)) if held_out else jnp.asarray(0)
    )
    scores = score(jnp.stack(fitted)[choice], probability)
    data = im1, im2, probability, samples
    return Surface(
        names, jnp.stack(vectors), choice, domain, scores, jnp.stack(converged)[choice], *data
    )


def _boundary_guess(grid: _Grid) -> tuple[jax.Array, jax.Array]:
    """Rough medians and dispersions, from the areas over and within the first row and column."""
    medians, dispersions = [], []
    for axis, curve in ((grid.x[:, 0], grid.probability[:, 0]), (grid.y, grid.probability[0])):
        # The other hazard may already do harm there, if its axis starts above zero.
        own = jnp.clip((curve - curve[0]) / jnp.maximum(1 - curve[0], 0.01), 0, 1)
        mean = axis[0] + jnp.trapezoid(1 - own, axis)
        medians.append(mean * (2 - own[-1]))
        spread = jnp.trapezoid(own * (1 - own), axis) * np.sqrt(np.pi) / mean
        dispersions.append(jnp.clip(spread + (1 - own[-1]) / 2, 0.15, 1.5))
    return jnp.stack(medians), jnp.stack(dispersions)


def _cell_losses(
    loss: str, fitted: jax.Array, grid: _Grid
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each cell's loss, its residual, and the loss' expected curvature in the probability."""
    observed = grid.probability
    if loss == "least_squares":
        return grid.weight * (fitted - observed) ** 2 / 2, fitted - observed, grid.weight
    fails, stands = (_MARGIN + (1 - 2 * _MARGIN) * each for each in (fitted, 1 - fitted))
    deviance = xlogy(observed, observed / fails) + xlogy(1 - observed, (1 - observed) / stands)
    return grid.weight * deviance, fails - observed, grid.weight / (fails * stands)


def _linearise(family: Family, vector: jax.Array, grid: _Grid) -> tuple[jax.Array, jax.Array]:
    """The fitted grid, and its derivatives `[parameter, im1, im2]`."""
    fitted, push = jax.linearize(lambda each: family.probability(each, grid.x, grid.y), vector)
    return fitted, jax.vmap(push)(jnp.eye(vector.size, dtype=vector.dtype))


def _expand(family: Family, loss: str, vector: jax.Array, grid: _Grid) -> Local:
    return _local(loss, *_linearise(family, vector, grid), grid)


def _local(loss: str, fitted: jax.Array, slopes: jax.Array, grid: _Grid) -> Local:
    losses, residual, weight = _cell_losses(loss, fitted, grid)
    columns = jnp.concatenate([slopes, residual[None]]).reshape(len(slopes) + 1, -1)
    products = jnp.matmul(columns * weight.ravel(), columns.T, precision="highest")
    return Local(losses.sum(), products[:-1, -1], products[:-1, :-1])


def _held_out_loss(
    problem: Problem, family: Family, loss: str, vector: jax.Array, grid: _Grid
) -> jax.Array:
    """Leave-one-out cross-validation to first order: each cell's pull on its own fit is undone."""
    fitted, slopes = _linearise(family, vector, grid)
    _, residual, weight = _cell_losses(loss, fitted, grid)
    _, gradient, curvature = _local(loss, fitted, slopes, grid)
    slopes = slopes.reshape(vector.size, -1)
    pull = jnp.sum(slopes * solve(curvature, slopes, problem.free(vector, gradient)), 0)
    leverage = jnp.clip(weight * pull.reshape(fitted.shape), 0, 0.9)
    predicted = jnp.clip(fitted + residual * leverage / (1 - leverage), 0, 1)
    return _cell_losses(loss, predicted, grid)[0].sum()
