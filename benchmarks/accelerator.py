"""The jobs that fill an accelerator: the paper's runs, half a million, and a large fire study.

Usage: python -m benchmarks.accelerator [REALISATIONS]
"""

import resource
import sys
import time
from typing import Any

import numpy as np

import ffe
import jaxmlper as jm
from benchmarks.frames import FRAMES
from benchmarks.timing import LAW, long_motion, race, report
from jaxmlper.mlper import paper


def time_histories(name: str, buildings: Any, motions: Any, output: Any) -> dict[str, Any]:
    (timing,) = race(lambda: jm.simulate(buildings, motions, output=output))
    runs = timing.result.status.size
    assert np.all(timing.result.status == jm.Status.OK)
    return {
        "job": f"{runs:,} runs, {name}",
        "ms": 1e3 * timing.seconds,
        "runs/s": runs / timing.seconds,
        "compilation (s)": timing.compile_seconds,
    }


def fire_study(realisations: int) -> dict[str, Any]:
    (frame, sa_g), start = FRAMES[3], time.perf_counter()
    study = ffe.run_monte_carlo(frame, sa_g, np.linspace(0, 1200, 20), realisations // len(sa_g))
    return {
        "realisations": f"{study.sample_counts.sum():,}",
        "seconds, with compilation": time.perf_counter() - start,
        "host memory (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "unfinished": study.failed_runs,
        "P(collapse), no fire": np.round(study.probability[:, 0], 3).tolist(),
    }


def main(realisations: int = 100_000) -> None:
    many = jm.ShearBuilding.uniform(4, np.linspace(1, 3, 500_000), law=LAW)
    rows = [
        time_histories("the paper's, with roofs", paper.buildings(), paper.earthquakes(), "roof"),
        time_histories("peaks only", many, long_motion(), "peaks"),
    ]
    report("Shear buildings", rows)
    report("The example frame through earthquake and fire", [fire_study(realisations)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
