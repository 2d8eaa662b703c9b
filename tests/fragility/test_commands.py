"""The command line and the examples. They run in this process, to share its compiled code."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfrag as jf
from benchmarks.surveys import simulated
from jaxfrag.cli import main

TRUTH = jf.LognormalFragility([0.25, 0.55], 0.7, im_name="PGA", unit="g")
COLUMNS = "survey.csv --im pga_g --state state"


@pytest.fixture
def observed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = simulated(TRUTH, random.lognormal(-1.2, 0.7, 60), random)
    rows.to_frame().rename(columns={"im": "pga_g"}).to_csv("survey.csv", index=False)
    far = jf.LognormalFragility([2, 4], 0.4, im_name="PGA", unit="g")
    jf.write_fragility({"=near": TRUTH, "far": far}, "sources.json")
    return rows


def test_fit_writes_the_python_result_and_replaces_nothing(observed, capsys):
    assert main(f"fit {COLUMNS} --export nrml".split()) == 0
    for name in ("model.json", "fragility.xml"):
        (model,) = jf.read_fragility(f"output/{name}").values()
        np.testing.assert_allclose(model.median, jf.fit(observed).median)
    curves = pd.read_csv("output/curves.csv")
    np.testing.assert_allclose(
        curves["P(state >= 2)"], model.exceedance(curves["pga (g)"])[:, 1], atol=1e-6
    )
    assert main(f"fit {COLUMNS}".split()) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(f"fit {COLUMNS} --bootstrap 50 --overwrite".split()) == 0
    assert not Path("output/fragility.xml").exists()


def test_transfer_and_compare(observed):
    assert main(f"transfer {COLUMNS} --sources sources.json".split()) == 0
    weights = pd.read_csv("output/weights.csv", index_col="source").weight
    assert weights["'=near"] > 0.8 and weights["far"] < 0.01
    expected = {
        "--sources sources.json --ids *near --method fine_tune": jf.fine_tune(TRUTH, observed),
        "--source-data survey.csv --method reweight_source": jf.reweight_source(observed, observed),
    }
    for index, (options, called) in enumerate(expected.items()):
        assert main(f"transfer {COLUMNS} {options} --out {index}".split()) == 0
        (model,) = jf.read_fragility(f"{index}/model.json").values()
        np.testing.assert_allclose(model.exceedance(0.3), called.exceedance(0.3))
    merged = "--merge-states 0 0 1 --merge-source-states 0 0 1 --export incore --out collapse"
    assert main(f"transfer {COLUMNS} --sources sources.json {merged}".split()) == 0
    (model,) = jf.read_fragility("collapse/incore.json").values()
    assert 0.5 < model.median[0] < 0.9
    assert main(f"compare {COLUMNS} --sources sources.json --methods transfer".split()) == 0
    losses = pd.read_csv("output/scores.csv", index_col="method").log_loss
    assert losses["transfer"] < losses["base rate"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("fit absent.csv --im a --state b", "absent.csv"),
        ("fit survey.csv --im pgv --state state", "pgv"),
        (f"transfer {COLUMNS} --sources sources.json --ids LF.*", "matches no model"),
        (f"transfer {COLUMNS} --sources sources.json --method fine_tune", "one source, not 2"),
        (f"transfer {COLUMNS} --sources sources.json --n-states 5", "source '=near' has 3 states"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(observed, capsys, arguments, message):
    assert main(arguments.split()) == 1
    assert message in capsys.readouterr().err and not Path("output").exists()


@pytest.mark.parametrize(
    "name",
    [
        "own_survey",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("reweight_bridge_decks", "fine_tune_coastal_houses", "fuse_bridge_models")
        ),
    ],
)
def test_examples(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "figure.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
    assert "loss" in capsys.readouterr().out
    assert (tmp_path / "figure.png").stat().st_size > 10_000
