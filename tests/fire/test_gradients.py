"""Gradients in JAX's default float32, against central differences.

One test holds those that need the adjoint, so that one process compiles it.
"""

import re
import runpy
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ffe
from ffe.shaking import Suite
from tests.fire.meshes import portal, short_motions
from tests.processes import ROOT

MOTION, NOMINAL = short_motions()[0], ffe.Frame.example()
NAMES = "strength", "load", "depth", "flange", "height", "damping", "sa_g"


def design(factors):
    """The example frame, with its damping and Sa, times a factor for each of `NAMES`."""
    strength, load, depth, flange, height, damping, sa_g = factors
    column = ffe.WideFlange.from_inches(10.5 * depth, 0.26, 5.77, 0.44 * flange)
    frame = ffe.Frame(
        NOMINAL.bay_widths,
        [3.05 * height, 3.05, 3.05],
        column,
        NOMINAL.beams,
        25e3 * load,
        ffe.Steel(415e6 * strength),
    )
    return frame, {"motion": MOTION, "sa_g": 1.5 * sa_g, "damping": 0.05 * damping, "period": 0.84}


def assert_agrees(function, gradient=jax.grad, among=NAMES, step=1e-4):
    found = gradient(function)(jnp.ones(len(NAMES)))[np.isin(NAMES, among)]
    nudges = step * np.eye(len(NAMES))[np.isin(NAMES, among)]
    expected = np.array([function(1 + each) - function(1 - each) for each in nudges]) / (2 * step)
    assert np.all(expected != 0)
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=0.001 * np.abs(expected).max())


def test_gradients_agree_with_central_differences():
    def drift(factors):
        frame, shaking = design(factors)
        return ffe.peak_drift(frame, **shaking)

    def critical(factors, **options):
        frame, shaking = design(factors)
        return ffe.critical_temperature(frame, **shaking, **options)

    def probability(factors):
        frame, shaking = design(factors)
        fire = ffe.ParametricFire(protection=ffe.Protection(0.012 * factors[4]))
        uncertainty = ffe.Uncertainty(damping=(shaking["damping"], 0.3))
        options = {
            "fire": fire,
            "uncertainty": uncertainty,
            "motions": short_motions(),
            "period": 0.84,
        }
        return ffe.failure_probability(
            frame, 1.3 * shaking["sa_g"], 800, 12, smoothing=2, **options
        )

    assert drift(np.ones(7)) > 0.03 and ffe.run_sequence(NOMINAL, MOTION, 1.5).fatigue > 0.01
    assert_agrees(drift, step=1e-5)
    assert_agrees(critical, lambda function: jax.jit(jax.grad(function)))
    early = ffe.Limits(deflection=0.01)
    assert ffe.run_sequence(NOMINAL, MOTION, 1.5, limits=early).limit == ffe.Limit.DEFLECTION
    assert_agrees(lambda x: critical(x, limits=early), among=["load", "depth"])
    assert_agrees(probability, among=["strength", "height", "damping"])

    slopes = jax.grad(ffe.critical_temperature)(NOMINAL)
    # Stronger, stiffer steel under as much more load fails at the same temperature.
    by_steel = float(slopes.steel.yield_strength * 415e6 + slopes.steel.elastic_modulus * 200e9)
    assert by_steel > 100 and by_steel == pytest.approx(
        -float(slopes.line_load.sum()) * 25e3, rel=1e-3
    )


def test_a_narrow_band_gives_the_monte_carlo_probability():
    options = {"samples": 30, "seed": 2, "fire": "paper", "motions": short_motions()}
    study = ffe.run_monte_carlo(portal(), [1.6], [0, 900, 1100], **options)
    for state in ("extensive", "complete"):
        smooth = ffe.failure_probability(
            portal(), 1.6, study.fire_load, state=state, smoothing=0.01, **options
        )
        np.testing.assert_allclose(smooth, study.exceedance(state)[0], atol=0.02)
    assert 0.1 < study.probability[0, 1] < study.probability[0, 2] < 1


def test_traced_frames_map_and_are_checked():
    def critical(load):
        return ffe.critical_temperature(portal(line_load=load))

    loads = [30e3, 50e3]
    np.testing.assert_allclose(
        jax.vmap(critical)(jnp.array(loads)), list(map(critical, loads)), rtol=1e-6
    )
    with pytest.raises(ValueError, match="line_load must be from"):
        jax.grad(critical)(40.0)
    with pytest.raises(ValueError, match="cannot carry its gravity load"):
        jax.grad(critical)(140e3)
    with pytest.raises(TypeError, match="only backend='jax'"):
        jax.grad(lambda x: ffe.critical_temperature(portal(line_load=x), "opensees"))(40e3)
    with pytest.raises(TypeError, match="no gradient"):
        jax.grad(lambda x: ffe.run_sequence(portal(line_load=x)).peak_drift)(40e3)
    with pytest.raises(ValueError, match="cannot carry its gravity load"):
        ffe.failure_probability(portal(line_load=132e3), 0, 0, 2, fire="paper", motions=[MOTION])
    with pytest.raises(TypeError, match="period cannot be traced"):
        jax.grad(lambda x: ffe.peak_drift(portal(), MOTION, 1, period=x))(0.5)
    assert ffe.peak_drift(portal(), MOTION, 15) == np.inf


@pytest.mark.slow
def test_the_design_example_meets_its_target_in_other_samples(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "protection", "44"])
    runpy.run_path(str(ROOT / "examples" / "least_protection_or_steel.py"))
    low, high = map(float, re.search(r"from (\S+) to (\S+)\)", capsys.readouterr().out).groups())
    assert low < 0.15 < high


def test_variants_of_a_design_share_their_time_step_at_any_period():
    for period in (0.3, 0.7, 2.0):
        steps = {
            Suite(portal(line_load=x), [MOTION], ffe.Solver(), period).dt for x in (40e3, 41e3)
        }
        assert len(steps) == 1 and 0.8 < 40 * steps.pop() / portal().periods()[0] < 1.25
