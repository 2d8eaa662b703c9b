import json
import shutil
import sys

import numpy as np
import pytest

import jaxmlper as jm
from _jaxquake.files import sole_writer
from jaxmlper import mlper
from jaxmlper.mlper import design as designs
from tests.mlper import tiny


def test_the_papers_design_and_its_two_splits(monkeypatch):
    monkeypatch.setattr(designs, "SHARD_VALUES", 1 << 21)  # twins fall in different shards
    design = mlper.Design()
    table = design.catalogue.to_frame()
    assert len(table) == 32_319 and set(table.groupby("system")["building"].nunique()) == {9}
    peaks = [0.1579, 0.1750, 0.1973, 1.2467, 3.4509, 3.5414, 3.3815, 5.0536, 5.5750]
    np.testing.assert_allclose(abs(design.earthquakes).max(1), peaks, rtol=1e-6)

    training, validation = (table.loc[part] for part in design.catalogue.split("paper"))
    assert (training["building"].nunique(), validation["building"].nunique()) == (898, 299)
    assert len(training) + len(validation) == 32_319
    assert set(validation["system"]) <= set(training["system"])
    for seed in range(10):
        parts = [table.loc[part] for part in design.catalogue.split(seed=seed)]
        systems = [set(zip(x["storeys"], x["frequency (Hz)"], strict=True)) for x in parts]
        earthquakes = [set(x["motion"].str.split(",").str[0]) for x in parts]
        assert list(map(len, systems)) == [100, 33] and not set.intersection(*systems)
        assert list(map(len, earthquakes)) == [6, 2] and not set.intersection(*earthquakes)


def test_records_of_one_earthquake_stay_together():
    a, b, c = (each.accel for each in tiny.records())
    named = [("RSN6_IMPVALL.I_A", a), ("rsn7_impvall.i_b", b), ("mine", c), ("weaker", -c / 2)]
    records = [jm.GroundMotion(accel, 0.01, name) for name, accel in named]
    assert mlper.Design(tiny.buildings(), records).catalogue.event == [0, 0, 1, 1]
    assert mlper.Design(tiny.buildings(), records, events="xyzx").catalogue.event == [0, 1, 2, 0]
    with pytest.raises(ValueError, match="two earthquakes"):
        mlper.Design(tiny.buildings(), records[:2]).catalogue.split()


def test_the_suites_and_peers_names_of_an_earthquake_meet():
    mine = jm.GroundMotion(tiny.records()[0].accel, 0.01, "RSN953_NORTHR_MUL009")
    catalogue = mlper.Design(tiny.buildings(), [*jm.far_field(), *jm.near_field(), mine]).catalogue
    events = catalogue.to_frame().groupby(catalogue.to_frame()["motion"].str[:8])["event"]
    assert set(events.nunique()) == {1}
    assert catalogue.event[-1] == catalogue.event[0] and len(set(catalogue.event)) == 19


def test_samples_are_the_buildings_responses_in_the_order_given(tmp_path):
    buildings = [
        jm.ShearBuilding.uniform(1, 2.0, law=jm.StiffnessDrop()),
        jm.ShearBuilding.uniform(1, 3.0),
        jm.ShearBuilding.uniform(1, 5.0, law=jm.StiffnessDrop()),
    ]
    design = mlper.Design(buildings, tiny.records(), samples=tiny.SAMPLES, windows=2)
    stored, simulated = mlper.write_dataset(tmp_path, design), mlper.SimulatedDataset(design)
    np.testing.assert_array_equal(stored[:], simulated[:])
    samples = stored[np.arange(18).reshape(3, 2, 3)]
    expected = jm.simulate(buildings, tiny.records()).roof_accel
    np.testing.assert_allclose(samples.response[:, 1], expected, atol=1e-3)
    np.testing.assert_allclose(samples.earthquake[2, 0], [x.accel for x in tiny.records()], 1e-6)
    assert len(np.unique(samples.ambient.reshape(18, -1), axis=0)) == 6
    assert stored.catalogue.frequency == [2, 3, 5]
    batches = stored.batches(lambda step: np.array([step, 17]), range(3, 6))
    np.testing.assert_array_equal(list(batches), [simulated[[step, 17]] for step in (3, 4, 5)])
    with pytest.raises(IndexError, match="0 to 17"):
        stored[18]


