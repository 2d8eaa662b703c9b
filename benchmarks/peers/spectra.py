"""Spectra at 5% damping by other tools, each imported when it is used."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import jaxmlper as jm


def sd_by_gmspy(motions: Sequence[jm.GroundMotion], periods: np.ndarray) -> list[Any]:
    import gmspy

    return [gmspy.elas_resp_spec(x.dt, np.array(x.accel), periods)[:, 4] for x in motions]


def sd_by_sdof(motions: Sequence[jm.GroundMotion], periods: np.ndarray) -> list[Any]:
    """On all cores. The periods must be evenly spaced."""
    import sdof

    cores = os.cpu_count()
    return [
        sdof.spectrum(np.array(x.accel), x.dt, 0.05, periods, threads=cores)[0][1] for x in motions
    ]


def sd_by_eqsig(motions: Sequence[jm.GroundMotion], periods: np.ndarray) -> list[Any]:
    import eqsig

    return [eqsig.sdof.pseudo_response_spectra(x.accel, x.dt, periods, 0.05)[0] for x in motions]


def rotd50_by_eqsig(first: jm.GroundMotion, second: jm.GroundMotion, periods: np.ndarray) -> Any:
    """Its histories, turned in NumPy."""
    import eqsig

    angles, samples = np.radians(range(180)), min(first.samples, second.samples)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    paths = [eqsig.sdof.response_series(x.accel, x.dt, periods, 0.05)[0] for x in (first, second)]
    paths = np.stack([each[:, :samples] for each in paths], axis=1)
    peaks = [np.median(np.abs(directions @ path).max(axis=1)) for path in paths]
    return (2 * np.pi / periods) ** 2 * peaks


def ductile_sd_by_gmspy(
    motion: jm.GroundMotion, periods: np.ndarray, hardening: float, ductility: float
) -> Any:
    """At the record's step."""
    import gmspy

    return gmspy.const_duct_spec(motion.dt, motion.accel, periods, hardening, mu=ductility)[:, 2]
