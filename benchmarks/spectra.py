"""Elastic, rotated and constant-ductility spectra of the far-field records, against peers."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

import jaxmlper as jm
from benchmarks.peers import spectra as peers
from benchmarks.timing import race, report

# Evenly spaced, because sdof's fast path knows no other spacing.
PERIODS = np.linspace(0.05, 5, 100)


def compare(title: str, tools: dict[str, Callable[[], Any]], rounds: int = 5) -> None:
    timings = race(*tools.values(), rounds=rounds)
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
    report(title, rows)


def elastic(suite: list[jm.GroundMotion]) -> None:
    tools = {
        "jaxmlper": lambda: jm.response_spectrum(suite, PERIODS).sd,
        "gmspy": lambda: peers.sd_by_gmspy(suite, PERIODS),
        "sdof, all cores": lambda: peers.sd_by_sdof(suite, PERIODS),
        "eqsig": lambda: peers.sd_by_eqsig(suite, PERIODS),
    }
    if find_spec("sdof") is None:  # its threaded releases have no build for Python 3.14
        del tools["sdof, all cores"]
    compare("Response spectra", tools)


def rotated(suite: list[jm.GroundMotion]) -> None:
    pairs = list(zip(suite[::2], suite[1::2], strict=True))
    tools = {
        "jaxmlper": lambda: jm.rotd_spectrum(suite[::2], suite[1::2], PERIODS).rotd50,
        "eqsig, turned in NumPy": lambda: [peers.rotd50_by_eqsig(*x, PERIODS) for x in pairs],
    }
    compare("RotD50", tools, rounds=1)


def constant_ductility(suite: list[jm.GroundMotion]) -> None:
    law = jm.Bilinear(1.0, 0.02)
    tools = {
        "jaxmlper": lambda: jm.constant_ductility_spectrum(suite, PERIODS, 4, law=law).sd,
        "gmspy, at the record's step": lambda: [
            peers.ductile_sd_by_gmspy(motion, PERIODS, 0.02, 4) for motion in suite
        ],
    }
    compare("Constant ductility of 4", tools, rounds=1)


if __name__ == "__main__":
    elastic(jm.far_field())
    rotated(jm.far_field())
    constant_ductility(jm.far_field()[:4])
