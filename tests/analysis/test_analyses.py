"""All use one kind of building and the whole suite, so that little is compiled."""

import re
import runpy
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import jaxfrag as jf
import jaxmlper as jm
from benchmarks.analysis_collapse import collapses
from benchmarks.peers import opensees
from jaxmlper.analysis.preparation import prepare
from tests.fire.meshes import needs_opensees
from tests.processes import ROOT

SUITE, G = jm.far_field(), 9.80665
STIFFNESS = np.array([2.0, 1.9, 1.65, 1.25, 0.7]) * 1e8


def building(factors=1.0, reach=0.018, **others):
    return jm.ShearBuilding(
        [2e5] * 5, STIFFNESS * factors, jm.Pinching(reach, softening=0.08), **others
    )


PERIOD = float(building().periods[0])


@pytest.fixture(scope="module")
def natural():
    return np.asarray(jm.response_spectrum(SUITE, PERIOD).psa, float) / G


@pytest.fixture(scope="module")
def incremental():
    return jm.incremental_analysis(building(), SUITE)


@pytest.fixture(scope="module")
def stripes():
    return jm.stripe_analysis(building(), SUITE, [0.3, 0.5, 0.8, 1.2, 1.8, 2.7])


def drift_in_opensees(*parts):
    """The peak in the last of some motions, with time to come to rest after each."""
    step = min(part.dt for part in parts)
    accel = [np.r_[0, part.resampled(step).accel, np.zeros(round(12 / step))] for part in parts]
    whole = jm.GroundMotion(np.concatenate(accel), step)
    drift = opensees.history(building(p_delta=True), whole, substeps=2).drift_ratio
    return np.abs(drift[-2 * len(accel[-1]) :]).max()


@needs_opensees
def test_capacities_agree_with_opensees(incremental, natural):
    capacity = incremental.capacity([0.015, np.inf])[0]
    for record in (2, 4):
        first, last = (SUITE[record].scaled(x / natural[record]) for x in capacity[record])
        assert drift_in_opensees(first) == pytest.approx(0.015, rel=0.02)
        falls = [collapses(last.scaled(x), building(p_delta=True)) for x in (0.98, 1.02)]
        assert falls == [False, True]


def test_brackets_are_tight_and_their_moments_are_the_fragility(incremental):
    lower, upper, estimate = incremental.bracket([0.0005, 0.01, np.inf])
    assert np.all((lower <= estimate) & (estimate <= upper) & (upper <= 1.01 * lower))
    model = incremental.fragility([0.0005, 0.01, np.inf], ["none", "a", "b", "collapse"])
    np.testing.assert_allclose(model.median, stats.gmean(estimate[0]), rtol=1e-5)
    np.testing.assert_allclose(model.dispersion, np.log(stats.gstd(estimate[0])), rtol=1e-3)
    assert (model.im_name, model.unit) == (f"SA({PERIOD:.5g})", "g")
    assert (incremental.to_frame().status == "COLLAPSED").sum() == 44


def test_an_elastic_limit_is_met_in_proportion(incremental):
    (drift,) = jm.stripe_analysis(building(), SUITE, [0.05]).drift[0]
    np.testing.assert_allclose(
        incremental.capacity([0.002])[0, :, 0], 0.05 * 0.002 / drift, rtol=1e-3
    )


def test_stripes_are_fitted_as_by_statsmodels(stripes):
    model = stripes.fragility([0.015, np.inf])
    for state, limit in enumerate([0.015, np.inf]):
        reached = (stripes.drift[0] >= limit).ravel()
        design = sm.add_constant(np.log(stripes.sa_g).repeat(44))
        intercept, slope = sm.Probit(reached, design).fit(disp=0).params
        assert model.median[state] == pytest.approx(np.exp(-intercept / slope), rel=1e-4)
        assert model.dispersion[state] == pytest.approx(1 / slope, rel=1e-4)


def test_a_cloud_is_its_regression_and_its_collapses(natural):
    cloud = jm.cloud_analysis(building(), SUITE, [1, 2.5])
    sa_g, drift = np.outer([1, 2.5], natural).ravel(), cloud.drift.ravel()
    stands = np.isfinite(drift)
    line = sm.OLS(np.log(drift[stands]), sm.add_constant(np.log(sa_g[stands]))).fit()
    falls = sm.Probit(~stands, sm.add_constant(np.log(sa_g))).fit(disp=0)
    at = sm.add_constant(np.log([0.5, 1.0, 2.0]))
    below = stats.norm.cdf(np.log(0.03), line.predict(at), np.sqrt(line.scale))
    expected = 1 - (1 - falls.predict(at)) * below
    table, closest = (cloud.fragility([0.03], tabulated=each) for each in (True, False))
    np.testing.assert_allclose(table.exceedance([0.5, 1, 2])[:, 0], expected, atol=2e-3)
    np.testing.assert_allclose(closest.exceedance([0.5, 1, 2])[:, 0], expected, atol=0.03)
    assert 5 < np.sum(~stands) < 60 and cloud.plot().axes


