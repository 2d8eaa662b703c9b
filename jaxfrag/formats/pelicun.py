"""pelicun's CSV of damage model parameters, as in the SimCenter's library."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from _jaxquake.formulas import as_written, inert
from jaxfrag.capacities import CapacityFragility, Limits, lognormal_curves
from jaxfrag.formats.exporting import (
    Labels,
    as_capacities,
    caution,
    number,
    single_curves,
    spectral_period,
)
from jaxfrag.formats.headers import heading_key
from jaxfrag.formats.reading import located
from jaxfrag.formats.tables import read_table
from jaxfrag.model import AbstractFragility
from jaxfrag.names import standard_measure, standard_unit
from jaxfrag.tabulation import TOLERANCE, tabulated

_REQUIRED = ["ID", "Demand-Type", "Demand-Unit"]
_FIELDS = ["Family", "Theta_0", "Theta_1", "TruncateLower", "TruncateUpper"]
_KNOWN_FIELDS = {x.lower().replace("_", ""): x for x in [*_FIELDS, "Theta_2", "DamageStateWeights"]}
_FAMILIES = {"normal_cov": "normal", "normal_std": "normal", "multilinear_cdf": "multilinear"}

_DEMANDS = {"pga": "Peak Ground Acceleration", "pgv": "Peak Ground Velocity"}
_DEMANDS |= {"pfa": "Peak Floor Acceleration", "pid": "Peak Interstory Drift Ratio"}
_DEMANDS |= {"pws": "Peak Gust Wind Speed", "pih": "Peak Inundation Height"}
_DEMANDS |= {standard_measure(name): name for name in _DEMANDS.values()}
_DEMAND_WORDING = re.compile(r"(Peak|Permanent|Spectral) [A-Z].*|.* Drift( Ratio)?")
# pelicun's units, and for those below their SI unit, how many make one.
_SMALL_UNITS = {"mm": 1000, "cm": 100, "cmps": 100, "inch": 40, "inps": 40, "inps2": 40}
_SMALL_UNITS |= {"ft": 4, "ftps": 4, "ftps2": 4, "mph": 3}
_OTHER_UNITS = "g m km mps mps2 rad unitless N kN lbf kip Npm kNpm Pa kPa MPa psi ksi C sec"
_UNITS = {standard_unit(unit): unit for unit in [*_SMALL_UNITS, *_OTHER_UNITS.split()]}
_UNITS |= {"in/s2": "inps2", "inchps2": "inps2", "ft/s2": "ftps2", "kn/m": "kNpm", "n/m": "Npm"}


def read(path: Path) -> dict[str, AbstractFragility]:
    table = read_table(path, _REQUIRED, text=_REQUIRED)
    table = table.astype(object).where(table.notna(), None)
    with located(path):
        states = _state_columns(list(table.columns))
        flags = {heading_key(column): column for column in table.columns}
        models: dict[str, AbstractFragility] = {}
        skipped: dict[str, list[str]] = {}
        for line, row in zip(table.index, table.to_dict("records"), strict=True):
            name = as_written(row["ID"] or "")
            with located(f"{table.index.name} {line} ({name})"):
                if not name or name in models:
                    raise ValueError("every row needs an ID of its own")
                if _is_set(row.get(flags.get("incomplete"))):
                    skipped.setdefault("are marked incomplete", []).append(name)
                elif row.get(flags.get("demand expression")) is not None:
                    skipped.setdefault("compute their demand by an expression", []).append(name)
                else:
                    models[name] = _model(row, states)
    for reason, names in skipped.items():
        shown = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
        caution(f"{path}: {len(names)} rows {reason}, and are left out: {shown}")
    return models


def _is_set(flag: Any) -> bool:
    word = str(flag).lower().removesuffix(".0")
    if word not in ("none", "0", "false", "1", "true"):
        raise ValueError(f"Incomplete must be 0 or 1, but is {flag!r}")
    return word in ("1", "true")


def _state_columns(columns: list[str]) -> dict[int, dict[str, str]]:
    """For each limit state, the column of each of its fields."""
    states: dict[int, dict[str, str]] = {}
    for column in columns:
        if found := re.fullmatch(r"ls ?(\d+) (.+)", heading_key(column)):
            fields = states.setdefault(int(found[1]), {})
            field = _KNOWN_FIELDS.get(found[2].replace(" ", ""))
            if field is None or field in fields:
                known = list(_KNOWN_FIELDS.values())
                raise ValueError(f"the column {column!r} is repeated, or is none of {known}")
            fields[field] = column
    return dict(sorted(states.items()))


def _model(row: dict[str, Any], columns: dict[int, dict[str, str]]) -> AbstractFragility:
    capacities, damage_states = [], [["DS0"]]
    for state, fields in columns.items():
        cells = {field: row[column] for field, column in fields.items() if row[column] is not None}
        if not cells:
            continue
        with located(f"LS{state}"):
            capacities.append(_capacity(cells))
        first, parts = sum(map(len, damage_states)), str(cells.get("DamageStateWeights"))
        damage_states.append([f"DS{first + i}" for i in range(parts.count("|") + 1)])
    if not capacities or row["Demand-Type"] is None or row["Demand-Unit"] is None:
        raise ValueError("it needs a Demand-Type, a Demand-Unit and a limit state")
    names: dict[str, Any] = {"im_name": as_written(row["Demand-Type"])}
    names["unit"] = as_written(row["Demand-Unit"])
    if any(len(parts) > 1 for parts in damage_states):
        names["state_names"] = [" or ".join(parts) for parts in damage_states]
    families, parameters, truncation = zip(*capacities, strict=True)
    model = CapacityFragility(families, parameters, truncation=truncation, **names)
    if {*families, *truncation} == {"lognormal", (None, None)}:
        return lognormal_curves(*np.transpose(parameters), **names)
    return model


def _number(cell: Any, field: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(cell)):
            return value
    raise ValueError(f"{field} must be a finite number, but is {cell!r}")


def _capacity(cells: dict[str, Any]) -> tuple[str, Any, Limits]:
    given = str(cells.get("Family", "deterministic")).lower()
    family = _FAMILIES.get(given, given)
    if "Theta_0" not in cells:
        raise ValueError("Theta_0 is empty, but the row is not marked Incomplete")
    lower, upper = (_number(cells[x], x) if x in cells else None for x in _FIELDS[3:])
    if (lower, upper) != (None, None) and family not in ("normal", "lognormal", "weibull"):
        raise ValueError(f"a {given} capacity cannot be truncated")
    if family == "multilinear":
        lists = [[*map(float, part.split(","))] for part in str(cells["Theta_0"]).split("|")]
        if len(lists) != 2 or len(lists[0]) != len(lists[1]):
            raise ValueError("Theta_0 must list intensities, then |, then as many probabilities")
        return family, lists, (None, None)
    theta = [_number(cells[field], field) for field in ("Theta_0", "Theta_1") if field in cells]
    if given in ("normal", "normal_cov") and len(theta) == 2:
        theta[1] *= theta[0]
    return family, theta, (lower, upper)


def _demand_type(name: str) -> str | None:
    if _DEMAND_WORDING.fullmatch(name):
        return name
    if period := spectral_period(name):
        return f"Spectral Acceleration|{period}"
    return _DEMANDS.get(standard_measure(name))


def dumps(
    models: Mapping[str, AbstractFragility],
    *,
    im_name: str | None = None,
    unit: str | None = None,
    directional: bool = True,
    demand_offset: int = 0,
) -> str:
    rows = []
    for name, model in models.items():
        with located(f"the model {name!r}"):
            curves = single_curves(model)
            demand, demand_unit = _demand(model, Labels(im_name, unit))
            if "-" in name or inert(name) != name:
                caution(f"pelicun will not find the id {name!r}: avoid '-', and a leading = + or @")
            row = {"ID": inert(name), "Incomplete": "0", "Demand-Type": inert(demand)}
            row |= {"Demand-Unit": demand_unit, "Demand-Offset": f"{demand_offset:d}"}
            row |= {"Demand-Directional": f"{directional:d}"}
            for state, cells in enumerate(_limit_states(curves, demand_unit), 1):
                row |= {f"LS{state}-{field}": x for field, x in zip(_FIELDS, cells, strict=False)}
            rows.append(row)
    used = {column for row in rows for column in row}
    states = range(1, max(model.n_states for model in models.values()))
    columns = [column for column in rows[0] if not column.startswith("LS")]
    columns += [x for state in states for field in _FIELDS if (x := f"LS{state}-{field}") in used]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _demand(model: AbstractFragility, labels: Labels) -> tuple[str, str]:
    measure, unit = labels.measure_of(model, _demand_type), labels.required_unit_of(model)
    if standard_unit(unit) not in _UNITS:
        raise ValueError(
            f"pelicun has no unit {unit!r}. Nothing is converted: fit or state the model in one of "
            + ", ".join(dict.fromkeys(_UNITS.values()))
        )
    if not (demand := _demand_type(measure)):
        caution(
            f"pelicun has no demand {measure!r}. Add it to its CustomDemandTypes, or give one of "
            "its own as im_name, such as 'Peak Inundation Height'"
        )
    return demand or measure, _UNITS[standard_unit(unit)]


def _limit_states(model: AbstractFragility, unit: str) -> list[list[str]]:
    """The cells of each limit state, in the order of `_FIELDS`."""
    found = as_capacities(model)
    if found is not None and (found.im_range or found.no_damage_limit):
        ends = [0.0, found.no_damage_limit or 0.0, 1e30]
        free = CapacityFragility(found.families, found.parameters, truncation=found.truncation)
        # pelicun cannot clamp intensities, which matters unless the curves are level there.
        found = free if abs(free.exceedance(ends) - found.exceedance(ends)).max() < 2e-9 else None
    if found is None:
        im, probability = tabulated(model)
        return [_multilinear(im, curve, unit) for curve in probability.T]
    states = []
    for family, theta, limits in zip(
        found.families, found.parameters, found.truncation, strict=True
    ):
        if family == "multilinear":
            states.append(_multilinear(theta[0], theta[1], unit))
            continue
        if family == "normal":
            relative = theta[0] > 0
            family = "normal" if relative else "normal_std"
            theta = [theta[0], float(f"{theta[1] / theta[0]:.15g}")] if relative else theta
        values = [*theta, *(limits if limits != (None, None) else ())]
        states.append([family, *("" if x is None else number(x) for x in values)])
    return states


def _multilinear(im: np.ndarray, curve: np.ndarray, unit: str) -> list[str]:
    """A curve as pelicun demands it: from 0 to 1, with both coordinates strictly rising.

    They must still rise by over 1e-8 once pelicun has changed them to SI and kept six digits.
    """
    if (np.maximum.accumulate(curve) - curve).max() > TOLERANCE / 100:
        raise ValueError("its curves fall somewhere, which a pelicun capacity cannot")
    curve = np.maximum.accumulate(curve)
    if curve[0] > 0:
        im, curve = np.r_[-1.0, 0.0, im[im > 0]], np.r_[0.0, curve[0], curve[im > 0]]
    if curve[-1] < 1:
        im, curve = np.r_[im, 1e9 * max(im[-1], 1.0)], np.r_[curve, 1.0]
    rounded = np.where(curve < 0.1, curve.round(7), curve.round(6))
    levels, first, counts = np.unique(rounded, return_index=True, return_counts=True)
    points = []
    for level, above, start, end in zip(
        levels, [*levels[1:], 1.0], first, first + counts - 1, strict=True
    ):
        points.append([im[end if level == 0 else start], level])
        # A level stretch becomes the least rise that six digits can show.
        raised = round(level + (1e-7 if level < 0.1 else 1e-6), 7)
        if level > 0 and end > start and raised < above:
            points.append([im[end], raised])
    for before, after in zip(points[-2::-1], points[:0:-1], strict=True):
        gap = max(2e-5 * abs(after[0]), 2e-8 * _SMALL_UNITS.get(unit, 1))
        before[0] = min(before[0], after[0] - gap)
    lists = [",".join(f"{value:.9g}" for value in values) for values in zip(*points, strict=True)]
    return ["multilinear_CDF", "|".join(lists)]
