"""The buildings, the earthquakes and the scores of the MLPER paper."""

import numpy as np

from jaxmlper.dynamics.laws import StiffnessDrop
from jaxmlper.dynamics.shear_building import PAPER_FLOOR_MASS, ShearBuilding
from jaxmlper.mlper.architecture import DT, SAMPLES
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.suites import far_field, near_field

STOREYS = range(1, 8)
MASSES = PAPER_FLOOR_MASS * np.linspace(0.8, 1.2, 9)
FREQUENCIES = np.linspace(1, 10, 19)
# FEMA P-695 components, and the peaks of the paper's Table 2 in m/s². The last four are from the
# same earthquakes as the paper's; the first five stand in for Greek records that we do not have.
PEAKS = {
    "A-TMZ000": 0.1579,
    "HEC000": 0.1750,
    "ARC000": 0.1973,
    "DZC180": 1.2467,
    "ABBAR--L": 3.4509,
    "CHY101-E": 3.5414,
    "NIS090": 3.3815,
    "ERZ_032": 5.0536,
    "MUL279": 5.5750,
}
SCORES = {
    "MAPE, T=0.01 (%)": 18.0,
    "MAPE, T=0.0001 (%)": 32.0,
    "MDA, T=0.01 (%)": 95.0,
    "MDA, T=0.0001 (%)": 95.0,
    "coherence (%)": 91.0,
    "coherence deviation (%)": 15.0,
    "phase difference (deg)": 0.27,
    "phase deviation (deg)": 25.28,
    "peak error (%)": 14.0,
}


def conformed(motion: GroundMotion, samples: int = SAMPLES) -> GroundMotion:
    """The first `samples` of a motion at 100 Hz, with zeros after it if it is shorter.

    >>> import jaxmlper as jm
    >>> conformed(jm.far_field()[0]).accel.shape
    (6000,)
    """
    accel = np.asarray(motion.resampled(DT).accel)[..., :samples]
    missing = [(0, 0)] * (accel.ndim - 1) + [(0, samples - accel.shape[-1])]
    return GroundMotion(np.pad(accel, missing), DT, motion.name)


def earthquakes() -> list[GroundMotion]:
    """Nine records of 60 s at 100 Hz, scaled to the paper's peaks."""
    shipped = {motion.name.split(", ")[-1]: motion for motion in far_field() + near_field()}
    motions = {name: conformed(shipped[name]) for name in PEAKS}
    return [motion.scaled(PEAKS[name] / motion.pga) for name, motion in motions.items()]


def buildings() -> list[ShearBuilding]:
    """One batch of masses × frequencies for each number of storeys."""
    law = StiffnessDrop()
    return [ShearBuilding.uniform(n, FREQUENCIES, mass=MASSES[:, None], law=law) for n in STOREYS]
