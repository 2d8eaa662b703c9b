import importlib.util

import numpy as np
import pandas as pd
import pytest

import ffe
import jaxmlper as jm
from ffe.cli import main
from ffe.plan import Plan, Sequences
from ffe.tables import to_tables
from tests.fire.meshes import BACKENDS, analysed

PORTAL = """
[frame]
bay_widths = [5]
storey_heights = [3.5]
columns = "H"
beams = "H"
line_load = 40e3
[sections.H]
depth = 0.25
web_thickness = 0.008
flange_width = 0.15
flange_thickness = 0.012
[fire]
model = "paper"
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def test_run_writes_a_study_and_never_overwrites_it_silently(tmp_path, capsys):
    (tmp_path / "frame.toml").write_text(PORTAL)
    command = ["run", "frame.toml", "--sa-g", "0", "--fire-load", "0", "3000", "--samples", "3"]
    assert main(command) == 0
    assert sorted(path.name for path in tmp_path.glob("output/*")) == [
        "runs.csv",
        "study.npz",
        "surface.csv",
    ]
    assert pd.read_csv("output/surface.csv").p_complete.tolist() == [0, 1]
    critical = ffe.load_study("output/study.npz").outcomes.critical_temperature[0]
    np.testing.assert_allclose(
        pd.read_csv("output/runs.csv").complete_at_celsius, critical, rtol=1e-6
    )
    assert main(command) == 1 and "exists" in capsys.readouterr().err


def test_without_opensees_only_that_backend_gives_the_install_command(
    tmp_path, monkeypatch, capsys
):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if "opensees" in name else find(name, *rest),
    )
    (tmp_path / "frame.toml").write_text(PORTAL)
    command = ["run", "frame.toml", "--sa-g", "0", "--fire-load", "0", "--samples", "1"]
    assert main([*command, "--out", "native"]) == 0
    assert main([*command, "--backend", "opensees"]) == 1
    assert "pip install openseespy" in capsys.readouterr().err
    assert main(["fit", "example", "--family", "gumbel"]) == main(["synthesize", "example"]) == 0
    assert all(
        (tmp_path / f"output/figure{number}.png").stat().st_size > 20_000 for number in range(8, 13)
    )
    cells = pd.read_csv("output/synthesis.csv")
    np.testing.assert_allclose(cells.given, ffe.example_study().probability.ravel(), atol=1e-6)
    rmse = np.sqrt(np.mean((cells.trees - cells.given) ** 2))
    assert pd.read_csv("output/scores.csv").rmse[0] == pytest.approx(rmse, rel=1e-3)


def test_naming_a_studys_own_fire_model_keeps_its_protection():
    fire = ffe.ParametricFire(protection=ffe.Protection(0.012))
    study = ffe.example_study().with_fire(fire)
    study.save("coated.npz")
    assert main(["fit", "coated.npz", "--fire", "parametric"]) == 0
    found = pd.read_csv("output/fit.csv").probability
    np.testing.assert_allclose(found, study.probability.ravel(), atol=1e-6)


def test_a_shuffled_european_table_gives_the_studys_fit():
    study = ffe.example_study()
    study.to_frame().sample(frac=1, random_state=0).to_csv(
        "cells.csv", sep=";", decimal=",", index=False
    )
    assert main(["fit", "cells.csv", "--family", "gumbel"]) == 0
    expected = study.fit(family="gumbel").parameters["median1"].item()
    assert pd.read_csv("output/parameters.csv").median1[0] == pytest.approx(expected, rel=1e-4)


def test_two_curves_give_a_surface(tmp_path):
    (tmp_path / "fire.csv").write_text("intensity,probability\n0,0\n500,0.2\n900,0.7\n")
    assert main(["synthesize", "--first", "3.63", "0.344", "--second", "fire.csv"]) == 0
    cells = pd.read_csv("output/synthesis.csv")
    assert cells.trees[cells.im1 == 0].tolist() == [0, 0.2, 0.7]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,0,0\n0,1,50\n", "line 3: p must be a probability"),
        ("0,0,0\n0,1,n/a\n", "line 3"),
        ("0,0,0\n0,1,\n", "line 3: p is empty"),
        ("0,0,0\n0,0,0.1\n", "line 3: an earlier row"),
        ("0,0,0\n0,1,0.1\n1,0,0.2\n", "no row has x 1 and y 1"),
    ],
)
def test_bad_tables_name_their_fault(tmp_path, capsys, rows, cause):
    (tmp_path / "cells.csv").write_text("x,y,p\n" + rows)
    assert main(["fit", "cells.csv", "--columns", "x", "y", "p"]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "output").exists()


def test_the_shipped_study_is_that_of_the_shipped_file():
    study = ffe.example_study()
    settings = ffe.read_settings(ffe.__path__[0] + "/data/example.toml")
    plan = Plan(**settings, backend="jax")
    assert to_tables(plan) == to_tables(study.plan)
    assert np.count_nonzero(study.sa_g) >= 10 and study.sample_counts.min() >= 200
    assert study.failed_runs < 0.01 * study.sample_counts.sum()


@pytest.mark.parametrize("backend", BACKENDS)
def test_runs_of_the_shipped_study_come_out_the_same_today(backend):
    study = ffe.example_study()
    sequences = Sequences(study.plan, jm.far_field())
    for sa, sample in [(0, 0), (2, 13)]:
        outcome, _ = analysed(
            backend, sequences.realisation(study.samples, sa, sample)._replace(sharp=True)
        )
        assert outcome.peak_drift == pytest.approx(study.outcomes.peak_drift[sa, sample], rel=5e-3)
        assert outcome.temperature == pytest.approx(study.outcomes.temperature[sa, sample], abs=2)
        # OpenSees moves this by a quarter if its massless accelerations outlive the earthquake.
        assert outcome.residual_drift == pytest.approx(
            study.outcomes.residual_drift[sa, sample], rel=0.02
        )
