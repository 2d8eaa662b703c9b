"""`fine_tune`: refit a source's parameters, with a penalty on moving them (case study II)."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import equinox as eqx
import numpy as np

from jaxfrag.adapt.tuning import Validated, cross_validated, grid
from jaxfrag.arrays import Array
from jaxfrag.fitting import fit_penalised, warn
from jaxfrag.likelihood import ClassWeights, Rows, require_possible
from jaxfrag.observations import Observations
from jaxfrag.parametric import Estimate, ParametricFragility
from jaxfrag.priors import GaussianPenalty
from jaxfrag.restating import by_group
from jaxfrag.sources import Source
from jaxfrag.wrappers import Adapted

if TYPE_CHECKING:
    import pandas as pd

_MOST_SEARCHED_WHOLE = 5


class Setting(NamedTuple):
    covariates: tuple[str, ...]
    penalty: float
    extension_penalty: float


class FineTuned(Adapted):
    """Each group's own fit, and for a new group the fit to all rows.

    Attributes:
        setting: the covariates and penalties chosen for the fit to all rows.
        group_setting: those chosen for the groups' own fits, if there are any.
        left_out: the groups too small for a fit of their own.
    """

    setting: Setting = eqx.field(static=True)
    group_setting: Setting | None = eqx.field(static=True)
    left_out: tuple[str, ...] = eqx.field(static=True)
    trials: tuple[tuple[Any, ...], ...] = eqx.field(static=True)

    def cross_validation(self) -> pd.DataFrame:
        """Every setting that was tried, with its held-out log-loss and weighted F1."""
        import pandas as pd

        return pd.DataFrame(self.trials, columns=["fit", *Setting._fields, "log_loss", "f1"])

    def _details(self) -> list[str]:
        chosen = {"all rows": self.setting, "groups": self.group_setting}
        return super()._details() + [f"For {name}: {x}" for name, x in chosen.items() if x]


def _bounds(
    model: ParametricFragility, bounds: Mapping[str, tuple[float, float]]
) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = model.form.bounds()
    first = model.form.size - len(model.terms)
    for name, (low, high) in bounds.items():
        if name in model.log_entries:
            index = model.log_entries[name]
            with np.errstate(divide="ignore"):
                limits = np.log(np.maximum([low, high], 0))
        elif name in model.terms.names:
            index = first + model.terms.names.index(name)
            limits = np.array([low, high]) * model.terms.scale[index - first]
        else:
            known = [*model.log_entries, *model.terms.names]
            raise ValueError(f"bounds names {name!r}, but only these can be bounded: {known}")
        lower[index], upper[index] = max(lower[index], limits[0]), min(upper[index], limits[1])
        if not (low <= high and lower[index] <= upper[index]):
            raise ValueError(f"the bounds on {name!r}, {low} to {high}, hold no possible value")
    return lower, upper


Part = tuple[Observations, Array]
"""Rows that are fitted together, and their source's vector."""


@dataclass
class _Tuner:
    """`optional` are the terms that extend the source. `trials` collects what has been tried."""

    template: ParametricFragility
    optional: tuple[str, ...]
    bounds: tuple[np.ndarray, np.ndarray]
    penalties: list[float]
    extension_penalties: list[float]
    weighting: tuple[ClassWeights, bool]
    criterion: str
    folds: int
    seed: int
    trials: list[tuple[Any, ...]] = field(default_factory=list)

    def _entries(self, names: Sequence[str]) -> np.ndarray:
        form = self.template.form
        chosen = np.array([name in names for name in self.template.terms.names], bool)
        return np.r_[np.zeros(form.size - form.terms, bool), chosen]

    def penalty(self, setting: Setting, source: Array) -> GaussianPenalty:
        """Bounds of zero leave a covariate out, so that every subset runs the same program."""
        extension = self._entries(self.optional)
        free = ~extension | self._entries(setting.covariates)
        precision = np.diag(np.where(extension, setting.extension_penalty, setting.penalty))
        return GaussianPenalty(self.bounds[0] * free, self.bounds[1] * free, source, precision)

    def fitted(self, setting: Setting, part: Part) -> ParametricFragility:
        return fit_penalised(
            part[0], self.template, self.penalty(setting, part[1]), *self.weighting
        )

    def trimmed(self, setting: Setting, model: ParametricFragility) -> ParametricFragility:
        unused = set(self.optional) - set(setting.covariates)
        return model.with_terms([i for i, x in enumerate(model.terms.names) if x not in unused])

    def _best_of(
        self, subsets: list[tuple[str, ...]], name: str, parts: list[Part]
    ) -> tuple[float, Setting]:
        # Stronger penalties come first, so that a tie stays near the source.
        settings = [
            Setting(subset, base, extra)
            for subset in subsets
            for base in sorted(self.penalties, reverse=True)
            for extra in sorted(self.extension_penalties, reverse=True)[: None if subset else 1]
        ]
        if len(settings) == 1 and not self.optional:
            return 0.0, settings[0]
        scores = []
        for observed, source in parts:
            form, rows = self.template.form, Rows.of(self.template, observed, *self.weighting)
            candidates = [self.penalty(setting, source) for setting in settings]
            scores.append(
                cross_validated(form, rows, observed, candidates, source, self.folds, self.seed)
            )
        loss, f1 = np.average(scores, 0, [observed.count.sum() for observed, _ in parts])
        self.trials += [
            (name, *x, *rest) for x, *rest in zip(settings, loss.tolist(), f1.tolist(), strict=True)
        ]
        judged = loss if self.criterion == "log_loss" else 1e-6 * loss - f1
        return judged.min(), settings[judged.argmin()]

    def best(self, name: str, parts: list[Part], select: bool) -> Setting:
        """Try every subset of a few covariates; of many, add one at a time while that helps."""
        optional, best_of = self.optional, partial(self._best_of, name=name, parts=parts)
        if not select or len(optional) <= _MOST_SEARCHED_WHOLE:
            sizes = range(len(optional) + 1) if select else [len(optional)]
            return best_of([x for n in sizes for x in itertools.combinations(optional, n)])[1]
        best = best_of([()])
        while len(taken := best[1].covariates) < len(optional):
            more = best_of([(*taken, name) for name in optional if name not in taken])
            if more[0] >= best[0]:
                break
            best = more
        return best[1]


