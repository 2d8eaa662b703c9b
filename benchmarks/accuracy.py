"""The default solver in float32 against converged OpenSeesPy, on random irregular buildings.

Usage: python -m benchmarks.accuracy [CASES [SEED]]
"""

import math
import sys

import numpy as np
import pandas as pd
from tqdm import trange

import jaxmlper as jm
from benchmarks.peers import opensees

# Errors fall with the square of the step, so the reference's are an eighth of the default's.
_REFERENCE_REFINEMENT = 4


def draw_case(
    rng: np.random.Generator,
    storeys: int,
    frequency: float,
    ratio: float,
    ductility: float,
    motion: jm.GroundMotion,
) -> tuple[jm.ShearBuilding, jm.GroundMotion]:
    """An irregular building, and the motion scaled until its worst storey nears the ductility."""
    mass, stiffness, strength = rng.lognormal(0, 0.2, (3, storeys))
    stiffness *= (frequency / jm.ShearBuilding(mass, stiffness).frequencies[0]) ** 2
    law = jm.Bilinear(0.01 * strength, rng.choice([0.0, 0.02, 0.1, 0.5]))
    damping = jm.Rayleigh(ratio) if rng.random() < 0.5 else ratio
    building = jm.ShearBuilding(1e5 * mass, 1e5 * stiffness, law, damping)
    scales = np.geomspace(1e-3, 1e3, 128)
    drift = 3.5 * jm.simulate(building, motion.scaled(scales), output="peaks").peak_drift_ratio
    too_strong = np.max(drift / law.yield_displacement, axis=1) > ductility
    return building, motion.scaled(scales[np.argmax(too_strong) - 1])


def errors(building: jm.ShearBuilding, motion: jm.GroundMotion) -> dict[str, float]:
    """Relative L2 error of the roof's acceleration, and the worst storey's error in each peak."""
    found = jm.simulate(building, motion)
    substeps = _REFERENCE_REFINEMENT * int(found.substeps)
    reference = opensees.history(building, motion, substeps)
    roof = reference.accel[::substeps, -1]
    drift, accel = np.abs(reference.drift_ratio).max(0), np.abs(reference.accel).max(0)
    return {
        "ductility": float(np.max(3.5 * drift / building.law.yield_displacement)),
        "roof accel": float(np.linalg.norm(found.roof_accel - roof) / np.linalg.norm(roof)),
        "peak drift": float(np.abs(found.peak_drift_ratio / drift - 1).max()),
        "peak floor accel": float(np.abs(found.peak_floor_accel / accel - 1).max()),
    }


def main(cases: int = 150, seed: int = 0) -> None:
    rng, records, rows = np.random.default_rng(seed), jm.far_field() + jm.near_field(), []
    for _ in trange(cases, disable=None):
        storeys = int(rng.choice([1, 2, 3, 5, 8, 12, 20]))
        frequency = math.exp(rng.uniform(math.log(0.2), math.log(min(10, 70 / storeys))))
        ratio, ductility = rng.choice([0.02, 0.05, 0.1]), rng.uniform(0.5, 8)
        motion = records[rng.integers(len(records))]
        rows.append(errors(*draw_case(rng, storeys, frequency, ratio, ductility, motion)))
    print(pd.DataFrame(rows).quantile([0.5, 0.95, 1]).to_string(float_format="%.4f"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
