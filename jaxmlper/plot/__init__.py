"""Each panel of the results' `plot()` methods. All return a Matplotlib figure.

Those that take `ax` draw into your own axes.
"""

from jaxmlper.plot.responses import (
    plot_drift_profile,
    plot_history,
    plot_hysteresis,
    plot_motion,
    plot_response,
)
from jaxmlper.plot.spectra import (
    plot_inelastic_spectrum,
    plot_rotated_spectrum,
    plot_scaled_suite,
    plot_spectrum,
)
from jaxmlper.plot.statics import plot_cycles, plot_pushover

__all__ = [
    "plot_cycles",
    "plot_drift_profile",
    "plot_history",
    "plot_hysteresis",
    "plot_inelastic_spectrum",
    "plot_motion",
    "plot_pushover",
    "plot_response",
    "plot_rotated_spectrum",
    "plot_scaled_suite",
    "plot_spectrum",
]
