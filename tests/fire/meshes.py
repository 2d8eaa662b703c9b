"""Small structures with closed-form answers."""

import importlib.util

import numpy as np
import pytest

import ffe
import jaxmlper as jm
from ffe.mesh import Mesh

needs_opensees = pytest.mark.skipif(
    importlib.util.find_spec("openseespy") is None, reason="the opensees extra is not installed"
)

SECTION = ffe.WideFlange(0.3, 0.008, 0.15, 0.012)
STEEL = ffe.Steel(355e6)
SQUASH_LOAD = STEEL.yield_strength * SECTION.area
LENGTH = 3.0


def bar(force=0.0, restrained=False, heated=True, steel=STEEL, mass=1e4):
    """A bar along x, fixed at one end. Its middle node is free to slide, and so may be its end."""
    offset, area = SECTION.fibres()
    return Mesh(
        nodes=np.outer([0, 0.5, 1], [LENGTH, 0]),
        fixed=np.array([[1, 1, 1], [0, 1, 1], [restrained, 1, 1]], bool),
        leader=np.arange(3),
        load=np.outer([0, 0, force], [1, 0, 0]),
        mass=np.array([0, 0, mass]),
        elements=np.array([[0, 1], [2, 1]]),
        fibre_offset=np.tile(offset, (2, 1)),
        fibre_area=np.tile(area, (2, 1)),
        heated=np.full(2, heated),
        steel=steel,
        drift=np.zeros((0, 3)),
        cold_drift=np.zeros((0, 3)),
        sag=np.zeros((0, 3)),
        reach=0.1 * LENGTH,
    )


def portal(**changes):
    """One bay and one storey, which is quick to analyse."""
    column = ffe.WideFlange(0.16, 0.006, 0.15, 0.009)
    arguments = {"columns": column, "beams": SECTION, "line_load": 40e3, "bay_width": 5.0}
    return ffe.Frame.regular(1, 1, **arguments | changes)


def short_motions():
    """The strongest three seconds of three records."""
    records = [jm.far_field()[index] for index in (0, 4, 12)]
    peaks = [np.abs(record.accel).argmax() for record in records]
    return [
        jm.GroundMotion(record.accel[peak - 150 : peak + 150], record.dt, record.name)
        for record, peak in zip(records, peaks, strict=True)
    ]
