"""A shear building whose pushover is a given capacity curve."""

from typing import Any

import numpy as np

from jaxmlper.arrays import STANDARD_GRAVITY, Requirement, as_floats, enforce, finite, positive
from jaxmlper.dynamics.laws import Multilinear
from jaxmlper.dynamics.modes import sum_above
from jaxmlper.dynamics.shear_building import ShearBuilding

# Corners that move the curve by less than this share of its peak are dropped: each costs time.
_TOLERANCE = 0.002
# A level stretch before the peak rises by this share, so that all the storeys take part in it.
_TILT = 1e-6


def from_capacity_curve(
    *,
    mass: Any,
    roof_displacement_m: Any = None,
    base_shear_n: Any = None,
    sd_m: Any = None,
    sa_g: Any = None,
    mode_shape: Any = None,
    pinch_displacement: Any = 0.6,
    pinch_force: Any = 0.3,
    p_delta: bool = True,
    **properties: Any,
) -> ShearBuilding:
    """A `Multilinear` building with this first-mode pushover. Give one of the two pairs.

    The storeys yield together up to the peak. After it, one softens while the others unload.

    Args:
        mass: Of each floor from the ground up, in kg.
        roof_displacement_m: With `base_shear_n`, the curve's points. The origin is optional.
        base_shear_n: In N.
        sd_m: With `sa_g`, the curve of the first mode's equivalent oscillator.
        sa_g: In g.
        mode_shape: The floors' first-mode displacements. By default, in proportion to height.
        pinch_displacement: As in `Pinching`.
        pinch_force: As in `Pinching`.
        p_delta: Whether the curve includes P-delta. If not, the analyses add it.
        properties: Of `ShearBuilding`.

    >>> building = from_capacity_curve(mass=[1e5], sd_m=[0.02, 0.1], sa_g=[0.3, 0.4])
    >>> building.periods.round(2)
    array([0.52])
    """
    frame = ShearBuilding(mass, 1e30, p_delta=p_delta, **properties)
    if frame.batch_shape or "law" in properties:
        raise ValueError("a capacity curve makes one building, with its own law")
    mass, height = np.asarray(frame.mass, float), np.asarray(frame.storey_height, float)
    shape = np.asarray(as_floats(np.cumsum(height) if mode_shape is None else mode_shape, "shape"))
    if shape.shape != mass.shape:
        raise ValueError(f"mode_shape needs {len(mass)} values, but has shape {shape.shape}")
    enforce([positive("each storey's gain in mode_shape", np.diff(shape, prepend=0))])
    shape = shape / shape[-1]
    excitation, factor = mass @ shape, mass @ shape / (mass @ shape**2)

    given = tuple(x is not None for x in (roof_displacement_m, base_shear_n, sd_m, sa_g))
    if given == (True, True, False, False):
        roof, shear = _points(roof_displacement_m=roof_displacement_m, base_shear_n=base_shear_n)
    elif given == (False, False, True, True):
        sd, sa = _points(sd_m=sd_m, sa_g=sa_g)
        roof, shear = factor * sd, factor * excitation * STANDARD_GRAVITY * sa
    else:
        raise TypeError("give either roof_displacement_m and base_shear_n, or sd_m and sa_g")
    roof, shear = _corners(roof, shear)
    period = 2 * np.pi * np.sqrt(excitation * roof[0] / shear[0])
    if not 0.02 < period < 20 or roof[-1] > height.sum():
        raise ValueError(
            f"the curve gives a period of {period:.3g} s, and moves the roof of a "
            f"{height.sum():.3g} m building by {roof[-1]:.3g} m: check its units and the mass"
        )
    if (np.diff(shear) > np.diff(roof) * shear[0] / roof[0]).any():
        raise ValueError("the curve must never be stiffer than on its first branch")

    drift, shear = _storey_drifts(roof, shear, np.diff(shape, prepend=0))
    force = shear[:, None] * sum_above(mass * shape) / excitation
    if frame.p_delta:
        force += frame.geometric_stiffness * drift
    law = Multilinear(
        drift[0],
        tuple(drift[1:] / drift[0]),
        tuple(force[1:] / force[0]),
        pinch_displacement=pinch_displacement,
        pinch_force=pinch_force,
    )
    return ShearBuilding(mass, force[0] / drift[0], law, p_delta=p_delta, **properties)


def _points(**pair: Any) -> tuple[np.ndarray, np.ndarray]:
    """The curve, from the origin."""
    (across, up), (x, y) = pair, (np.asarray(as_floats(v, k), float) for k, v in pair.items())
    if x.ndim != 1 or x.shape != y.shape or not x.size:
        raise ValueError(f"{across} and {up} must be lists of one length: {x.shape} and {y.shape}")
    enforce([finite(across, x), finite(up, y), Requirement(up, y, y >= 0, "not be negative")])
    if x[0] or y[0]:
        x, y = np.append(0, x), np.append(0, y)
    enforce([positive(f"each step in {across}", np.diff(x)), positive(f"the peak {up}", y.max())])
    return x, y


def _corners(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The few points after the origin that hold the curve, adding the worst missed each time."""
    kept = [0, len(x) - 1]
    while (miss := np.abs(y - np.interp(x, x[kept], y[kept]))).max() > _TOLERANCE * y.max():
        kept = sorted([*kept, int(miss.argmax())])
    if len(kept) < 3 or not y[kept[1]]:
        raise ValueError("the curve must rise from the origin, and go on past its yield point")
    return x[kept[1:]], y[kept[1:]]


def _storey_drifts(roof: Any, shear: Any, parts: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each storey's drift at each corner, were it the one to soften, and the corners' shears."""
    peak = np.flatnonzero(shear >= (1 - _TILT) * shear.max())[-1]
    shear = shear * (1 + _TILT * np.minimum(np.arange(len(shear)), peak))
    if len(parts) > 1 and (np.diff(shear[: peak + 1]) <= 0).any():
        raise ValueError(
            "the curve loses strength before its peak, and does not say in which storey: "
            "give one mass, or write each storey's Multilinear law"
        )
    drift = roof[:, None] * parts
    recoil = (shear[peak] - shear[peak:, None]) * roof[0] / shear[0] * (1 - parts)
    drift[peak:] = drift[peak] + (roof[peak:, None] - roof[peak]) + recoil
    return drift, shear
