"""What titles and column names say about the numbers below them."""

import re
from typing import NamedTuple

from jaxmlper.motions.formats.cells import NUMBER, to_float
from jaxmlper.motions.formats.contents import OtherContent
from jaxmlper.motions.formats.units import ACCELERATION, QUANTITY, TIME, parse_unit, plain

BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WORDS = {
    "acceleration": r"acc(el[a-z]*|n|[xyz])?",
    "velocity": r"vel(oc[a-z]*)?",
    "displacement": r"dis(pl?|placements?)?",
}
_TIME_NAME = re.compile(r"((elapsed|relative)[ _])?(time(stamp|s)?|zeit|temp[os]|tiempo|t)")
_SPECTRUM_NAME = re.compile(r"(periods?|freq(uency)?|p?sa)(?![a-z])")
# In "PGA (g): 0.32", "converted from gal" or "accel (g) x 100", the unit need not be the data's.
_ASIDE = re.compile(
    r"(?<![a-z])(peak|max|maximum|min|minimum|pg[avd]|rms|initial|wave|vs30)(?![a-z])"
    r"|converted from|original unit|[)\]] ?[:=]? ?[-+.]?\d|[x×*] ?1[0e]"
)
_GAP = r"[\s\"=:,;]"
_VALUE = rf"(?P<value>{NUMBER})(?![\d/]|\.\d)"
_COUNT = re.compile(rf"\b(?:npts|(?:number|no\.?) of (?:data )?(?:points|samples)){_GAP}+(\d+)")
_STEP = re.compile(
    r"\b(?:dt|delta[ _]?t|time[ _]?(?:step|interval|increment)|sampl(?:e|ing)[ _]interval)"
    rf"(?: ?[(\[_](?P<before>[a-z]+)[)\]]?)?{_GAP}+{_VALUE}[\s,;(\[]*(?P<after>[a-z]*)"
)
_RATE = re.compile(
    rf"\bsampl(?:e|ing)[ _](?:rate|freq[a-z]*)(?: ?[(\[_]hz[)\]]?)?{_GAP}+{_VALUE}(?! ?(khz|m?s\b))"
)
_TRAILING_KEYS = re.compile(rf"^(\d+)[\s,]+({NUMBER})[\s,]+npts[\s,]+dt\b")


class Label(NamedTuple):
    """A column's name, with the quantity and unit that it shows."""

    text: str = ""
    quantity: str | None = None
    unit: str | None = None


def parse_label(name: str) -> Label:
    """Interpret a name such as "Time [ms]", "acc_cm_s2" or "NS (g)"."""
    text = plain(name)
    stem = " ".join(BRACKETS.sub(" ", text).split())
    bracketed = BRACKETS.findall(text)
    if time := _TIME_NAME.match(stem):
        suffix = re.sub(r"^[ _/,]+(in )?", "", stem[time.end() :])
        if not suffix or parse_unit(suffix) in TIME:
            spelling = "".join(bracketed) or suffix
            return Label(name, "time", parse_unit(spelling) or spelling or None)
    if _SPECTRUM_NAME.match(stem):
        return Label(name, "a spectrum")
    unit = None if _ASIDE.search(text) else _unit(text)
    if unit and unit not in ACCELERATION:
        return Label(name, QUANTITY[unit], unit)
    named = [] if _ASIDE.search(text) else named_quantities(text)
    return Label(name, named[0] if named else unit and "acceleration", unit)


def named_quantities(text: str) -> list[str]:
    return [key for key, word in _WORDS.items() if re.search(rf"(?<![a-z]){word}(?![a-z])", text)]


def stated_units(titles: list[str], label: Label) -> str | None:
    """The acceleration unit, from the column's label or else the titles above it."""
    clauses = [clause for title in titles for clause in _clauses(title)]
    declared = [_declared_unit(clause) for clause in clauses]
    quantities = {QUANTITY[unit] for unit in declared if unit} - {"time"}
    quantities = quantities or {q for clause in clauses for q in named_quantities(clause)}
    if label.quantity and (label.unit or label.quantity != "acceleration" or not any(declared)):
        quantities = {label.quantity}
    if quantities and "acceleration" not in quantities:
        # Counts are a record that cannot be used, and must not drop out of a suite as routine.
        raise (ValueError if "raw counts" in quantities else OtherContent)(
            f"the header says that the data are {' or '.join(sorted(quantities))}, not acceleration"
        )
    units = declared + ([label.unit] if label.unit else [_unit(clause) for clause in clauses])
    return _agreed("units", {unit for unit in units if unit in ACCELERATION})


def stated_count(titles: list[str]) -> int | None:
    return _agreed("sample counts", {int(n) for t in titles for n in _COUNT.findall(_keyed(t))})


def stated_step(titles: list[str]) -> float | None:
    """The time step in s."""
    steps = set()
    for title in map(_keyed, titles):
        for match in _STEP.finditer(title):
            unit, value = parse_unit(match["before"] or match["after"]), to_float(match["value"])
            if value >= 1 and unit not in TIME:
                raise ValueError(f"the header's time step {value:g} is ambiguous: add s or ms")
            steps.add(value * TIME.get(unit or "s", 1.0))
        rates = (to_float(match["value"]) for match in _RATE.finditer(title))
        steps.update(1 / rate if rate else 0.0 for rate in rates)
    step = _agreed("time steps", {float(f"{step:.15g}") for step in steps})
    if step is not None and step <= 0:
        raise ValueError(f"the header's time step must be positive, but is {step:g}")
    return step


def _keyed(title: str) -> str:
    return _TRAILING_KEYS.sub(r"npts=\1 dt=\2", " ".join(plain(title).split()))


def _clauses(title: str) -> list[str]:
    text = re.sub(rf"\b(units?){_GAP}+(of |are )?(in (?!/))?", "units ", plain(title))
    # A cell that holds a value belongs with the name before it.
    text = re.sub(r'(?<=[)\]])[\s",;]+(?=[-+.]?\d)', ":", text)
    clauses = (" ".join(part.split()) for part in re.split(r'[,;\t"]|\.\s', text))
    return [clause for clause in clauses if not _ASIDE.search(clause)]


def _declared_unit(clause: str) -> str | None:
    """The unit after the word "units", which may be spelled in several words."""
    words = clause.partition("units ")[2].split()[:3]
    spellings = (" ".join(words[:n]).strip("()[]") for n in (3, 2, 1))
    return next(filter(None, map(parse_unit, spellings)), None)


def _unit(text: str) -> str | None:
    """The unit that stands in brackets, alone, or at the end of a name."""
    units = [unit for unit in map(parse_unit, [*BRACKETS.findall(text), text]) if unit]
    if units:
        return next((unit for unit in units if unit in ACCELERATION), units[0])
    for gap in re.finditer(r"(?<![\d.%])[ /]|_", text):
        before, after = text[: gap.start()], text[gap.end() :]
        unit = parse_unit(after) if len(after) < 30 else None
        # A lone letter after a space may be part of a name, as in "Station G".
        clear = gap[0] != " " or "/" in after or before.endswith(" in") or named_quantities(before)
        if unit and clear and QUANTITY[unit] in ("acceleration", "velocity"):
            return unit
    return None


def _agreed[T](what: str, values: set[T]) -> T | None:
    if len(values) > 1:
        raise ValueError(f"the header gives several {what}: {', '.join(sorted(map(str, values)))}")
    return next(iter(values), None)
