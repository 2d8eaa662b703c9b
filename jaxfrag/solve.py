"""Penalised maximum likelihood: one differentiable fit, or many at once."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array, is_traced, precisely, to_host
from jaxfrag.forms import Form
from jaxfrag.likelihood import Rows, local_loss, log_likelihood, padded_size
from jaxfrag.newton import Local, invert, local_model, minimise, restricted
from jaxfrag.priors import AbstractPenalty

# Of the log-likelihood that the last Newton step may still gain. The looser one, for resamples
# and folds, leaves an error under a thousandth of a standard error.
_TOLERANCE, _TOLERANCE_OF_MANY = 1e-7, 2e-4
_CELLS_AT_ONCE = 2**13
_MOST_LANES = 32


class Solution(NamedTuple):
    point: Array
    vector: Array
    covariance: Array
    """Of `point`: the inverse Hessian, and zero for what a bound holds."""
    log_likelihood: Array
    free: Array
    converged: Array


def _local(form: Form, rows: Rows, penalty: AbstractPenalty, point: Array) -> Local:
    vector = penalty.vector(point)
    loss = local_loss(form, vector, rows)

    def nearby(at: Array) -> Array:
        step = penalty.vector(at) - vector
        return loss.value + step @ (loss.gradient + loss.hessian @ step / 2) + penalty(at)

    return local_model(nearby, point)


def _covariance(hessian: Array, free: Array) -> tuple[Array, Array]:
    inverse, definite = invert(restricted(hessian, free))
    return jnp.where(free[:, None] & free, inverse, 0.0), definite


@jax.default_matmul_precision("highest")
def _optimum(
    form: Form, rows: Rows, penalty: AbstractPenalty, start: Array, tolerance: Array = _TOLERANCE
) -> Solution:
    # The tolerance is in log-likelihood, so it shrinks with counts that sum to little.
    tolerance *= jnp.minimum(rows.count.sum() / 100 + 1e-6, 1.0)
    local = partial(_local, form, rows, penalty)
    point, found, free, converged = minimise(local, start, penalty.lower, penalty.upper, tolerance)
    covariance, definite = _covariance(found.hessian, free)
    vector, likelihood = penalty.vector(point), penalty(point) - found.value
    return Solution(point, vector, covariance, likelihood, free, converged & definite)


_solve_one = jax.jit(_optimum, static_argnums=0)


@partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def _solve_differentiably(
    form: Form, rows: Rows, penalty: AbstractPenalty, start: Array
) -> Solution:
    """Derivatives come from the optimum's vanishing gradient, not from the search."""
    found = _optimum(form, *jax.lax.stop_gradient((rows, penalty, start)))
    # A failed search has no derivative, and must not put NaN in that of the fit that replaces it.
    free = found.free & found.converged

    def objective(point: Array) -> Array:
        return penalty(point) - log_likelihood(form, penalty.vector(point), rows)

    def tangent_solve(linear: Callable[[Array], Array], right: Array) -> Array:
        return _covariance(jax.jacfwd(linear)(right), free)[0] @ right

    point = jax.lax.custom_root(jax.grad(objective), found.point, lambda _, x: x, tangent_solve)
    there = local_model(objective, point)
    covariance, likelihood = _covariance(there.hessian, free)[0], penalty(point) - there.value
    return Solution(point, penalty.vector(point), covariance, likelihood, *found[-2:])


def solve(form: Form, rows: Rows, penalty: AbstractPenalty, start: Array) -> Solution:
    arguments = rows, penalty, start
    if is_traced(arguments):
        dtype = jnp.result_type(float)
        arguments = jax.tree.map(
            lambda x: jnp.asarray(x, dtype if jnp.result_type(x).kind == "f" else None), arguments
        )
        return _solve_differentiably(form, *arguments)
    with precisely():
        return to_host(_solve_one(form, *arguments))


@partial(jax.jit, static_argnums=0)
def _solve_lanes(
    form: Form, rows: Rows, lanes: tuple[Array, Array, AbstractPenalty, Array]
) -> tuple[Solution, Array]:
    def lane(count: Array, held_out: Array, penalty: AbstractPenalty, start: Array) -> Any:
        found = _optimum(form, rows._replace(count=count), penalty, start, _TOLERANCE_OF_MANY)
        if held_out is None:
            return found, None
        scores = form.scores(found.vector, rows.x)
        loss = -log_likelihood(form, found.vector, Rows(rows.x, rows.state, held_out))
        guess = form.link.state_probabilities(scores).argmax(-1)
        states = jnp.arange(form.k + 1)
        confusion = (rows.state == states[:, None]) * held_out @ (guess[:, None] == states)
        return found, (loss, confusion)

    return jax.vmap(lane)(*lanes)


def on_threads[T](
    function: Callable[[Any], T], jobs: Iterable[Any], compiled: bool = False
) -> list[T]:
    """Run compiled float64 work on every core, since XLA keeps one loop to one."""

    def run(job: Any) -> T:
        with precisely():
            return to_host(function(job))

    # Unless the function is compiled already, the first job runs alone and compiles for all.
    jobs, alone = list(jobs), 0 if compiled else 1
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        return [run(job) for job in jobs[:alone]] + list(pool.map(run, jobs[alone:]))


def lane_count(cells_per_lane: int, cells: int = _CELLS_AT_ONCE, most: int = _MOST_LANES) -> int:
    """Enough to fill the vector units within the cache; an accelerator takes far more."""
    room = 1 if jax.default_backend() == "cpu" else 256
    return int(np.clip(room * cells // cells_per_lane, 1, room * most))


def joined[T](parts: list[T], size: int) -> T:
    return jax.tree.map(lambda *each: np.concatenate(each)[:size], *parts)


def solve_many(
    form: Form,
    rows: Rows,
    size: int,
    problem: Callable[[int], tuple[Array, Array | None, AbstractPenalty, Array]],
) -> tuple[Solution, Any]:
    """Solve `size` problems on the same rows, each `(count, held-out count, penalty, start)`.

    Held-out counts, where given, are scored by total log-loss and a confusion matrix.
    """
    lanes = lane_count(len(rows.state))

    def chunk(first: int) -> tuple[Solution, Any]:
        problems = [problem(index) for index in range(first, min(first + lanes, size))]
        problems += problems[-1:] * (lanes - len(problems))
        count, held_out, *rest = jax.tree.map(lambda *x: np.stack(x), *problems)
        if lanes > 1 or held_out is not None:
            return _solve_lanes(form, rows, (count, held_out, *rest))
        # A third of the rows are absent from a resample, and a large one pays for leaving them out.
        order, present = np.argsort(count[0] == 0, kind="stable"), int(np.count_nonzero(count))
        step = padded_size(present) // 4
        kept = order[: -(-present // step) * step]
        some = rows._replace(x=rows.x[kept], state=rows.state[kept], count=rows.count[kept])
        return _solve_lanes(form, some, (count[:, kept], None, *rest))

    return joined(on_threads(chunk, range(0, size, lanes)), size)
