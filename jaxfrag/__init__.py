"""Fragility curves from scarce damage data."""

from jaxfrag.curves import (
    LogisticFragility,
    LognormalFragility,
    TabulatedFragility,
    TwoHazardFragility,
)
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import FitWarning, bootstrap, fit
from jaxfrag.observations import Observations
from jaxfrag.sources import approximate

__all__ = [
    "Ensemble",
    "FitWarning",
    "LogisticFragility",
    "LognormalFragility",
    "Observations",
    "TabulatedFragility",
    "TwoHazardFragility",
    "approximate",
    "bootstrap",
    "fit",
]
