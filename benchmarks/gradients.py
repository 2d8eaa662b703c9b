"""The cost of a gradient with respect to every building property, in forward runs."""

from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks.timing import LAW, long_motion, race, report

LOSSES = {
    "peak drift": lambda response: response.peak_drift_ratio.max(-1).sum(),
    "roof history": lambda response: (response.roof_accel**2).mean(),
}


def measure(storeys: int, runs: int, solver: Any, loss: str) -> dict[str, Any]:
    frequencies = np.linspace(8, 20, runs) / (storeys + 4)
    buildings, motion = jm.ShearBuilding.uniform(storeys, frequencies, law=LAW), long_motion()

    def value(buildings: jm.ShearBuilding) -> jax.Array:
        return LOSSES[loss](jm.simulate(buildings, motion, solver=solver))

    forward, reverse = jax.jit(value), jax.jit(jax.grad(value))
    plain, gradient = race(lambda: forward(buildings), lambda: reverse(buildings))
    return {
        "storeys": storeys,
        "runs": runs,
        "solver": solver or "default",
        "loss": loss,
        "compile s": gradient.compile_seconds,
        "forward ms": 1e3 * plain.seconds,
        "gradient x forward": gradient.seconds / plain.seconds,
    }


if __name__ == "__main__":
    sizes = [(4, 1), (4, 1024), (20, 1), (20, 256)]
    rows = [measure(*size, None, loss) for size in sizes for loss in LOSSES]
    rows += [measure(*size, jm.Newmark(substeps=1), "peak drift") for size in sizes[:2]]
    report("Gradients under jit, float32", rows)
