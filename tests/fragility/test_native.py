import json
from pathlib import Path

import numpy as np
import pytest

import jaxfrag as jf
from benchmarks.surveys import simulated

STORED = Path(__file__).parent / "stored"
ASKED = {"im": [0.1, 0.4, 0.4], "group": ["a", "b", "new"], "covariates": {"age": 30.0}}


def test_a_posterior_comes_back_whole(tmp_path):
    truth, random = jf.LognormalFragility([0.25, 0.55], 0.7), np.random.default_rng(0)
    observed = simulated(truth, random.lognormal(-1, 1, 40), random, group=["a", "=b"] * 20)
    model = jf.transfer(observed, {"<published>": truth})
    jf.write_fragility({"x": model, "merged": model.merge_states([0, 1, 1])}, tmp_path / "m.json")
    back = jf.read_fragility(tmp_path / "m.json")["x"]
    assert repr(back) == repr(model) and back.trust == model.trust
    np.testing.assert_array_equal(back.interval(0.3, group="=b"), model.interval(0.3, group="=b"))


@pytest.mark.parametrize("version", [1])
def test_stored_files_open_with_the_answers_they_were_written_with(version, tmp_path):
    models = jf.read_fragility(STORED / f"version-{version}.json")
    answers = json.loads((STORED / f"version-{version}-answers.json").read_text())
    assert list(models) == list(answers)
    jf.write_fragility(models, tmp_path / "again.json")
    for name, model in jf.read_fragility(tmp_path / "again.json").items():
        asked = ASKED | ({"im": np.c_[ASKED["im"], ASKED["im"]]} if model.hazards == 2 else {})
        found = [
            model.exceedance(**asked),
            *(model.interval(**asked) if model.has_interval else ()),
        ]
        np.testing.assert_allclose(found, answers[name], rtol=1e-7)
        assert type(model).__name__ in repr(model)


def test_edited_newer_and_unstorable_models_are_refused(tmp_path):
    path = tmp_path / "m.json"
    jf.write_fragility(jf.LognormalFragility(0.25, 0.7), path)
    text = path.read_text()
    with pytest.raises(ValueError, match="function cannot be stored"):
        jf.write_fragility(jf.LogisticFragility({"f": lambda im, _: im}, [1], 0), path)
    assert path.read_text() == text
    path.write_text(json.dumps(json.loads(text), indent=2))
    assert jf.read_fragility(path)["m"].median == 0.25
    for old, new, message in [("0.25", "-0.25", "checksum"), ('ion": 1', 'ion": 99', "version 99")]:
        path.write_text(text.replace(old, new))
        with pytest.raises(ValueError, match=message):
            jf.read_fragility(path)
