"""The paper's four methods."""

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import jaxfrag as jf
from benchmarks.surveys import simulated
from jaxfrag.adapt import selection
from jaxfrag.adapt.similarity import Sample, mmd_squared
from tests.fragility.samples import TRUTH, survey

SOURCE = jf.LognormalFragility([0.45, 0.8], 0.5)
IM = np.array([0.15, 0.3, 0.6])


def exact(truths, each, **columns):
    """`each` structures of every truth, in exactly its shares, with the truths as groups."""
    im = np.geomspace(0.08, 1.2, 8)
    count = [each / 8 * truth.state_probabilities(im, **columns) for truth in truths]
    group = np.repeat(range(len(truths)), 24) if len(truths) > 1 else None
    im, state = np.tile(im.repeat(3), len(truths)), [0, 1, 2] * 8 * len(truths)
    return jf.Observations(im, state, count=np.ravel(count), group=group)


@pytest.mark.parametrize(
    "method",
    [
        lambda rows: jf.reweight_source(survey(100, 1, SOURCE), rows),
        lambda rows: jf.reweight_source(survey(100, 1, SOURCE), rows, class_weights="balanced"),
        lambda rows: jf.fine_tune(SOURCE, rows),
        lambda rows: jf.fine_tune(SOURCE, rows, class_weights="balanced", penalty=2),
        lambda rows: jf.fit_hierarchical(SOURCE, rows),
        lambda rows: jf.fuse([SOURCE, jf.LognormalFragility([0.1, 0.2], 0.9)], rows),
    ],
)
def test_each_method_recovers_a_truth_that_its_source_misses(method):
    model = method(exact([TRUTH], 2000))
    np.testing.assert_allclose(model.exceedance(IM), TRUTH.exceedance(IM), atol=0.015)
    lower, upper = model.interval(IM)
    assert np.all((lower < model.exceedance(IM)) & (model.exceedance(IM) < upper))


def test_mmd_is_the_textbooks():
    x, y = np.split(np.random.default_rng(0).normal(size=(50, 2)), [30])
    within = [(rbf_kernel(z, gamma=0.5).sum() - len(z)) / len(z) / (len(z) - 1) for z in (x, y)]
    expected = sum(within) - 2 * rbf_kernel(x, y, gamma=0.5).mean()
    first, second = (Sample(z, np.ones(len(z)), np.ones(len(z))) for z in (x, y))
    assert mmd_squared(first, second, 1.0) == pytest.approx(expected)
    counted, repeated = first._replace(count=np.full(30, 2.0)), first.take(np.r_[:30, :30])
    assert mmd_squared(counted, second, 1.0) == pytest.approx(mmd_squared(repeated, second, 1.0))


def test_the_density_ratio_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(121, 2)) + np.r_[np.zeros(81), np.ones(40)][:, None]
    source, target = (Sample(z, np.ones(len(z)), np.ones(len(z))) for z in np.split(x, [81]))
    peer = LogisticRegression(class_weight={0: 40 / 81, 1: 1}, tol=1e-9)
    ratio = np.exp(peer.fit(x, np.arange(121) > 80).decision_function(source.points))
    expected = np.clip(ratio / np.median(ratio), 1 / 4, 4)
    np.testing.assert_allclose(selection.density_ratio(source, target, 4), expected, rtol=0.01)


def test_the_funnel_its_switches_and_its_safeguard():
    source, observed = survey(100, 1), survey(28)
    model = jf.reweight_source(source, observed)
    total, similar, consistent = model.funnel.values()
    assert total == 100 and 60 <= similar <= 62 and 18 < consistent < similar
    assert np.count_nonzero(model.weights) == consistent == pytest.approx(model.weights.sum())
    off = {"similarity": False, "density_ratio": False, "label_filter": False}
    assert np.all(jf.reweight_source(source, observed, **off).weights == 1)
    reversed_labels = jf.Observations(source.im, 2 - np.searchsorted([0.2, 0.5], source.im))
    guarded = jf.reweight_source(reversed_labels, observed, similarity=False, margin=0.4)
    assert guarded.funnel["consistent"] == 100 and "skipped" in guarded.notes[0]
    assert np.diff(guarded.exceedance(IM), axis=0).min() >= 0


def test_a_sources_balance_and_the_filter_do_not_bias_probabilities():
    rare = jf.LognormalFragility([0.8, 1.6], 0.7)
    source, observed = exact([TRUTH], 2000), exact([rare], 200)
    model = jf.reweight_source(source, observed, label_filter=False)
    filtered = jf.reweight_source(source, observed)

    def damaged(each):
        return np.average(each.exceedance(observed.im)[:, 0], weights=observed.count)

    for each in (model, filtered):
        np.testing.assert_allclose(each.exceedance(IM), rare.exceedance(IM), atol=0.025)
    assert filtered.uncalibrated.coefficients["log(im)"] > 1.3 * filtered.coefficients["log(im)"]
    assert damaged(model.uncalibrated) > damaged(rare) + 0.04


def test_fine_tuning_penalties_and_bounds():
    observed = survey(40)
    stiff, free = (jf.fine_tune(SOURCE, observed, penalty=x) for x in (1e7, 1e-7))
    np.testing.assert_allclose(stiff.median, SOURCE.median, rtol=1e-4)
    np.testing.assert_allclose(free.median, jf.fit(observed).median, rtol=1e-4)
    held = jf.fine_tune(SOURCE, observed, bounds={"dispersion": (0.1, 0.3)})
    assert held.dispersion[0] == pytest.approx(0.3)
    with pytest.raises(ValueError, match="bounds names 'beta'"):
        jf.fine_tune(SOURCE, observed, bounds={"beta": (0, 1)})


