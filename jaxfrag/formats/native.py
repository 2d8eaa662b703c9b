"""Our own format: JSON that holds any model whole, with its posterior and its notes.

A model is stored as its class and fields, so renaming a field needs a new version and a migration.
"""

import base64
import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from _jaxquake.reading import require_version
from jaxfrag.adapt.automatic import Transferred
from jaxfrag.adapt.fine_tuning import FineTuned, Setting
from jaxfrag.adapt.fusion import Fused, Strengths
from jaxfrag.adapt.hierarchy import Hierarchical
from jaxfrag.adapt.nuts import Chains, Diagnostics
from jaxfrag.adapt.reweighting import Reweighted
from jaxfrag.arrays import replace
from jaxfrag.capacities import CapacityFragility
from jaxfrag.curves import (
    LogisticFragility,
    LognormalFragility,
    TabulatedFragility,
    TwoHazardFragility,
)
from jaxfrag.ensemble import Ensemble
from jaxfrag.model import AbstractFragility
from jaxfrag.names import Names
from jaxfrag.parametric import Estimate
from jaxfrag.terms import Terms
from jaxfrag.wrappers import Conditional

VERSION = 1

_LONGEST_LIST = 64
_CLASSES: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(CapacityFragility, LogisticFragility, LognormalFragility, TabulatedFragility),
        *(TwoHazardFragility, Conditional, Ensemble, FineTuned, Fused, Hierarchical, Reweighted),
        *(Transferred, Chains, Diagnostics, Estimate, Names, Setting, Strengths, Terms),
    )
}


def _field_names(kind: Any) -> list[str]:
    if issubclass(kind, tuple):
        return list(kind._fields)
    return [field.name for field in dataclasses.fields(kind)]


def _encoded(value: Any) -> Any:
    if _CLASSES.get(type(value).__name__) is type(value):
        fields = {name: _encoded(getattr(value, name)) for name in _field_names(type(value))}
        return {"class": type(value).__name__, "fields": fields}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value, "?" if value.dtype == bool else "<f8")
        if 0 < array.size <= _LONGEST_LIST and np.isfinite(array).all():
            return {"array": array.tolist()}
        data = base64.b64encode(array.tobytes()).decode()
        return {"base64": data, "shape": list(array.shape), "boolean": array.dtype == bool}
    if isinstance(value, dict):
        return {"pairs": [[key, _encoded(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return [_encoded(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if callable(value):
        raise ValueError("a feature that is a function cannot be stored: write it as text")
    raise ValueError(f"a {type(value).__name__} cannot be stored")


def _decoded(node: Any) -> Any:
    match node:
        case {"class": name, "fields": stored}:
            kind = _CLASSES[name]
            fields = {field: _decoded(stored[field]) for field in _field_names(kind)}
            if issubclass(kind, tuple):
                return kind(**fields)
            return replace(object.__new__(kind), **fields)
        case {"array": values}:
            array = np.array(values)
            return array if array.dtype == bool else array.astype(float)
        case {"base64": data, "shape": shape, "boolean": boolean}:
            return np.frombuffer(base64.b64decode(data), "?" if boolean else "<f8").reshape(shape)
        case {"pairs": pairs}:
            return {key: _decoded(item) for key, item in pairs}
        case {"float": text}:
            return float(text)
        case list():
            return tuple(map(_decoded, node))
    return node


def _digest(models: Any) -> str:
    return hashlib.sha256(json.dumps(models, sort_keys=True).encode()).hexdigest()


def dumps(models: Mapping[str, AbstractFragility]) -> str:
    stored = _encoded(dict(models))
    header = {"format": "jaxfrag", "version": VERSION, "sha256": _digest(stored)}
    return json.dumps(header | {"models": stored}, allow_nan=False) + "\n"


def loads(document: Mapping[str, Any]) -> dict[str, AbstractFragility]:
    require_version(document.get("version"), VERSION)
    # Models are rebuilt without their constructors' checks, which the digest stands in for.
    if document.get("sha256") != _digest(document.get("models")):
        raise ValueError("the file is damaged or has been edited: its checksum does not match")
    try:
        return dict(_decoded(document["models"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"the file is not a valid jaxfrag file: {error!r}") from None
