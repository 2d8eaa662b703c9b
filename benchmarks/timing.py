"""What the benchmarks share: the clock, the cores, the record and the report."""

import multiprocessing
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import jaxmlper as jm

LAW = jm.Bilinear(yield_displacement=0.0105, hardening=0.5)


class Timing(NamedTuple):
    seconds: float
    compile_seconds: float
    result: Any


def race(*functions: Callable[[], Any], rounds: int = 5) -> list[Timing]:
    """Best times of functions that take turns, so that a noisy machine treats them alike."""
    seconds = np.zeros((rounds + 1, len(functions)))
    results = [None] * len(functions)
    for turn, index in np.ndindex(seconds.shape):
        results[index] = None
        start = time.perf_counter()
        results[index] = jax.block_until_ready(functions[index]())
        seconds[turn, index] = time.perf_counter() - start
    best = seconds[1:].min(0)
    return list(map(Timing, best, np.maximum(seconds[0] - best, 0), results))


def on_one_core(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call in a process that has one core from its start. Linux only."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, cores)


def long_motion(samples: int = 6000) -> jm.GroundMotion:
    """Far-field records at 0.01 s, end to end, so that no part of it is padding."""
    accel = np.concatenate([motion.accel for motion in jm.far_field() if motion.dt == 0.01])
    return jm.GroundMotion(accel[:samples], 0.01)


def relative_error(found: Any, expected: Any) -> float:
    return float(np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected))


def report(title: str, rows: list[dict[str, Any]]) -> None:
    device = jax.devices()[0].device_kind
    machine = f"{device}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"\n{title} ({machine}, jax {jax.__version__})")
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.4g", na_rep=""), flush=True)
