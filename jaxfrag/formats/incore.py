"""IN-CORE's JSON fragility sets, where they are lognormal. No expression is ever evaluated."""

import ast
import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxfrag.arrays import positive
from jaxfrag.capacities import lognormal_curves
from jaxfrag.formats.exporting import (
    NOTABLE_CROSSING,
    Labels,
    Lognormals,
    caution_if_crossing,
    number,
    single_curves,
    spectral_period,
)
from jaxfrag.formats.reading import located, with_no_damage
from jaxfrag.model import AbstractFragility
from jaxfrag.names import standard_measure

_MOST_CHARACTERS = 300
# IN-CORE has renamed this list, and its older releases read the second name.
_PARAMETER_KEYS = ("curveParameters", "fragilityCurveParameters")
_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?"
_DEMAND = (
    rf"(?P<clamp>min\(max\()?(?P<demand>[^\W\d]\w*)"
    rf"(?(clamp),(?P<low>{_NUMBER})\),(?P<high>{_NUMBER})\))"
)
_FORMS = [
    re.compile(rf"norm\.cdf\({distance}/(?P<dispersion>{_NUMBER})\)")
    for distance in [
        rf"\(log\({_DEMAND}\)-log\((?P<median>{_NUMBER})\)\)",
        rf"\(log\({_DEMAND}\)(?P<signs>[-+]-?)(?P<offset>{_NUMBER})\)",
        rf"log\({_DEMAND}/(?P<median>{_NUMBER})\)",
    ]
]
_HAZARDS = {"earthquake": r"pg[avd]|sa\(.*|.*secs[avd]", "tsunami": "momentumflux|hmax"}


class _Curve(NamedTuple):
    median: float
    dispersion: float
    demand: str
    im_range: tuple[float, float] | None
    no_damage_limit: float


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and "fragilityCurves" in first


def loads(document: Any, default_id: str) -> dict[str, AbstractFragility]:
    """From one set, or a list of them."""
    models = {}
    for place, entry in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            name = str(entry.get("id") or entry.get("description") or default_id)
            with located(f"the set {name!r}"):
                if name in models:
                    raise ValueError("every set needs an id of its own")
                models[name] = _model(entry)
            caution_if_crossing(name, models[name], "IN-CORE", allowed=NOTABLE_CROSSING)
        except KeyError as error:
            raise ValueError(f"set {place} lacks the key {error}") from None
        except (TypeError, AttributeError, IndexError, OverflowError) as error:
            raise ValueError(f"set {place} is not laid out as IN-CORE's are: {error}") from None
    return models


def _model(entry: dict[str, Any]) -> AbstractFragility:
    curves, states = [], []
    for place, curve in enumerate(entry["fragilityCurves"], 1):
        with located(f"curve {place}"):
            curves.append(_curve(curve["rules"]))
        states.append(str((curve.get("returnType") or {}).get("description") or ""))
    if len({curve[2:] for curve in curves}) != 1:
        raise ValueError("it needs curves that all have the same demand and conditions")
    measure, unit = _measure(entry, curves[0].demand)
    return lognormal_curves(
        [curve.median for curve in curves],
        [curve.dispersion for curve in curves],
        im_range=curves[0].im_range,
        no_damage_limit=curves[0].no_damage_limit,
        im_name=measure,
        unit=unit,
        state_names=with_no_damage(states),
    )


def _normalised(expression: str) -> str:
    """Without spaces, module names or needless brackets."""
    try:
        if len(expression) <= _MOST_CHARACTERS:
            expression = ast.unparse(ast.parse(expression.strip(), mode="eval"))
            return re.sub(r"\b(scipy\.stats|math|numpy)\.| ", "", expression)
    except (SyntaxError, RecursionError, MemoryError):
        pass
    return ""


def _curve(rules: list[dict[str, Any]]) -> _Curve:
    if len(rules) != 1:
        raise ValueError(f"it has {len(rules)} rules, and only a single lognormal one is read")
    text = _normalised(rules[0]["expression"])
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        raise ValueError(
            f"{rules[0]['expression'][:_MOST_CHARACTERS]!r} is not a plain lognormal curve, "
            "and other expressions are not evaluated"
        )
    parts, limit = found.groupdict(), 0.0
    for condition in rules[0].get("condition") or ():
        above = re.fullmatch(rf"{parts['demand']}(?:>({_NUMBER})|>=0\.?0*)", _normalised(condition))
        if not above:
            raise ValueError(f"the condition {condition[:80]!r} is not a lower limit on the demand")
        limit = max(limit, float(above[1] or 0))
    im_range = (float(parts["low"]), float(parts["high"])) if parts["clamp"] else None
    if im_range and any(rules[0].get("condition") or ()) and not im_range[0] <= limit < im_range[1]:
        raise ValueError("its condition lies outside the range of its demand")
    if "offset" in parts:
        median = math.exp(float(parts["offset"]) * (1 if parts["signs"] in ("-", "+-") else -1))
    else:
        median = float(positive(float(parts["median"]), "the median"))
    return _Curve(median, float(parts["dispersion"]), parts["demand"], im_range, limit)


