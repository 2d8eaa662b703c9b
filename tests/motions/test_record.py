import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmlper.motions.record import GroundMotion


def test_describes_itself():
    motion = GroundMotion([0, 1, -2, 0], 0.5, "pulse")
    assert (motion.samples, motion.batch_shape, motion.duration, motion.pga) == (4, (), 1.5, 2)
    assert motion.time.tolist() == [0, 0.5, 1, 1.5]
    assert repr(motion) == "GroundMotion('pulse', 4 samples at 0.5 s, PGA 2 m/s²)"
    assert motion.to_frame().to_numpy().tolist() == [[0, 0], [0.5, 1], [1, -2], [1.5, 0]]


def test_is_not_changed_through_its_input():
    accel = np.array([1.0, 2.0])
    motion = GroundMotion(accel, 0.01)
    accel[0] = 9
    assert motion.accel[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        motion.accel[0] = 9


def test_batch_with_a_step_for_each_motion():
    batch = GroundMotion([[0, 1, 0], [0, -3, 2]], [0.1, 0.2])
    assert batch.pga.tolist() == [1, 3]
    np.testing.assert_allclose(batch.time, [[0, 0.1, 0.2], [0, 0.2, 0.4]])
    grid = batch.scaled([[1], [2], [3]])
    assert grid.pga.tolist() == [[1, 3], [2, 6], [3, 9]]
    assert grid.dt.tolist() == [[0.1, 0.2]] * 3
    with pytest.raises(ValueError, match="one motion"):
        batch.to_frame()


def test_scaling_keeps_precision_and_is_traceable():
    motion = GroundMotion(np.float32([0, 1, -2]), 0.01, "a")
    assert motion.scaled(0.1).accel.dtype == np.float32
    assert motion.scaled(0.1).name == "a"
    assert jax.jit(jax.grad(lambda s: motion.scaled(s).pga))(1.5) == 2
    assert jax.vmap(lambda s: motion.scaled(s).pga)(jnp.array([1.0, 3.0])).tolist() == [2, 6]
    assert jax.jit(lambda m: m.scaled(2).pga)(motion) == 4


@pytest.mark.parametrize(
    ("accel", "dt", "message"),
    [
        ([0, np.nan, 1], 0.01, r"finite, but is nan at index \[1\]"),
        (np.ma.masked_equal([0.0, 9.0, 1.0], 9), 0.01, "finite"),
        ([0, 1], None, "dt is missing"),
        ([0, 1], 0, "positive"),
        ([0, 1], np.inf, "positive and finite"),
        ([1], 0.01, "needs 2 to"),
        (1.0, 0.01, "needs 2 to"),
        ([[0, 1], [0]], 0.01, "rectangular"),
        ([[0, 1], [0, 1]], [0.01] * 3, "one per motion"),
    ],
)
def test_refuses_bad_input(accel, dt, message):
    with pytest.raises(ValueError, match=message):
        GroundMotion(accel, dt)


def test_refuses_what_is_not_a_real_number():
    with pytest.raises(TypeError, match="real numbers"):
        GroundMotion([1j, 2], 0.01)
    with pytest.raises(ValueError, match="scale factor must be finite"):
        GroundMotion([0, 1], 0.01).scaled(np.nan)
