"""Records, their files, spectra and intensity measures."""

from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Peer, Work, case
from benchmarks.peers import spectra as peers

# Evenly spaced, because sdof's fast path knows no other spacing.
PERIODS = np.linspace(0.08, 4, 80)


@case(1000, 8000, "samples")
def one_record(samples: int) -> Work:
    yield Call("far_field", lambda: jm.far_field())
    yield Call("near_field", lambda: jm.near_field())
    motion = inputs.record(samples)
    yield Call("GroundMotion", lambda: jm.GroundMotion(motion.accel, motion.dt).scaled(2.0))
    yield Call("GroundMotion.resampled", lambda: motion.resampled(0.008))
    yield Call("GroundMotion.filtered", lambda: motion.filtered(0.3, 20.0))
    yield Call("GroundMotion.baseline_corrected", lambda: motion.baseline_corrected(2))
    at2, table = inputs.write_at2(Path("motion.AT2"), motion), "motion.csv"
    motion.to_frame().to_csv(table, index=False)
    for path, name, read in [
        (at2, "NumPy", lambda: 9.80665 * np.loadtxt(at2, skiprows=4).ravel()),
        (table, "pandas", lambda: import_module("pandas").read_csv(table).iloc[:, 1]),
    ]:
        unchecked = Peer(name, read, lambda ours: ours.accel, 1e-6)
        yield Call(
            f"read_record, {Path(path).suffix}", lambda x=path: jm.read_record(x), [unchecked]
        )


@case(2, 20, "records")
def suite(count: int) -> Work:
    folder, motions = inputs.record_folder(count), inputs.records(count)
    yield Call("read_records", lambda: jm.read_records(folder))
    yield Call("intensity_measures", lambda: jm.intensity_measures(motions, period=0.8))
    yield Call("average_sa", lambda: jm.average_sa(motions, 0.8))
    yield Call("fiv3", lambda: jm.fiv3(motions, 0.8))
    target = 0.5 / np.maximum(PERIODS, 0.5)
    yield Call("scale_to_spectrum", lambda: jm.scale_to_spectrum(motions, PERIODS, psa_g=target))


@case(2, 14, "records")
def spectra(count: int) -> Work:
    motions = inputs.records(count)

    def peer(name: str, tool: Any, tolerance: float, some: int) -> Peer:
        def run() -> Any:
            return tool(motions[:some], PERIODS)

        return Peer(name, run, lambda ours: ours.sd[:some], tolerance, some / count)

    others = [
        peer("gmspy", peers.sd_by_gmspy, 1e-3, count),
        # It steps by Newmark's rule, so it is the less accurate.
        peer("sdof", peers.sd_by_sdof, 0.05, count),
    ]
    yield Call("response_spectrum", lambda: jm.response_spectrum(motions, PERIODS), others)
    eqsig = Peer(
        "eqsig",
        lambda: peers.rotd50_by_eqsig(*motions[:2], PERIODS),
        lambda ours: ours.rotd50[0],
        1e-3,
        2 / count,
    )
    pairs = motions[::2], motions[1::2]
    yield Call("rotd_spectrum", lambda: jm.rotd_spectrum(*pairs, PERIODS), [eqsig])


@case(1000, 8000, "samples")
def gradients(samples: int) -> Work:
    motion = inputs.record(samples)
    other = jm.GroundMotion(motion.accel[::-1], motion.dt)

    def slope(name: str, measure: Any) -> Call:
        gradient = jax.grad(lambda accel: measure(jm.GroundMotion(accel, motion.dt)).sum())
        return Call(f"{name}, gradient", lambda: gradient(motion.accel))

    yield slope("response_spectrum", lambda x: jm.response_spectrum(x, PERIODS).psa)
    yield slope("average_sa", lambda x: jm.average_sa(x, 0.8))
    yield slope("rotd_spectrum", lambda x: jm.rotd_spectrum(x, other, PERIODS[::10]).rotd50)
    yield slope("intensity_measures", lambda x: jm.intensity_measures(x).pgv)
    yield slope("fiv3", lambda x: jm.fiv3(x, 0.8))


@case(4, 40, "periods")
def inelastic_spectra(count: int) -> Work:
    motion, periods, law = inputs.record(), np.linspace(0.3, 3, count), jm.Bilinear(1.0, 0.03)

    def ductility(motion: jm.GroundMotion) -> Any:
        return jm.constant_strength_spectrum(motion, periods, strength_ratio=3, law=law).ductility

    yield Call("constant_strength_spectrum", lambda: ductility(motion))
    gradient = jax.grad(lambda scale: ductility(motion.scaled(scale)).sum())
    yield Call("constant_strength_spectrum, gradient", lambda: gradient(1.0))
    # Where several strengths give the ductility, gmspy may find another than the highest.
    gmspy = Peer(
        "gmspy",
        lambda: peers.ductile_sd_by_gmspy(motion, periods, 0.03, 3),
        lambda ours: ours.sd,
        0.1,
    )
    yield Call(
        "constant_ductility_spectrum",
        lambda: jm.constant_ductility_spectrum(motion, periods, 3, law=law),
        [gmspy],
    )
