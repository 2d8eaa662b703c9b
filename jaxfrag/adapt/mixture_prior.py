"""The prior of `transfer`: the target is a variation of one source, or of generic curves."""

from collections.abc import Sequence

import numpy as np

from jaxfrag.adapt.importance import Mixture
from jaxfrag.arrays import replace
from jaxfrag.curves import LogisticFragility
from jaxfrag.forms import Form
from jaxfrag.observations import Observations
from jaxfrag.parametric import ParametricFragility
from jaxfrag.priors import BETWEEN_GROUPS, generic_covariance, generic_curves
from jaxfrag.restating import as_model, common_curves
from jaxfrag.sources import Source

# The chance of a close and of a loose variation, and its spreads as in `Form.covariance`.
VARIATIONS = [(0.6, (0.3, 0.05, 0.07, 0.3)), (0.35, (0.6, 0.3, 0.2, 0.3))]
_GENERIC_CHANCE = 0.05
# A group's own deviation can excuse a wrong source, so grouped data get more protection from one.
_GENERIC_CHANCE_IN_GROUPS = 0.2
# The scatter that groups add to a source's curves, over the sources' typical dispersion.
_GROUP_SCATTER = 0.65


def source_mixture(
    sources: Sequence[Source], observed: Observations
) -> tuple[ParametricFragility, Mixture]:
    """The family; and each source's variations, followed by the generic curves."""
    models = [as_model(source, observed) for source in sources]
    curves = common_curves(models, observed)
    logistic = bool(curves) and isinstance(curves[0], LogisticFragility)
    generic = generic_curves(observed, ["1"] if logistic else None)
    if curves:
        generic = replace(generic, terms=curves[0].terms, slopes=np.zeros(len(curves[0].terms)))
    form, components = generic.form, []
    for source, model, curve in zip(sources, models, curves, strict=True):
        # A source that is a few rows is itself uncertain.
        own = np.zeros((form.size, form.size))
        if isinstance(source, Observations) and isinstance(curve, type(model)):
            core = form.size - form.terms
            own[:core, :core] = model.estimate.covariance[:core, :core]  # type: ignore[attr-defined]
        components += [
            (chance / len(curves), curve.vector, form.covariance_near(curve.vector, *spreads) + own)
            for chance, spreads in VARIATIONS
        ]
    components.append((_GENERIC_CHANCE, generic.vector, generic_covariance(form)))
    weight, mean, covariance = map(np.array, zip(*components, strict=True))
    return generic, Mixture(weight / weight.sum(), np.clip(mean, *form.bounds()), covariance)


def with_groups(form: Form, prior: Mixture) -> Mixture:
    """The prior on a vector and logit ρ, as in `group_effects`.

    Scatter between groups, such as a town's error in estimated intensity, belongs to the survey
    and not to a source. So the same amount widens each source, and the steepest ones most.
    """
    weight, width = prior.weight.copy(), form.width(prior.mean)
    if len(weight) > 1:
        weight *= (1 - _GENERIC_CHANCE_IN_GROUPS) / weight[:-1].sum()
        weight[-1] = _GENERIC_CHANCE_IN_GROUPS
    scatter = _GROUP_SCATTER * np.sqrt(np.average(width**2, weights=weight))
    mean = form.sharpened(prior.mean, np.zeros(()), width / np.hypot(width, scatter))
    centre, spread = BETWEEN_GROUPS
    covariance = np.pad(prior.covariance, [(0, 0), (0, 1), (0, 1)])
    covariance[:, -1, -1] = spread**2
    return Mixture(weight, np.c_[mean, np.full(len(mean), centre)], covariance)
