"""The equations of motion of a chunk of buildings. Arrays are `[storeys, lanes]`."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.dynamics.damping import Rayleigh, damping_matrix, ratio_of
from jaxmlper.dynamics.laws import AbstractLaw
from jaxmlper.dynamics.modes import frequency_range, stiffness_factor, sum_above
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.engine.kernels import by_lane, lanes_last
from jaxmlper.engine.linear import computed_once, less_previous, next_less, times

across_storeys = less_previous  # from floors' motions to storeys' deformations
on_floors = next_less  # from storeys' forces to the net force on each floor


class Kinematics(NamedTuple):
    """Drifts are the unknowns, because differences of floor displacements lose float32's digits."""

    ground: Array
    drift: Array
    velocity: Array  # of the floors, relative to the ground
    accel: Array  # of the floors, absolute
    force: Array  # of the storeys, with P-delta
    law_state: Any


class Storeys(eqx.Module):
    """Constants of the equations. Matrices are `[column, row, lanes]`."""

    step: Array
    mass: Array
    inverse_mass: Array
    stiffness: Array
    geometric: Array | None
    law: AbstractLaw
    damping: Array  # M⁻¹·C
    # With h half a step, (M + h·C)⁻¹·C if explicit, and (M + h·C + h²·K)⁻¹·(C + h·K) if implicit.
    drag: Array
    # Newton's matrix holds a tridiagonal damping, so that it is solved in linear time. `leftover`
    # gives the storey forces that this leaves out, and is None if there are none.
    newton_mass: Array
    newton_stiffness: Array
    leftover: Array | None

    @classmethod
    def of(cls, building: ShearBuilding, step: Array, implicit: bool) -> Storeys:
        """Prepare a `[lanes]` batch of buildings for steps of the given length."""
        mass, stiffness = jnp.asarray(building.mass), jnp.asarray(building.net_stiffness)
        factor, highest = stiffness_factor(mass, stiffness), frequency_range(mass, stiffness)[1]
        half = step[:, None, None] / 2
        matrices = partial(_scaled_matrices, implicit)
        damping, drag, omitted = by_lane(matrices, factor, building.damping, highest, half)
        per_mass, per_stiffness = damping.per_mass[:, None], damping.per_stiffness[:, None]
        root = jnp.sqrt(mass)
        leftover = 2 * half * sum_above(omitted * root[:, :, None] * root[:, None, :])
        unscale = root[:, :, None] / root[:, None, :]
        storeys = cls(
            step=step,
            mass=mass,
            inverse_mass=1 / mass,
            stiffness=jnp.asarray(building.stiffness),
            geometric=jnp.asarray(building.geometric_stiffness) if building.p_delta else None,
            law=jax.tree.map(lambda x: jnp.broadcast_to(x, mass.shape), building.law),
            damping=damping.matrix * unscale,
            drag=drag * unscale,
            newton_mass=mass * (1 + half[:, 0] * per_mass),
            newton_stiffness=half[:, 0] * per_stiffness * stiffness,
            leftover=None if isinstance(building.damping, Rayleigh) else jnp.asarray(leftover),
        )
        return lanes_last(storeys)

    @property
    def net_stiffness(self) -> Array:
        return self.stiffness if self.geometric is None else self.stiffness - self.geometric

    def resist(self, law_state: Any, drift: Array) -> tuple[Array, Array, Any]:
        """Storey forces and tangent stiffnesses with P-delta, and the law's trial state."""
        force, tangent, law_state = self.law.step(law_state, drift)
        force, tangent = self.stiffness * force, self.stiffness * tangent
        if self.geometric is not None:
            force, tangent = force - self.geometric * drift, tangent - self.geometric
        return force, tangent, law_state

    def accelerate(self, force: Array, velocity: Array, ground: Array) -> Array:
        """Absolute floor accelerations that balance the forces half a step ahead."""
        undamped = computed_once(on_floors(force) * self.inverse_mass)
        ahead = computed_once(velocity + self.step / 2 * (undamped - ground))
        return computed_once(undamped - times(self.drag, ahead))

    def solve(self, tangent: Array, load: Array) -> Array:
        """Solve Newton's system by folding the floors into one from the roof down."""

        def fold(above: Any, floor: Any) -> Any:
            mass, spring, load = floor[0] + above[0], floor[1], floor[2] + above[1]
            compliance = 1 / (mass + spring)
            share = spring * compliance
            return (share * mass, share * load), (share, load * compliance)

        def unfold(below: Array, floor: Any) -> Any:
            value = floor[0] * below + floor[1]
            return value, value

        zero = jnp.zeros_like(load[0])
        spring = self.newton_stiffness + (self.step / 2) ** 2 * tangent
        _, folded = lax.scan(fold, (zero, zero), (self.newton_mass, spring, load), reverse=True)
        return lax.scan(unfold, zero, folded)[1]


def _scaled_matrices(implicit: bool, factor: Array, given: Any, highest: Array, half: Array) -> Any:
    """The damping, the drag, and the damping that Newton's matrix omits, all scaled by M^-½."""
    identity = jnp.eye(factor.shape[-1], dtype=factor.dtype)
    # LAPACK may never return from an infinite matrix.
    factor = jnp.where(jnp.isfinite(factor).all((-2, -1), keepdims=True), factor, identity)
    # Newton's error halves or better each time while its damping is no more than the inertia.
    tight = highest / jnp.maximum(2, ratio_of(given) * highest * half[..., 0, 0])
    damping, square = damping_matrix(given, factor, tight), factor @ factor.mT
    resisting = damping.matrix + half * square if implicit else damping.matrix
    lower = lax.linalg.cholesky(identity + half * resisting)
    divide = partial(lax.linalg.triangular_solve, lower, left_side=True, lower=True)
    per_mass, per_stiffness = (x[..., None, None] for x in damping[1:])
    omitted = damping.matrix - per_mass * identity - per_stiffness * square
    return damping, divide(divide(resisting), transpose_a=True), omitted
