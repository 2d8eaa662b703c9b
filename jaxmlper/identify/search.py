"""Which buildings to fit: the network's proposals, then variations on the best of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxmlper.identify.chain import MAX_STOREYS
from jaxmlper.identify.periodogram import NoBuildingError, Periodogram, running_mean
from jaxmlper.identify.posterior import Hypothesis, Known, Posterior, mixture, ranked, tried_storeys
from jaxmlper.identify.proposals import propose
from jaxmlper.identify.rows import stacked
from jaxmlper.identify.spectrum_model import IRREGULARITY, SpectrumModel
from jaxmlper.identify.whittle import Fit, fit, starting_vectors

# The least log odds of a building against a smooth spectrum, by the evidence and the network.
LEAST_EVIDENCE = 4.0
MOST_ODDS_OF_NONE = 4.0
LEAST_DAMPING, LEAST_CYCLES = 0.001, 2.5
# A resonance so damped that it is no resonance.
_NO_BUILDING = SpectrumModel(1, damping=1e3, ideal=False)
_RESTARTS = 2
_SOFT_STARTS = (-1.3, -3.0)  # the log of the ground storey's stiffness over the others'
_ROWS_AT_ONCE = 48


def identify(
    measured: Sequence[Periodogram], known: Sequence[Known]
) -> list[Posterior | NoBuildingError]:
    """Each building's result is the same whatever the others are."""
    starts, doubts = [], []
    for owner, (spectrum, given) in enumerate(zip(measured, known, strict=True)):
        proposals, doubt = propose(spectrum, given.storeys)
        doubts.append(doubt)
        for start in proposals:
            model = SpectrumModel(
                start.storeys, given.uniform, given.damping, given.rayleigh_modes, not given.real
            )
            starts += [Hypothesis(owner, start, model, kind) for kind in _kinds(model, given)]
        flat = proposals[0]._replace(mean=np.zeros(2))
        starts.append(Hypothesis(owner, flat, _NO_BUILDING, False))

    found: dict[int, list[Hypothesis]] = defaultdict(list)
    without: dict[int, Fit] = {}
    for each in _fitted(starts, measured):
        if each.model is _NO_BUILDING:
            without[each.owner] = each.fit
        else:
            found[each.owner].append(each)
    for vary in (*[_neighbours] * 3, _other_profiles, _loosened, _with_foreign_mode):
        more = [x for i in found for x in vary(ranked(found[i], known[i]), known[i], measured[i])]
        for each in _fitted(more, measured):
            found[each.owner].append(each)

    posteriors = [mixture(spectrum, found[i], known[i]) for i, spectrum in enumerate(measured)]
    return [_refusal(each, without[i], doubts[i]) or each for i, each in enumerate(posteriors)]


def _kinds(model: SpectrumModel, known: Known) -> list[bool]:
    """Whether damping is Rayleigh's. It matters to an ideal building of three modes or more."""
    if known.rayleigh is not None:
        return [known.rayleigh]
    return [False, True] if model.ideal and model.storeys > 2 else [False]


def _fitted(starts: list[Hypothesis], measured: Sequence[Periodogram]) -> list[Hypothesis]:
    alike = defaultdict(list)
    for start in starts:
        alike[start.model, measured[start.owner].split].append(start)
    done = []
    for (model, _), members in alike.items():
        for first in range(0, len(members), _ROWS_AT_ONCE):
            chunk = members[first : first + _ROWS_AT_ONCE]
            rows = stacked([measured[x.owner] for x in chunk], [x.rayleigh for x in chunk])
            vectors = starting_vectors(model, np.array([x.proposal.mean for x in chunk]), rows)
            fits = fit(model, vectors, rows)
            done += [x._replace(fit=Fit(*row)) for x, *row in zip(chunk, *fits, strict=True)]
    return done


def _varied(one: Hypothesis, mean: np.ndarray, **model: Any) -> Hypothesis:
    return one._replace(
        proposal=one.proposal._replace(mean=mean), model=replace(one.model, **model)
    )


