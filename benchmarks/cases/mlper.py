"""MLPER's data, network and scores. The network is the compact one; `study` has the published."""

from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Work, case
from jaxmlper import mlper

SAMPLES = 2000


def design(buildings: int) -> Any:
    batch = inputs.building(3, buildings, jm.StiffnessDrop(0.016))
    return mlper.Design(batch, inputs.records(5, stride=11, seconds=18), samples=SAMPLES, seed=41)


def signals(count: int, seed: int = 0) -> np.ndarray:
    return inputs.random(seed).normal(size=(count, SAMPLES)).astype(np.float32)


@case(1, 8, "signals")
def images(count: int) -> Work:
    transform, true, other = mlper.Spectrogram(), signals(count), signals(count, 1)
    motions = inputs.records(count)
    yield Call("conformed", lambda: [mlper.conformed(motion) for motion in motions])
    yield Call("Spectrogram.images", lambda: transform.images(true))
    found = transform.images(true)
    yield Call("Spectrogram.signal", lambda: transform.signal(found))
    yield Call("write_png", lambda: mlper.write_png(found[0], inputs.new_folder() / "signal"))
    yield Call("scores", lambda: mlper.scores(true, other, 0.01))
    yield Call("paper", lambda: (mlper.paper.buildings(), mlper.paper.earthquakes()))


@case(8, 60, "buildings")
def simulated_data(count: int) -> Work:
    yield Call("Design", lambda: design(count))
    plan = design(count)
    yield Call("SimulatedDataset", lambda: mlper.SimulatedDataset(plan, progress=False)[:])


@case(8, 60, "buildings", needs=["array_record", "grain"])
def stored_data(count: int) -> Work:
    plan, folder = design(count), inputs.new_folder()
    yield Call(
        "write_dataset", lambda: mlper.write_dataset(inputs.new_folder(), plan, progress=False)
    )
    mlper.write_dataset(folder, plan, progress=False)
    yield Call("StoredDataset", lambda: mlper.StoredDataset(folder)[:])


@case(1, 8, "samples in a batch")
def network(count: int) -> Work:
    from flax import nnx

    architecture = mlper.Architecture.compact(samples=SAMPLES)
    yield Call("MLPER", lambda: mlper.MLPER(architecture, rngs=nnx.Rngs(0)))
    model = jm.MLPER(architecture, rngs=nnx.Rngs(0))
    model.eval()
    graph, weights, rest = nnx.split(model, nnx.Param, ...)
    batch = inputs.random().random((count, *architecture.image), np.float32)

    def mean(weights: Any, batch: Any) -> Any:
        return nnx.merge(graph, weights, rest)(batch, batch).mean()

    forward, gradient = jax.jit(mean), jax.jit(jax.grad(mean))
    yield Call("MLPER, jit", lambda: forward(weights, batch))
    yield Call("MLPER, jit of gradient", lambda: gradient(weights, batch))


@case(8, 12, "buildings, and steps of training")
def training(count: int) -> Work:
    data, runs = mlper.SimulatedDataset(design(count), progress=False), []
    architecture = mlper.Architecture.compact(samples=SAMPLES)
    recipe = mlper.Recipe.compact(architecture=architecture, steps=count)

    def train() -> None:
        runs.append(inputs.new_folder())
        mlper.train(data, runs[-1], recipe, progress=False)

    yield Call("train", train)
    yield Call("evaluate", lambda: mlper.evaluate(runs[0], data, progress=False))
    ambient, earthquake, _ = (jm.GroundMotion(accel, 0.01) for accel in data[0])
    predictor = mlper.Predictor(runs[0])
    yield Call("Predictor", lambda: predictor(ambient, earthquake))
