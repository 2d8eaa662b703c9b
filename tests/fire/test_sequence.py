import importlib.util

import numpy as np
import pytest

import ffe
import jaxmlper as jm
from ffe import Limit, Phase, Status
from ffe.opensees import library
from ffe.opensees.sequence import analyse
from ffe.opensees.stepping import Stepper
from ffe.outcome import Realisation
from ffe.shaking import Suite
from tests.fire.meshes import BACKENDS, SECTION, needs_opensees, portal, short_motions

both = pytest.mark.parametrize("backend", BACKENDS)
MOTION = short_motions()[0]


@needs_opensees
def test_expansion_alone_is_not_damage():
    frame = ffe.Frame.regular(1, 3, columns=SECTION, beams=SECTION, line_load=5e3, bay_width=8.0)
    outcome = analyse(Realisation(frame.mesh(), heat_to=500))
    outer_column = library.load().nodeDisp(8, 1) / 3.5
    assert outer_column > 0.02 and outcome.temperature == (np.inf,) * 4


@needs_opensees
@pytest.mark.parametrize("bays", [[1], [1, 2], [2, 3]])
def test_nor_is_the_expansion_of_a_fire_at_one_end(bays):
    frame = ffe.Frame.regular(
        1, 3, columns=SECTION, beams=SECTION, line_load=5e3, bay_width=9.0, heated_bays=bays
    )
    assert analyse(Realisation(frame.mesh(), heat_to=700)).temperature == (np.inf,) * 4


def test_trimming_never_changes_a_tall_frames_intensity():
    frame = portal(storey_height=9.0, line_load=80e3, beams=ffe.WideFlange(0.5, 0.01, 0.2, 0.02))
    suite = Suite(frame, jm.far_field(), ffe.Solver())
    applied = [jm.GroundMotion(accel, suite.dt) for accel in suite.accel]
    assert suite.periods[0] > 3.5
    np.testing.assert_allclose(
        jm.response_spectrum(applied, suite.periods[0]).psa, 9.80665, rtol=0.0201
    )


@both
def test_each_outcome_names_its_limit_and_phase(backend):
    def ending(frame, *shaking, **options):
        outcome = ffe.run_sequence(frame, *shaking, **options, backend=backend)
        assert outcome.status == Status.OK
        return outcome.limit, outcome.phase

    stout, slender = (
        portal(columns=SECTION),
        portal(storey_height=5.0, beams=ffe.WideFlange(0.5, 0.01, 0.2, 0.02)),
    )
    assert ending(portal(), MOTION, 15) == (Limit.DRIFT, Phase.EARTHQUAKE)
    assert ending(stout, limits=ffe.Limits(deflection=0.02)) == (Limit.DEFLECTION, Phase.FIRE)
    assert ending(slender) == (Limit.EQUILIBRIUM, Phase.FIRE)
    assert ending(slender, limits=ffe.Limits(drift=[0.001, 0.002, 0.003, 0.004])) == (
        Limit.DRIFT,
        Phase.FIRE,
    )
    assert ending(stout, limits=ffe.Limits(strength=0.8)) == (Limit.STRENGTH, Phase.FIRE)
    assert ending(stout, heat_to=300) == (Limit.NONE, Phase.FIRE)


@both
def test_the_papers_strength_criterion_is_met_where_the_standard_gives_80_percent(backend):
    found = ffe.critical_temperature(portal(), limits=ffe.Limits(strength=0.8), backend=backend)
    assert found == pytest.approx(400 + 100 * 0.2 / 0.22)


@both
def test_members_broken_by_fatigue_count_under_the_strength_criterion(backend):
    frame = portal()
    tired = ffe.Frame(
        [5.0], [3.5], frame.columns, frame.beams, 40e3, ffe.Steel(fatigue_strain=0.008)
    )
    limits = ffe.Limits(drift=[0.006, 0.012, 0.03, 0.2], strength=0.8)
    assert (
        ffe.critical_temperature(frame, motion=MOTION, sa_g=1.5, limits=limits, backend=backend)
        > 400
    )
    assert (
        ffe.critical_temperature(tired, motion=MOTION, sa_g=1.5, limits=limits, backend=backend)
        == 20
    )


