import json
import shutil
import signal
from dataclasses import replace

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import jaxmlper as jm
from jaxmlper import mlper
from jaxmlper.cli import main
from jaxmlper.mlper.training import pixel_loss
from jaxmlper.training.run import Run
from tests.commands.interrupting import interrupt_and_resume
from tests.mlper import tiny
from tests.processes import FOUR_DEVICES, run_two_processes, start_python


def train(folder, recipe=tiny.WIDE, data=None):
    mlper.train(data or tiny.data(), folder, recipe, save_every=4, progress=False)
    return Run(folder).losses()


def failing_at(step, fail):
    data = tiny.data()
    real = data.batches
    data.batches = lambda numbers, steps: (
        fail(batch) if now == step else batch
        for now, batch in zip(steps, real(numbers, steps), strict=True)
    )
    return data


@pytest.fixture(scope="module")
def losses(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


def test_training_lowers_the_loss(losses):
    assert list(losses.index) == list(range(1, 13))
    assert list(losses["validation loss"].dropna().index) == [4, 8, 12]
    assert losses["loss"][-4:].mean() < losses["loss"][:4].mean() - 0.01


def test_a_nan_stops_training_and_the_run_resumes_exactly(losses, tmp_path):
    poisoned = failing_at(6, lambda batch: batch._replace(response=batch.response * np.nan))
    with pytest.raises(FloatingPointError, match=r"nan at step 7.*step 4 is kept"):
        train(tmp_path, data=poisoned)
    assert mlper.Predictor(tmp_path).run.last_step() == 4
    pd.testing.assert_frame_equal(train(tmp_path), losses, check_exact=True)


SCRIPT = """
import os, signal, sys, jax
from jaxmlper import mlper
from tests.mlper import tiny

data, real = tiny.data(), tiny.data().batches

def batches(numbers, steps):
    for step, batch in zip(steps, real(numbers, steps)):
        if step == 10 and jax.process_count() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        for array in jax.live_arrays():
            if array.shape == (128, 640) and len(array.devices()) > 1:
                print(array.addressable_shards[0].data.shape, flush=True)
        yield batch

data.batches = batches
mlper.train(data, sys.argv[1], tiny.WIDE, save_every=4, progress=False)
"""


def test_four_devices_are_killed_and_one_resumes_to_the_same_losses(losses, tmp_path):
    process = start_python("-c", SCRIPT, tmp_path, **FOUR_DEVICES)
    printed, errors = process.communicate()
    assert process.returncode == -signal.SIGKILL, errors
    # The layer and both of Adam's moments, at each step.
    assert set(printed.splitlines()) == {"(128, 160)"} and len(printed.splitlines()) >= 30
    assert Run(tmp_path).last_step() == 8 and len(Run(tmp_path).losses()) == 9
    found = train(tmp_path)
    np.testing.assert_allclose(found["loss"], losses["loss"], rtol=1e-4)


def test_two_processes_on_loopback_give_the_same_losses(losses, tmp_path):
    assert all("(128, 320)" in printed for printed in run_two_processes(SCRIPT, tmp_path))
    np.testing.assert_allclose(Run(tmp_path).losses()["loss"], losses["loss"], rtol=1e-4)
    assert mlper.Predictor(tmp_path).run.last_step() == 12


@pytest.fixture
def stored_run(tmp_path):
    return shutil.copytree(tiny.STORED / "run-1", tmp_path / "run")


def test_a_version_1_run_predicts_and_trains_on(stored_run):
    predictor, sample = mlper.Predictor(stored_run), tiny.data()[5]
    ambient, motion = (jm.GroundMotion(x, 0.01) for x in sample[:2])
    expected = np.load(tiny.STORED / "run-1-prediction.npy")
    np.testing.assert_allclose(
        predictor(ambient, motion).accel, expected, atol=1e-2 * abs(expected).max()
    )
    slope = jax.jit(jax.grad(lambda scale: predictor(ambient, motion.scaled(scale)).pga))(1.0)
    assert np.isfinite(slope) and slope != 0
    before = predictor.run.losses()
    with (stored_run / "losses.csv").open("a") as log:
        log.write("13,0.2,\n14,0.")  # as a kill leaves it
    after = train(stored_run, replace(tiny.RECIPE, steps=16))
    pd.testing.assert_frame_equal(after[:12], before)
    assert after["loss"][12:].mean() < before["loss"][:4].mean() - 0.01


def test_an_existing_run_is_never_overwritten(stored_run, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in stored_run.rglob("[!.]*") if path.is_file()}

    before = contents()
    with pytest.raises(ValueError, match="another configuration, whose seed is 0, not 1"):
        train(stored_run, replace(tiny.RECIPE, seed=1))
    with pytest.raises(ValueError, match="already at step 12"):
        train(stored_run, replace(tiny.RECIPE, steps=5))
    train(stored_run, tiny.RECIPE)
    assert contents() == before
    with (stored_run / "losses.csv").open("a") as log:
        log.write("13,0.2,\n")
    shutil.rmtree(stored_run / "checkpoints")
    with pytest.raises(ValueError, match="without its checkpoints"):
        train(stored_run, tiny.RECIPE)
    (tmp_path / "losses.csv").write_text("mine")
    with pytest.raises(ValueError, match="other results"):
        train(tmp_path)


def test_a_checkpoint_that_cannot_fit_is_not_begun(stored_run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**9, 10**9, 0))
    with pytest.raises(OSError, match=r"step 16.*the disk has 0\.0 MB.*Earlier ones are kept"):
        train(stored_run, replace(tiny.RECIPE, steps=16))
    assert [path.name for path in stored_run.glob("checkpoints/*")] == ["12"]


