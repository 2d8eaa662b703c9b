"""The OpenSees backend against hand calculations. The constants are typed from EN 1993-1-2."""

import numpy as np
import pytest

import ffe
import jaxmlper as jm
from ffe.opensees import model
from ffe.opensees.library import load
from ffe.opensees.sequence import analyse
from ffe.outcome import Limit, Phase, Realisation, Shaking, Status
from ffe.shaking import Suite
from tests.fire.meshes import LENGTH, SECTION, SQUASH_LOAD, STEEL, bar, needs_opensees, portal

pytestmark = needs_opensees


def elongation(temperature):
    return 1.2e-5 * temperature + 0.4e-8 * temperature**2 - 2.416e-4


def strain_after(realisation):
    outcome = analyse(realisation)
    assert (outcome.status, outcome.limit) == (Status.OK, Limit.NONE)
    return load().nodeDisp(3, 1) / LENGTH


def pulse(peak):
    """A half sine of ground motion, whose inertial force on a bar peaks at `peak` squash loads."""
    accel = peak * SQUASH_LOAD / 1e4 * np.sin(np.linspace(0, np.pi, 40))
    return Shaking(-accel, 0.001, 0.05, (0.035, 0.035))


@pytest.mark.parametrize(
    ("temperature", "expected"),
    [(300, elongation(300)), (700, elongation(700)), (800, 0.011), (1000, 0.0138)],
)
def test_free_thermal_elongation(temperature, expected):
    assert strain_after(Realisation(bar(), heat_to=temperature)) == pytest.approx(
        expected, rel=1e-4
    )


def test_a_restrained_bar_takes_the_elastic_force():
    strain_after(Realisation(bar(restrained=True), heat_to=120))
    expected = 0.98 * 200e9 * SECTION.area * elongation(120)
    assert -load().basicForce(1)[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("ratio", "expected"), [(0.78, 500), (0.47, 600), (0.35, 650), (0.15, 766.67)]
)
def test_a_tie_fails_when_its_strength_falls_to_its_load(ratio, expected):
    outcome = analyse(Realisation(bar(ratio * SQUASH_LOAD)))
    assert (outcome.limit, outcome.phase) == (Limit.EQUILIBRIUM, Phase.FIRE)
    assert outcome.critical_temperature == pytest.approx(expected, abs=1)


def test_a_tie_that_stays_cold_never_fails():
    outcome = analyse(Realisation(bar(0.47 * SQUASH_LOAD, heated=False)))
    assert (outcome.limit, outcome.critical_temperature) == (Limit.NONE, np.inf)


@pytest.mark.parametrize(("ratio", "expected"), [(0.47, 600), (0.23, 700)])
def test_a_fixed_beam_forms_its_mechanism(ratio, expected):
    """Three hinges at wL² = 16 Mp. One end slides, and the span is short, so it cannot hang."""
    span = 2.0
    plastic_moment = 355e6 * (0.15 * 0.012 * 0.288 + 0.008 * 0.276**2 / 4)
    frame = portal(
        bay_width=span,
        line_load=ratio * 16 * plastic_moment / span**2,
        yield_strength=355e6,
        lean=0,
    )
    mesh = frame.mesh()
    fixed = mesh.fixed | (mesh.nodes[:, 1] < 3.4)[:, None]
    fixed[2], fixed[3] = [1, 1, 1], [0, 1, 1]
    beam = mesh._replace(fixed=fixed, heated=mesh.heated & (np.arange(12) >= 8))
    keep = slice(8, None)
    beam = beam._replace(
        **{k: getattr(beam, k)[keep] for k in ("elements", "fibre_offset", "fibre_area", "heated")}
    )
    outcome = analyse(Realisation(beam))
    assert outcome.critical_temperature == pytest.approx(expected, abs=2)


def test_residual_strain_survives_to_400_degrees():
    steel = ffe.Steel(355e6, hardening=0)
    cold = strain_after(Realisation(bar(steel=steel), pulse(1.3), heat_to=20))
    hot = strain_after(Realisation(bar(steel=steel), pulse(1.3), heat_to=400))
    assert cold > 3 * 355e6 / 200e9
    assert hot - elongation(400) == pytest.approx(cold, rel=1e-3)


