"""OpenQuake's NRML fragility models: versions 0.5 and 0.4 are read, and 0.5 is written."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from jaxfrag.arrays import positive
from jaxfrag.capacities import lognormal_curves
from jaxfrag.curves import TabulatedFragility
from jaxfrag.formats.exporting import (
    NOTABLE_CROSSING,
    Labels,
    Lognormals,
    caution,
    caution_if_crossing,
    number,
    single_curves,
    spectral_period,
)
from jaxfrag.formats.reading import located, with_no_damage
from jaxfrag.model import AbstractFragility
from jaxfrag.names import standard_measure, standard_unit
from jaxfrag.tabulation import tabulated

_NAMESPACE = "http://openquake.org/xmlns/nrml/0.5"
# OpenQuake puts this in the place of a zero intensity.
_LEAST_IM = 1e-10
_UNITS: dict[str, str | None] = dict.fromkeys(["PGA", "SA", "AvgSA", "Sa_avg2", "Sa_avg3"], "g")
_UNITS |= {"PGV": "cm/s", "FIV3": "cm/s", "PGD": "cm", "SDi": "cm", "IA": "m/s", "CAV": "g-s"}
_UNITS |= dict.fromkeys(["RSD", "RSD575", "RSD595", "RSD2080"], "s")
_UNITS |= dict.fromkeys(["MMI", "JMA", "ASH", "LAVA", "LAHAR", "PYRO", "Disp", "DispProb"])
_UNITS |= dict.fromkeys(["LiqProb", "LiqOccur", "LSE", "LsProb", "PGDMax", "PGDGeomMean"])
_PERIODS = {"SA": 1, "Sa_avg2": 1, "Sa_avg3": 1, "FIV3": 1, "SDi": 2}


class _WithoutDoctype(ElementTree.TreeBuilder):
    """Entities, which can name other files or multiply, can only be declared in a DOCTYPE."""

    def doctype(self, *_: Any) -> None:
        raise ValueError("NRML has no DOCTYPE, and one is not read. Remove it")


def loads(contents: bytes) -> dict[str, AbstractFragility]:
    try:
        parser = ElementTree.XMLParser(target=_WithoutDoctype())
        root = ElementTree.fromstring(contents.lstrip(), parser)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"this is not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if len(found := list(root.iter("fragilityModel"))) != 1:
        held = [child.tag for child in root][:5]
        raise ValueError(f"NRML needs one <fragilityModel>, but <{root.tag}> holds {held}")
    states = (_child(found[0], "limitStates").text or "").replace(",", " ").split()
    models = []
    for function in _functions(found[0]):
        name = _attribute(function, "id")
        with located(f"the function {name!r}"):
            models.append((name, model := _model(function, states)))
        caution_if_crossing(name, model, "OpenQuake", allowed=NOTABLE_CROSSING)
    # OpenQuake lets one taxonomy have a function for each intensity measure.
    repeats = Counter(name for name, _ in models)
    keys = [name if repeats[name] == 1 else f"{name} {model.im_name}" for name, model in models]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise ValueError(f"the function {twice[0]!r} is defined more than once")
    return {key: model for key, (_, model) in zip(keys, models, strict=True)}


def _child(element: Element, tag: str) -> Element:
    if len(found := element.findall(tag)) != 1:
        raise ValueError(f"<{element.tag}> needs one <{tag}>, but has {len(found)}")
    return found[0]


def _attribute(element: Element, name: str) -> str:
    if not (value := element.get(name, "").strip()):
        raise ValueError(f"<{element.tag}> lacks the attribute {name}")
    return value


def _numbers(text: str | None, what: str) -> list[float]:
    with located(what):
        values = [float(word) for word in re.split(r"\s*,\s+|\s+", (text or "").strip())]
        if not all(0 <= value < math.inf for value in values):
            raise ValueError("it must be finite and not negative")
    return values


def _number(element: Element, name: str) -> float:
    with located(name):
        return _numbers(number(_attribute(element, name)), f"<{element.tag}>")[0]


def _functions(model: Element) -> Iterator[Element]:
    """Each function, with those of version 0.4 restated as in 0.5."""
    for element in model:
        if element.tag == "fragilityFunction":
            yield element
        elif element.tag == "ffs":
            name = _child(element, "taxonomy").text or ""
            function = Element("fragilityFunction", id=name, format=_attribute(model, "format"))
            function.set("shape", element.get("type", "").lower().replace("lognormal", ""))
            old = _child(element, "IML")
            imls = SubElement(function, "imls", element.attrib | old.attrib)
            imls.set("imt", _attribute(old, "IMT"))
            imls.text = old.text
            for curve in element.findall("ffc"):
                SubElement(function, "params", curve.attrib | _child(curve, "params").attrib)
            for curve in element.findall("ffd"):
                SubElement(function, "poes", curve.attrib).text = _child(curve, "poEs").text
            yield function
        elif element.tag not in ("description", "limitStates"):
            raise ValueError(f"<{element.tag}> does not belong in a <fragilityModel>")


def _per_state(function: Element, tag: str, states: Sequence[str]) -> list[Element]:
    curves = function.findall(tag)
    given = [_attribute(curve, "ls") for curve in curves]
    if sorted(given) != sorted(states) or not states:
        raise ValueError(f"it has <{tag}> for {given}, but the limit states are {list(states)}")
    return [curves[given.index(state)] for state in states]


def _model(function: Element, states: Sequence[str]) -> AbstractFragility:
    imls, kind = _child(function, "imls"), _attribute(function, "format").lower()
    measure = _attribute(imls, "imt")
    unit = imls.get("imlUnit") or _UNITS.get((_imt(measure) or "").partition("(")[0])
    names = {"im_name": measure, "unit": unit, "state_names": with_no_damage(states)}
    limit = _number(imls, "noDamageLimit") if imls.get("noDamageLimit", "").strip() else 0.0
    if kind == "discrete":
        im = _numbers(imls.text, "<imls>")
        curves = [_numbers(x.text, "<poes>") for x in _per_state(function, "poes", states)]
        if lengths := {len(curve) for curve in curves} - {len(im)}:
            raise ValueError(f"it has {len(im)} intensities, but {lengths.pop()} probabilities")
        return _discrete(np.array(im), np.transpose(curves), limit, names)
    if kind != "continuous" or function.get("shape", "").lower() not in ("", "logncdf"):
        raise ValueError("its format must be discrete, or continuous with the shape logncdf")
    parameters = _per_state(function, "params", states)
    mean, deviation = (
        positive([_number(x, name) for x in parameters], name) for name in ("mean", "stddev")
    )
    # These are the capacity's own moments, not those of its logarithm.
    variance = np.log1p((deviation / mean) ** 2)
    low, high = _number(imls, "minIML"), _number(imls, "maxIML") or np.finfo(np.float32).max
    if low >= high:
        raise ValueError(f"minIML, {low:g}, must be below maxIML, {high:g}")
    median, clamp = mean * np.exp(-variance / 2), {"im_range": (low, high)}
    return lognormal_curves(median, np.sqrt(variance), no_damage_limit=limit, **clamp, **names)


def _discrete(
    im: np.ndarray, probability: np.ndarray, limit: float, names: dict[str, Any]
) -> TabulatedFragility:
    """The curves rise from a limit below the table, and jump from zero at one within it."""
    TabulatedFragility(im, probability)  # Checks the points that the limit hides, too.
    if not limit and im[0] == 0 and probability[0].any():
        limit = _LEAST_IM
    if limit > im[-1]:
        raise ValueError(f"noDamageLimit, {limit:g}, is above every intensity")
    if limit and limit >= im[0]:
        first = [np.interp(limit, im, curve) for curve in probability.T]
        im, probability = np.r_[limit, im[im > limit]], np.r_[[first], probability[im > limit]]
        limit = math.nextafter(limit, 0) if any(first) else 0.0
    return TabulatedFragility(im, probability, no_damage_limit=limit, **names)


def _imt(name: str) -> str | None:
    """OpenQuake's name for a measure. Its PGD is a peak displacement, not a permanent one."""
    if period := spectral_period(name):
        return f"SA({period})"
    found = re.fullmatch(r"([^(]+)(?:\((\d+\.?\d*(?:,\d+\.?\d*)?)\))?", name.replace(" ", ""))
    if not found or "permanent" in name.lower():
        return None
    periods = found[2].split(",") if found[2] else []
    for known in _UNITS:
        fits = len(periods) == _PERIODS.get(known, 0) or (known, len(periods)) == ("AvgSA", 1)
        if fits and standard_measure(known) == standard_measure(found[1]):
            return known + (f"({','.join(map(number, periods))})" if periods else "")
    return None


