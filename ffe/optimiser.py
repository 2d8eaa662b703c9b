"""Bounded Levenberg–Marquardt as an Optax transformation, with implicit derivatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxfrag.newton import Local, invert, restricted

MOST_ITERATIONS = 200
_LONGEST_STEP = 1.5
_GROUP = 16


class Problem(NamedTuple):
    """`expand(vector, data)` gives the loss, its gradient and its Gauss–Newton curvature."""

    expand: Callable[[jax.Array, Any], Local]
    lower: tuple[float, ...]
    upper: tuple[float, ...]

    def bounds(self, like: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.array(self.lower, like.dtype), jnp.array(self.upper, like.dtype)

    def free(self, vector: jax.Array, gradient: jax.Array) -> jax.Array:
        """The entries that no bound holds back."""
        lower, upper = self.bounds(vector)
        return jnp.where(gradient > 0, vector > lower, vector < upper)


def solve(matrix: jax.Array, right: jax.Array, free: jax.Array, damping: Any = 0.0) -> jax.Array:
    """Solve a small symmetric system for its free rows, and leave the others zero.

    A trace of damping is always there, for parameters that the data do not determine.
    """
    diagonal, info = jnp.abs(jnp.diag(matrix)), jnp.finfo(matrix.dtype)
    ridge = (damping + 10 * info.eps) * (diagonal + 1e-6 * diagonal.max()) + info.tiny**0.5
    inverse, _ = invert(restricted(matrix + jnp.diag(ridge), free))
    return jnp.matmul(inverse * free, right, precision="highest")


def levenberg_marquardt() -> Any:
    """Turns a gradient into a damped Gauss–Newton step. Its state is the damping.

    `update` also takes the `curvature`, the `free` entries, and the `gain`: the share of its
    promised improvement that the last step achieved.
    """
    import optax

    def update(
        gradient: Any, damping: Any, params: Any = None, **extra: Any
    ) -> tuple[jax.Array, jax.Array]:
        gain = extra["gain"]
        damping *= jnp.where(gain > 0, jnp.maximum(1 - (2 * gain - 1) ** 3, 0.2), 8)
        damping = jnp.maximum(damping, jnp.where(gain > 0, 1e-9, 1e-3))
        step = -solve(extra["curvature"], gradient, extra["free"], damping)
        return step / jnp.maximum(jnp.abs(step).max() / _LONGEST_STEP, 1), damping

    return optax.GradientTransformationExtraArgs(lambda x: jnp.asarray(5e-2, x.dtype), update)


class _Search(NamedTuple):
    vector: jax.Array
    local: Local
    damping: jax.Array
    gain: jax.Array
    done: jax.Array
    iterations: jax.Array


def _search(problem: Problem, start: jax.Array, data: Any) -> _Search:
    import optax

    optimiser, eps = levenberg_marquardt(), jnp.finfo(start.dtype).eps

    def iterate(now: _Search) -> _Search:
        loss, gradient, curvature = now.local
        extra = {
            "curvature": curvature,
            "free": problem.free(now.vector, gradient),
            "gain": now.gain,
        }
        step, damping = optimiser.update(gradient, now.damping, now.vector, **extra)
        trial = optax.apply_updates(now.vector, step)
        trial = optax.projections.projection_box(trial, *problem.bounds(start))
        local, taken = problem.expand(trial, data), trial - now.vector
        promised = -jnp.sum(taken * (gradient + jnp.sum(curvature * taken, 1) / 2))
        better = local.value < loss
        gain = jnp.where(better, jnp.minimum((loss - local.value) / jnp.abs(promised), 1), 0)
        # The step before projection: one that a bound cuts short promises little, yet is no end.
        done = ~(-jnp.sum(step * gradient) > 20 * eps * loss + eps**2) & (now.iterations > 0)
        kept = jax.tree.map(partial(jnp.where, better), (trial, local), (now.vector, now.local))
        return _Search(kept[0], kept[1], damping, gain, done, now.iterations + 1)

    # The first iteration stands still and evaluates the start, so the model compiles only once.
    zero = jnp.zeros_like(start)
    unknown = Local(jnp.asarray(jnp.inf, start.dtype), zero, jnp.diag(zero))
    first = _Search(
        start, unknown, optimiser.init(start), zero[0] + 0.5, jnp.asarray(False), jnp.asarray(0)
    )
    return jax.lax.while_loop(
        lambda now: ~now.done & (now.iterations < MOST_ITERATIONS), iterate, first
    )


def in_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under `vmap` on a CPU, go through the batch a few at a time.

    A batch iterates until its slowest member is done. A small one waits less, and stays in cache.
    """
    grouped = jax.custom_batching.custom_vmap(function)

    @grouped.def_vmap
    def rule(size: int, batched: Any, *arguments: Any) -> Any:
        axes = tuple(jax.tree.map(lambda each: 0 if each else None, batched))
        group = min(size, _GROUP) if jax.default_backend() == "cpu" else size

        def run(rows: jax.Array) -> Any:
            taken = jax.tree.map(lambda x, each: x[rows] if each else x, [*arguments], [*batched])
            return jax.vmap(function, axes)(*taken)

        # The last group repeats the last row, so that every group has one shape.
        rows = jnp.minimum(jnp.arange(-(-size // group) * group), size - 1).reshape(-1, group)
        results = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:size], jax.lax.map(run, rows))
        return results, jax.tree.map(lambda _: True, results)

    return grouped


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def minimise(problem: Problem, start: jax.Array, data: Any) -> tuple[jax.Array, jax.Array]:
    """The minimum, and 1 if the search converged or else 0. Differentiable in `data`."""
    found = in_groups(partial(_search, problem))(start, data)
    return found.vector, found.done.astype(start.dtype)


@minimise.defjvp
def _minimise_jvp(problem: Problem, primals: Any, tangents: Any) -> Any:
    """At the minimum the free entries' gradient stays zero, whatever the data."""
    (start, data), (_, change) = primals, tangents
    vector, converged = minimise(problem, start, data)

    def gradient_at(vector: jax.Array, data: Any) -> jax.Array:
        return problem.expand(vector, data).gradient

    gradient, push = jax.jvp(partial(gradient_at, vector), (data,), (change,))
    hessian = jax.jacfwd(gradient_at)(vector, data)
    moved = -solve(hessian, push, problem.free(vector, gradient))
    return (vector, converged), (moved, jnp.zeros_like(converged))
