"""The same results on one device, on four simulated ones, and in two processes."""

import sqlite3
from contextlib import closing

import jax
import numpy as np
import pytest

import ffe
import jaxmlper as jm
from jaxmlper.engine import batching, compiling
from tests.fire.test_monte_carlo import assert_same, run
from tests.processes import FOUR_DEVICES, run_python, run_two_processes
from tests.samples import strong_motion

FREQUENCIES = np.linspace(1, 5, 301)


def drift(frequency):
    buildings = jm.ShearBuilding.uniform(2, frequency, law=jm.Bilinear(0.005, 0.1))
    return jm.simulate(buildings, strong_motion()).peak_drift_ratio


def drift_over_a_mesh():
    from jax.experimental.multihost_utils import process_allgather

    with jax.set_mesh(jax.sharding.Mesh(np.array(jax.devices()), ("runs",))):
        assert "manual_computation" in jax.jit(drift).lower(FREQUENCIES).as_text()
        found = jax.jit(drift)(FREQUENCIES)
    return process_allgather(found, tiled=True)


def devices_used_by(function):
    used, compile_for = set(), compiling.compiled

    def watched(*key):
        def call(*inputs):
            results = compile_for(*key)(*inputs)
            used.update(jax.tree.leaves(results)[0].devices())
            return results

        return call

    batching.compiled = compiling.compiled = watched
    try:
        return function(), used
    finally:
        batching.compiled = compiling.compiled = compile_for


def on_four_devices(folder):
    direct, used = devices_used_by(lambda: drift(FREQUENCIES))
    assert len(used) == 4
    np.save(folder + "/drift.npy", [direct, drift_over_a_mesh()])
    study, used = devices_used_by(lambda: run(workers=4))
    assert len(used) == 4
    study.save(folder + "/study.npz")


def in_a_process(folder):
    rank, options = jax.process_index(), {"distributed": True, "workers": 1}
    np.save(f"{folder}/drift-{rank}.npy", drift_over_a_mesh())
    with pytest.raises(ValueError, match="the same study"):
        run(seed=rank, **options)
    with pytest.raises((ValueError, ChildProcessError)[rank], match="must be a file"):
        run(checkpoint=folder, **options)
    analyse, counts = ffe.backends._in_jax, []

    def counted(runs, timeout):
        counts.append(
            sum(each.heat_to > 20 for each in runs)
        )  # not the check that the frame stands
        return analyse(runs, timeout)

    ffe.backends._in_jax = counted
    checkpoint = f"{folder}/runs-{rank}.sqlite"
    first = run(checkpoint=checkpoint, **options)
    if rank == 0:
        with closing(sqlite3.connect(checkpoint)) as database, database:
            database.execute("DELETE FROM outcomes WHERE sample = 2")
    assert_same(run(checkpoint=checkpoint, **options), first)
    first.save(f"{folder}/study-{rank}.npz")
    print(list(filter(None, counts)))


@pytest.fixture(scope="module")
def alone():
    return drift(FREQUENCIES), run(workers=1)


def assert_as_alone(found_drift, path, alone):
    np.testing.assert_allclose(found_drift, np.broadcast_to(alone[0], found_drift.shape), rtol=1e-4)
    ours, theirs = ffe.load_study(path), alone[1]
    np.testing.assert_array_equal(ours.probability, theirs.probability)
    np.testing.assert_allclose(ours.outcomes.temperature, theirs.outcomes.temperature, atol=0.1)
    np.testing.assert_allclose(ours.outcomes.peak_drift, theirs.outcomes.peak_drift, rtol=1e-4)


def script(name):
    return f"import sys, tests.test_devices as module\nmodule.{name}(sys.argv[1])"


def test_four_devices_give_the_results_of_one(alone, tmp_path):
    run_python("-c", script("on_four_devices"), tmp_path, **FOUR_DEVICES)
    assert_as_alone(np.load(tmp_path / "drift.npy"), tmp_path / "study.npz", alone)


def test_two_processes_share_the_runs_resume_and_give_the_results_of_one(alone, tmp_path):
    printed = run_two_processes(script("in_a_process"), tmp_path)
    assert [each.splitlines()[-1] for each in printed] == ["[9, 2]", "[9, 1]"]
    assert [path.name for path in tmp_path.glob("*.sqlite")] == ["runs-0.sqlite"]
    for rank in (0, 1):
        found = np.load(tmp_path / f"drift-{rank}.npy")
        assert_as_alone(found, tmp_path / f"study-{rank}.npz", alone)
