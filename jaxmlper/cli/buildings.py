"""The options that describe buildings."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

import jaxmlper as jm

SEVERAL: dict[str, Any] = {"type": float, "nargs": "+", "metavar": "X"}


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "building",
        "Give --storeys and --frequency, or --mass and --stiffness. "
        "An option marked * takes one value, or one per storey from the ground up.",
    )
    group.add_argument("--storeys", type=int, help="of a uniform building")
    group.add_argument("--frequency", **SEVERAL, help="its first, in Hz; several give a batch")
    group.add_argument("--mass", **SEVERAL, help="* of each floor, in kg")
    group.add_argument("--stiffness", **SEVERAL, help="* in N/m")
    add_storey_options(group, "elastic")
    group.add_argument("--damping", type=float, default=0.05, help="ratio (default: 0.05)")
    group.add_argument("--rayleigh", action="store_true", help="in modes 1 and 2, not in all")
    group.add_argument("--p-delta", action="store_true", help="include the floors' weight")
    group.add_argument("--collapse-drift-ratio", type=float, default=0.1, help="(default: 0.1)")


def add_storey_options(group: Any, default_law: str) -> None:
    group.add_argument("--storey-height", **SEVERAL, default=[3.5], help="* in m (default: 3.5)")
    group.add_argument("--yield-displacement", **SEVERAL, help=f"* in m (default: {default_law})")
    after_yield = group.add_mutually_exclusive_group()
    after_yield.add_argument("--hardening", **SEVERAL, help="* ratio, for a bilinear law")
    after_yield.add_argument("--remaining", **SEVERAL, help="* ratio, for the MLPER paper's law")


def given(options: Namespace) -> bool:
    """Whether any of these options differs from its default."""
    add_options(parser := ArgumentParser())
    return not vars(parser.parse_args([])).items() <= vars(options).items()


def law(options: Namespace) -> jm.AbstractLaw:
    after_yield = options.hardening or options.remaining
    if bool(after_yield) != bool(options.yield_displacement):
        raise ValueError("--yield-displacement goes together with --hardening or --remaining")
    if not after_yield:
        return jm.Elastic()
    kind = jm.Bilinear if options.hardening else jm.StiffnessDrop
    return kind(options.yield_displacement, after_yield)


def load(options: Namespace) -> jm.ShearBuilding:
    from jaxmlper.arrays import whole_number
    from jaxmlper.dynamics.shear_building import MAX_STOREYS

    properties = {
        "law": law(options),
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
    whole_number("--storeys", storeys, 1, MAX_STOREYS)
    if any(len(values) not in (1, storeys) for values in given):
        raise ValueError(f"--mass and --stiffness each need one value, or {storeys}: one a storey")
    mass, stiffness = (np.broadcast_to(values, (1, storeys)) for values in given)
    return jm.ShearBuilding(mass, stiffness, **properties)
