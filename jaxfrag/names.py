"""What a survey or a model is about: its intensity measure, unit and damage states."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxfrag.arrays import numbers

type Label = str | Sequence[str | None] | None
"""One name, or one for each of two hazards."""

MOST_STATES = 20

_MEASURES = {
    "peakgroundacceleration": "pga",
    "peakgroundvelocity": "pgv",
    "permanentgrounddeformation": "pgd",
    "permanentgrounddisplacement": "pgd",
}
_UNITS = {"mps": "m/s", "cmps": "cm/s", "inps": "in/s", "inchps": "in/s", "ftps": "ft/s"}
_UNITS |= {"mps2": "m/s2", "ms2": "m/s2", "cmps2": "cm/s2", "cms2": "cm/s2", "gal": "cm/s2"}
_UNITS |= {"cms": "cm/s", "kph": "km/h", "kmh": "km/h", "inch": "in", "feet": "ft", "metre": "m"}
_UNITS |= {"meter": "m", "metres": "m", "meters": "m", "inches": "in", "pctg": "%g"}
_KNOWN_UNITS = {"g", "%g", "m", "cm", "mm", "in", "ft", "mph", "kpa", "pa", "rad", "mj/m2"}
_KNOWN_UNITS |= set(_UNITS.values())
_SAYS_NOTHING = {"im", "iml", "x", "intensity", "intensitymeasure", "hazard", "demand"}


def standard_unit(unit: str) -> str:
    """One spelling of each unit. Nothing is converted."""
    bare = re.sub(r"[\s^*]", "", unit.lower()).replace("²", "2").replace("sec", "s")
    return _UNITS.get(bare, bare)


def standard_measure(name: str) -> str:
    """One spelling of each measure.

    >>> {standard_measure(s) for s in ("SA(0.3)", "sa03", "Spectral Acceleration|0.30")}
    {'sa(0.3)'}
    """
    spectral = r"(?:p?sa|(?:peak\s*)?spectral\s*acceleration)[\s_(|]*(?:t\s*=\s*)?"
    if found := re.fullmatch(spectral + r"(\d+)(?:[.,_p](\d+))?\s*s?\)?", name.strip().lower()):
        whole, part = found.groups()
        if part is None and whole.startswith("0"):
            whole, part = "0", whole[1:]
        return f"sa({float(f'{whole}.{part or 0}'):g})"
    bare = re.sub(r"[\W_]", "", name.lower())
    return _MEASURES.get(bare, bare)


def split_heading(heading: str) -> tuple[str | None, str | None]:
    """The measure and the unit that a column's heading states.

    >>> split_heading("pga_g"), split_heading("Depth (m)"), split_heading("SA(0.3)")
    (('pga', 'g'), ('Depth', 'm'), ('SA(0.3)', None))
    """
    name, unit = heading.strip(), None
    found = re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]", name)
    found = found or re.fullmatch(r"(.+)[_ ]([^_ ]+)", name)
    if found and standard_unit(found[2]) in _KNOWN_UNITS:
        name, unit = found[1], standard_unit(found[2])
    return None if standard_measure(name) in _SAYS_NOTHING else name, unit


class Names(NamedTuple):
    """`measures` and `units` have an entry per hazard. `states` starts with no damage."""

    measures: tuple[str | None, ...]
    units: tuple[str | None, ...]
    states: tuple[str, ...] | None

    @classmethod
    def of(
        cls, hazards: int, im_name: Label, unit: Label, states: Sequence[str] | None, n_states: int
    ) -> "Names":
        if not 2 <= n_states <= MOST_STATES:
            raise ValueError(
                f"there must be 2 to {MOST_STATES} states, no damage included, not {n_states}"
            )
        if states is not None:
            states = tuple(map(str, states))
            if len({name.strip().lower() for name in states}) != n_states or len(states) > n_states:
                raise ValueError(
                    f"state_names needs {n_states} different names, from no damage up: got {states}"
                )
        return cls(_each(im_name, hazards, "im_name"), _each(unit, hazards, "unit"), states)

    def axis_label(self, hazard: int = 0) -> str:
        measure, unit = self.measures[hazard], self.units[hazard]
        return (measure or "Intensity") + (f" ({unit})" if unit else "")

    def merged(self, mapping: np.ndarray) -> "Names":
        if self.states is None:
            return self
        parts = np.array(self.states)
        joined = (" or ".join(parts[mapping == new]) for new in range(mapping[-1] + 1))
        return self._replace(states=tuple(joined))

    def agreed(self, other: "Names", source: str, target: str = "the target") -> "Names":
        """These names, completed from a source's. Whatever both state must be the same."""
        if len(other.measures) != len(self.measures):
            raise ValueError(
                f"{source} has {len(other.measures)} intensity measures, "
                f"but {target} has {len(self.measures)}"
            )
        completed = []
        for what, standard, ours, theirs, remedy in [
            ("intensity measure", standard_measure, self.measures, other.measures, "im_name"),
            ("unit", standard_unit, self.units, other.units, "unit"),
        ]:
            for mine, given in zip(ours, theirs, strict=True):
                if mine and given and standard(mine) != standard(given):
                    raise ValueError(
                        f"the {what} of {source} is {given!r}, but that of {target} is {mine!r}. "
                        f"Nothing is converted; if they are the same, give both one {remedy}"
                    )
            completed.append(tuple(a or b for a, b in zip(ours, theirs, strict=True)))
        return Names(completed[0], completed[1], self.states or other.states)


def _each(label: Label, hazards: int, argument: str) -> tuple[str | None, ...]:
    if label is None or (isinstance(label, str) and (hazards == 1 or argument == "unit")):
        return (label,) * hazards
    if isinstance(label, str) or len(label) != hazards:
        raise ValueError(f"{argument} needs {hazards} entries, one per hazard, but is {label!r}")
    return tuple(label)


class Named:
    """The public view of `names`."""

    names: Names

    @property
    def im_name(self) -> Label:
        return self.names.measures[0] if self.hazards == 1 else self.names.measures

    @property
    def unit(self) -> Label:
        return self.names.units[0] if self.hazards == 1 else self.names.units

    @property
    def state_names(self) -> tuple[str, ...] | None:
        return self.names.states

    @property
    def hazards(self) -> int:
        """How many intensities there are: 1 or 2."""
        return len(self.names.measures)


def state_mapping(
    mapping: Sequence[int] | Mapping[int, int], n_states: int, exact: bool = True
) -> np.ndarray:
    """Check the argument of `merge_states`: the new state of each old one."""
    if isinstance(mapping, Mapping):
        mapping = [mapping.get(state, state) for state in range(n_states)]
    new = numbers(mapping, "mapping")
    complete = new.ndim == 1 and (len(new) == n_states or (len(new) > n_states and not exact))
    if not complete or new[0] != 0 or new[-1] == 0 or not set(np.diff(new)) <= {0, 1}:
        raise ValueError(
            f"mapping must give the new state of each of the {n_states} states, rising from 0 "
            f"without gaps, as in [0, 1, 2, 2]; got {mapping!r}"
        )
    return new.astype(int)
