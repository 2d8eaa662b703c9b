"""Importing OpenSeesPy, which is an optional dependency."""

import ctypes
import importlib
import importlib.util
from functools import cache
from pathlib import Path
from typing import Any


def require() -> None:
    if importlib.util.find_spec("openseespy") is None:
        raise ModuleNotFoundError(
            "the opensees backend needs OpenSeesPy: pip install openseespy",
            name="openseespy",
        )


@cache
def load() -> Any:
    """Import OpenSeesPy. Release 3.7.1 for Linux ships its BLAS but does not find it."""
    require()
    if spec := importlib.util.find_spec("openseespylinux"):
        for name in ("quadmath", "gfortran", "blas"):
            for library in Path(str(spec.origin)).parent.glob(f"lib/lib{name}.so*"):
                ctypes.CDLL(str(library))
    return importlib.import_module("openseespy.opensees")
