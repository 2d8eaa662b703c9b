"""A realisation of the example frame, in a worker process, against a bare OpenSeesPy script."""

from functools import partial

import ffe
import jaxmlper as jm
from benchmarks.peers import opensees_frame
from benchmarks.timing import race, report
from ffe.backends import backend_named
from ffe.outcome import Realisation
from ffe.shaking import Suite

if __name__ == "__main__":
    frame, rows = ffe.Frame.example(), []
    mesh, suite = frame.mesh(), Suite(frame, jm.far_field(), ffe.Solver())
    for record, sa_g in [(0, 2.0), (12, 1.0), (21, 0.8), (33, 2.0)]:
        shaking = suite.shaking(record, sa_g, 0.05)
        ours, bare = race(
            partial(backend_named("opensees"), Realisation(mesh, shaking), 600),
            partial(opensees_frame.critical_temperature, mesh, shaking),
            rounds=2,
        )
        rows.append(
            {
                "record": record,
                "Sa (g)": sa_g,
                "ffe (s)": ours.seconds,
                "bare (s)": bare.seconds,
                "ratio": ours.seconds / bare.seconds,
                "ffe (°C)": ours.result.critical_temperature,
                "bare (°C)": bare.result,
            }
        )
    report("One realisation", rows)