@needs_opensees
def test_an_aftershock_meets_the_building_that_its_mainshock_left(natural, stripes):
    sequences = jm.aftershock_analysis(building(), SUITE, [0, 0.8, 1.2, 1.8], [0, 0.5, 1.2, 1.8])
    np.testing.assert_allclose(
        sequences.drift[0, 0, 1], np.roll(stripes.drift[0, 1], -22), rtol=1e-4
    )
    np.testing.assert_allclose(sequences.drift[0, 1, 0], stripes.drift[0, 2], rtol=1e-4)
    shocks = SUITE[2].scaled(0.8 / natural[2]), SUITE[24].scaled(0.5 / natural[24])
    damaged = sequences.aftershock_drift[0, 1, 1, 2]
    assert damaged == pytest.approx(drift_in_opensees(*shocks), rel=0.02)
    assert damaged != pytest.approx(stripes.drift[0, 1, 24], rel=0.1)
    grid = np.stack(np.meshgrid(sequences.mainshock_g, sequences.aftershock_g, indexing="ij"), -1)
    error = sequences.fragility().exceedance(grid) - sequences.probability()
    # Within the standard error of a share of 44.
    assert np.sqrt(np.mean(error**2)) < 0.5 / np.sqrt(44) and sequences.plot().axes


def test_p_delta_is_on_unless_turned_off(stripes):
    assert stripes.trials.batches[0].p_delta and stripes.plot().axes
    assert not prepare(building(p_delta=True), SUITE, p_delta=False).batches[0].p_delta


def test_a_list_or_a_scatter_is_a_sample_at_one_period(stripes):
    listed = jm.stripe_analysis([building(2.0), building(), building(0.5)], SUITE, [0.8])
    assert listed.period == pytest.approx(PERIOD)
    np.testing.assert_allclose(listed.drift[1], stripes.drift[0, 2:3], rtol=1e-4)
    scatter = jm.Scatter(2000, by_storey=True, stiffness=0.2, yield_displacement=0.1, damping=0.3)
    drawn = scatter.draw(building())
    logs = np.log(
        np.c_[
            drawn.stiffness / STIFFNESS, drawn.law.yield_displacement / 0.018, drawn.damping / 0.05
        ]
    )
    np.testing.assert_allclose(logs.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(logs.std(0), [0.2] * 5 + [0.1] * 5 + [0.3], rtol=0.01)
    assert np.abs(np.corrcoef(logs.T) - np.eye(11)).max() < 0.1
    few = jm.stripe_analysis(building(), SUITE, [0.8], scatter=jm.Scatter(3, mass=0.3))
    assert few.period == PERIOD and few.drift.shape == (3, 1, 44)


def test_the_annual_rate_and_its_gradient(incremental):
    """One test, so that one process compiles the adjoint."""
    sa_g = np.geomspace(0.01, 30, 12)
    model = incremental.fragility([0.015, np.inf])
    closed = 1e-4 * model.median**-3.0 * np.exp((3 * model.dispersion) ** 2 / 2)
    np.testing.assert_allclose(jf.annual_rate(model, sa_g, 1e-4 * sa_g**-3), closed, rtol=1e-4)

    def log_rate(factors, analyse=jm.incremental_analysis, **options):
        """Mass and stiffness grow together, which changes nothing, and then stiffness alone."""
        varied = replace(building(factors[0] * factors[1]), mass=2e5 * factors[0] * np.ones(5))
        fitted = analyse(varied, SUITE, period=PERIOD, **options).fragility([0.015])
        return jax.numpy.log(jf.annual_rate(fitted, sa_g, 1e-4 * sa_g**-3)[0])

    scatter = jm.Scatter(4, stiffness=0.15)
    rerun = float(log_rate([1, 1.05], scatter=scatter) - log_rate([1, 0.95], scatter=scatter)) / 0.1
    slopes = jax.grad(log_rate)(np.ones(2), scatter=scatter)
    assert rerun < -1 and slopes[1] == pytest.approx(rerun, rel=0.1) and abs(slopes[0]) < 0.02
    options = {"analyse": jm.stripe_analysis, "sa_g": np.geomspace(0.3, 2, 10), "scatter": scatter}
    value, counted = jax.value_and_grad(log_rate)(np.ones(2), **options)
    assert value == pytest.approx(float(log_rate([1, 1], **options)), abs=1e-3)
    assert counted[1] == pytest.approx(rerun, rel=0.1)


@pytest.mark.slow
def test_the_example_of_which_storey_to_strengthen(capsys, monkeypatch):
    printed = example("which_storey_to_strengthen", "2", capsys, monkeypatch)
    reruns = [float(x) for x in re.findall(r"(\S+)% by a rerun", printed)]
    assert f"Strengthen storey {np.argmin(reruns) + 1}" in printed


def test_sobol_indices_of_ishigamis_function():
    def ishigami(a, b, c):
        return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)

    inputs = {"a": (-np.pi, np.pi), "b": stats.uniform(-np.pi, 2 * np.pi), "c": (-np.pi, np.pi)}
    found = jm.sobol_indices(ishigami, inputs, 4096)
    np.testing.assert_allclose(found["first"], [0.3139, 0.4424, 0], atol=0.01)
    np.testing.assert_allclose(found["total"], [0.5576, 0.4424, 0.2437], atol=0.01)
    assert np.all((found["total, low"] < found["total"]) & (found["total"] < found["total, high"]))
    assert found.equals(jm.sobol_indices(ishigami, inputs, 4096))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: jm.stripe_analysis(building(), SUITE, [1, 0.5]), "sa_g must rise"),
        (lambda _: jm.stripe_analysis(building(), [SUITE[0].scaled(0)], [1]), "all zeros"),
        (lambda _: jm.stripe_analysis(building(0.01), SUITE, [1]), "P-delta topples"),
        (lambda _: jm.incremental_analysis(building(), SUITE, step=0.1), "step must be"),
        (lambda _: jm.Scatter(5, strength=0.2).draw(building()), "no strength.*yield_displacement"),
        (lambda _: jm.Scatter(5, mass=20), "log standard deviation"),
        (lambda _: jm.aftershock_analysis(building(), SUITE, [1], [1], SUITE[:3]), "3 aftershocks"),
        (lambda _: jm.sobol_indices(np.add, {"a": (0, 1), "b": (0, 1)}, 100), "power of two"),
        (lambda stripes: stripes.fragility([0.001, 0.02]), "too many runs reach.*0.001.*lower"),
        (
            lambda _: jm.stripe_analysis(building(), SUITE, [0.2]).fragility(),
            "too few runs collapse",
        ),
        (lambda _: jm.cloud_analysis(building(), SUITE, 0.4).fragility([0.1]), "no run collapses"),
        (lambda stripes: stripes.fragility([1, 2]), "2% is 0.02"),
        (lambda stripes: stripes.fragility([0.02, 0.01]), "rising"),
    ],
)
def test_bad_input_names_its_cause(call, cause, stripes):
    with pytest.raises(ValueError, match=cause):
        call(stripes)


