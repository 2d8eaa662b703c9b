"""From ground motion to building response."""

from jaxmlper.dynamics.damping import Rayleigh
from jaxmlper.dynamics.laws import Bilinear, Elastic, StiffnessDrop
from jaxmlper.dynamics.modes import Modes
from jaxmlper.dynamics.newmark import CentralDifference, Newmark
from jaxmlper.dynamics.response import Response, Status
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import simulate
from jaxmlper.motions.formats import read_record
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.spectra import Spectrum, response_spectrum
from jaxmlper.motions.suites import far_field, near_field

__all__ = [
    "Bilinear",
    "CentralDifference",
    "Elastic",
    "GroundMotion",
    "Modes",
    "Newmark",
    "Rayleigh",
    "Response",
    "ShearBuilding",
    "Spectrum",
    "Status",
    "StiffnessDrop",
    "far_field",
    "near_field",
    "read_record",
    "response_spectrum",
    "simulate",
]
