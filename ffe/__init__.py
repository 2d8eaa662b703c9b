"""Fragility of steel moment frames under an earthquake followed by a fire."""

from ffe.analysis import critical_temperature, run_sequence
from ffe.fire import PaperFire, ParametricFire
from ffe.frame import Frame
from ffe.heating import Protection
from ffe.limits import Limits
from ffe.monte_carlo import run_monte_carlo
from ffe.outcome import Limit, Outcome, Phase, Status
from ffe.sampling import Precision, Uncertainty
from ffe.sections import WideFlange
from ffe.solver import Solver
from ffe.steel import Steel
from ffe.study import Study
from ffe.study_file import example_study, load_study
from ffe.tables import read_settings
