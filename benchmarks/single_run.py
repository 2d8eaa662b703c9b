"""One building under one record: compilation, and the time of a call against OpenSeesPy's."""

from typing import Any

import jaxmlper as jm
from benchmarks.peers import opensees
from benchmarks.timing import LAW, long_motion, race, report


def measure(storeys: int, frequency: float, solver: Any) -> dict[str, Any]:
    building, motion = jm.ShearBuilding.uniform(storeys, frequency, law=LAW), long_motion()
    cheaper = jm.ShearBuilding.uniform(storeys, frequency, law=LAW, damping=jm.Rayleigh(0.05))
    engine, peer = race(
        lambda: jm.simulate(building, motion, solver=solver),
        lambda: opensees.roof_accel_stepped(cheaper, motion),
    )
    return {
        "storeys": storeys,
        "solver": solver or "default",
        "compile s": engine.compile_seconds,
        "ms": 1e3 * engine.seconds,
        "OpenSees ms, no substeps": 1e3 * peer.seconds,
    }


if __name__ == "__main__":
    buildings = [(4, 2.0), (1, 10.0), (20, 1.0), (40, 0.5)]
    report("One run", [measure(*b, solver) for solver in (None, jm.Newmark(1)) for b in buildings])
