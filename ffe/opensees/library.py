"""Importing OpenSeesPy, which is an optional dependency."""

import importlib
import importlib.util
from functools import cache
from typing import Any


def require() -> None:
    if importlib.util.find_spec("openseespy") is None:
        raise ModuleNotFoundError(
            "the opensees backend needs OpenSeesPy: pip install openseespy",
            name="openseespy",
        )


@cache
def load() -> Any:
    require()
    return importlib.import_module("openseespy.opensees")
