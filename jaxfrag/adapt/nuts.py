"""NumPyro's No-U-Turn sampler, compiled once per model, with its diagnostics checked."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxfrag.arrays import Array, precisely
from jaxfrag.forms import Form
from jaxfrag.solve import on_threads
from jaxfrag.wrappers import Adapted

MOST_DRAWS = 100_000
_WORST_R_HAT = 1.02
_LEAST_EFFECTIVE = 200


class Diagnostics(NamedTuple):
    """The worst split R-hat and effective sample size of any parameter, and divergent steps."""

    r_hat: float
    effective_size: float
    divergences: int

    @property
    def faults(self) -> tuple[str, ...]:
        found = {
            f"R-hat is {self.r_hat:.3f}": not self.r_hat <= _WORST_R_HAT,
            f"only {self.effective_size:.0f} draws are effective": (
                not self.effective_size >= _LEAST_EFFECTIVE
            ),
            f"{self.divergences} steps diverged": self.divergences > 0,
        }
        return tuple(f"the sampler is unreliable: {text}" for text, bad in found.items() if bad)


class Chains(eqx.Module):
    """Named draws, `[chain, draw, ...]`. `labels` names the entries along their other axes."""

    samples: dict[str, Array]
    diverging: Array
    labels: tuple[tuple[str, str, tuple[str, ...]], ...] = eqx.field(static=True)
    """For each such axis in turn: the variable, the axis and its entries."""
    diagnostics: Diagnostics = eqx.field(static=True)


class Sampled(Adapted):
    """A result that may hold NUTS chains."""

    chains: Chains | None

    @property
    def diagnostics(self) -> Diagnostics | None:
        """The worst R-hat, the least effective sample size and the divergences."""
        return None if self.chains is None else self.chains.diagnostics

    def to_arviz(self) -> Any:
        """The chains as the `xarray.DataTree` that ArviZ takes."""
        if self.chains is None:
            raise ValueError("this is a point estimate: pass posterior=True to sample")
        try:
            import xarray as xr
        except ImportError:
            raise ImportError("to_arviz needs ArviZ: pip install arviz") from None
        steps, labels = ["chain", "draw"], self.chains.labels
        index = dict(zip(steps, map(np.arange, self.chains.diverging.shape), strict=True))
        variables = {
            name: (steps + [axis for owner, axis, _ in labels if owner == name], draws)
            for name, draws in self.chains.samples.items()
        }
        posterior = xr.Dataset(variables, index | {axis: list(x) for _, axis, x in labels})
        statistics = xr.Dataset({"diverging": (steps, self.chains.diverging)}, index)
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})

    def _details(self) -> list[str]:
        if self.diagnostics is None:
            return super()._details()
        summary = "R-hat at most {:.3f}, at least {:.0f} effective draws, {} divergences"
        return [*super()._details(), summary.format(*self.diagnostics)]


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _chain(
    model: Callable[..., None],
    form: Form,
    length: tuple[int, int],
    dense: Any,
    data: Any,
    seed: Array,
    acceptance: Array,
    thinning: Array,
) -> tuple[dict[str, Array], Array]:
    """The data are arguments, so that NumPyro's `MCMC` does not compile again for each survey."""
    from numpyro.infer import NUTS, init_to_uniform

    kernel = NUTS(
        partial(model, form),
        dense_mass=list(dense),
        target_accept_prob=acceptance,
        # Near the source: with steep curves, a chain that starts far out can freeze there.
        init_strategy=init_to_uniform(radius=0.2),
    )
    warmup, draws = length

    def advance(index: int, state: Any) -> Any:
        moved = kernel.sample(state, data, {})
        return moved._replace(diverging=moved.diverging | (state.diverging & (index > 0)))

    def step(state: Any, _: None) -> tuple[Any, Any]:
        state = jax.lax.fori_loop(0, jnp.where(state.i < warmup, 1, thinning), advance, state)
        return state, (state.z, state.diverging)

    first = kernel.init(
        jax.random.fold_in(jax.random.key(seed[0]), seed[1]), warmup, None, data, {}
    )
    steps = jax.lax.scan(step, first, length=warmup + draws)[1]
    free, diverging = jax.tree.map(lambda x: x[warmup:], steps)
    return jax.vmap(kernel.postprocess_fn(data, {}))(free), diverging


def sample(
    model: Callable[..., None],
    form: Form,
    data: tuple[Any, ...],
    dense: tuple[tuple[str, ...], ...],
    draws: int,
    warmup: int,
    chains: int,
    seed: int,
) -> tuple[dict[str, np.ndarray], np.ndarray, Diagnostics]:
    """Run `model(form, *data)`, and once more, longer, if its diagnostics are poor."""
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

    if min(draws, warmup) < 10 or chains < 1 or chains * (draws + warmup) > MOST_DRAWS:
        raise ValueError(
            f"draws and warmup must be at least 10, and all chains at most {MOST_DRAWS:,} steps"
        )
    seeds = [np.array([seed, chain]) for chain in range(chains)]
    with precisely():
        compiled = _chain.lower(
            model, form, (warmup, draws), dense, data, seeds[0], 0.9, 1
        ).compile()
    acceptance = 0.9
    for thinning in (1, 4):
        jobs = [(data, seed, acceptance, thinning) for seed in seeds]
        each = on_threads(lambda job: compiled(*job), jobs, compiled=True)
        samples, diverging = jax.tree.map(lambda *x: np.stack(x), *each)
        flat = np.concatenate([x.reshape(chains, draws, -1) for x in samples.values()], 2)
        flat = flat[..., np.ptp(flat, axis=(0, 1)) > 0]
        effective = effective_sample_size(flat)
        diagnostics = Diagnostics(
            float(split_gelman_rubin(flat).max(initial=1.0)),
            # Chains that alternate can give a negative estimate, and are then more than enough.
            float(np.where(effective < 0, np.inf, effective).min()) if flat.size else 0.0,
            int(diverging.sum()),
        )
        if not diagnostics.faults:
            break
        acceptance = 0.99 if diagnostics.divergences else acceptance
    return samples, diverging, diagnostics


def thinned(draws: np.ndarray, most: int = 2000) -> np.ndarray:
    """`[chain, draw, ...]` to an even selection `[draws, ...]`."""
    flat = draws.reshape(-1, *draws.shape[2:])
    return flat[:: -(-len(flat) // most)]
