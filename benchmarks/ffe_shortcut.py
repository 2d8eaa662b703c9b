"""One heating run for 20 fire loads, against one whole sequence per cell."""

import time

import numpy as np

import ffe
import jaxmlper as jm
from benchmarks.timing import report
from ffe.backends import backend_named
from ffe.plan import Sequences
from ffe.study import peak_temperatures

# Indices into the example study: two runs that survive the earthquake, and one that does not.
RUNS = [(1, 0), (3, 2), (6, 1)]

if __name__ == "__main__":
    study, analyse = ffe.example_study(), backend_named("opensees")
    sequences = Sequences(study.plan, jm.far_field())
    # The worker starts and the fire compiles before the clock does.
    ffe.critical_temperature(study.plan.frame)
    peak_temperatures(study.plan, study.samples)
    start = time.perf_counter()
    peaks = peak_temperatures(study.plan, study.samples)
    fire_seconds, rows = (time.perf_counter() - start) / len(peaks), []
    for sa, sample in RUNS:
        realisation = sequences.realisation(study.samples, sa, sample)
        start = time.perf_counter()
        once = analyse(realisation, 600)
        middle = time.perf_counter()
        each = [analyse(realisation._replace(heat_to=peak), 600) for peak in peaks[sample]]
        seconds = middle - start + fire_seconds, time.perf_counter() - middle + fire_seconds
        same = np.isfinite([one.temperature for one in each]) == (
            peaks[sample, :, None] >= once.temperature
        )
        rows.append(
            {
                "Sa (g)": study.sa_g[sa],
                "one run (s)": seconds[0],
                "per cell (s)": seconds[1],
                "ratio": seconds[1] / seconds[0],
                "cells × states that agree": f"{same.sum()} of {same.size}",
            }
        )
    report(f"{len(study.fire_load)} fire loads", rows)
