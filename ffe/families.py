"""Compact forms of a fragility surface.

Each is fitted through a vector whose box of bounds holds exactly the surfaces that stay in [0, 1]
and rise with both intensities. Here the intensities are scaled, so that the domain is [0, 1]².
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

from jaxfrag.arrays import safe_log
from jaxfrag.two_hazard import two_hazard_probability


class Family(NamedTuple):
    """
    Attributes:
        start: A vector, from rough medians and dispersions of the two boundaries.
        parameters: The customary ones, from a vector and the domain's upper ends.
        probability: From a vector and the scaled intensities.
        extrapolates: Whether it stays valid beyond the domain.
    """

    lower: tuple[float, ...]
    upper: tuple[float, ...]
    start: Callable[[jax.Array, jax.Array], jax.Array]
    parameters: Callable[[jax.Array, Any], dict[str, jax.Array]]
    probability: Callable[[jax.Array, Any, Any], jax.Array]
    extrapolates: bool


def _equation1_start(median: jax.Array, dispersion: jax.Array) -> jax.Array:
    corner = 0.8 * jnp.sum(1 / median)
    return jnp.stack(
        [jnp.log(corner), *-jnp.log(median * corner), jnp.log(1.7 / dispersion.mean()), 1]
    )


def _equation1_parameters(vector: jax.Array, domain: Any) -> dict[str, jax.Array]:
    """Equation 1's index is bilinear, so it rises if its far corner is the highest.

    The vector holds the logs of that corner's index, of the ratios of the two next to it, and of
    n; and last the probability at that corner.
    """
    corner, first, second, n = jnp.exp(vector[:4])
    return {
        "E": vector[4] * (1 + jnp.exp(jnp.minimum(-n * vector[0], 30))),
        "C1": domain[0] / (corner * first),
        "C2": domain[1] / (corner * second),
        "alpha": (1 - first - second) / (corner * first * second),
        "n": n,
    }


def _equation1(vector: jax.Array, x: Any, y: Any) -> jax.Array:
    ceiling, *shape = _equation1_parameters(vector, (1, 1)).values()
    return jnp.asarray(two_hazard_probability(x, y, *shape, ceiling))  # type: ignore[call-arg]


def _gumbel_start(median: jax.Array, dispersion: jax.Array) -> jax.Array:
    return jnp.log(jnp.stack([*median, *dispersion, 0.9]))


def _gumbel_parameters(vector: jax.Array, domain: Any) -> dict[str, jax.Array]:
    names = ("median1", "median2", "dispersion1", "dispersion2", "theta")
    return dict(zip(names, jnp.exp(vector) * jnp.array([*domain, 1, 1, 1]), strict=True))


def _log_hazard(z: jax.Array) -> jax.Array:
    """log H, with H = −log(1 − Φ(z)), accurate in both tails."""
    far = jnp.minimum(jnp.where(z < 0, -z, z), 100)
    near = jnp.minimum(far, 8)
    smaller = erfc(near / np.sqrt(2)) / 2
    # Beyond 8, where second derivatives overflow float32, the Gaussian's exponent carries on.
    log_smaller = jnp.log(smaller) - (far**2 - near**2) / 2
    smaller = jnp.maximum(smaller, 1e-12)
    return jnp.where(
        z < 0, log_smaller + jnp.log(-jnp.log1p(-smaller) / smaller), jnp.log(-log_smaller)
    )


def _gumbel(vector: jax.Array, x: Any, y: Any) -> jax.Array:
    """Lognormal boundaries, with 1 − P = exp(−(H₁^θ + H₂^θ)^(1/θ)).

    At θ = 1 the hazards are independent. Below it, each worsens the other.
    """
    theta = jnp.exp(vector[4])
    z = [(safe_log(im) - vector[i]) * jnp.exp(-vector[2 + i]) for i, im in enumerate((x, y))]
    # The powers are taken on the axes, which are much smaller than their grid.
    log_hazards = _log_hazard(jnp.concatenate([each.ravel() for each in z]))
    first, second = jnp.split(jnp.exp(jnp.maximum(theta * log_hazards, -40)), [z[0].size])
    total = first.reshape(z[0].shape) + second.reshape(z[1].shape)
    hazard = jnp.exp(jnp.minimum(jnp.log(total) / theta, 5))
    return jnp.where(total <= 1e-17, 0, -jnp.expm1(-hazard))


FAMILIES = {
    "equation1": Family(
        lower=(-5, -9, -9, np.log(0.2), 0),
        upper=(12, 0, 0, np.log(200), 1),
        start=_equation1_start,
        parameters=_equation1_parameters,
        probability=_equation1,
        extrapolates=False,
    ),
    "gumbel": Family(
        lower=(-12, -12, np.log(0.005), np.log(0.005), np.log(0.05)),
        upper=(9, 9, np.log(5), np.log(5), np.log(4)),
        start=_gumbel_start,
        parameters=_gumbel_parameters,
        probability=_gumbel,
        extrapolates=True,
    ),
}
