"""Spectra of the 44 far-field records at 100 periods, against gmspy, sdof and eqsig."""

import os

import eqsig
import gmspy
import numpy as np
import sdof

import jaxmlper as jm
from benchmarks.timing import race, report

if __name__ == "__main__":
    # Evenly spaced, because sdof's fast path knows no other spacing.
    suite, periods = jm.far_field(), np.linspace(0.05, 5, 100)
    records = [(np.array(motion.accel), motion.dt) for motion in suite]
    tools = {
        "jaxmlper": lambda: jm.response_spectrum(suite, periods).sd,
        "gmspy": lambda: [gmspy.elas_resp_spec(dt, a, periods)[:, 4] for a, dt in records],
        "sdof, all cores": lambda: [
            sdof.spectrum(a, dt, 0.05, periods, threads=os.cpu_count())[0][1] for a, dt in records
        ],
        "eqsig": lambda: [
            eqsig.sdof.pseudo_response_spectra(a, dt, periods, 0.05)[0] for a, dt in records
        ],
    }
    timings = race(*tools.values())
    ours = timings[0]
    rows = [
        {
            "tool": name,
            "compile s": timing.compile_seconds,
            "ms": 1e3 * timing.seconds,
            "x slower": timing.seconds / ours.seconds,
            "median difference": np.median(np.abs(np.array(timing.result) / ours.result - 1)),
        }
        for name, timing in zip(tools, timings, strict=True)
    ]
    report("Response spectra", rows)
