"""The GPU's kernels against XLA's own loops. On a CPU, their threads take turns."""

import logging

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxmlper as jm
from ffe.native.band import add_rows, solve_band
from jaxmlper.engine import batching, compiling, relay, threads
from jaxmlper.engine.kernels import as_one_kernel
from jaxmlper.engine.linear import times
from tests.samples import irregular, strong_motion

LANES = threads.GROUP


def forget():
    batching._run_chunk.clear_cache()
    batching._results_of.cache_clear()
    compiling._program.cache_clear()


@pytest.fixture
def in_both(monkeypatch, caplog):
    """Call a function without the kernels and with them. Also say which loops were refused."""
    if jax.default_backend() != "cpu" and not threads.available():
        pytest.skip("this accelerator does not run Mosaic GPU")
    caplog.set_level(logging.INFO, threads.__name__)

    def call(function):
        results = []
        for answer in (False, True):
            monkeypatch.setattr(threads, "available", lambda answer=answer: answer)
            forget()
            results.append(jax.tree.leaves(function()))
        for plain, ours in zip(*results, strict=True):
            np.testing.assert_allclose(ours, plain, atol=1e-4 * np.nanmax(np.abs(plain)))
        return [each.getMessage() for each in caplog.records if each.name == threads.__name__]

    yield call
    forget()


def looped(step, *arrays):
    """Three steps in one kernel, of arrays whose last axis is lanes."""

    def loop(first, *others):
        return as_one_kernel(lambda: lax.fori_loop(0, 3, lambda i, x: step(i, x, *others), first))

    return lambda: jax.jit(lambda *x: threads.lane_by_lane(loop, -1, *x))(*arrays)


def random(*shape):
    return np.random.default_rng(0).normal(size=(*shape, LANES)).astype(np.float32)


def test_runs_of_mixed_lengths_that_yield_or_fall_and_their_gradient(in_both):
    buildings = irregular(1, storeys=2, batch=(3,), collapse_drift_ratio=0.02)
    motions = [strong_motion(200).scaled(scale) for scale in (5, 200)] + [strong_motion(140)]

    def drift(buildings):
        response = jm.simulate(buildings, motions)
        return response.peak_drift_ratio.sum() + response.roof_accel[:, 0].std(), response

    assert set(np.unique(drift(buildings)[1].status)) == {jm.Status.OK, jm.Status.COLLAPSED}
    assert not in_both(lambda: jax.grad(drift, has_aux=True)(buildings))


def test_newtons_iterations(in_both):
    buildings, motion = irregular(2, storeys=2, batch=(3,)), strong_motion(200).scaled(4)
    assert not in_both(lambda: jm.simulate(buildings, motion, solver=jm.Newmark(substeps=1)))


class Switching(jm.AbstractLaw):
    def step(self, state, displacement):
        force = jnp.where(displacement.astype(bool), jnp.sign(displacement) * displacement**2, 0)
        return force, jnp.ones_like(force), state


@pytest.mark.parametrize("platform, kernels", [("cuda", 2), ("cpu", 0)])
def test_a_gpus_host_lowers_a_march_and_its_reverse(monkeypatch, platform, kernels):
    buildings, motion = irregular(3, storeys=1, batch=(3,), law=Switching()), strong_motion(100)
    monkeypatch.setattr(threads, "available", lambda: True)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    drift = jax.jit(jax.grad(lambda x: jm.simulate(x, motion).peak_drift_ratio.sum()))
    try:
        text = drift.trace(buildings).lower(lowering_platforms=(platform,)).as_text()
    finally:
        forget()
    assert text.count("@mosaic_gpu") == kernels


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_matrix_is_multiplied_from_memory(in_both, transposed):
    step = looped(lambda _, x, matrix: times(matrix, x, transposed), random(19), random(19, 19))
    assert not in_both(step)


def test_rearranging_and_a_nan_that_must_survive_a_maximum(in_both):
    def step(_, x):
        moved = jnp.pad(x[::-1, 1:], ((0, 0), (1, 0), (0, 0))) + x.transpose(1, 0, 2).max(0)
        moved *= jnp.sign(x[0])
        return jnp.minimum(moved, jnp.arange(3.0)[:, None]) + jnp.stack(jnp.unstack(x)[::-1])

    start = random(3, 3)
    start[0, 1, 5] = np.nan
    assert not in_both(looped(step, start))


@pytest.mark.parametrize(
    "step, reason",
    [
        (lambda i, x: jnp.arctan(x), "atan has no form"),
        (lambda i, x: lax.select_n(i, x, 2 * x, -x), "select_n has no form"),
        (lambda i, x: lax.dynamic_update_index_in_dim(x, x[0], i, 0).at[0].get() + x, "updated"),
    ],
)
def test_what_a_thread_cannot_do_is_left_to_xla(in_both, step, reason):
    (message,) = in_both(looped(step, random(3)))
    assert reason in message


def test_a_frames_band_is_assembled_and_solved(in_both):
    size, band, rng = 9, 5, np.random.default_rng(1)
    cells = random(size + 1, band + 1)
    cells[:, 0] += 12
    cells[np.add.outer(np.arange(size + 1), np.arange(band + 1)) >= size] = 0
    target, rows = rng.integers(0, size + 1, (6, 4), np.int32), random(24)

    def solve(cells, target, rows):
        return solve_band(cells, add_rows(size + 1, target, rows), band, jnp.int32(size))

    assert not in_both(
        lambda: jax.jit(lambda *x: solve(*x))(cells.reshape(-1, LANES), target, rows)
    )


class Countdown(eqx.Module):
    def prepare(self, constants):
        return constants

    def turn(self, shared, constants, state):
        left, total = state
        return jnp.maximum(left - 1, 0), total + relay.spread(left > 0, total.shape[-1]) * constants

    def review(self, shared, constants, state):
        return state

    def running(self, state):
        return state[0] > 0

    def entry(self, constants, state):
        return state[0]


def test_a_chunk_that_stays_on_its_device_keeps_its_runs_apart():
    turns, steps = [3, 5000, 40], np.arange(18.0).reshape(3, 2, 3)
    runs = [(x, (np.array([n]), np.zeros((2, 3)))) for n, x in zip(turns, steps, strict=True)]
    totals = [finish.state[1] for finish in relay._together(Countdown(), None, runs, 4)]
    np.testing.assert_array_equal(totals, steps * np.reshape(turns, (3, 1, 1)))