def fine_tune(
    source: Source | Mapping[Any, Source],
    observed: Observations,
    *,
    penalty: float | Sequence[float] = (0.5, 2.0, 8.0, 32.0),
    extension_penalty: float | Sequence[float] = (4.0, 32.0),
    covariates: Sequence[str] | None = None,
    select_covariates: bool = True,
    criterion: Literal["log_loss", "f1"] = "log_loss",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    least_rows: float = 10,
    class_weights: ClassWeights = None,
    calibrate: bool = True,
    folds: int = 5,
    seed: int = 0,
) -> FineTuned:
    """Minimise −log-likelihood + penalty·|θ − θ_source|²/2 + extension_penalty·|γ|²/2.

    θ is the source's `vector`, and γ the slopes on the standardised covariates that it lacks.
    Each group of at least `least_rows` structures is also fitted on its own.

    Args:
        source: one model, or a dict with one for each group.
        penalty, extension_penalty: a number, or several to choose among by cross-validation.
        covariates: the candidates. By default all of the observations'.
        select_covariates: choose their best subset by cross-validation, or else use them all.
        criterion: what cross-validation judges by. The paper uses the weighted F1.
        bounds: a `(low, high)` for any of `model.log_entries` and the covariates.
        class_weights, calibrate: as in `fit`.

    >>> from jaxfrag import LognormalFragility, Observations
    >>> observed = Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
    >>> fine_tune(LognormalFragility([0.6], 0.5), observed, penalty=2.0).median.round(1)
    array([0.4])
    """
    if criterion not in Validated._fields:
        raise ValueError(f"criterion must be one of {Validated._fields}, not {criterion!r}")
    observed, template, own_sources = by_group(source, observed, covariates)
    require_possible(template, observed)
    terms = template.terms
    in_source = template.form.slopes(np.array([template.vector, *own_sources.values()])).any(0)
    tuner = _Tuner(
        template,
        tuple(
            x for i, x in enumerate(terms.names) if terms.features[i] is None and not in_source[i]
        ),
        _bounds(template, bounds or {}),
        grid(penalty, "penalty"),
        grid(extension_penalty, "extension_penalty"),
        (class_weights, calibrate),
        criterion,
        folds,
        seed,
    )
    setting = tuner.best("all rows", [(observed, template.vector)], select_covariates)
    pooled = tuner.fitted(setting, (observed, template.vector))

    parts: dict[str, Part] = {
        label: (rows.ungrouped(), own_sources.get(label, template.vector))
        for label, rows in observed.by_group().items()
        if rows.count.sum() >= least_rows
    }
    shared = tuner.best("groups", list(parts.values()), select_covariates) if parts else setting
    groups = {label: tuner.fitted(shared, part) for label, part in parts.items()}
    # A group with a source but no fit moves as the others did, within the penalty's width.
    moves = [groups[label].vector - vector for label, (_, vector) in parts.items()]
    move = np.mean(moves or [pooled.vector - template.vector], 0)
    width = Estimate(np.linalg.inv(tuner.penalty(shared, move).precision), np.zeros(()), np.False_)
    for label in [label for label in own_sources if label not in parts]:
        groups[label] = template.with_vector((own_sources[label] + move).clip(*tuner.bounds), width)

    left_out = tuple(label for label in observed.group_labels if label not in parts)
    instead = "their sources, moved as the others were" if own_sources else "the fit to all rows"
    note = f"groups of under {least_rows:g} structures ({len(left_out)}) take {instead}"
    warn(pooled.notes)
    return FineTuned(
        names=observed.names,
        model=tuner.trimmed(setting, pooled),
        groups={label: tuner.trimmed(shared, model) for label, model in groups.items()},
        remarks=(note,) * bool(left_out),
        setting=setting,
        group_setting=shared if parts else None,
        left_out=left_out,
        trials=tuple(tuner.trials),
    )
