"""The likelihood when the structures of a group share a shift of their latent damage.

A share ρ of the latent variance lies between groups. Within a group with the standard normal
effect e, the scores are (score + σ·e·√ρ)/√(1 − ρ), where σ is the link's spread, so a vector
still describes the curves of all groups together.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array
from jaxfrag.forms import Form
from jaxfrag.likelihood import Rows, state_ends
from jaxfrag.links import log_interval

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(3)
_MODE_STEPS = 3


def marginal_log_likelihood(
    form: Form, point: Array, rows: Rows, group: Array, groups: int
) -> tuple[Array, tuple[Array, Array]]:
    """With the effects integrated out; and each effect's conditional mode and spread.

    `point` is a vector followed by logit ρ. The quadrature is centred on each group's mode.
    """
    vector, odds, link = point[:-1], jnp.exp(point[-1]), form.link
    factor, reach = jnp.sqrt(1 + odds), link.spread * jnp.sqrt(odds)
    ends = state_ends(factor * form.demand(vector, rows.x), factor * form.cuts(vector), rows.state)
    fixed_ends, fixed_reach = jax.lax.stop_gradient((ends, reach))

    def per_group(values: Array) -> Array:
        return jax.ops.segment_sum(rows.count * values, group, groups)

    def towards_mode(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        effect = state[0]
        upper, lower = (end + fixed_reach * effect[group] for end in fixed_ends)
        _, by_upper, by_lower = link.interval(upper, lower)
        twice_upper, mixed, twice_lower = link.curvature(upper, lower, by_upper, by_lower)
        slope = fixed_reach * per_group(by_upper + by_lower) - effect
        precision = 1 - fixed_reach**2 * per_group(twice_upper + 2 * mixed + twice_lower)
        precision = jnp.maximum(precision, 1.0)
        # A logit's curvature vanishes in its tails, where a full step would overshoot.
        step = jnp.clip(
            slope / precision, -2 * link.spread / fixed_reach, 2 * link.spread / fixed_reach
        )
        return effect + step, precision**-0.5

    # Large groups have narrow peaks, which take more steps to reach.
    steps = _MODE_STEPS + jnp.log10(jnp.maximum(per_group(1.0).max(), 1.0)).astype(int)
    mode, spread = jax.lax.fori_loop(0, steps, towards_mode, (jnp.zeros(groups), jnp.ones(groups)))

    def at_node(node: Array) -> Array:
        effect = mode + spread * node
        shift = reach * effect[group]
        within = per_group(log_interval(link, ends[0] + shift, ends[1] + shift)[0])
        return within + (node**2 - effect**2) / 2

    terms = jax.vmap(at_node)(_NODES) + np.log(_WEIGHTS / _WEIGHTS.sum())[:, None]
    return (jax.nn.logsumexp(terms, 0) + jnp.log(spread)).sum(), (mode, spread)


def group_vectors(form: Form, points: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The vectors of the groups with these effects, `[..., draws]`."""
    odds = np.exp(points[:, -1])
    shift = form.link.spread * effects * np.sqrt(odds / (1 + odds))
    return form.sharpened(points[:, :-1], shift, np.sqrt(1 + odds))
