"""Recognise a file's format, and reconcile what it states with the caller's arguments."""

import math
import os
from numbers import Integral
from pathlib import Path

from jaxmlper.arrays import as_floats, enforce, positive
from jaxmlper.motions.formats import peer, text, unsupported
from jaxmlper.motions.formats.contents import Contents
from jaxmlper.motions.formats.units import ACCELERATION, acceleration_unit
from jaxmlper.motions.record import GroundMotion

MAX_BYTES = 50_000_000
MAX_LINES = 2_000_000
OTHER_QUANTITIES = {".dt2": "displacement", ".vt2": "velocity"}


def read_record(
    path: str | os.PathLike[str],
    *,
    dt: float | None = None,
    units: str | None = None,
    channel: int | None = None,
) -> GroundMotion:
    r"""Read a PEER AT2, text or CSV file of up to 50 MB, recognised by its content.

    Args:
        path: The file. Its stem names the motion.
        dt: Time step in s, for a file that gives none.
        units: The file's acceleration unit, if it states none: "g", "m/s2", "cm/s2", "gal",
            "mm/s2", "in/s2", "ft/s2", "mg" or "%g".
        channel: Which of several acceleration columns to read, counting from 1.

    Returns:
        The motion in m/s², as float64 of shape `[samples]`.

    Raises:
        ValueError: The file is damaged, ambiguous or not acceleration, or it lacks or
            contradicts `dt` or `units`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "pulse.csv")
    ...     _ = path.write_text("time (s),accel (cm/s2)\n0,0\n0.02,150\n0.04,0\n")
    ...     read_record(path)
    GroundMotion('pulse', 3 samples at 0.02 s, PGA 1.5 m/s²)
    """
    path = Path(path)
    try:
        dt = None if dt is None else _one_step(dt)
        units = None if units is None else acceleration_unit(units)
        if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
            raise ValueError(f"channel is a whole number that counts from 1, got {channel!r}")
        if quantity := OTHER_QUANTITIES.get(path.suffix.lower()):
            raise ValueError(f"a {path.suffix} file holds {quantity}, not acceleration")
        lines = _read_lines(path)
        unsupported.refuse(lines)
        if peer.recognises(lines):
            contents = peer.read(lines, channel)
        else:
            contents = text.read(lines, channel, dt)
        return _to_motion(contents, dt, units, path.stem)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _one_step(dt: float) -> float:
    step = as_floats(dt, "dt")
    if step.ndim:
        raise ValueError(f"dt must be one number, but has shape {step.shape}")
    enforce([positive("the time step dt", step)])
    return float(step)


def _read_lines(path: Path) -> list[str]:
    """The last item is empty if the file ends with a line end."""
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES or max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        raise ValueError(
            f"the file is over the limit of {MAX_BYTES // 10**6} MB or {MAX_LINES:,} lines"
        )
    content = raw.decode("utf-8-sig", errors="replace")
    if "\0" in content:
        raise ValueError(
            "the file is not UTF-8 text. Binary formats (miniSEED, SAC, workbooks) and UTF-16 "
            "are not supported: export it as UTF-8 CSV"
        )
    if not content.strip():
        raise ValueError("the file is empty")
    # DOS programs end their files with Ctrl-Z.
    content = content.rstrip("\x1a").replace("\N{MINUS SIGN}", "-")
    return content.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _to_motion(contents: Contents, dt: float | None, units: str | None, name: str) -> GroundMotion:
    if dt and contents.dt and not math.isclose(dt, contents.dt, rel_tol=1e-6):
        raise ValueError(
            f"dt={dt:.9g} contradicts the file's time step of {contents.dt:.9g} s. "
            "To change the step, read the file and call .resampled(dt)"
        )
    if units and contents.units and units != contents.units:
        raise ValueError(f"units={units!r} contradicts the file, which is in {contents.units}")
    dt, units = contents.dt or dt, contents.units or units
    missing = [] if dt else ["the time step is missing: pass dt= in s"]
    missing += [] if units else ["the units are missing: pass units='g', 'm/s2', 'cm/s2', ..."]
    if missing or not units:
        raise ValueError("; ".join(missing))
    return GroundMotion(contents.values * ACCELERATION[units], dt, name)
