"""A damped Newton minimiser within bounds, for a few parameters and many problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_LONGEST_STEP = 3.0


class Local(NamedTuple):
    """A function near a point."""

    value: Array
    gradient: Array
    hessian: Array


def local_model(function: Callable[[Array], Array], point: Array) -> Local:
    def gradient(at: Array) -> tuple[Array, tuple[Array, Array]]:
        value, slope = jax.value_and_grad(function)(at)
        return slope, (value, slope)

    hessian, (value, slope) = jax.jacfwd(gradient, has_aux=True)(point)
    return Local(value, slope, hessian)


def invert(matrix: Array) -> tuple[Array, Array]:
    """The inverse of a small symmetric matrix, and whether it is positive definite.

    Gauss–Jordan, because concurrent batched LAPACK calls can deadlock XLA's CPU threads.
    """
    index = jnp.arange(len(matrix))

    def sweep(swept: Array, i: Array) -> tuple[Array, Array]:
        pivot, here = swept[i, i], index == i
        row = jnp.where(here, -1.0, swept[i])
        rest = jnp.where(here[:, None] | here, 0.0, swept)
        return rest - jnp.outer(row, row) / pivot, pivot

    swept, pivots = jax.lax.scan(sweep, matrix, index)
    return -swept, jnp.all(pivots > 0)


def restricted(matrix: Array, free: Array) -> Array:
    """The matrix, with the identity in place of the rows and columns that are not free."""
    return jnp.where(free[:, None] & free, matrix, jnp.eye(len(free), dtype=matrix.dtype))


class Minimum(NamedTuple):
    point: Array
    local: Local
    free: Array
    """False for a parameter that a bound holds."""
    converged: Array


class _Search(NamedTuple):
    best: Minimum
    trial: Array
    damping: Array
    steps: Array


def minimise(
    local: Callable[[Array], Local],
    start: Array,
    lower: Array,
    upper: Array,
    tolerance: Array | float,
    most_steps: int = 80,
) -> Minimum:
    """Stop once a full Newton step promises less than `tolerance`, and take that step too."""
    rounding = 8 * jnp.finfo(start.dtype).eps

    def advance(search: _Search) -> _Search:
        best, trial, damping, steps = search
        found = local(trial)
        noise = rounding * abs(found.value)
        better = (found.value <= best.local.value + noise) & jnp.isfinite(found.hessian).all()
        point, here = jax.tree.map(
            lambda new, old: jnp.where(better, new, old), (trial, found), (best.point, best.local)
        )
        free = ~((point <= lower) & (here.gradient >= 0) | (point >= upper) & (here.gradient <= 0))
        gradient, hessian = jnp.where(free, here.gradient, 0.0), restricted(here.hessian, free)
        scale = abs(jnp.diag(hessian))
        scale = jnp.diag(scale + 1e-6 * scale.max() + 1e-12)
        damping = jnp.where(better, damping / 10, jnp.maximum(10 * damping, 0.1))

        def damped(attempt: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            amount = jnp.where(attempt[0] < 0, damping, jnp.maximum(4 * attempt[0], 0.01))
            return amount, *invert(hessian + amount * scale)

        damping, inverse, definite = jax.lax.while_loop(
            lambda attempt: ~attempt[2] & (attempt[0] < 1e12),
            damped,
            (-jnp.ones_like(damping), hessian, jnp.array(False)),
        )
        step = -(inverse * gradient).sum(1)
        promised = -(step * gradient).sum() / 2
        converged = definite & (damping < 2e-3) & (promised < tolerance + noise)
        step *= _LONGEST_STEP / jnp.maximum(abs(step).max(), _LONGEST_STEP)
        trial = jnp.clip(point + step, lower, upper)
        return _Search(Minimum(point, here, free, converged), trial, damping, steps + 1)

    start = jnp.clip(start, lower, upper)
    nothing = Local(jnp.array(jnp.inf, start.dtype), 0 * start, jnp.diag(1 + 0 * start))
    untried = Minimum(start, nothing, jnp.ones(len(start), bool), jnp.array(False))
    best, trial, _, _ = jax.lax.while_loop(
        lambda search: ~search.best.converged & (search.steps < most_steps),
        advance,
        _Search(untried, start, 0 * start[0], jnp.array(0)),
    )
    converged = best.converged & jnp.isfinite(best.local.value)
    return best._replace(point=jnp.where(converged, trial, best.point), converged=converged)