def dumps(
    models: Mapping[str, AbstractFragility],
    *,
    im_name: str | None = None,
    unit: str | None = None,
    tabulate: bool = False,
    asset_category: str = "buildings",
    loss_category: str = "structural",
) -> str:
    root = Element("nrml", xmlns=_NAMESPACE)
    categories = {"assetCategory": asset_category, "lossCategory": loss_category}
    parent = SubElement(root, "fragilityModel", {"id": "fragility_model", **categories})
    SubElement(parent, "description").text = "Written by jaxfrag"
    states = _limit_states(models)
    SubElement(parent, "limitStates").text = " ".join(states)
    for name, model in models.items():
        with located(f"the model {name!r}"):
            curves = single_curves(model)
            imt = _checked_imt(name, model, Labels(im_name, unit))
            if set(name) & set("#'\""):
                caution(f"OpenQuake will reject the id {name!r}: rename it without # or quotes")
            function = SubElement(parent, "fragilityFunction", id=name)
            imls = SubElement(function, "imls", imt=imt)
            if not tabulate and (lognormals := Lognormals.of(curves)):
                caution_if_crossing(name, curves, "OpenQuake", "Use tabulate=True to agree")
                _write_continuous(function, imls, lognormals, states)
            else:
                _write_discrete(function, imls, curves, states)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _limit_states(models: Mapping[str, AbstractFragility]) -> list[str]:
    """The models' own names, if they agree and OpenQuake allows them, or else numbers."""
    sizes = {model.n_states: name for name, model in models.items()}
    if len(sizes) > 1:
        shown = ", ".join(f"{name!r} has {size}" for size, name in sizes.items())
        raise ValueError(
            f"an NRML file has one list of states, but {shown}. Write two, or use merge_states"
        )
    given = {
        tuple("_".join(state.split()) for state in model.state_names[1:])
        for model in models.values()
        if model.state_names
    }
    states, count = given.pop() if len(given) == 1 else (), next(iter(sizes)) - 1
    allowed = {state for state in states if re.fullmatch(r"[\w:-]{1,75}", state, re.ASCII)}
    return list(states) if len(allowed) == count else [f"ds{i + 1}" for i in range(count)]


