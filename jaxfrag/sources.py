"""Sources: their names, and checking them against the target."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxfrag.arrays import replace
from jaxfrag.model import AbstractFragility
from jaxfrag.observations import Observations

type Source = AbstractFragility | Observations
type Sources = Source | Sequence[Source] | Mapping[Any, Source]

MOST_SOURCES = 500


def require_observations(observed: Any, name: str = "observed") -> None:
    if not isinstance(observed, Observations):
        kind = type(observed).__name__
        raise TypeError(f"{name} must be Observations, not {kind}: check the arguments' order")


def named(sources: Sources) -> dict[str, Source]:
    """By their keys, or as "source 0", "source 1" and so on."""
    if isinstance(sources, AbstractFragility | Observations):
        sources = [sources]
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        raise TypeError(f"sources must be models or Observations, not {sources!r:.60}")
    if not isinstance(sources, Mapping):
        sources = {f"source {index}": source for index, source in enumerate(sources)}
    if len(sources) > MOST_SOURCES:
        raise ValueError(f"there can be at most {MOST_SOURCES} sources, not {len(sources)}")
    return {str(name): source for name, source in sources.items()}


def aligned(observed: Observations, sources: Mapping[str, Source]) -> Observations:
    """The target, with the names and states that it shares with its sources."""
    require_observations(observed)
    names, declared = observed.names, {}
    everyone = {"the target": observed} | {
        name if name.startswith(("source ", "the ")) else f"source {name!r}": source
        for name, source in sources.items()
    }
    for index, (name, source) in enumerate(everyone.items()):
        if not isinstance(source, AbstractFragility | Observations):
            raise TypeError(f"{name} must be a model or Observations, not {type(source).__name__}")
        for earlier in list(everyone)[:index]:
            if everyone[earlier].names[:2] != source.names[:2]:
                everyone[earlier].names.agreed(source.names, name, earlier)
        names = names.agreed(source.names, name)
        if isinstance(source, AbstractFragility) or source.states_declared:
            declared[name] = source.n_states
    widest = max(everyone, key=lambda name: everyone[name].n_states)
    n_states = everyone[widest].n_states
    for name, count in declared.items():
        if count != n_states:
            raise ValueError(
                f"{name} has {count} states, no damage included, but {widest} has {n_states}. "
                "Bring them to one scale with merge_states"
            )
    for name, source in everyone.items():
        needs = source.needs if isinstance(source, AbstractFragility) else ()
        if missing := [column for column in needs if column not in observed.covariates]:
            raise ValueError(f"{name} needs the covariates {missing}, which the target lacks")
    return replace(observed, names=names, n_states=n_states, states_declared=True)
