"""The FEMA P-695 record sets. Their source and licence are in data/CREDIT."""

from functools import cache
from importlib.resources import files

import numpy as np

from jaxmlper.arrays import STANDARD_GRAVITY
from jaxmlper.motions.record import GroundMotion

FORMAT_VERSION = 1


def far_field() -> list[GroundMotion]:
    """The 44 horizontal components of the 22 far-field records, in m/s².

    They are as recorded, without P-695's normalisation by peak velocity. They keep their own
    lengths and time steps, and the two components of a record are neighbours.

    >>> suite = far_field()
    >>> len(suite), suite[12].name
    (44, 'Kobe, Japan 1995, Nishi-Akashi, NIS000')
    """
    return list(_load("far_field"))


def near_field() -> list[GroundMotion]:
    """The 56 horizontal components of the 28 near-field records, in m/s².

    The first 28 components are the subset with velocity pulses. None is normalised, but each
    pair is rotated from the instrument's axes: fault-normal first, then fault-parallel.

    >>> [motion.name for motion in near_field() if "Erzincan" in motion.name]
    ['Erzincan, Turkey 1992, Erzincan, ERZ_032', 'Erzincan, Turkey 1992, Erzincan, ERZ_122']
    """
    return list(_load("near_field"))


def decode(digit_bytes: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    """Rebuild decimal numbers from the four byte planes of their digits, and their places.

    Digits and powers of ten are exact in float64, so the quotient is the number as parsed.
    """
    digits = np.ascontiguousarray(digit_bytes.T).view("<i4")[:, 0]
    return digits / np.array([float(10**places) for places in range(23)])[decimals]


@cache
def _load(suite: str) -> tuple[GroundMotion, ...]:
    resource = files("jaxmlper.motions") / "data" / f"{suite}.npz"
    with resource.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(
                f"{resource} has format version {stored['version']}, not {FORMAT_VERSION}: "
                "reinstall jaxquake"
            )
        accel = decode(stored["digit_bytes"], stored["decimals"]) * STANDARD_GRAVITY
        records = np.split(accel, np.cumsum(stored["samples"])[:-1])
        return tuple(map(GroundMotion, records, stored["dt"], stored["name"].tolist()))