def test_hardening_steel_keeps_its_residual_strain_but_for_the_back_stress():
    cold = strain_after(Realisation(bar(), pulse(1.3), heat_to=20))
    hot = strain_after(Realisation(bar(), pulse(1.3), heat_to=600))
    assert hot - elongation(600) == pytest.approx(cold / (1 - STEEL.hardening), rel=1e-3)


@pytest.mark.parametrize("heated", [True, False])
def test_fatigue_breaks_heated_and_cold_members_at_the_coffin_manson_life(heated):
    """A heavy mass stays still while the ground strains the bar by ±2%."""
    life = (0.04 / 0.191) ** (1 / -0.458)

    def fatigue_after(cycles):
        time = np.arange(0, cycles + 1e-9, 0.01)
        ground = 0.02 * LENGTH * (1 - np.cos(2 * np.pi * time))
        accel = np.diff(np.r_[0, ground, 0], 2) / 0.01**2
        shaking = Shaking(accel, 0.01, 0.0, (0.01, 0.01))
        outcome = analyse(Realisation(bar(heated=heated, mass=1e12), shaking, heat_to=20))
        return outcome.fatigue

    assert fatigue_after(15) == pytest.approx(15 / life, rel=0.02)
    assert fatigue_after(33) >= 1


@pytest.mark.parametrize("heated", [True, False])
def test_a_tie_strained_past_fracture_lets_go(heated):
    tough, brittle = (
        analyse(
            Realisation(bar(0.3 * SQUASH_LOAD, heated=heated, steel=steel), pulse(1.8), heat_to=100)
        )
        for steel in (STEEL, ffe.Steel(355e6, fracture_strain=0.02))
    )
    assert tough.limit == Limit.NONE
    assert (brittle.limit, brittle.critical_temperature) == (Limit.EQUILIBRIUM, 20)


def test_the_hot_model_starts_in_the_cold_ones_state():
    frame = ffe.Frame.regular(2, 1, columns=SECTION, beams=SECTION, line_load=60e3)
    motion = jm.far_field()[33]
    shaking = Suite(frame, [jm.GroundMotion(motion.accel[:1200], motion.dt)], ffe.Solver()).shaking(
        0, 1.0, 0.05
    )
    mesh, ops = frame.mesh(), load()
    assert analyse(Realisation(mesh, shaking, heat_to=20)).limit == Limit.NONE
    damage = model.read_damage(mesh)
    assert damage.plastic_strain[mesh.heated].any() and damage.plastic_strain[~mesh.heated].any()
    cold = np.array([ops.eleForce(tag) for tag in ops.getEleTags()])
    model.HotModel(mesh, damage)
    hot = np.array([ops.eleForce(tag) for tag in ops.getEleTags()])
    np.testing.assert_allclose(hot, cold, atol=1e-6 * np.abs(cold).max())


@pytest.mark.parametrize(
    ("line_load", "period", "temperature"), [(25e3, 0.836, 735), (85e3, 1.594, 549)]
)
def test_the_example_agrees_with_an_independent_prototype(line_load, period, temperature):
    frame = ffe.Frame.example(line_load, diaphragms=False)
    assert frame.periods()[0] == pytest.approx(period, rel=0.02)
    assert ffe.critical_temperature(frame) == pytest.approx(temperature, abs=15)


def test_periods_agree_with_opensees():
    frame = ffe.Frame.regular(4, 2, columns=SECTION, beams=SECTION, line_load=30e3, heated_storey=2)
    analyse(Realisation(frame.mesh(), heat_to=20))
    load().wipeAnalysis()
    expected = 2 * np.pi / np.sqrt(load().eigen(3))
    assert frame.periods()[0] == pytest.approx(expected[0], rel=1e-3)
    # OpenSees includes the beams' vertical inertia, which the higher modes feel.
    np.testing.assert_allclose(frame.periods()[1:3], expected[1:], rtol=0.015)


def test_an_elastic_portal_sways_as_its_oscillator():
    frame, motion = portal(), jm.far_field()[2]
    (period,) = frame.periods()
    outcome = ffe.run_sequence(frame, motion, 0.05, heat_to=20)
    still = ffe.run_sequence(frame, heat_to=20).peak_drift
    expected = 0.05 * 9.80665 * (period / (2 * np.pi)) ** 2 / 3.5
    assert outcome.peak_drift == pytest.approx(expected, rel=0.02, abs=1.5 * still)
