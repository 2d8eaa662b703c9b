"""The probit and logit links: the probability of an interval of scores, far into the tails."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import jax

from jaxfrag.arrays import Array, jit_if_traced, namespace, special


@dataclass(frozen=True)
class Link:
    """A symmetric distribution F of the latent damage, with density f."""

    spread: ClassVar[float]
    """Its standard deviation."""

    def cdf(self, score: Array) -> Array:
        raise NotImplementedError

    def quantile(self, probability: Array) -> Array:
        raise NotImplementedError

    def density_slope(self, score: Array) -> Array:
        """f′/f."""
        raise NotImplementedError

    def interval(self, upper: Array, lower: Array) -> tuple[Array, Array, Array]:
        """log(F(upper) − F(lower)), and its derivatives by `upper` and by `lower`."""
        raise NotImplementedError

    def curvature(
        self, upper: Array, lower: Array, by_upper: Array, by_lower: Array
    ) -> tuple[Array, Array, Array]:
        """The second derivatives of `interval`: twice by upper, mixed, and twice by lower."""
        return (
            by_upper * (self.density_slope(upper) - by_upper),
            -by_upper * by_lower,
            by_lower * (self.density_slope(lower) - by_lower),
        )

    def state_probabilities(self, scores: Array, mean_over: int | None = None) -> Array:
        """From falling scores `[..., k]` to `[..., k + 1]`, accurate in both tails."""
        xp = namespace(scores)
        # Each exceedance is a whole part, 0 or 1, plus a signed tail. Whole parts cancel exactly.
        whole = (scores > 0).astype(scores.dtype)
        sign = 1 - 2 * whole
        part = sign * self.cdf(sign * scores)
        if mean_over is not None:
            whole, part = whole.mean(mean_over), part.mean(mean_over)
        whole = xp.diff(whole, prepend=1.0, append=0.0)
        part = xp.diff(part, prepend=0.0, append=0.0)
        return xp.maximum(-whole - part, 0.0)


def _erfcx(x: Array) -> Array:
    """JAX's own is zero from 9.2 to 9.4 in float32, and near 26.6 in float64."""
    xp, edge = namespace(x), 9.0 if x.dtype.itemsize == 4 else 26.0
    far = xp.maximum(x, edge)
    step = 1 / (2 * far * far)
    series = 1 - step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))
    asymptote = series / (far * math.sqrt(math.pi))
    return xp.where(x > edge, asymptote, special(x).erfcx(xp.minimum(x, edge)))


class Probit(Link):
    spread = 1.0

    @jit_if_traced
    def cdf(self, score: Array) -> Array:
        return special(score).ndtr(score)

    def quantile(self, probability: Array) -> Array:
        return special(probability).ndtri(probability)

    def density_slope(self, score: Array) -> Array:
        return -score

    def interval(self, upper: Array, lower: Array) -> tuple[Array, Array, Array]:
        xp = namespace(upper, lower)
        # Mirror into the left tail, and take the density's exponent there out of every term.
        mirrored = upper + lower > 0
        near, far = xp.where(mirrored, -lower, upper), xp.where(mirrored, -upper, lower)
        depth = xp.minimum(near, 0.0)
        at_near, at_far = (xp.exp((depth - end) * (depth + end) / 2) for end in (near, far))
        past_near = _erfcx(abs(near) / math.sqrt(2)) * at_near / 2
        past_far = _erfcx(abs(far) / math.sqrt(2)) * at_far / 2
        mass = xp.maximum(xp.where(near > 0, 1 - past_near, past_near) - past_far, 1e-30)
        per_mass = 1 / (math.sqrt(2 * math.pi) * mass)
        return (
            xp.log(mass) - depth**2 / 2,
            xp.where(mirrored, at_far, at_near) * per_mass,
            -xp.where(mirrored, at_near, at_far) * per_mass,
        )


class Logit(Link):
    spread = math.pi / math.sqrt(3)

    def cdf(self, score: Array) -> Array:
        return special(score).expit(score)

    def quantile(self, probability: Array) -> Array:
        return special(probability).logit(probability)

    def density_slope(self, score: Array) -> Array:
        return -namespace(score).tanh(score / 2)

    def interval(self, upper: Array, lower: Array) -> tuple[Array, Array, Array]:
        xp = namespace(upper, lower)
        width = xp.maximum(-xp.expm1(lower - upper), 1e-30)
        squeeze = xp.exp(lower - upper) / width
        log_mass = xp.log(width) - xp.logaddexp(0.0, -upper) - xp.logaddexp(0.0, lower)
        return log_mass, self.cdf(-upper) + squeeze, -self.cdf(lower) - squeeze


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def log_interval(link: Link, upper: Array, lower: Array) -> tuple[Array, Array, Array]:
    """`link.interval`, with closed-form derivatives of every order."""
    return link.interval(upper, lower)


@log_interval.defjvp
def _log_interval_jvp(link: Link, ends: tuple[Array, Array], tangents: Any) -> Any:
    _, by_upper, by_lower = found = log_interval(link, *ends)
    twice_upper, mixed, twice_lower = link.curvature(*ends, by_upper, by_lower)
    d_upper, d_lower = tangents
    return found, (
        by_upper * d_upper + by_lower * d_lower,
        twice_upper * d_upper + mixed * d_lower,
        mixed * d_upper + twice_lower * d_lower,
    )