@both
def test_residual_drift_lowers_the_critical_temperature(backend):
    frame = portal(beams=ffe.WideFlange(0.5, 0.01, 0.2, 0.02))
    damaged = ffe.run_sequence(frame, MOTION, 1.7, backend=backend)
    assert damaged.residual_drift > 0.005
    assert 20 < damaged.critical_temperature < ffe.critical_temperature(frame, backend=backend) - 5


@both
def test_a_starved_solver_reports_a_numerical_failure_and_no_number(backend, monkeypatch):
    monkeypatch.setattr("ffe.native.newton.ATTEMPTS", 1)
    starved = ffe.Solver(iterations=1, halvings=0)
    outcome = ffe.run_sequence(portal(), MOTION, 1.0, solver=starved, backend=backend)
    assert (outcome.status, outcome.limit) == (Status.NUMERICAL_FAILURE, Limit.NONE)
    assert np.isnan(outcome.critical_temperature)
    with pytest.raises(RuntimeError, match="NUMERICAL_FAILURE"):
        ffe.critical_temperature(portal(), solver=starved, backend=backend)


@pytest.mark.parametrize("iterations", [2, 3, 4, 6])
@both
def test_a_hungry_solver_never_passes_its_trouble_off_as_collapse(iterations, backend):
    expected = ffe.critical_temperature(portal(), backend=backend)
    outcome = ffe.run_sequence(
        portal(), solver=ffe.Solver(iterations=iterations, halvings=1), backend=backend
    )
    if outcome.status == Status.OK:
        assert outcome.critical_temperature == pytest.approx(expected, abs=2)
    else:
        assert outcome.valid_to < expected + 1 and outcome.temperature[-1] == np.inf


@needs_opensees
def test_the_ladder_recovers_steps_that_newton_fails(monkeypatch):
    shaking = Suite(portal(), [MOTION], ffe.Solver()).shaking(0, 2.0, 0.05)
    realisation = Realisation(portal().mesh(), shaking, heat_to=20)
    expected, attempt, calls = analyse(realisation), Stepper.attempt, iter(range(10**6))
    monkeypatch.setattr(
        Stepper, "attempt", lambda *given: next(calls) % 20 < 17 and attempt(*given)
    )
    assert analyse(realisation).peak_drift == pytest.approx(expected.peak_drift, rel=0.01)


@both
def test_a_frame_that_fails_inelastically_under_gravity_is_refused(backend):
    frame = portal(line_load=140e3)
    frame.periods()
    with pytest.raises(ValueError, match="cannot carry its gravity load"):
        ffe.critical_temperature(frame, backend=backend)
    with pytest.raises(ValueError, match="cannot carry its gravity load"):
        ffe.run_monte_carlo(frame, [1], [500], backend=backend)


@needs_opensees
def test_the_callers_own_opensees_model_is_left_alone():
    ops = library.load()
    ops.wipe()
    ops.model("basic", "-ndm", 1, "-ndf", 1)
    ops.node(77, 0.0)
    ffe.critical_temperature(portal(), "opensees")
    assert ops.getNodeTags() == [77]


def test_bad_requests_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="both a motion and its sa_g"):
        ffe.run_sequence(portal(), MOTION)
    with pytest.raises(ValueError, match="all zeros"):
        ffe.run_sequence(portal(), jm.GroundMotion(np.zeros(MOTION.samples), MOTION.dt), 1.0)
    with pytest.raises(ValueError, match="backend"):
        ffe.critical_temperature(portal(), backend="abaqus")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pip install openseespy"):
        ffe.critical_temperature(portal(), "opensees")
