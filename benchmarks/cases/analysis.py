"""From a building and a suite to a fragility."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Work, case

LIMITS, SA_G = [0.012, 0.025], np.geomspace(0.15, 3, 8)


def degrading(storeys: int = 6) -> jm.ShearBuilding:
    return inputs.building(storeys, law=jm.Pinching(0.016, softening=0.06))


def medians(suite: list[jm.GroundMotion]) -> dict[str, Callable[[jm.ShearBuilding], Any]]:
    """Each analysis, from a building to the median of its first curve."""
    analyses = {
        "incremental_analysis": lambda x: jm.incremental_analysis(x, suite, period=0.7),
        "stripe_analysis": lambda x: jm.stripe_analysis(x, suite, SA_G, period=0.7),
        "cloud_analysis": lambda x: jm.cloud_analysis(x, suite, [0.4, 1.0, 2.2], period=0.7),
    }
    return {
        name: lambda x, analyse=analyse: analyse(x).fragility(LIMITS).median[0]
        for name, analyse in analyses.items()
    }


@case(8, 14, "records")
def fragilities(count: int) -> Work:
    building, suite, sa_g = degrading(), inputs.records(count, stride=3), [0.2, 0.6, 1.5]
    for name, median in medians(suite).items():
        yield Call(name, partial(median, building))
    yield Call(
        "aftershock_analysis",
        lambda: jm.aftershock_analysis(building, suite, sa_g, sa_g).fragility(LIMITS),
    )


@case(6, 7, "records")
def gradients(count: int) -> Work:
    for name, median in medians(inputs.records(count, stride=3, seconds=10)).items():
        yield Call(f"{name}, gradient", partial(jax.grad(median), degrading(3)))


@case(2, 3, "storeys")
def tall(storeys: int) -> Work:
    building, suite = degrading(storeys), inputs.records(8, stride=3)
    scatter = jm.Scatter(2, stiffness=0.15)
    yield Call(
        "incremental_analysis, uncertain",
        lambda: jm.incremental_analysis(building, suite, scatter=scatter).fragility(),
    )


@case(8, 128, "samples, rounded down to a power of two")
def sensitivities(count: int) -> Work:
    building, motion = inputs.building(6), inputs.record(3000)

    def drift(reach: np.ndarray, hardening: np.ndarray) -> Any:
        law = jm.Bilinear(reach[:, None], hardening[:, None])
        varied = jm.ShearBuilding(building.mass, building.stiffness, law)
        return np.max(np.asarray(jm.simulate(varied, motion, output="peaks").peak_drift_ratio), -1)

    ranges, samples = {"reach": (0.004, 0.02), "hardening": (0.02, 0.3)}, 2 ** int(np.log2(count))
    yield Call("sobol_indices", lambda: jm.sobol_indices(drift, ranges, samples=samples))
