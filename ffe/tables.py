"""Frames and settings as tables of plain values: what a TOML file holds, and a study records."""

from __future__ import annotations

import dataclasses
import difflib
import inspect
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from _jaxquake.reading import read_within, require_version
from ffe.fire import FIRES, Fire
from ffe.frame import Frame
from ffe.heating import Protection
from ffe.limits import Limits
from ffe.plan import Plan
from ffe.sampling import Precision, Uncertainty
from ffe.sections import WideFlange
from ffe.solver import Solver
from ffe.steel import Steel

FORMAT_VERSION = 1
MOST_BYTES = 4 << 20
_SETTINGS = {"uncertainty": Uncertainty, "limits": Limits, "solver": Solver}
_STUDY_KEYS = ("sa_g", "fire_load", "samples", "seed", "backend", "period")
_TABLES = ("version", "frame", "sections", "steel", "fire", "study", *_SETTINGS)


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a TOML file as keyword arguments of `run_monte_carlo`.

    >>> from importlib.resources import files
    >>> read_settings(files("ffe") / "data" / "example.toml")["samples"]
    200
    """
    try:
        return from_tables(tomllib.loads(read_within(Path(path), MOST_BYTES).decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8, as TOML requires") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def from_tables(tables: dict[str, Any]) -> dict[str, Any]:
    require_version(tables.get("version", FORMAT_VERSION), FORMAT_VERSION)
    _check_keys(tables, "the top level", _TABLES, ["frame", "sections"])
    settings = _check_keys(tables.get("study", {}), "[study]", _STUDY_KEYS)
    if isinstance(settings.get("samples"), dict):
        settings["samples"] = _make(Precision, settings["samples"], "study.samples")
    settings |= {name: _make(kind, tables.get(name, {}), name) for name, kind in _SETTINGS.items()}
    return settings | {"frame": _frame(tables), "fire": _fire(tables.get("fire", {}))}


def to_tables(plan: Plan) -> dict[str, Any]:
    frame, sections = _plain(plan.frame), {}
    for member in ("columns", "beams"):
        for storey, row in enumerate(frame[member]):
            for index, section in enumerate(row):
                row[index] = name = f"{member} {storey + 1}.{index + 1}"
                sections[name] = section
    (model,) = (name for name, kind in FIRES.items() if isinstance(plan.fire, kind))
    return {
        "version": FORMAT_VERSION,
        "steel": frame.pop("steel"),
        "frame": frame,
        "sections": sections,
        "fire": {"model": model} | _plain(plan.fire),
        "study": {key: _plain(getattr(plan, key)) for key in _STUDY_KEYS},
    } | {name: _plain(getattr(plan, name)) for name in _SETTINGS}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def _table(table: Any, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table, got {table!r}")
    return dict(table)


def _check_keys(
    table: Any, where: str, known: Collection[str], required: Collection[str] = ()
) -> dict[str, Any]:
    for key in _table(table, where):
        if key not in known:
            near = difflib.get_close_matches(key.lower(), known, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"its keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key!r} in {where}: {hint}")
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"{where} lacks {', '.join(missing)}")
    return dict(table)


def _make(kind: Callable[..., Any], table: Any, name: str, **given: Any) -> Any:
    parameters = {k: v for k, v in inspect.signature(kind).parameters.items() if k not in given}
    required = [key for key, each in parameters.items() if each.default is each.empty]
    arguments = _check_keys(table, f"[{name}]", parameters, required)
    # TOML has no null, so false turns off what is optional.
    for key, value in arguments.items():
        if value is False and "None" in str(parameters[key].annotation):
            arguments[key] = None
    try:
        return kind(**arguments, **given)
    except (ValueError, TypeError) as error:
        raise ValueError(f"in [{name}], {error}") from None


def _frame(tables: dict[str, Any]) -> Frame:
    sections = {
        name: _make(WideFlange, table, f"sections.{name}")
        for name, table in _table(tables["sections"], "[sections]").items()
    }

    def look_up(names: Any) -> Any:
        if isinstance(names, list):
            return list(map(look_up, names))
        if not isinstance(names, str) or names not in sections:
            raise ValueError(f"section {names!r} is not among [sections]: {', '.join(sections)}")
        return sections[names]

    frame = _table(tables["frame"], "[frame]")
    frame |= {key: look_up(frame[key]) for key in ("columns", "beams") if key in frame}
    return _make(Frame, frame, "frame", steel=_make(Steel, tables.get("steel", {}), "steel"))


def _fire(table: Any) -> Fire:
    fire = _table(table, "[fire]")
    if (model := fire.pop("model", "parametric")) not in list(FIRES):
        raise ValueError(f"the fire's model must be one of {list(FIRES)}, got {model!r}")
    if fire.get("protection"):
        fire["protection"] = _make(Protection, fire["protection"], "fire.protection")
    return _make(FIRES[model], fire, "fire")
