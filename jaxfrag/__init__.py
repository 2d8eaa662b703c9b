"""Fragility curves from scarce damage data."""

from jaxfrag.adapt.automatic import transfer
from jaxfrag.adapt.fine_tuning import fine_tune
from jaxfrag.adapt.fusion import fuse
from jaxfrag.adapt.hierarchy import fit_hierarchical
from jaxfrag.adapt.reweighting import reweight_source
from jaxfrag.comparison import compare, learning_curve
from jaxfrag.curves import (
    LogisticFragility,
    LognormalFragility,
    TabulatedFragility,
    TwoHazardFragility,
)
from jaxfrag.ensemble import Ensemble
from jaxfrag.fitting import FitWarning, bootstrap, fit
from jaxfrag.formats.exchange import read_fragility, write_fragility
from jaxfrag.formats.exporting import ExchangeWarning
from jaxfrag.formats.surveys import read_observations
from jaxfrag.observations import Observations
from jaxfrag.risk import HazardCurveWarning, annual_rate, annual_rate_interval
from jaxfrag.scores import score
from jaxfrag.sources import approximate

__all__ = [
    "Ensemble",
    "ExchangeWarning",
    "FitWarning",
    "HazardCurveWarning",
    "LogisticFragility",
    "LognormalFragility",
    "Observations",
    "TabulatedFragility",
    "TwoHazardFragility",
    "annual_rate",
    "annual_rate_interval",
    "approximate",
    "bootstrap",
    "compare",
    "fine_tune",
    "fit",
    "fit_hierarchical",
    "fuse",
    "learning_curve",
    "read_fragility",
    "read_observations",
    "reweight_source",
    "score",
    "transfer",
    "write_fragility",
]
