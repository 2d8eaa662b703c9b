"""Sparse sums, and symmetric banded equations, with the lanes last."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ffe.native.elements import total
from jaxmlper.engine import threads
from jaxmlper.engine.kernels import as_one_kernel, row, with_row
from jaxmlper.engine.linear import computed_once as once


def _lane_by_lane(function: Callable[..., Any], *arrays: Array) -> Any:
    """On a GPU, XLA would launch kernels for every turn of these short loops."""
    if not threads.available() or arrays[0].shape[-1] == 1:
        return function(*arrays)
    return threads.lane_by_lane(lambda *one: as_one_kernel(partial(function, *one)), -1, *arrays)


def add_rows(size: int, target: Array, rows: Array, weight: Array | None = None) -> Array:
    """Add each of `[row, lanes]` to its `target` among `size` rows of zeros.

    A scatter would add them in no fixed order on a GPU, and a result would depend on its batch.
    """

    def add(rows: Array, index: Array, result: Array) -> Array:
        term, place = row(rows, index), row(target.ravel(), index)
        if weight is not None:
            term *= row(weight.ravel(), index).astype(rows.dtype)
        return with_row(result, place, row(result, place) + term)

    def add_all(rows: Array) -> Array:
        zeros = jnp.zeros((size, rows.shape[-1]), rows.dtype)
        return lax.fori_loop(0, target.size, partial(add, rows), zeros)

    return _lane_by_lane(add_all, rows)


def take_rows(rows: Array, source: Array) -> Array:
    return once(rows.at[source.ravel()].get(mode="promise_in_bounds", wrap_negative_indices=False))


def solve_band(cells: Array, load: Array, band: int, used: Array) -> tuple[Array, Array]:
    """Solve the first `used` equations by LDLᵀ without pivoting. Return the least pivot too.

    `cells` holds `band + 1` rows for each equation, from the diagonal to the right.
    """
    return _lane_by_lane(partial(_solve_band, band, used), cells, load)


def _solve_band(band: int, used: Array, cells: Array, load: Array) -> tuple[Array, Array]:
    (size, lanes), width = load.shape, band + 1
    # An eliminated equation is its pivot's inverse, its load, its cells, and zeros. `band` empty
    # ones come first, so that every step is alike. XLA would copy separate arrays at each step.
    stride = 2 + width + band

    def rows(flat: Array, start: Array, count: int) -> Array:
        first = (start * lanes).astype(jnp.uint32)
        return lax.dynamic_slice_in_dim(flat, first, count * lanes).reshape(count, lanes)

    def eliminate(index: Array, carry: Any) -> Any:
        done, least = carry
        new, left = rows(cells.ravel(), index * width, width), row(load, index)
        for i in range(band):
            above = rows(done, (index + i) * stride, stride)
            overlap = above[2 + band - i :][:width]
            share = overlap[0] * above[0]
            new, left = new - share * overlap, left - share * above[1]
        new = once(new)
        equation = jnp.concatenate([once(1 / new[0]), once(left), once(new.ravel())])
        place = ((index + band) * stride * lanes).astype(jnp.uint32)
        done = lax.dynamic_update_slice_in_dim(done, once(equation), place, 0)
        return done, jnp.minimum(least, new[0])

    start = jnp.zeros((size + band) * stride * lanes, load.dtype), jnp.ones_like(load[0])
    done, least = lax.fori_loop(0, used, eliminate, start)

    def substitute(count: Array, solution: Array) -> Array:
        index = used - 1 - count
        equation = once(rows(done, (index + band) * stride, 2 + width).ravel()).reshape(-1, lanes)
        known = once(rows(solution, index + 1, band).ravel()).reshape(-1, lanes)
        value = (equation[1] - total(map(jnp.multiply, equation[3:], known))) * equation[0]
        return lax.dynamic_update_slice_in_dim(
            solution, once(value), (index * lanes).astype(jnp.uint32), 0
        )

    solution = lax.fori_loop(0, used, substitute, jnp.zeros((size + band) * lanes, load.dtype))
    return once(solution.reshape(-1, lanes)), least
