import numpy as np
import pytest
from sklearn import metrics

import jaxfrag as jf
from benchmarks.surveys import simulated
from jaxfrag.folds import held_out_counts
from tests.fragility.samples import TRUTH, survey

BASELINES = ["base rate", "direct transfer", "target only", "generic prior"]


def test_binary_scores_are_scikit_learns():
    model, count = jf.LognormalFragility(0.3, 0.7), np.random.default_rng(0).integers(1, 4, 200)
    observed = survey(200, truth=model, count=count)
    scores, y, p = jf.score(model, observed), observed.state, model.exceedance(observed.im)[:, 0]
    peers = {"log_loss": metrics.log_loss, "brier": metrics.brier_score_loss}
    for name, peer in (peers | {"auc": metrics.roc_auc_score}).items():
        assert getattr(scores, name) == pytest.approx(peer(y, p, sample_weight=count))
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = getattr(metrics, f"{name}_score")(y, p > 0.5, sample_weight=count)
        assert getattr(scores, name) == pytest.approx(expected)
    expected = metrics.confusion_matrix(y, p > 0.5, sample_weight=count)
    np.testing.assert_array_equal(scores.confusion, expected)
    assert 0.05 < np.diff(scores.auc_interval) < 0.12
    assert scores.auc_interval[0] < scores.auc < scores.auc_interval[1]


def test_ordinal_scores_and_the_truths_calibration():
    observed = survey(20_000)
    scores, p = jf.score(TRUTH, observed), TRUTH.state_probabilities(observed.im)
    assert scores.log_loss == pytest.approx(metrics.log_loss(observed.state, p))
    f1 = metrics.f1_score(observed.state, p.argmax(1), labels=[1, 2], average="macro")
    assert scores.f1 == pytest.approx(f1)
    np.testing.assert_allclose(scores.calibration.observed, scores.calibration.predicted, atol=0.03)


@pytest.mark.parametrize("groups", [None, 3, 12])
def test_folds_share_out_every_structure_once(groups):
    random = np.random.default_rng(0)
    group = groups and random.integers(groups, size=60)
    observed = survey(60, count=random.integers(1, 9, 60), group=group)
    held = held_out_counts(observed)
    np.testing.assert_array_equal(held.sum(0), observed.count)
    if groups == 12:
        assert all(held[:, group == label].any(1).sum() == 1 for label in range(12))
    else:
        assert np.ptp(held @ np.eye(3)[observed.state], axis=0).max() <= 1


def test_compare_holds_the_baselines_and_shows_no_method_its_test_rows():
    observed, seen = survey(100, group=np.arange(100) % 10), []

    def spy(train):
        seen.append(set(train.group))
        return TRUTH

    table = jf.compare(observed, TRUTH, methods={"spy": spy, "tuned": "fine_tune"})
    assert list(table.to_frame().index) == [*BASELINES, "spy", "tuned"]
    assert sorted(x for groups in seen for x in set(observed.group) - groups) == list("0123456789")
    assert table["spy"].log_loss == pytest.approx(jf.score(TRUTH, observed).log_loss)
    assert table["base rate"].auc == 0.5 and table["tuned"].log_loss < table["base rate"].log_loss


def test_the_auc_ranks_across_towns_of_one_intensity_each():
    im, random = np.repeat([0.08, 0.15, 0.3, 0.5, 0.9], 20), np.random.default_rng(0)
    observed = simulated(TRUTH, im, random, group=im)
    table = jf.compare(observed, TRUTH, methods=[])
    assert table["target only"].auc == pytest.approx(jf.score(TRUTH, observed).auc)


def test_noise_has_no_skill():
    aucs = []
    for seed in range(6):
        noise = jf.Observations(
            survey(100, seed).im, np.random.default_rng(seed).integers(3, size=100)
        )
        aucs.append(jf.compare(noise, [TRUTH, survey(40, 9)]).to_frame().auc)
    assert {"transfer", "fine_tune", "fuse", "reweight_source"} < set(aucs[0].index)
    assert np.abs(np.mean(aucs, 0) - 0.5).max() < 0.06


def test_learning_curves_fall_and_a_source_helps_most_at_first():
    curve = jf.learning_curve(survey(600), TRUTH, sizes=[8, 100], methods=["transfer"])
    loss = curve.to_frame().log_loss
    gains = loss["target only"] - loss["transfer"]
    assert loss["target only", 8] > loss["target only", 100] and gains[8] > abs(gains[100])
    assert len(curve.plot().axes[0].lines) == 5
    with pytest.raises(ValueError, match="sizes must be from 1 to 480"):
        jf.learning_curve(survey(600), sizes=[500])
