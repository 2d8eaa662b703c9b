"""The families of fragility curves."""

from jaxfrag.curves.logistic import LogisticFragility
from jaxfrag.curves.lognormal import LognormalFragility
from jaxfrag.curves.tabulated import TabulatedFragility
from jaxfrag.curves.two_hazard import TwoHazardFragility

__all__ = ["LogisticFragility", "LognormalFragility", "TabulatedFragility", "TwoHazardFragility"]
