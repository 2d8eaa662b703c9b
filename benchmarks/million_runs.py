"""The time and peak memory of a million runs, peaks only. It is also the accelerator benchmark."""

import resource
import time

import jax
import numpy as np

import jaxmlper as jm
from benchmarks.timing import LAW, long_motion, report

if __name__ == "__main__":
    buildings = jm.ShearBuilding.uniform(4, np.linspace(1, 3, 1_000_000), law=LAW)
    start = time.perf_counter()
    response = jax.block_until_ready(jm.simulate(buildings, long_motion(), output="peaks"))
    seconds = time.perf_counter() - start
    row = {
        "runs OK": int(response.ok.sum()),
        "s, with compilation": seconds,
        "runs/s": round(len(response) / seconds),
        "peak host GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }
    report("A million four-storey buildings x 6,000 samples", [row])
