"""Earlier results outlive a command that fails, and the command resumes to the same results."""

import errno
import os
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfrag as jf
import jaxmlper as jm
from _jaxquake import output, pieces
from benchmarks.surveys import simulated
from jaxfrag.cli import main as jaxfrag
from jaxmlper.cli import main as jaxmlper
from tests.commands.interrupting import interrupt_and_resume
from tests.samples import strong_motion


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, dpi: path.touch())


def claim(overwrite=True):
    options = Namespace(out=Path("output"), overwrite=overwrite, command="test")
    return output.claimed(options, ["a.csv", "b.txt"], [])


def test_a_full_disk_replaces_nothing():
    def no_room(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with claim() as results:
        results.write({"a.csv": pd.DataFrame({"x": [1]})})
    with pytest.raises(OSError, match="cannot write output: No space"), claim() as results:
        results.write({"a.csv": pd.DataFrame({"x": [2]}), "b.txt": no_room})
    assert [path.read_text() for path in Path("output").iterdir()] == ["x\n1\n"]


def test_a_second_command_is_kept_out_of_the_folder():
    with claim(), pytest.raises(ValueError, match="another process is writing"), claim():
        pass


def test_pieces_serve_only_the_same_work(tmp_path):
    (source := tmp_path / "input.csv").write_text("1")

    def found(value):
        return pieces.Pieces(tmp_path, [source]).kept("part", lambda: {"x": value})["x"]

    assert [found(1), found(2)] == [1, 1]
    source.write_text("2")
    assert found(3) == 3
    (piece,) = tmp_path.glob("*.npz")
    piece.write_bytes(piece.read_bytes()[:50])
    assert found(4) == 4
    source.unlink()
    os.mkfifo(source)
    assert [found(5), found(6)] == [5, 6]


@pytest.fixture
def motions():
    found = [strong_motion().scaled(factor) for factor in (1, 2, 0.5)]
    for name, motion in zip("abc", found, strict=True):
        motion.to_frame().to_csv(f"{name}.csv", index=False)
    return found


def test_simulate(motions, monkeypatch):
    monkeypatch.setattr("jaxmlper.cli.simulate._RUNS_AT_ONCE", 2)
    line = "simulate a.csv b.csv c.csv --storeys 2 --frequency 1 2 3"
    interrupt_and_resume(jaxmlper, line, monkeypatch)
    expected = jm.simulate(jm.ShearBuilding.uniform(2, [1.0, 2, 3]), motions, output="peaks")
    table = pd.read_csv("output/storeys.csv")
    assert "".join(table.motion[::2]) == "abc" * 3
    drifts = expected.peak_drift_ratio.ravel()
    np.testing.assert_allclose(table["peak drift ratio"], drifts, rtol=1e-4)


def test_predict(motions, monkeypatch):
    monkeypatch.setattr("jaxmlper.cli.predict._MOTIONS_AT_ONCE", 2)
    noise = jm.GroundMotion(1e-4 * np.random.default_rng(0).normal(size=6000), 0.01)
    roof = jm.GroundMotion(jm.simulate(jm.ShearBuilding.uniform(3, 2.5), noise).roof_accel, 0.01)
    roof.to_frame().to_csv("roof.csv", index=False)
    interrupt_and_resume(jaxmlper, "predict roof.csv a.csv b.csv c.csv --storeys 3", monkeypatch)
    expected = jm.predict(jm.read_record("roof.csv"), motions, storeys=3).to_frame()
    expected = expected.drop(columns="building").assign(motion=list("abc"))
    found = pd.read_csv("output/peaks.csv")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-3)


def test_compare(monkeypatch):
    random, truth = np.random.default_rng(0), jf.LognormalFragility([0.25, 0.55], 0.7)
    observed = simulated(truth, random.lognormal(-1.2, 0.7, 60), random)
    observed.to_frame().to_csv("survey.csv", index=False)
    interrupt_and_resume(jaxfrag, "compare survey.csv --im im --state state", monkeypatch)
    expected = jf.compare(observed).to_frame()
    np.testing.assert_allclose(pd.read_csv("output/scores.csv", index_col=0), expected, rtol=1e-5)
