import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import jaxmlper as jm
from jaxmlper.cli import main
from tests.samples import irregular, strong_motion

BUILDING = ["--storeys", "3", "--frequency", "2"]


@pytest.fixture(autouse=True)
def record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    strong_motion().to_frame().to_csv("quake.csv", index=False)


def test_one_run_writes_its_histories(tmp_path):
    law = ["--yield-displacement", "0.005", "--hardening", "0.1"]
    assert main(["simulate", "quake.csv", *BUILDING, *law]) == 0
    building = jm.ShearBuilding.uniform(3, 2.0, law=jm.Bilinear(0.005, 0.1))
    expected = jm.simulate(building, strong_motion())
    history, storeys = (pd.read_csv(f"output/{name}.csv") for name in ("history", "storeys"))
    np.testing.assert_allclose(history["floor 3 accel (m/s2)"], expected.roof_accel, atol=1e-3)
    np.testing.assert_allclose(storeys["peak drift ratio"], expected.peak_drift_ratio, rtol=1e-4)
    assert plt.imread("output/response.png").std() > 0.05
    assert len(list((tmp_path / "output").iterdir())) == 4


def test_a_suite_reports_collapses():
    storeys = ["--mass", "1e5", "--stiffness", "2e7", "1e7", "--collapse-drift-ratio", "0.04"]
    assert main(["simulate", "--suite", "far-field", *storeys]) == 0
    runs = pd.read_csv("output/runs.csv")
    assert set(runs.status) == {"OK", "COLLAPSED"}
    assert ((runs["peak drift ratio"] >= 0.04) == (runs.status == "COLLAPSED")).all()


def test_spectrum_keeps_a_name_like_a_formula_as_text(tmp_path):
    (tmp_path / "quake.csv").rename("=cmd$_$.csv")
    assert (
        main(["spectrum", "=cmd$_$.csv", "--periods", "0.5", "1", "--damping", "0.02", "0.05"]) == 0
    )
    table = pd.read_csv("output/spectrum.csv")
    assert set(table.motion) == {"'=cmd$_$"}
    expected = jm.response_spectrum(strong_motion(), [0.5, 1.0]).psa
    np.testing.assert_allclose(table["psa (m/s2)"][2:], expected, rtol=1e-5)


def test_results_are_replaced_only_on_request(capsys):
    command = ["spectrum", "quake.csv", "--periods"]
    assert main([*command, "1"]) == 0
    assert main([*command, "2"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert pd.read_csv("output/spectrum.csv")["period (s)"].item() == 1
    assert main([*command, "2", "--overwrite"]) == 0
    assert pd.read_csv("output/spectrum.csv")["period (s)"].item() == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.AT2", *BUILDING], "missing.AT2"),
        (BUILDING, "give record files"),
        (["quake.csv"], "--storeys and --frequency"),
        (["quake.csv", *BUILDING, "--hardening", "0.1"], "--yield-displacement"),
        (["quake.csv", *BUILDING, "--damping", "5"], "5% is 0.05"),
        (["quake.csv", "--mass", "1", "1", "--stiffness", "1", "1", "1"], "one value, or 3"),
    ],
)
def test_bad_input_is_one_line(arguments, message, capsys):
    assert main(["simulate", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_plots_show_the_results():
    run = jm.simulate(irregular(0), strong_motion(), output="full")
    history, profile, loop = (axes.lines[0] for axes in run.plot().axes)
    np.testing.assert_array_equal(history.get_ydata(), run.roof_accel)
    np.testing.assert_allclose(profile.get_xdata()[::2], 100 * run.peak_drift_ratio)
    assert np.abs(loop.get_xdata()).max() == pytest.approx(
        100 * float(run.peak_drift_ratio.max()), rel=0.01
    )
    np.testing.assert_array_equal(
        strong_motion().plot().axes[0].lines[0].get_ydata(), strong_motion().accel
    )
    plt.close("all")


def test_a_spectrums_curves_follow_its_damping_on_any_axis():
    spectrum = jm.response_spectrum(strong_motion(), np.array([[0.5], [1], [2]]), [0.02, 0.05])
    lines = spectrum.plot().axes[0].lines
    assert [line.get_label()[-10:] for line in lines] == ["2% damping", "5% damping"]
    np.testing.assert_allclose(lines[1].get_ydata(), spectrum.psa[:, 1] / 9.80665, rtol=1e-6)
    plt.close("all")
