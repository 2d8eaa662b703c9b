"""The cases' inputs. All but the records are simulated, and no kernel was tuned on any.

They are made in NumPy, so that making them compiles nothing that a cold call would need.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr

import jaxmlper as jm

_SEED = 7411
MEDIANS, DISPERSION = np.array([0.17, 0.33, 0.61]), 0.75


def random(*keys: int) -> np.random.Generator:
    return np.random.default_rng([_SEED, *keys])


def new_folder() -> Path:
    """For calls that would otherwise resume. It goes with the case's working directory."""
    return Path(tempfile.mkdtemp(dir="."))


def records(count: int, stride: int = 1, seconds: float = np.inf) -> list[jm.GroundMotion]:
    """The near-field suite, whose steps and lengths differ, round and round at other scales.

    Each is cut to `seconds` about its peak.
    """
    suite, found = jm.near_field(), []
    for index, scale in enumerate(random(count).uniform(0.7, 1.3, count)):
        motion = suite[stride * index % len(suite)]
        accel, steps = np.asarray(motion.accel), np.arange(motion.samples)
        kept = abs(steps - abs(accel).argmax()) * motion.dt < seconds / 2
        found.append(jm.GroundMotion(scale * accel[kept], motion.dt, f"{motion.name} {index}"))
    return found


def record(samples: int = 5000) -> jm.GroundMotion:
    """The near-field records at 0.005 s, end to end and at half their strength."""
    accel = np.concatenate([motion.accel for motion in jm.near_field() if motion.dt == 0.005])
    return jm.GroundMotion(0.5 * np.resize(accel, samples), 0.005, "near field")


def building(storeys: int, count: int | None = None, law: Any = None, **others: Any) -> Any:
    """Irregular and tapered, with a first period near 0.2 s + 0.08 s a storey; or a batch."""
    draw, shape = random(storeys), (storeys,) if count is None else (count, storeys)
    mass = 3e5 * draw.lognormal(0, 0.15, shape)
    uniform = 3e5 * ((4 * storeys + 2) / (0.2 + 0.08 * storeys)) ** 2
    stiffness = uniform * np.linspace(1.25, 0.6, storeys) * draw.lognormal(0, 0.15, shape)
    law = law or jm.Bilinear(0.016, 0.08)
    return jm.ShearBuilding(mass, stiffness, law, storey_height=3.3, **others)


def ambient(storeys: int, samples: int = 6000, seed: int = 0) -> jm.GroundMotion:
    """The roof of `building(storeys)` under white noise at 100 Hz, with a sensor's own noise."""
    structure, draw = building(storeys), random(storeys, seed)
    root, springs = np.sqrt(np.asarray(structure.mass, float)), np.asarray(structure.stiffness)
    drifts = (np.eye(storeys) - np.eye(storeys, k=-1)) / root
    squares, shapes = np.linalg.eigh(drifts.T * springs @ drifts)
    omega = 2 * np.pi * np.fft.rfftfreq(samples, 0.01)[:, None]
    restoring = squares + 2j * 0.03 * np.sqrt(squares) * omega
    gain = restoring / (restoring - omega**2) @ (shapes[-1] / root[-1] * (root @ shapes))
    roof = np.fft.irfft(gain * np.fft.rfft(1e-4 * draw.normal(size=samples)), samples)
    return jm.GroundMotion(roof + 0.03 * roof.std() * draw.normal(size=samples), 0.01)


def survey(rows: int, groups: int = 7, seed: int = 0) -> dict[str, np.ndarray]:
    """Intensities, four damage states, and towns that differ a little."""
    draw = random(rows, seed)
    im, group = draw.lognormal(-1.3, 0.8, rows), np.arange(rows) % groups
    felt = im * draw.lognormal(0, 0.2, groups)[group]
    chances = ndtr(np.log(felt[:, None] / MEDIANS) / DISPERSION)
    return {"im": im, "state": (draw.random((rows, 1)) < chances).sum(1), "group": group}


def hazard(points: int = 25) -> tuple[np.ndarray, np.ndarray]:
    """Intensities in g, and their annual rates."""
    im = np.geomspace(0.002, 12, points)
    return im, 3e-4 * (im / 0.5) ** -2.2


def grid(cells: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two axes, and about this many probabilities with the noise of 300 samples."""
    draw, side = random(cells, seed), round(cells**0.5)
    first, second = np.linspace(0, 4, side), np.linspace(0, 1500, side)
    shaken = ndtr(np.log(np.maximum(first, 1e-9) / draw.uniform(1.5, 2.5)) / 0.45)[:, None]
    weakened = np.maximum(second, 1e-9) * (1 + 0.1 * first[:, None])
    burnt = ndtr(np.log(weakened / draw.uniform(500, 900)) / 0.3)
    return first, second, draw.binomial(300, 1 - (1 - shaken) * (1 - burnt)) / 300


def write_at2(path: Path, motion: jm.GroundMotion) -> Path:
    """In PEER's format, padded to whole lines."""
    accel = np.pad(np.asarray(motion.accel) / 9.80665, (0, -motion.samples % 5))
    header = (
        "PEER NGA STRONG MOTION DATABASE RECORD\nEvent, 1/1/2000, Station, 90\n"
        f"ACCELERATION TIME SERIES IN UNITS OF G\nNPTS= {len(accel)}, DT= {motion.dt} SEC"
    )
    np.savetxt(path, accel.reshape(-1, 5), "%14.6E", header=header, comments="")
    return path


def record_folder(count: int, **choice: Any) -> Path:
    folder = new_folder()
    for index, motion in enumerate(records(count, **choice)):
        write_at2(folder / f"record{index}.AT2", motion)
    return folder


def write_table(name: str, columns: dict[str, Any]) -> str:
    table = np.column_stack(list(columns.values()))
    np.savetxt(name, table, "%.8g", ",", header=",".join(columns), comments="")
    return name


def write_frame_settings() -> str:
    Path("frame.toml").write_text("""
        version = 1

        [frame]
        bay_widths = [6.4, 4.6]
        storey_heights = [3.9, 3.2]
        columns = "column"
        beams = "beam"
        line_load = 28e3

        [sections]
        column = {depth = 0.26, web_thickness = 0.009, flange_width = 0.2, flange_thickness = 0.014}
        beam = {depth = 0.36, web_thickness = 0.008, flange_width = 0.17, flange_thickness = 0.013}

        [study]
        sa_g = [0.4, 1.2]
        fire_load = [0, 300, 600, 900]
        seed = 41
    """)
    return "frame.toml"
