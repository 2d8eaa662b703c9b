"""From a building and a suite to a fragility."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Work, case

LIMITS, SA_G = [0.012, 0.025], np.geomspace(0.15, 3, 8)


def degrading(storeys: int = 6) -> jm.ShearBuilding:
    return inputs.building(storeys, law=jm.Pinching(0.016, softening=0.06))


def with_gradient(name: str, analyse: Callable[[jm.ShearBuilding], Any]) -> Work:
    def median(building: jm.ShearBuilding) -> Any:
        return analyse(building).fragility(LIMITS).median[0]

    building = degrading()
    yield Call(name, lambda: median(building))
    yield Call(f"{name}, gradient", lambda: jax.grad(median)(building))


@case(8, 14, "records")
def stripes(count: int) -> Work:
    suite = inputs.records(count, stride=3)
    yield from with_gradient(
        "stripe_analysis", lambda x: jm.stripe_analysis(x, suite, SA_G, period=0.7)
    )


@case(4, 14, "records")
def incremental(count: int) -> Work:
    suite = inputs.records(count, stride=3)
    yield from with_gradient(
        "incremental_analysis", lambda x: jm.incremental_analysis(x, suite, period=0.7)
    )


@case(10, 28, "records")
def cloud(count: int) -> Work:
    suite, scales = inputs.records(count, stride=3), [0.3, 0.7, 1.2]
    yield from with_gradient(
        "cloud_analysis", lambda x: jm.cloud_analysis(x, suite, scales, period=0.7)
    )


@case(4, 10, "records")
def aftershocks(count: int) -> Work:
    building, suite, sa_g = degrading(), inputs.records(count, stride=3), [0.2, 0.5, 1.0, 1.8]
    yield Call(
        "aftershock_analysis",
        lambda: jm.aftershock_analysis(building, suite, sa_g, sa_g).fragility(LIMITS),
    )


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
