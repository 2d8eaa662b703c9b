"""`calibrate`: a building from recorded pairs of base and roof motion."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize

from jaxmlper.arrays import is_traced
from jaxmlper.dynamics.damping import Rayleigh
from jaxmlper.dynamics.laws import AbstractLaw, Elastic
from jaxmlper.dynamics.shear_building import PAPER_FLOOR_MASS, ShearBuilding
from jaxmlper.dynamics.simulation import simulate
from jaxmlper.identify.inputs import checked
from jaxmlper.identify.linear_fit import Pair, limits, linear_fit
from jaxmlper.motions.record import GroundMotion

# A profile or a law that is off by a factor of e costs as much as this share of the misfit.
PENALTY = 0.01
# Above this relative L2 error, the building explains less than half of the roof's motion.
POOR_FIT = 0.7
_FIRST_TRIES = (0, -0.5, 0.5, -1, 1, -1.5, -2)  # log factors on a parameter of the law


def calibrate(
    events: Sequence[Pair],
    storeys: int,
    *,
    law: AbstractLaw | None = None,
    vary: Sequence[str] = (),
    uniform: bool = False,
    damping: Any = None,
    storey_height: Any = 3.5,
    mass: float = PAPER_FLOOR_MASS,
) -> ShearBuilding:
    """The building whose roof best follows the recordings, by gradients through the integrator.

    It minimises the mean square of the events' relative L2 errors, so a weak event counts as much
    as a strong one. Many profiles give the same roof, and this returns the most regular of them.

    Args:
        events: Pairs of the base's and the roof's absolute acceleration, on one clock.
        storeys: From 1 to 20.
        law: Of the storeys. Elastic by default.
        vary: Names from `law.parameters()` to fit as well, by one factor on each.
        uniform: Whether the floors and storeys are known to be equal.
        damping: A ratio in every mode, or `Rayleigh`. By default it is fitted, as is its kind.
        storey_height: In m: one number, or one per storey.
        mass: Of the mean floor, in kg. Accelerations cannot tell it.

    >>> import jaxmlper as jm
    >>> base = jm.far_field()[12]
    >>> roof = jm.simulate(jm.ShearBuilding.uniform(1, 2.5), base).roof_accel  # simulated
    >>> jm.calibrate([(base, jm.GroundMotion(roof, base.dt))], storeys=1).frequencies.round(1)
    array([2.5])
    """
    if storeys is None:
        raise ValueError("calibrate needs the number of storeys")
    pairs, law = _checked_events(events), Elastic() if law is None else law
    given = checked(storeys, law, damping, storey_height, uniform, real=False)
    vary = [vary] if isinstance(vary, str) else list(vary)
    if unknown := set(vary) - set(law.parameters()):
        raise ValueError(f"vary names {sorted(unknown)}, but the law has {list(law.parameters())}")
    free = 0 if uniform or storeys == 1 else 2 * storeys
    kinds = [False, True][: 1 + (storeys > 2)] if damping is None else [given.known.rayleigh]
    starts = [
        linear_fit(pairs, storeys, free, given.damping, kind, given.known.rayleigh_modes)
        for kind in kinds
    ]
    _, start, rayleigh = min(starts, key=lambda each: each[0])

    def building(vector: Any, xp: Any = jnp) -> ShearBuilding:
        profile = vector[2 : 2 + free] if free else xp.zeros(2 * storeys, vector.dtype)
        masses, stiffness = xp.split(xp.exp(profile), 2)
        masses *= mass / masses.mean()
        stiffness *= (xp.exp(vector[0]) / ShearBuilding(masses, stiffness).frequencies[0]) ** 2
        factors = dict(zip(vary, xp.exp(vector[2 + free :]), strict=True))
        values = [x * factors.get(name, 1) for name, x in law.parameters().items()]
        ratio = given.damping or xp.exp(vector[1])
        return ShearBuilding(
            masses,
            stiffness,
            jax.tree.unflatten(jax.tree.structure(law), values),
            Rayleigh(ratio, given.known.rayleigh_modes) if rayleigh else ratio,  # type: ignore[arg-type]
            given.storey_height,
        )

    bases, samples = [base for base, _ in pairs], max(roof.samples for _, roof in pairs)
    sizes = np.array([np.linalg.norm(roof.accel) for _, roof in pairs]) * np.sqrt(len(pairs))
    roofs = np.array([np.pad(roof.accel, (0, samples - roof.samples)) for _, roof in pairs])

    # Only the building is compiled here. The engine's own programs outlast this call, and serve
    # records of other lengths.
    compiled = jax.jit(building)

    def roof_twice(vector: jax.Array) -> tuple[Any, Any]:
        roof = simulate(compiled(vector), bases).roof_accel
        return roof, roof

    def linearised(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes, roof = jax.jacfwd(roof_twice, has_aux=True)(jnp.asarray(vector))
        errors = (np.asarray(roof, float) - roofs) / sizes[:, None]
        slopes = np.asarray(slopes, float) / sizes[:, None, None]
        return errors.ravel(), slopes.reshape(-1, len(vector))

    start = np.r_[start, np.zeros(len(vary))]
    # Until a storey yields, the gradient says nothing of its strength.
    for step in np.eye(len(start))[2 + free :]:
        trials = [start + size * step for size in _FIRST_TRIES]
        start = min(
            trials, key=lambda x: np.nan_to_num(np.linalg.norm(linearised(x)[0]), nan=np.inf)
        )
    vector = _least_squares(linearised, start)
    errors, slopes = linearised(vector)
    _warn_of_doubts(vector, errors.reshape(len(pairs), -1), slopes[:, 2 + free :], vary)
    return building(vector, np)


def _warn_of_doubts(
    vector: np.ndarray, errors: np.ndarray, by_law: np.ndarray, vary: list[str]
) -> None:
    relative = np.linalg.norm(errors, axis=1) * np.sqrt(len(errors))
    advice = "check that each pair is base then roof, with one direction, sign, unit and clock"
    doubts = [
        f"event {i} has a relative L2 error of {relative[i]:.2f}: {advice}"
        for i in np.flatnonzero(relative > POOR_FIT)[:3]
    ]
    if np.abs(vector - limits(len(vector)))[:, :2].min() < 0.02:
        doubts.append(f"the frequency or the damping is at the end of its range: {advice}")
    effects = zip(vary, np.linalg.norm(by_law, axis=0), strict=True)
    doubts += [f"these events say nothing of {name}" for name, effect in effects if effect < 1e-4]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)


def _checked_events(events: Any) -> list[Pair]:
    if is_traced(events):
        raise TypeError("calibrate cannot be traced: call it outside jit, grad and vmap")
    if not isinstance(events, list | tuple) or not events:
        raise TypeError(f"events must be a list of (base, roof) pairs, got {events!r:.60}")
    pairs = []
    for index, pair in enumerate(events):
        whole = isinstance(pair, list | tuple) and len(pair) == 2
        if not (whole and all(isinstance(x, GroundMotion) and not x.batch_shape for x in pair)):
            raise TypeError(f"event {index} must be a (base, roof) pair of single GroundMotions")
        base, roof = pair
        if base.samples != roof.samples or not np.isclose(base.dt, roof.dt, rtol=1e-6, atol=0):
            raise ValueError(
                f"event {index} has {base.samples} samples at {base.dt:g} s of the base, but "
                f"{roof.samples} at {roof.dt:g} s of the roof: they must be on one clock"
            )
        if not (np.ptp(base.accel) and np.ptp(roof.accel)):
            raise ValueError(f"event {index} has a constant signal: a channel seems dead")
        pairs.append((base, roof))
    return pairs


def _least_squares(linearised: Any, start: np.ndarray) -> np.ndarray:
    """Minimise the errors' norm, times a penalty on all but the frequency and the damping.

    As a factor, the penalty cannot pull a perfect fit away from the truth.
    """
    latest: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
    penalised = np.arange(len(start)) >= 2

    def both(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (key := vector.tobytes()) not in latest:
            errors, slopes = linearised(vector)
            size = np.linalg.norm(errors)
            weight = np.sqrt(PENALTY) * penalised
            growth = np.outer(weight * vector, errors @ slopes / max(size, 1e-30))
            # The same sum of squares and slopes, in a few rows instead of one per sample.
            square = np.column_stack([slopes, errors])
            values, vectors = np.linalg.eigh(np.nan_to_num(square.T @ square))
            few = np.sqrt(values.clip(0))[:, None] * vectors.T
            latest.clear()
            latest[key] = (
                np.r_[few[:, -1], size * weight * vector],
                np.r_[few[:, :-1], size * np.diag(weight) + growth],
            )
        return latest[key]

    if not np.isfinite(both(start)[0]).all():
        raise ValueError("the building collapses in these events: check the law and the units")
    bounds = limits(len(start))
    found = optimize.least_squares(
        lambda x: both(x)[0],
        start.clip(*bounds),
        lambda x: both(x)[1],
        bounds,
        ftol=1e-4,
        xtol=1e-5,
        max_nfev=60,
    )
    return found.x
