"""Buildings, laws and time histories."""

from functools import cache
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Peer, Work, case
from benchmarks.peers import opensees


def in_opensees(buildings: Any, motion: jm.GroundMotion, solver: Any = None) -> Peer:
    """It runs the first building with as many substeps as we do, and is no more accurate."""
    count = int(np.prod(buildings.batch_shape))
    first = buildings[0] if buildings.batch_shape else buildings
    substeps = cache(lambda: int(jm.simulate(first, motion, solver=solver).substeps))
    return Peer(
        "OpenSeesPy",
        lambda: opensees.roof_accel(first, motion, substeps()),
        lambda ours: ours.roof_accel.reshape(count, -1)[0],
        1e-6 if solver else 0.04,
        1 / count,
    )


def forward_and_gradient(buildings: Any, motion: jm.GroundMotion) -> Work:
    peers = [in_opensees(buildings, motion)]
    yield Call("simulate", lambda: jm.simulate(buildings, motion), peers)
    gradient = jax.grad(lambda x: jm.simulate(x, motion).peak_drift_ratio.max(-1).sum())
    yield Call("simulate, gradient", lambda: gradient(buildings))


@case(1000, 8000, "samples")
def one_run(samples: int) -> Work:
    building, motion = inputs.building(6, damping=jm.Rayleigh(0.04)), inputs.record(samples)
    yield from forward_and_gradient(building, motion)
    gradient = jax.jit(jax.grad(lambda x: (jm.simulate(x, motion).roof_accel ** 2).mean()))
    yield Call("simulate, jit of gradient", lambda: gradient(building))


@case(3, 300, "buildings")
def batch(count: int) -> Work:
    buildings = inputs.building(6, count, damping=jm.Rayleigh(0.04))
    yield from forward_and_gradient(buildings, inputs.record())


@case(2, 4, "storeys")
def tall(storeys: int) -> Work:
    buildings = inputs.building(storeys, 100, damping=jm.Rayleigh(0.04))
    yield from forward_and_gradient(buildings, inputs.record())


@case(1, 40, "buildings of 25 storeys, with modal damping")
def tall_batch(count: int) -> Work:
    yield from forward_and_gradient(inputs.building(25, count, p_delta=True), inputs.record(3000))


@case(3, 300, "buildings")
def equal_steps(count: int) -> Work:
    buildings, motion = inputs.building(6, count, damping=jm.Rayleigh(0.04)), inputs.record()
    solver, some = jm.Newmark(substeps=1), min(count, 50)

    def in_numba() -> Any:
        from benchmarks.peers import numba_loop

        return numba_loop.roof_accel(*arrays, 0.016, 0.08, rayleigh, motion.accel, motion.dt)

    with jax.enable_x64(True):
        first, second = 2 * np.pi * np.asarray(buildings.frequencies)[:some, :2].T
        rayleigh = 0.08 / (first + second)[:, None] * np.stack([first * second, np.ones(some)], 1)
        arrays = np.array(buildings.mass[:some]), np.array(buildings.stiffness[:some])
        peers = [
            in_opensees(buildings, motion, solver),
            Peer("Numba", in_numba, lambda ours: ours.roof_accel[:some], 1e-6, some / count),
        ]
        yield Call(
            "simulate, Newmark in float64",
            lambda: jm.simulate(buildings, motion, solver=solver),
            peers,
        )


@case(2, 20, "records")
def mixed(count: int) -> Work:
    buildings, motions = [inputs.building(n) for n in (3, 8, 21)], inputs.records(count)
    yield Call("simulate, three heights", lambda: jm.simulate(buildings, motions))
    yield Call("simulate, all histories", lambda: jm.simulate(buildings[1], motions, output="full"))
    response = jm.simulate(buildings, motions)
    yield Call("Response.to_frame", lambda: response.to_frame(per_storey=True))


@case(20, 60, "buildings")
def laws(count: int) -> Work:
    motion, solver = inputs.record(), jm.CentralDifference()
    for law in [
        jm.Elastic(),
        jm.StiffnessDrop(0.016),
        jm.Clough(0.016),
        jm.Pinching(0.016),
        jm.Multilinear(0.016, [2.0, 5.0, 9.0], [1.1, 1.2, 0.6]),
        jm.BoucWen(0.016),
        jm.Flag(0.016),
        jm.WithFriction(jm.Bilinear(0.016, 0.08), 0.2, 0.001),
    ]:
        buildings = inputs.building(3, count, law, damping=jm.Rayleigh(0.04))
        yield Call(
            f"simulate, {type(law).__name__}",
            lambda x=buildings: jm.simulate(x, motion, solver=solver),
            [] if isinstance(law, jm.StiffnessDrop) else [in_opensees(buildings, motion)],
        )


@case(2, 4, "storeys")
def statics(storeys: int) -> Work:
    law, many = jm.Pinching(0.016), inputs.building(storeys, 500)
    building = inputs.building(storeys, law=law)
    yield Call("ShearBuilding", lambda: jm.ShearBuilding(many.mass, many.stiffness, law))
    frequencies = np.linspace(0.5, 3, 500)
    yield Call("ShearBuilding.uniform", lambda: jm.ShearBuilding.uniform(storeys, frequencies))
    yield Call("ShearBuilding.modes", lambda: many.modes())
    yield Call(
        "ShearBuilding.periods, gradient", lambda: jax.grad(lambda x: x.periods[0])(building)
    )
    yield Call("pushover", lambda: jm.pushover(building))
    curve = {
        "roof_displacement_m": storeys * np.array([0.012, 0.03, 0.05, 0.08]),
        "base_shear_n": storeys * np.array([8e5, 1e6, 1e6, 4e5]),
    }
    yield Call("from_capacity_curve", lambda: jm.from_capacity_curve(mass=building.mass, **curve))


@case(2, 20, "peaks")
def cycles(count: int) -> Work:
    law, peaks = jm.Pinching(0.016), np.linspace(0.02, 0.09, count) * (-1) ** np.arange(count)
    path = cache(lambda: np.asarray(jm.cyclic(law, peaks).displacement))
    peer = Peer("OpenSeesPy", lambda: opensees.cyclic_force(law, path()), lambda x: x.force, 1e-3)
    yield Call("cyclic", lambda: jm.cyclic(law, peaks), [peer])
    yield Call("check_law", lambda: jm.check_law(law, 0.1))
