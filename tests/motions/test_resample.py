import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmlper.motions.record import GroundMotion


def burst(time, frequency):
    """A tone with a narrow band, at rest at both ends of 20 s."""
    return np.exp(-(((time - 10) / 2) ** 2)) * np.sin(2 * np.pi * frequency * time + 0.3)


@pytest.mark.parametrize("ratio", [1.001, 1.25, np.sqrt(2), 2, np.pi, 10])
def test_coarser_keeps_the_passband_in_place_and_removes_aliases(ratio):
    time, dt = np.arange(4001) * 0.005, 0.005 * ratio
    kept, aliased = 0.7 * 0.5 / dt, 1.1 * 0.5 / dt
    accel = burst(time, kept) + (burst(time, aliased) if aliased < 99 else 0)
    coarse = GroundMotion(accel, 0.005, "burst").resampled(dt)
    assert (coarse.dt, coarse.name, type(coarse.accel)) == (dt, "burst", np.ndarray)
    assert 20 - dt < coarse.duration <= 20 + 1e-12
    np.testing.assert_allclose(coarse.accel, burst(coarse.time, kept), atol=1e-6)


def test_finer_is_linear_interpolation():
    rng = np.random.default_rng(0)
    for ratio in [0.5, 0.1, 1 / 3, *rng.uniform(0.05, 1, 10)]:
        motion = GroundMotion(rng.normal(size=rng.integers(2, 200)), 0.02)
        fine = motion.resampled(0.02 * ratio)
        assert -1e-12 < motion.duration - fine.duration < 0.999999 * fine.dt
        expected = np.interp(fine.time, motion.time, motion.accel)
        np.testing.assert_allclose(fine.accel, expected, atol=1e-12)


def test_an_offset_does_not_ring_at_the_ends():
    for samples in (4, 50, 1000):
        coarse = GroundMotion(np.full(samples, 3.0), 0.01).resampled(0.027)
        np.testing.assert_allclose(coarse.accel, 3, rtol=1e-11)


@pytest.mark.parametrize("dt", [0.01, np.float32(0.01)])
def test_the_same_step_changes_nothing(dt):
    accel = np.random.default_rng(1).normal(size=5000)
    np.testing.assert_array_equal(GroundMotion(accel, dt).resampled(0.01).accel, accel)
    np.testing.assert_array_equal(GroundMotion(accel, 0.01).resampled(dt).accel, accel)


@pytest.mark.parametrize("steps", [0.005, [[0.02, 0.005], [0.01, 0.02]]])
def test_a_batch_gives_what_its_motions_give(steps):
    accel = np.random.default_rng(2).normal(size=(2, 2, 101))
    batch = GroundMotion(accel, steps).resampled(0.01)
    for index in np.ndindex(2, 2):
        alone = GroundMotion(accel[index], np.broadcast_to(steps, (2, 2))[index]).resampled(0.01)
        np.testing.assert_allclose(batch.accel[index][: alone.samples], alone.accel, atol=1e-13)
        assert not batch.accel[index][alone.samples :].any()


@pytest.mark.parametrize("dt", [0.003, 0.017])
def test_jit_and_grad_in_float32(dt):
    accel, direction = np.random.default_rng(3).normal(size=(2, 20_000))

    def resampled(values):
        return GroundMotion(values, 0.01).resampled(dt).accel

    traced = jax.jit(resampled)(accel)
    assert traced.dtype == resampled(np.float32(accel)).dtype == np.float32
    np.testing.assert_allclose(traced, resampled(accel), atol=5e-6)
    gradient = jax.jit(jax.grad(lambda a: jnp.sum(resampled(a) ** 2) / 2))(accel)
    expected = resampled(accel) @ resampled(direction)
    assert np.asarray(gradient) @ direction == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("dt", "message"),
    [(0, "positive"), (np.nan, "positive"), (5, "too long"), (1e-300, "too short"), ([1], "one")],
)
def test_refuses_bad_steps(dt, message):
    with pytest.raises(ValueError, match=message):
        GroundMotion([0, 1, 0], 0.01).resampled(dt)


def test_refuses_traced_steps():
    with pytest.raises(TypeError, match="concrete time steps"):
        jax.jit(lambda motion: motion.resampled(0.005))(GroundMotion([0, 1, 0], 0.01))
