"""From ground motion to building response."""

from jaxmlper.dynamics.damping import Rayleigh
from jaxmlper.dynamics.laws import Bilinear, Elastic, StiffnessDrop
from jaxmlper.dynamics.newmark import CentralDifference, Newmark
from jaxmlper.dynamics.response import Response, Status
from jaxmlper.dynamics.shear_building import ShearBuilding
from jaxmlper.dynamics.simulation import simulate
from jaxmlper.motions.record import GroundMotion
from jaxmlper.motions.suites import far_field, near_field
