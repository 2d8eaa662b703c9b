"""`fit_hierarchical`: groups that share what they learn, around a source (case study II)."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxfrag.adapt import nuts
from jaxfrag.arrays import Array, positive, replace
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import warn
from jaxfrag.forms import Form
from jaxfrag.likelihood import (
    ClassWeights,
    Rows,
    log_likelihood,
    padded,
    padded_size,
    require_possible,
)
from jaxfrag.monotone import Sweeps
from jaxfrag.observations import Observations
from jaxfrag.restating import by_group
from jaxfrag.sources import Source

MOST_GROUPS = 2000

# As in `Form.covariance`: of the groups' mean about the source, and the scale of their spread.
MEAN_SPREADS = 0.6, 0.3, 0.3, 0.3
GROUP_SPREADS = 0.5, 0.0, 0.2, 0.15


class Hierarchical(nuts.Sampled):
    """A posterior for each group, and for a new one.

    Attributes:
        typical: the curves of a group with no deviation of its own.
    """

    typical: Ensemble


def hierarchy(
    form: Form,
    rows: Rows,
    group: Array | None,
    source: Array,
    root: Array,
    scale: Array,
    bounds: Any,
) -> None:
    """Non-centred. The vectors hold logarithms, so every group's parameters are positive."""
    import numpyro
    from numpyro.distributions import HalfNormal, Normal

    unit_mean = numpyro.sample("unit_mean", Normal().expand([form.size]))
    vectors = source + numpyro.deterministic("shift", (root * unit_mean).sum(1))
    if group is not None:
        unit_spread = numpyro.sample("unit_spread", HalfNormal().expand([form.size]))
        spread = numpyro.deterministic("spread", scale * unit_spread)
        vectors += spread * numpyro.sample("unit_deviation", Normal().expand(source.shape))
    vectors = numpyro.deterministic("vectors", jnp.clip(vectors, *bounds))
    numpyro.factor(
        "damage", log_likelihood(form, vectors[0] if group is None else vectors, rows, group)
    )


def fit_hierarchical(
    source: Source | Mapping[Any, Source],
    observed: Observations,
    *,
    covariates: Sequence[str] | None = None,
    prior_scale: float = 1.0,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
    draws: int = 500,
    warmup: int = 500,
    chains: int = 4,
    seed: int = 0,
) -> Hierarchical:
    """Sample partially pooled group parameters, whose mean has a prior centred on the source.

    A group's vector is its source's, plus a shift that all groups share, plus its own deviation.
    Observations without groups are taken to represent the whole target, and have only the shift.
    Poor diagnostics give a `FitWarning`.

    Args:
        source: one model, or a dict with one for each group.
        prior_scale: a factor on the prior's width. At 1, a median is within 1.8× at 68%.
        covariates, class_weights, calibrate: as in `fit`.
        draws, warmup: per chain.
    """
    observed, template, own_sources = by_group(source, observed, covariates)
    if len(observed.group_labels) > MOST_GROUPS:
        raise ValueError(f"at most {MOST_GROUPS} groups can be sampled: join some, or use transfer")
    require_possible(template, observed)
    observed, form = observed.compressed(), template.form
    rows, labels = Rows.of(template, observed, class_weights, calibrate), observed.group_labels
    every_source = np.array(list(own_sources.values()) or [template.vector])
    sweeps = Sweeps(template, observed)
    bounds = sweeps.bounds_near(every_source)
    sources = np.array([own_sources.get(x, template.vector) for x in labels or [""]]).clip(*bounds)
    # Groups without rows fill the array, so that few numbers of groups ever compile.
    sources = padded(sources, padded_size(len(labels), least=4) if labels else 1, "edge")
    group = padded(observed.group_index, len(rows.state)) if labels else None
    root = positive(prior_scale, "prior_scale") * np.linalg.cholesky(
        form.covariance_near(template.vector, *MEAN_SPREADS)
    )
    scale = np.sqrt(np.diag(form.covariance_near(template.vector, *GROUP_SPREADS)))
    data = rows, group, sources, root, scale, bounds
    samples, diverging, diagnostics = nuts.sample(
        hierarchy, form, data, (("unit_mean",),), draws, warmup, chains, seed
    )

    random, shift = np.random.default_rng(seed), nuts.thinned(samples["shift"])

    def unseen(source: np.ndarray) -> Ensemble:
        deviation = random.standard_normal(shift.shape)
        deviation[1::2] = -deviation[: len(deviation) // 2 * 2 : 2]
        deviation *= nuts.thinned(samples["spread"]) if labels else 0
        return Ensemble(template, np.clip(source + shift + deviation, *bounds))

    typical = Ensemble(template, np.clip(template.vector + shift, *bounds))
    vectors = nuts.thinned(samples["vectors"])
    groups: dict[str, Any] = {
        x: replace(typical, draws=vectors[:, i]) for i, x in enumerate(labels)
    }
    groups |= {label: unseen(x) for label, x in own_sources.items() if label not in labels}

    reported = template.with_vector(samples["vectors"][:, :, : max(len(labels), 1)])
    named = reported.flattened(reported.parameters)
    axes = [(name, "group", labels or ("all",)) for name in named]
    shared = [name for name in ("shift", "spread") if name in samples]
    axes += [(name, "entry", tuple(map(str, range(form.size)))) for name in shared]
    named |= {name: samples[name] for name in shared}
    result = Hierarchical(
        names=observed.names,
        model=unseen(every_source[np.arange(len(shift)) % len(every_source)]),
        groups=groups,
        remarks=diagnostics.faults + sweeps.warning(vectors.mean(0)),
        chains=nuts.Chains(named, diverging, tuple(axes), diagnostics),
        typical=typical,
    )
    warn(result.notes)
    return result
