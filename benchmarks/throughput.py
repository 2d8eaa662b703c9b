"""Batches of time histories against OpenSeesPy and Numba, on one core, and then on all."""

from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks.peers import numba_loop, opensees
from benchmarks.timing import LAW, long_motion, on_one_core, race, relative_error, report

RUNS = 2048
# OpenSees runs a sample that is spread evenly over the batch.
SAMPLE = np.linspace(0, RUNS - 1, 8).astype(int)


def batch(lowest: float, highest: float) -> jm.ShearBuilding:
    frequencies = np.linspace(lowest, highest, RUNS)
    return jm.ShearBuilding.uniform(4, frequencies, law=LAW, damping=jm.Rayleigh(0.05))


def equal_steps(lowest: float, highest: float) -> dict[str, Any]:
    buildings, motion, solver = batch(lowest, highest), long_motion(), jm.Newmark(substeps=1)
    first, second = 2 * np.pi * buildings.frequencies[:, :2].T
    rayleigh = 0.1 / (first + second)[:, None] * np.stack([first * second, np.ones(RUNS)], 1)
    arrays = np.array(buildings.mass), np.array(buildings.stiffness)

    with jax.enable_x64(True):
        engine, loop, stepped, recorded = race(
            lambda: jm.simulate(buildings, motion, solver=solver),
            lambda: numba_loop.roof_accel(*arrays, 0.0105, 0.5, rayleigh, motion.accel, 0.01),
            lambda: [opensees.roof_accel_stepped(buildings[i], motion) for i in SAMPLE],
            lambda: [opensees.roof_accel(buildings[i], motion) for i in SAMPLE],
        )
    roof = np.asarray(engine.result.roof_accel)
    assert relative_error(roof[SAMPLE], np.array(stepped.result)) < 1e-7
    assert relative_error(roof, loop.result) < 1e-7
    peer = min(stepped.seconds, recorded.seconds) / len(SAMPLE)
    return {
        "Hz": f"{lowest}-{highest}",
        "yielding": np.mean(3.5 * np.asarray(engine.result.peak_drift_ratio).max(-1) > 0.0105),
        "compile s": engine.compile_seconds,
        "ms/run": 1e3 * engine.seconds / RUNS,
        "OpenSees ms": 1e3 * peer,
        "x OpenSees": peer * RUNS / engine.seconds,
        "Numba ms": 1e3 * loop.seconds / RUNS,
        "x Numba": loop.seconds / engine.seconds,
    }


def substeps_to_match(building: jm.ShearBuilding, motion: jm.GroundMotion) -> tuple[int, int]:
    """The fewest with which OpenSees is as accurate as the default, and within 2%."""
    default = jm.simulate(building, motion)
    exact = opensees.roof_accel(building, motion, 8 * int(default.substeps))
    goal, errors = relative_error(default.roof_accel, exact), []
    while not errors or errors[-1] > goal:
        errors.append(relative_error(opensees.roof_accel(building, motion, len(errors) + 1), exact))
    return len(errors), 1 + int(np.argmax(np.array(errors) < 0.02))


def equal_accuracy(lowest: float, highest: float) -> dict[str, Any]:
    buildings, motion, sample = batch(lowest, highest), long_motion(), SAMPLE[1::3]
    matching, passing = np.transpose([substeps_to_match(buildings[i], motion) for i in sample])

    def peer(substeps: Any) -> Any:
        pairs = list(zip(sample, substeps.tolist(), strict=True))
        return lambda: [opensees.roof_accel(buildings[i], motion, count) for i, count in pairs]

    # The same buildings on both sides, because their cost differs with their frequency.
    repeated = buildings[np.repeat(sample, 640)]
    explicit, implicit, matched, passed = race(
        lambda: jm.simulate(repeated, motion),
        lambda: jm.simulate(repeated, motion, solver=jm.Newmark()),
        peer(matching),
        peer(passing),
        rounds=2,
    )
    return {
        "Hz": f"{lowest}-{highest}",
        "substeps": np.mean(explicit.result.substeps),
        "ms/run": 1e3 * explicit.seconds / len(repeated.mass),
        "x Newmark()": implicit.seconds / explicit.seconds,
        "OpenSees substeps": matching.mean(),
        "x OpenSees": 640 * matched.seconds / explicit.seconds,
        "substeps for 2%": passing.mean(),
        "x that": 640 * passed.seconds / explicit.seconds,
    }


def seconds_for_batch() -> list[float]:
    buildings, motion, solver = batch(1, 10), long_motion(), jm.Newmark(substeps=1)
    (default,) = race(lambda: jm.simulate(buildings, motion), rounds=10)
    with jax.enable_x64(True):
        (textbook,) = race(lambda: jm.simulate(buildings, motion, solver=solver), rounds=10)
    return [default.seconds, textbook.seconds]


if __name__ == "__main__":
    report("Equal steps, float64, one core", [on_one_core(equal_steps, 1, top) for top in (10, 3)])
    report("Equal accuracy, default settings, one core", [on_one_core(equal_accuracy, 1, 10)])
    gains = np.divide(on_one_core(seconds_for_batch), seconds_for_batch())
    report("All cores against one", [dict(zip(["default", "equal steps"], gains, strict=True))])