def _checked_imt(name: str, model: AbstractFragility, labels: Labels) -> str:
    measure, unit = labels.measure_of(model, _imt), labels.unit_of(model)
    if not (imt := _imt(measure)):
        raise ValueError(
            f"OpenQuake has no intensity measure {measure!r}. If it is one of PGA, PGV, SA(0.3) "
            "and the like, give that as im_name"
        )
    implied = _UNITS[imt.partition("(")[0]]
    if implied and not unit:
        caution(f"{name!r} has no unit, and OpenQuake will take {implied}. Confirm it with unit=")
    elif implied and unit and standard_unit(unit) != implied:
        raise ValueError(
            f"it is in {unit!r}, but OpenQuake takes {imt} in {implied}. Nothing is converted: "
            f"fit or state the model in {implied}"
        )
    return imt


def _write_continuous(
    function: Element, imls: Element, curves: Lognormals, states: Sequence[str]
) -> None:
    function.attrib |= {"format": "continuous", "shape": "logncdf"}
    # The format demands a range. Six dispersions above its median, a curve is within 1e-9 of 1.
    top = 10.0 ** math.ceil(np.log10(curves.median * np.exp(6 * curves.dispersion)).max())
    low, high = curves.im_range or (0.0, max(top, 2 * (curves.no_damage_limit or 0.0)))
    limit = curves.no_damage_limit or (0.0 if low else _LEAST_IM)
    limits = {"minIML": low or _LEAST_IM, "maxIML": high, "noDamageLimit": limit}
    imls.attrib |= {name: number(value) for name, value in limits.items()}
    means = curves.median * np.exp(curves.dispersion**2 / 2)
    deviations = positive(means * np.sqrt(np.expm1(curves.dispersion**2)), "stddev")
    for state, mean, deviation in zip(states, means, deviations, strict=True):
        SubElement(function, "params", ls=state, mean=number(mean), stddev=number(deviation))


def _write_discrete(
    function: Element, imls: Element, model: AbstractFragility, states: Sequence[str]
) -> None:
    function.set("format", "discrete")
    im, probability = tabulated(model)
    if not probability[0].any() and im[1] == math.nextafter(im[0], math.inf):
        im, probability = im[1:], probability[1:]
    elif probability[0].any() and im[0] > 0:
        im, probability = np.r_[0.0, im], np.r_[probability[:1], probability]
    imls.set("noDamageLimit", number(im[0]))
    imls.text = _listed(im)
    for state, curve in zip(states, probability.T, strict=True):
        SubElement(function, "poes", ls=state).text = _listed(curve)


def _listed(values: Iterable[float]) -> str:
    return " ".join(map(number, values))