def _leaders(ranking: list[Hypothesis], most: int) -> list[Hypothesis]:
    """From each peak, the best fits of a few numbers of storeys."""
    peaks: dict[float, dict[int, Hypothesis]] = defaultdict(dict)
    for each in ranking:
        peaks[each.proposal.peak].setdefault(each.model.storeys, each)
    return [each for counts in peaks.values() for each in list(counts.values())[:most]]


def _neighbours(ranking: list[Hypothesis], known: Known, _: Periodogram) -> Iterator[Hypothesis]:
    """A storey more and a storey fewer than the best so far, if those are untried."""
    best = ranking[0]
    wanted = {max(best.model.storeys - 1, 1), min(best.model.storeys + 1, MAX_STOREYS)}
    for storeys in [] if known.storeys else sorted(wanted - set(tried_storeys(best, ranking))):
        mean = np.r_[best.fit.vector[:2], np.zeros(2 * storeys)]
        proposal = best.proposal._replace(
            storeys=storeys, deviation=np.full_like(mean, IRREGULARITY)
        )
        start = _varied(best._replace(proposal=proposal), mean, storeys=storeys)
        yield from (start._replace(rayleigh=kind) for kind in _kinds(start.model, known))


def _other_profiles(
    ranking: list[Hypothesis], known: Known, _: Periodogram
) -> Iterator[Hypothesis]:
    """In case a mode has settled on a wrong peak: the network's other draws, and a soft storey."""
    best = ranking[0]
    if known.uniform:
        return
    if best.model.ideal and best.model.storeys > 2:
        away = np.random.default_rng(0).normal(size=(_RESTARTS, len(best.proposal.mean)))
        away[:, :2] = 0
        yield from (
            _varied(best, best.proposal.mean + 0.7 * x * best.proposal.deviation) for x in away
        )
    for each in _leaders(ranking, 1):
        storeys = known.storeys or max(each.model.storeys, 2)
        for softness in _SOFT_STARTS if storeys > 1 and each.proposal.peak > 0.05 else ():
            profile = softness * (np.arange(2 * storeys) == storeys)
            yield _varied(each, np.r_[each.proposal.mean[:2], profile], storeys=storeys, soft=True)


def _loosened(ranking: list[Hypothesis], known: Known, _: Periodogram) -> Iterator[Hypothesis]:
    """If no ideal building fits, its higher modes must not be allowed to drag the first."""
    best = ranking[0]
    if best.model.ideal and (best.fit.redundancy > 1.3 or best.fit.scatter > 0.1):
        yield _varied(best, best.proposal.mean, ideal=False, damping=None)


def _with_foreign_mode(
    ranking: list[Hypothesis], known: Known, measured: Periodogram
) -> Iterator[Hypothesis]:
    """One more mode, at the largest hump that a fit leaves."""
    for each in _leaders(ranking, 3):
        residual = np.log(measured.power) - each.fit.log_spectrum[: len(measured.band)]
        spacing = np.log(measured.frequency) - each.fit.vector[0]
        # Clipped, so that a hump wins over a line of hum.
        hump = running_mean((residual + 0.5 / measured.count).clip(-1, 2), 9 * measured.split)
        hump = np.where((spacing > 0.15) & (spacing < 1.8), hump, 0)
        if not each.model.ideal and hump.max() > 0.5:
            foreign = [spacing[hump.argmax()], np.log(0.04), hump.max() - 4]
            yield _varied(
                each, np.r_[each.fit.vector[:2], each.proposal.mean[2:], foreign], foreign=True
            )


def _refusal(posterior: Posterior, without: Fit, doubt: float) -> NoBuildingError | None:
    best, seconds = posterior.hypotheses[0].fit, posterior.measured.seconds
    frequency, damping = np.exp(best.vector[:2])
    if best.evidence - without.evidence - doubt < LEAST_EVIDENCE:
        return NoBuildingError("its spectrum has no resonance, only noise or pure tones")
    if doubt > MOST_ODDS_OF_NONE or damping < LEAST_DAMPING:
        return NoBuildingError("its spectrum looks like noise or pure tones, not like resonances")
    if frequency * seconds < LEAST_CYCLES:
        return NoBuildingError(f"its lowest peak, at {frequency:.2g} Hz, needs a longer recording")
    return None
