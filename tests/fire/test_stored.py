"""Files that earlier releases wrote. Those of the first study format are in test_monte_carlo."""

import io
import shutil
import sqlite3
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import ffe
import jaxmlper as jm
from ffe.journal import Journal
from ffe.outcome import Outcome
from ffe.plan import Plan
from ffe.tables import to_tables
from ffe.trees import Trees

STORED = Path(__file__).with_name("stored")


def test_a_version_2_study_is_that_of_its_settings_and_its_checkpoint(tmp_path):
    study = ffe.load_study(STORED / "study-2.npz")
    settings = ffe.read_settings(STORED / "frame-1.toml")
    assert to_tables(Plan(**settings, backend="jax")) == to_tables(study.plan)
    assert study.plan.fire.in_time and study.probability.tolist() == [[0, 1]]
    checkpoint = shutil.copy(STORED / "checkpoint-2.sqlite", tmp_path)
    # A bare executor can run nothing, so every outcome comes from the file.
    options = {"motions": jm.far_field()[:2], "checkpoint": checkpoint, "executor": Executor()}
    resumed = ffe.run_monte_carlo(**settings, **options)
    for found, expected in zip(resumed.outcomes, study.outcomes, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_version_1_trees_predict():
    with (STORED / "trees-1.npz").open("rb") as file:
        trees = Trees.read(file)
    assert trees.predict(np.array([[0.1, 0.9], [0.9, 0.1]])).tolist() == [0.25, 0.75]


def test_newer_versions_are_refused(tmp_path):
    np.savez(study := tmp_path / "newer.npz", version=3)
    (settings := tmp_path / "newer.toml").write_text("version = 2\n[a_new_table]\n")
    checkpoint = shutil.copy(STORED / "checkpoint-2.sqlite", tmp_path)
    with closing(sqlite3.connect(checkpoint)) as database:
        database.execute("PRAGMA user_version = 3")
    for read in [
        lambda: ffe.load_study(study),
        lambda: ffe.read_settings(settings),
        lambda: Journal(checkpoint, {}),
        lambda: Trees.read(io.BytesIO(study.read_bytes())),
    ]:
        with pytest.raises(ValueError, match=r"format version [23].*upgrade jaxquake"):
            read()


def test_a_full_disk_keeps_the_checkpoints_runs(tmp_path):
    with closing(Journal(tmp_path / "runs", {})) as journal:
        journal.add({(0, 0): Outcome(ffe.Status.OK)})
        journal.database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match=r"disk is full\. The runs in it are kept"):
            journal.add({(1, sample): Outcome(ffe.Status.OK) for sample in range(1000)})
    with closing(Journal(tmp_path / "runs", {})) as journal:
        assert list(journal.saved) == [(0, 0)]