def test_ambient_vibration_is_stationary_with_the_closed_form_variance():
    ratio, omega = 0.02, 2 * np.pi
    buildings = jm.ShearBuilding.uniform(1, np.ones(400), damping=ratio)
    design = mlper.Design(buildings, tiny.records(), samples=tiny.SAMPLES, windows=1)
    ambient = mlper.SimulatedDataset(design)[::3].ambient
    variance = designs.BASE_NOISE**2 * 0.01 * omega * (1 + 4 * ratio**2) / (4 * ratio)
    np.testing.assert_allclose([ambient[:, :50].var(), ambient[:, -50:].var()], variance, rtol=0.15)


def test_generation_resumes_and_repairs(tmp_path, monkeypatch):
    monkeypatch.setattr(designs, "SHARD_VALUES", 2 * 6 * tiny.SAMPLES)
    design, simulated = tiny.design(), []

    def series(index, real=design.series):
        simulated.append(index)
        if simulated == [0, 1, 2]:
            raise KeyboardInterrupt
        return real(index)

    design.series = series
    with pytest.raises(KeyboardInterrupt):
        mlper.write_dataset(tmp_path, design)
    with pytest.raises(ValueError, match=r"00002\.array_record has not been written"):
        mlper.StoredDataset(tmp_path)
    whole = mlper.write_dataset(tmp_path, design)[:]
    assert simulated == [0, 1, 2, 2, 3]

    shard = tmp_path / "buildings-00001.array_record"
    contents = bytearray(shard.read_bytes())
    contents[500] ^= 1
    shard.write_bytes(contents)
    with pytest.raises(ValueError, match=r"00001\.array_record is corrupt"):
        mlper.StoredDataset(tmp_path)
    (tmp_path / "buildings-00000.array_record").unlink()
    with pytest.raises(ValueError, match=r"00000\.array_record is missing"):
        mlper.StoredDataset(tmp_path)
    np.testing.assert_array_equal(mlper.write_dataset(tmp_path, design)[:], whole)
    assert simulated[5:] == [0, 1]
    with pytest.raises(ValueError, match="another design"):
        mlper.write_dataset(tmp_path, tiny.design(seed=1))
    with sole_writer(tmp_path), pytest.raises(ValueError, match="another process"):
        mlper.write_dataset(tmp_path, design)


def test_a_version_1_data_set_opens_whole():
    stored, fresh = tiny.data()[:], mlper.SimulatedDataset(tiny.design())[:]
    for found, expected in zip(stored, fresh, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02 * abs(expected).max())


def test_a_manifest_that_cannot_be_read_is_named(tmp_path):
    manifest = shutil.copytree(tiny.STORED / "dataset-1", tmp_path / "data") / "manifest.json"
    contents = json.loads(manifest.read_text())
    for text, cause in [
        (json.dumps(contents | {"version": 2}), "version 2"),
        (json.dumps(contents | {"catalogue": {}}), "damaged"),
        (json.dumps(contents).replace('"windows": 3', '"windows": 2'), "damaged"),
        ("{", "damaged"),
    ]:
        manifest.write_text(text)
        with pytest.raises(ValueError, match=cause):
            mlper.StoredDataset(manifest.parent)
    with pytest.raises(FileNotFoundError, match=r"no manifest\.json"):
        mlper.StoredDataset(tmp_path)


def test_without_arrayrecord_the_integrator_still_serves(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "array_record", None)
    monkeypatch.setitem(sys.modules, "grain", None)
    with pytest.raises(ModuleNotFoundError, match="SimulatedDataset"):
        mlper.write_dataset(tmp_path, tiny.design())
    (batch,) = mlper.SimulatedDataset(tiny.design()).batches(lambda step: np.arange(4), range(1))
    assert batch.response.shape == (4, tiny.SAMPLES)


def test_designs_with_nothing_to_learn_are_refused():
    records, law = tiny.records(), jm.StiffnessDrop()
    fragile = jm.ShearBuilding.uniform(1, [2.0, 3.0], law=law, collapse_drift_ratio=1e-4)
    for buildings, motions, cause in [
        (tiny.buildings(), records[0].scaled(100), r"\+40 dB"),
        (tiny.buildings(), jm.far_field()[0], "peaks at"),
        (jm.ShearBuilding.uniform(1, 2.0, damping=0), records, "stationary"),
        (fragile, records, "building 0 is COLLAPSED"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mlper.SimulatedDataset(mlper.Design(buildings, motions, samples=tiny.SAMPLES))