def test_a_building_with_no_drift_limit_still_topples(stripes):
    free = jm.stripe_analysis(building(collapse_drift_ratio=np.inf), SUITE, stripes.sa_g)
    assert free.fragility().median == pytest.approx(stripes.fragility().median, rel=0.03)


def test_runs_that_fail_are_left_out_and_reported(stripes):
    drift = stripes.drift.copy()
    drift[0, 3, :3] = np.nan
    with pytest.warns(UserWarning, match="3 of 264 runs did not converge"):
        assert replace(stripes, drift=drift).observations().count.sum() == 261
    drift[0, 4] = np.nan
    with pytest.raises(ValueError, match="too many"):
        replace(stripes, drift=drift).fragility()


def example(name, argument, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(argument)])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    return capsys.readouterr().out


def test_the_example_of_a_folder_of_records(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in (2, 4, int(np.argmax([each.samples for each in SUITE]))):
        SUITE[index].to_frame().to_csv(f"record{index}.csv", index=False)
    printed = example("collapse_fragility_from_records", tmp_path, capsys, monkeypatch)
    assert (
        "3 records" in printed and (tmp_path / "incremental_analysis.png").stat().st_size > 10_000
    )


def test_the_example_of_ambient_vibration(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = example("ambient_vibration_to_openquake", 20, capsys, monkeypatch)
    before, after = (
        np.array(x.split(), float) for x in re.findall(r"\[([\d. ]+)\] (?:bef|aft)", printed)
    )
    model = jf.read_fragility("fragility.xml")["four_storeys"]
    assert np.all(after < before) and model.im_name == "PGA"
    np.testing.assert_allclose(np.diag(model.exceedance(after)), 0.5, atol=0.04)


@pytest.mark.slow
def test_the_example_of_a_portfolio(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "12"])
    found = runpy.run_path(str(ROOT / "examples" / "portfolio_risk.py"))
    alone = replace(found["stripes"], drift=found["stripes"].drift[7:8]).fragility()
    assert found["rates"][7] == pytest.approx(
        jf.annual_rate(alone, found["sa_g"], found["hazard"])[0], rel=1e-2
    )
    drift = found["stripes"].drift.copy()
    drift[3] = 0.01
    with pytest.warns(jf.FitWarning, match="1 of 12 buildings have NaN"):
        medians = replace(found["stripes"], drift=drift).each_building(
            lambda x: x.fragility().median
        )
    assert np.flatnonzero(np.isnan(medians)).tolist() == [3]
