"""`fine_tune`: refit a source's parameters, with a penalty on moving them (case study II)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import equinox as eqx
import numpy as np

from jaxfrag.adapt.tuning import Validated, cross_validated, grid
from jaxfrag.fitting import fit_penalised, warn
from jaxfrag.likelihood import ClassWeights, Rows
from jaxfrag.observations import Observations
from jaxfrag.parametric import Estimate, ParametricFragility
from jaxfrag.priors import GaussianPenalty
from jaxfrag.sources import Source, by_group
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


def _best(
    optional: tuple[str, ...], score: Callable[[list[tuple[str, ...]]], tuple[float, Setting]]
) -> Setting:
    """Try every subset of a few covariates; of many, add one at a time while that helps."""
    if len(optional) <= _MOST_SEARCHED_WHOLE:
        sizes = range(len(optional) + 1)
        return score([some for n in sizes for some in itertools.combinations(optional, n)])[1]
    best = score([()])
    while len(taken := best[1].covariates) < len(optional):
        more = score([(*taken, name) for name in optional if name not in taken])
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
    """
    if criterion not in Validated._fields:
        raise ValueError(f"criterion must be one of {Validated._fields}, not {criterion!r}")
    observed, template, own_sources = by_group(source, observed, covariates)
    form, terms, weighting = template.form, template.terms, (class_weights, calibrate)
    Rows.of(template, observed)  # so that errors name the user's rows, and not a group's
    lower, upper = _bounds(template, bounds or {})
    sources = np.array([template.vector, *own_sources.values()])
    extension = np.r_[np.zeros(form.size - form.terms, bool), ~form.slopes(sources).any(0)]
    extension[form.size - form.terms :] &= np.array([f is None for f in terms.features], bool)
    optional = tuple(np.array(terms.names, object)[form.slopes(extension)])
    penalties = grid(penalty, "penalty"), grid(extension_penalty, "extension_penalty")
    trials: list[tuple[Any, ...]] = []

    def used(setting: Setting) -> list[int]:
        return [
            i for i, x in enumerate(terms.names) if x in setting.covariates or x not in optional
        ]

    def penalised(setting: Setting, vector: np.ndarray) -> GaussianPenalty:
        free = ~extension
        free[form.size - form.terms + np.array(used(setting), int)] = True
        precision = np.diag(np.where(extension, setting.extension_penalty, setting.penalty))
        return GaussianPenalty(lower * free, upper * free, vector, precision)

    def tuned(name: str, parts: list[tuple[Observations, np.ndarray]]) -> Setting:
        def score(subsets: list[tuple[str, ...]]) -> tuple[float, Setting]:
            # Stronger penalties come first, so that a tie stays near the source.
            settings = [
                Setting(subset, base, extra)
                for subset in subsets
                for base in sorted(penalties[0], reverse=True)
                for extra in sorted(penalties[1], reverse=True)[: None if subset else 1]
            ]
            if len(settings) == 1 and not (select_covariates and optional):
                return 0.0, settings[0]
            scores = [
                cross_validated(
                    form,
                    Rows.of(template, part, *weighting),
                    part,
                    [penalised(setting, vector) for setting in settings],
                    vector,
                    folds,
                    seed,
                )
                for part, vector in parts
            ]
            loss, f1 = np.average(scores, 0, [part.count.sum() for part, _ in parts])
            trials.extend(
                (name, *x, float(a), float(b)) for x, a, b in zip(settings, loss, f1, strict=True)
            )
            judged = loss if criterion == "log_loss" else 1e-6 * loss - f1
            return judged.min(), settings[judged.argmin()]

        return _best(optional, score) if select_covariates else score([optional])[1]

    def fitted(setting: Setting, part: Observations, vector: np.ndarray) -> ParametricFragility:
        return fit_penalised(part, template, penalised(setting, vector), *weighting)

    parts = observed.by_group()
    left_out = tuple(label for label, part in parts.items() if part.count.sum() < least_rows)
    large = {
        label: (part, own_sources.get(label, template.vector))
        for label, part in parts.items()
        if label not in left_out
    }
    setting = tuned("all rows", [(observed, template.vector)])
    group_setting = tuned("groups", list(large.values())) if large else None
    groups: dict[str, Any] = {
        name: fitted(group_setting or setting, *x) for name, x in large.items()
    }
    pooled = fitted(setting, observed, template.vector)
    # A group with a source but no fit moves as the others did, within the penalty's width.
    moves = [groups[label].vector - x[1] for label, x in large.items()]
    move = np.mean(moves or [pooled.vector - template.vector], 0)
    chosen = group_setting or setting
    width = Estimate(np.linalg.inv(penalised(chosen, move).precision), np.zeros(()), np.False_)
    for label in [label for label in own_sources if label not in large]:
        groups[label] = template.with_vector(
            np.clip(own_sources[label] + move, lower, upper), width
        )
    groups = {label: model.with_terms(used(chosen)) for label, model in groups.items()}
    notes: tuple[str, ...] = ()
    if left_out:
        instead = (
            "their sources, moved as the others were" if own_sources else "the fit to all rows"
        )
        notes = (f"groups of under {least_rows:g} structures ({len(left_out)}) take {instead}",)
    result = FineTuned(
        names=observed.names,
        model=pooled.with_terms(used(setting)),
        groups=groups,
        remarks=notes,
        setting=setting,
        group_setting=group_setting,
        left_out=left_out,
        trials=tuple(trials),
    )
    warn(result.model.notes)
    return result
