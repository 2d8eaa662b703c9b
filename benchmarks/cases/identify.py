"""From ambient vibration or recorded events to a building and its response."""

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Work, case


@case(3000, 6000, "samples of ambient vibration")
def one_building(samples: int) -> Work:
    ambient, motion = inputs.ambient(5, samples), inputs.record()
    yield Call("predict", lambda: jm.predict(ambient, motion, storeys=5))
    prediction = jm.predict(ambient, motion, storeys=5)
    yield Call("Prediction.interval", lambda: prediction.interval(0.9))
    yield Call("Prediction.floor_spectrum", lambda: prediction.floor_spectrum([0.2, 0.5, 1.0]))
    gradient = jax.grad(lambda x: jm.predict(ambient, motion.scaled(x), storeys=5).max_drift_ratio)
    yield Call("predict, gradient", lambda: gradient(1.0))


@case(1, 2, "storeys")
def tall(storeys: int) -> Work:
    ambient, motion = inputs.ambient(storeys), inputs.record()
    yield Call("predict", lambda: jm.predict(ambient, motion, storeys=storeys))
    yield Call("predict, storeys not given", lambda: jm.predict(ambient, motion))


@case(2, 6, "buildings")
def inventory(count: int) -> Work:
    storeys, motion = [3 + index % 3 for index in range(count)], inputs.record()
    ambient = [inputs.ambient(n, seed=seed) for seed, n in enumerate(storeys)]
    yield Call("predict", lambda: jm.predict(ambient, motion, storeys=storeys, draws=32))


@case(1, 2, "events")
def calibration(count: int) -> Work:
    building = inputs.building(4, law=jm.Elastic())
    motions = [jm.mlper.conformed(x, 2000).scaled(0.1) for x in inputs.records(count, stride=3)]
    roofs = np.asarray(jm.simulate(building, motions).roof_accel)
    events = [(x, jm.GroundMotion(roof, x.dt)) for x, roof in zip(motions, roofs, strict=True)]
    yield Call("calibrate", lambda: jm.calibrate(events, storeys=4))
