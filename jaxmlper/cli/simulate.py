"""Time histories of shear buildings, to runs.csv, storeys.csv, history.csv and response.png."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

import jaxmlper as jm
from jaxmlper.cli import output, records
from jaxmlper.dynamics.laws import AbstractLaw

if TYPE_CHECKING:
    import pandas as pd

_FILES = ["runs.csv", "storeys.csv", "history.csv", "response.png"]
_MOST_PRINTED = 50


def add_options(parser: ArgumentParser) -> None:
    records.add_options(parser)
    group = parser.add_argument_group(
        "building",
        "Give --storeys and --frequency, or --mass and --stiffness. "
        "An option marked * takes one value, or one per storey from the ground up.",
    )
    several: dict[str, Any] = {"type": float, "nargs": "+", "metavar": "X"}
    group.add_argument("--storeys", type=int, help="of a uniform building")
    group.add_argument("--frequency", **several, help="its first, in Hz; several give a batch")
    group.add_argument("--mass", **several, help="* of each floor, in kg")
    group.add_argument("--stiffness", **several, help="* in N/m")
    group.add_argument("--storey-height", **several, default=[3.5], help="* in m (default: 3.5)")
    group.add_argument("--yield-displacement", **several, help="* in m (default: elastic)")
    after_yield = group.add_mutually_exclusive_group()
    after_yield.add_argument("--hardening", **several, help="* ratio, for a bilinear law")
    after_yield.add_argument("--remaining", **several, help="* ratio, for the MLPER paper's law")
    group.add_argument("--damping", type=float, default=0.05, help="ratio (default: 0.05)")
    group.add_argument("--rayleigh", action="store_true", help="in modes 1 and 2, not in all")
    group.add_argument("--p-delta", action="store_true", help="include the floors' weight")
    group.add_argument("--collapse-drift-ratio", type=float, default=0.1, help="(default: 0.1)")
    parser.add_argument(
        "--substeps", type=int, help="use average acceleration, with this many steps per sample"
    )
    output.add_options(parser)


def _law(options: Namespace) -> AbstractLaw:
    after_yield = options.hardening or options.remaining
    if bool(after_yield) != bool(options.yield_displacement):
        raise ValueError("--yield-displacement goes together with --hardening or --remaining")
    if not after_yield:
        return jm.Elastic()
    kind = jm.Bilinear if options.hardening else jm.StiffnessDrop
    return kind(options.yield_displacement, after_yield)


def _buildings(options: Namespace) -> jm.ShearBuilding:
    properties = {
        "law": _law(options),
        "damping": jm.Rayleigh(options.damping) if options.rayleigh else options.damping,
        "storey_height": options.storey_height,
        "p_delta": options.p_delta,
        "collapse_drift_ratio": options.collapse_drift_ratio,
    }
    if options.frequency and options.storeys is not None and not options.stiffness:
        if options.mass:
            if len(options.mass) > 1:
                raise ValueError("--frequency makes uniform buildings, which take one --mass")
            properties["mass"] = options.mass[0]
        return jm.ShearBuilding.uniform(options.storeys, options.frequency, **properties)
    if options.frequency or not (options.mass and options.stiffness):
        raise ValueError("give --storeys and --frequency, or --mass and --stiffness")
    given = [options.mass, options.stiffness]
    storeys = max(map(len, given)) if options.storeys is None else options.storeys
    if any(len(values) not in (1, storeys) for values in given):
        raise ValueError(f"--mass and --stiffness each need one value, or {storeys}: one a storey")
    mass, stiffness = (np.broadcast_to(values, (1, max(storeys, 0))) for values in given)
    return jm.ShearBuilding(mass, stiffness, **properties)


def _history(run: jm.Response, motion: jm.GroundMotion) -> pd.DataFrame:
    import pandas as pd

    columns = {"time (s)": motion.time, "ground accel (m/s2)": motion.accel}
    for label, values in [
        ("floor {} accel (m/s2)", run.floor_accel),
        ("storey {} drift ratio", run.drift_ratio),
        ("storey {} force (N)", run.storey_force),
    ]:
        columns |= {label.format(i + 1): column for i, column in enumerate(np.asarray(values).T)}
    return pd.DataFrame(columns)


def run(options: Namespace) -> int:
    motions, buildings = records.load(options), _buildings(options)
    solver = None if options.substeps is None else jm.Newmark(options.substeps)
    output.claim(options, _FILES, options.records)
    single = len(motions) == 1 and buildings.batch_shape == (1,)
    response = jm.simulate(buildings, motions, solver=solver, output="full" if single else "peaks")

    tables = {"runs.csv": response.to_frame(), "storeys.csv": response.to_frame(per_storey=True)}
    for table in tables.values():
        table.insert(0, "frequency (Hz)", buildings.frequencies[table.index.get_level_values(0), 0])
    if single:
        tables["history.csv"] = _history(response[0, 0], motions[0])
    figure = (response[0, 0] if single else response).plot()
    print(tables["runs.csv"].to_string(index=False, max_rows=_MOST_PRINTED, float_format="%.4g"))
    output.write(options.out, tables, {"response.png": figure})
    if not single:  # one left by an earlier run would pass for this one's
        (options.out / "history.csv").unlink(missing_ok=True)
    if failed := int((~(response.ok | response.collapsed)).sum()):
        print(f"jaxmlper: {failed} runs failed; see their status", file=sys.stderr)
    return int(failed > 0)