def test_small_groups_are_left_one_out_or_left_out():
    observed = survey(29, group=["large"] * 20 + ["small"] * 9)
    model = jf.fine_tune(SOURCE, observed, penalty=[2, 8])
    assert (list(model.groups), model.left_out) == (["large"], ("small",))
    np.testing.assert_array_equal(model.exceedance(IM, group="small"), model.exceedance(IM))
    losses = []
    for row in range(20):
        refit = jf.fit(observed[np.delete(np.arange(20), row)], prior=SOURCE, prior_scale=2**-0.5)
        losses.append(-np.log(refit.state_probabilities(observed.im[row])[observed.state[row]]))
    table = model.cross_validation().set_index(["fit", "penalty"])
    assert table.log_loss["groups", 2] == pytest.approx(np.mean(losses), abs=1e-3)


def test_cross_validation_keeps_the_covariate_that_matters():
    age, noise = np.random.default_rng(5).normal(50, 20, (2, 128))
    truth = jf.LognormalFragility(
        TRUTH.median, 0.5, coefficients={"age": 0.03}, reference={"age": 50}
    )
    observed = survey(128, truth=truth, covariates={"age": age, "noise": noise})
    for criterion in ("log_loss", "f1"):
        model = jf.fine_tune(TRUTH, observed, criterion=criterion)
        assert model.coefficients["age"] == pytest.approx(0.03, rel=0.3)
        assert abs(model.coefficients.get("noise", 0)) < 0.006
        assert len(set(model.cross_validation().covariates)) == 4


@pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")
def test_groups_are_partly_pooled_and_exported():
    import arviz as az

    truths = [jf.LognormalFragility(TRUTH.median * scale, 0.7) for scale in (0.7, 1, 1.4, 3)]
    rows = exact(truths, 300)
    observed = rows.with_counts(np.where(rows.group == "3", 0.01, 1) * rows.count)
    model = jf.fit_hierarchical(SOURCE, observed)
    assert not model.diagnostics.faults
    for group, truth in enumerate(truths[:3]):
        np.testing.assert_allclose(model.exceedance(IM, group), truth.exceedance(IM), atol=0.035)
    assert model.typical.median[0] < model.groups["3"].median[0] < 0.7 * truths[3].median[0]
    lower, upper = model.interval(0.3, group=[1, "unseen"])
    assert (upper - lower)[1, 0] > 3 * (upper - lower)[0, 0]
    summary = az.summary(model.to_arviz(), var_names=["median 1"], round_to=4)
    np.testing.assert_allclose(summary["mean"][:3], [0.175, 0.25, 0.35], rtol=0.08)


@pytest.mark.filterwarnings("ignore:.*steps diverged")
def test_steep_curves_sample_well():
    wind, random = jf.LognormalFragility([60, 66], 0.1), np.random.default_rng(0)
    observed = simulated(wind, random.uniform(45, 75, 120), random, group=np.arange(120) % 3)
    model = jf.fit_hierarchical(wind, observed)
    assert model.diagnostics.r_hat < 1.02
    np.testing.assert_allclose(model.groups["0"].median, wind.median, rtol=0.05)


def test_poor_chains_are_reported():
    with pytest.warns(jf.FitWarning, match="sampler is unreliable"):
        model = jf.fit_hierarchical(SOURCE, survey(30), draws=20, warmup=10)
    assert "unreliable" in model.at().notes[0]


def test_fusion_finds_the_mix_and_uncrosses_it():
    sources = {
        "a": jf.LognormalFragility([0.1, 0.12], [0.3, 1.2]),
        "b": jf.LognormalFragility([0.6, 1.5], 0.9),
    }
    mix = jf.LognormalFragility(
        sources["a"].median ** 0.3 * sources["b"].median ** 0.7, 0.6**0.3 * 0.9**0.7
    )
    model = jf.fuse(sources, exact([mix], 5000), posterior=True)
    assert model.weights["a"] == pytest.approx(0.3, abs=0.06) and not model.diagnostics.faults
    assert np.abs(model.deviations["median"]).max() < 0.1
    np.testing.assert_allclose(model.exceedance(IM), model.point.exceedance(IM), atol=0.003)
    np.testing.assert_allclose(model.interval(IM), model.point.interval(IM), atol=0.006)
    assert model.state_probabilities(np.geomspace(1e-3, 50, 99)).min() > 0


def test_each_fusion_penalty_does_its_job():
    sources, observed = [SOURCE, jf.LognormalFragility([0.1, 0.2], 0.9)], survey(100)
    loose = {"size": 0.1, "sparsity": 0, "concentration": 0.1}
    even = jf.fuse(sources, observed, **loose | {"concentration": 1e4})
    assert even.weights["source 0"] == pytest.approx(0.5, abs=1e-3)
    for name in ("size", "sparsity"):
        fused = jf.fuse(sources, observed, **loose | {name: 1e4})
        assert np.abs(np.hstack(list(fused.deviations.values()))).max() < 2e-3
    weights = special.softmax(np.log([*fused.weights.values()]))
    np.testing.assert_allclose(
        fused.median, np.exp(weights @ np.log([x.median for x in sources])), 2e-3
    )