def test_a_foreign_or_damaged_checkpoint_is_named(stored_run):
    description = stored_run / "run.json"
    text = description.read_text()
    settings = json.loads(text)
    settings["architecture"]["joint"] = 5
    description.write_text(json.dumps(settings))
    with pytest.raises(ValueError, match=r"another configuration: its network.*latent"):
        mlper.Predictor(stored_run)
    description.write_text(json.dumps(settings | {"version": 2}))
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        mlper.Predictor(stored_run)
    description.write_text(text)
    path = max(stored_run.glob("checkpoints/12/**/d/*"), key=lambda path: path.stat().st_size)
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)
    with pytest.raises(ValueError, match="12 is damaged"):
        mlper.Predictor(stored_run)


def test_bad_input_is_refused(stored_run, tmp_path):
    with pytest.raises(ValueError, match="batch of 8 does not divide over 3 devices"):
        mlper.train(tiny.data(), tmp_path / "new", tiny.RECIPE, devices=jax.devices()[:1] * 3)
    with pytest.raises(ValueError, match="256 samples, and the network takes 6,000"):
        mlper.train(tiny.data(), tmp_path / "new")
    assert not (tmp_path / "new").exists()
    predictor, good = mlper.Predictor(stored_run), tiny.records()[0]
    for motion, cause in [
        (jm.GroundMotion(good.accel, 0.02), r"time step of 0\.02"),
        (jm.GroundMotion(good.accel[:-2], 0.01), "254 samples"),
        (good.scaled(100), r"\+40 dB"),
    ]:
        with pytest.raises(ValueError, match=cause):
            predictor(good.scaled(1e-4), motion)
    with pytest.raises(ValueError, match="ambient signal first"):
        predictor(good, good.scaled(1e-4))


def test_the_weighted_loss_favours_extreme_pixels():
    true, predicted = np.array([0.5, 1.0]), np.array([0.6, 0.7])
    assert float(pixel_loss(predicted, true)) == pytest.approx(0.2)
    assert float(pixel_loss(predicted, true, 3.0)) == pytest.approx((0.1 + 4 * 0.3) / 5)


def test_the_commands_go_from_records_to_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The preset's layers would only take longer to compile.
    monkeypatch.setattr(mlper.Recipe, "compact", lambda **changes: replace(tiny.RECIPE, **changes))
    names = ["=a.csv", "b.csv", "c.csv"]
    for name, record in zip(names, tiny.records(), strict=True):
        record.to_frame().to_csv(name, index=False)
    building = ["--storeys", "1", "--frequency", "2", "3", "5", "8"]
    building += ["--yield-displacement", "0.0105", "--remaining", "0.5"]
    assert main(["dataset", *names, *building, "--samples", "256"]) == 0
    assert main(["train", "dataset", "--steps", "3"]) == 0
    assert main(["train", "dataset", "--steps", "3", "--split", "paper"]) == 1
    assert main(["evaluate", "run", str(tiny.STORED / "dataset-1")]) == 1
    assert "another data set" in capsys.readouterr().err
    interrupt_and_resume(main, "evaluate run dataset --part all", monkeypatch)

    samples = pd.read_csv("output/samples.csv").query("method == 'ground motion'")
    signals = mlper.StoredDataset("dataset")[samples["sample"].to_numpy()]
    errors = abs(abs(signals.earthquake).max(1) / abs(signals.response).max(1) - 1)
    np.testing.assert_allclose(samples["peak error (%)"], 100 * errors, rtol=1e-4)
    summary = pd.read_csv("output/summary.csv", index_col="metric").loc["peak error (%)"]
    assert summary["ground motion"] == pytest.approx(100 * errors.mean(), rel=1e-4)
    assert summary["reported by the paper"] == 14
    assert set(pd.read_csv("output/by_record.csv")["motion"]) == {"'=a", "b", "c"}
    assert [plt.imread(path).std() > 0.05 for path in tmp_path.glob("output/*.png")] == [True] * 5
