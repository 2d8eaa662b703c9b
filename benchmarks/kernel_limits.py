"""Operations per step of each kernel, and the share of the processor's peak that it reaches.

An operation is one arithmetic, comparison or selection on one number, counted in the traced step.
The peak is that of a large matrix product, which counts a fused multiply-add as two. Code that has
no such pairs can reach half of it. On a CPU, both have one core.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

import ffe
import jaxmlper as jm
from benchmarks.timing import LAW, long_motion, on_one_core, race, report
from ffe.native import stages
from ffe.native.earthquake import Earthquake
from ffe.native.sequence import Batch
from ffe.plan import Plan, Sequences
from jaxmlper.dynamics.simulation import alike_batches
from jaxmlper.dynamics.time_history import Run, TimeHistory
from jaxmlper.engine import relay
from jaxmlper.engine.compiling import call_compiled
from jaxmlper.engine.linear import COMPOSITE
from jaxmlper.engine.marching import take_substep
from jaxmlper.engine.registers import ELEMENTWISE, bodies
from jaxmlper.motions.oscillators import PeakResponses

_ARITHMETIC = {*ELEMENTWISE, "add_any", "integer_pow", "select_n", "sign"}


def operations(jaxpr: Any, turns: int) -> int:
    """On floats. A loop whose length is not known when it is traced is given `turns`."""
    total = 0
    for equation in jaxpr.eqns:
        primitive, given = equation.primitive, [x.aval for x in equation.invars]
        inner = bodies(equation)
        if primitive in COMPOSITE:
            inner = [jax.make_jaxpr(partial(primitive.impl, **equation.params))(*given)]
        repeats = turns if primitive.name == "while" else equation.params.get("length", 1)
        total += repeats * sum(operations(each, turns) for each in inner)
        if primitive.name in _ARITHMETIC and jnp.issubdtype(given[-1].dtype, jnp.floating):
            total += math.prod(equation.outvars[0].aval.shape)
    return total


def useful_operations(function: Any, *arguments: Any, turns: int = 0) -> int:
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    return operations(dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[0], turns)


def substep_operations(problem: Any, parameters: Any) -> int:
    """Of one run. With Newmark, this is an elastic step, which needs no iteration."""
    ground = jnp.zeros(2)
    pair = jax.tree.map(lambda x: jnp.repeat(jnp.asarray(x), 2, axis=0), parameters)
    stepper, state = problem.start(pair, ground)
    return useful_operations(take_substep, stepper, state, ground, ground > 0, 1) // 2


def peak_rate(dtype: Any) -> float:
    size = 1536 if jax.default_backend() == "cpu" else 8192
    matrix = np.random.default_rng(0).normal(size=(size, size)).astype(dtype)
    if jax.default_backend() == "cpu":
        return 2 * size**3 / race(lambda: matrix @ matrix)[0].seconds
    matrix = jnp.asarray(matrix)
    return 2 * size**3 / race(lambda: jnp.matmul(matrix, matrix, precision="highest"))[0].seconds


def row(name: str, dtype: Any, count: int, steps: int, seconds: float) -> dict[str, Any]:
    rate, peak = count * steps / seconds, peak_rate(dtype)
    return {
        "kernel": name,
        "precision": np.dtype(dtype).name,
        "operations a step": count,
        "ns a step": 1e9 * seconds / steps,
        "Gop/s": rate / 1e9,
        "peak": peak / 1e9,
        "share (%)": 100 * rate / peak,
    }


def shear_buildings(storeys: int, solver: Any, dtype: Any) -> dict[str, Any]:
    """The whole call is timed, so setting up and free vibration count against the kernel."""
    runs = (1 << 13 if jax.default_backend() == "cpu" else 1 << 17) // storeys
    frequencies, motion = np.linspace(4, 12, runs) / storeys, long_motion()
    buildings = jm.ShearBuilding.uniform(storeys, frequencies, law=LAW, damping=jm.Rayleigh(0.05))
    with jax.enable_x64(dtype == np.float64):
        (one,) = alike_batches([buildings[:1].conformed()], np.dtype(dtype)).values()
        run = Run(one, np.full(1, 0.01, dtype), np.ones(1, np.int32), np.ones(1, bool))
        count = substep_operations(TimeHistory(solver, "peaks"), run)
        (timing,) = race(lambda: jm.simulate(buildings, motion, solver=solver, output="peaks"))
        name = f"{storeys} storeys, {type(solver).__name__}"
        return row(name, dtype, count, runs * motion.samples * solver.substeps, timing.seconds)


def spectra() -> dict[str, Any]:
    periods, suite, one = np.geomspace(0.05, 5, 400), jm.far_field(), np.ones((1, 400), np.float32)
    parameters = one, 0.05 * one, np.ones(1, np.int32), None
    count = round(substep_operations(PeakResponses(len(periods)), parameters) / len(periods))
    (timing,) = race(lambda: jm.response_spectrum(suite, periods))
    steps = len(periods) * sum(motion.samples for motion in suite)
    return row("An oscillator", np.float32, count, steps, timing.seconds)


def fibre_frame(rounds: int = 50) -> dict[str, Any]:
    """A step is one Newton iteration of the earthquake, with every lane in use."""
    plan = Plan(ffe.Frame.example(), [1.0], [0], 1, 0, "jax", "paper", None, None, None)
    shaken = Sequences(plan, [long_motion()]).realisation(plan.uncertainty.draw(1, 1, 0), 0, 0)
    batch, lanes = Batch([shaken._replace(shaking=None, heat_to=20)]), relay.lane_count(1 << 20)
    (run,), topology, kernel = batch.runs, batch.layout.topology, Earthquake()
    task = stages.earthquake(shaken, run.structure, run.condition, 6000, np.float32)
    with jax.enable_x64(True):
        constants, state = jax.tree.map(jnp.asarray, relay.interleave([task], 1))
        given = topology, kernel.prepare(constants), state
        count = useful_operations(kernel.turn, *given, turns=int(topology.used))
        chunk = relay.interleave([task], lanes)
        chunk = chunk if jax.default_backend() == "cpu" else jax.device_put(chunk)
    limits = np.array([0, rounds, 0], np.int32)
    (timing,) = race(lambda: call_compiled(relay._advance, kernel, topology, *chunk, limits))
    steps = lanes * int(timing.result[0])
    return row("The example frame", np.float32, count, steps, timing.seconds)


def rows() -> list[dict[str, Any]]:
    explicit = jm.CentralDifference(substeps=8)
    return [
        shear_buildings(4, jm.Newmark(substeps=1), np.float64),
        shear_buildings(4, explicit, np.float32),
        shear_buildings(20, explicit, np.float32),
        spectra(),
        fibre_frame(),
    ]


if __name__ == "__main__":
    found = on_one_core(rows) if jax.default_backend() == "cpu" else rows()
    report("Kernels against the processor's peak", found)