def _measure(entry: dict[str, Any], variable: str) -> tuple[str, str | None]:
    """The demand type and unit that an expression's variable stands for."""
    types, units = entry["demandTypes"], entry["demandUnits"]
    if not isinstance(types, list) or not isinstance(units, list) or len(types) != len(units):
        raise ValueError("demandTypes and demandUnits must be lists of the same length")
    parameters = [x for key in _PARAMETER_KEYS for x in entry.get(key) or ()]
    own = [parameter for parameter in parameters if parameter["name"] == variable]
    names = {str(name).lower() for name in [variable, *(x.get("fullName") for x in own)]}
    places = [place for place, name in enumerate(types) if name.lower() in names]
    if not places and (len(types) != 1 or any(x.get("expression") for x in own)):
        raise ValueError(f"its curves are in {variable!r}, which is none of its demands {types}")
    measure, unit = types[places[0] if places else 0], units[places[0] if places else 0]
    spectral = re.fullmatch(r"(\d*\.?\d+) ?(?:sec|s)? sa", measure.lower())
    return f"SA({number(spectral[1])})" if spectral else measure, unit.strip() or None


def _demand_type(name: str) -> str | None:
    if period := spectral_period(name):
        return f"{period} sec SA"
    return {"pga": "PGA", "pgv": "PGV"}.get(standard_measure(name))


def dumps(
    models: Mapping[str, AbstractFragility],
    *,
    im_name: str | None = None,
    unit: str | None = None,
    hazard_type: str | None = None,
    inventory_type: str = "building",
) -> str:
    """One set, or for several models a list of them."""
    sets = []
    for name, model in models.items():
        with located(f"the model {name!r}"):
            entry = _set(name, model, Labels(im_name, unit), hazard_type)
        sets.append(entry | {"inventoryType": inventory_type})
    return json.dumps(sets if len(sets) > 1 else sets[0], indent=2) + "\n"


def _set(
    name: str, model: AbstractFragility, labels: Labels, hazard_type: str | None
) -> dict[str, Any]:
    if not (curves := Lognormals.of(single_curves(model))):
        raise ValueError(
            "its curves are not lognormal, and only those are written for IN-CORE. "
            "jf.approximate(model) gives the closest ones"
        )
    measure, unit = labels.measure_of(model, _demand_type), labels.required_unit_of(model)
    caution_if_crossing(name, model, "IN-CORE", "jf.approximate(model) gives curves that do not")
    demand = _demand_type(measure) or measure
    # A fixed name keeps the user's text out of an expression that IN-CORE will run.
    variable = demand if demand in ("PGA", "PGV") else "demand"
    parameters = [{"name": variable, "fullName": demand, "unit": unit, "description": measure}]
    kinds = [kind for kind, x in _HAZARDS.items() if re.fullmatch(x, standard_measure(measure))]
    states = (model.state_names or [f"LS_{i - 1}" for i in range(model.n_states)])[1:]
    return {
        "id": name,
        "description": name,
        "authors": [],
        "resultType": "Limit State",
        "hazardType": hazard_type or "".join(kinds),
        "demandTypes": [demand],
        "demandUnits": [unit],
        "fragilityCurves": [
            {
                "description": state,
                "returnType": {"type": "Limit State", "unit": "", "description": state},
                "rules": [_rule(variable, curves, place)],
            }
            for place, state in enumerate(states)
        ],
    } | dict.fromkeys(_PARAMETER_KEYS, parameters)


def _rule(variable: str, curves: Lognormals, place: int) -> dict[str, Any]:
    demand, limit = variable, curves.no_damage_limit or 0.0
    conditions = [f"{variable} > {number(limit)}"]
    if curves.im_range:
        low, high = curves.im_range
        demand = f"min(max({variable}, {number(low)}), {number(high)})"
        conditions = conditions if limit >= low else []
    median, dispersion = number(curves.median[place]), number(curves.dispersion[place])
    expression = f"scipy.stats.norm.cdf((math.log({demand}) - math.log({median}))/({dispersion}))"
    return ({"condition": conditions} if conditions else {}) | {"expression": expression}
