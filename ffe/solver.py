"""How finely a sequence is analysed, and how hard the solver tries."""

import equinox as eqx

from ffe.checks import number
from jaxmlper.arrays import whole_number

# Unbalanced force, as a ratio of the weakest section's squash load.
STATIC_TOLERANCE, DYNAMIC_TOLERANCE = 1e-6, 1e-4
# Steps of a frame that is let go, in s. At the longest, inertia no longer matters.
FIRST_SETTLING, LONGEST_SETTLING, MOST_SETTLING_STEPS = 0.05, 50.0, 400
# Its damping, per elastic stiffness, in s.
VISCOSITY = 1e-3
# A heating step aims to change drift and sag by this ratio, plus a tenth of their value.
CREEP = 1e-3
# Past half of the drift or deflection limit, a mechanism often meets it within a degree of losing
# equilibrium. The bracket is then this many times finer, to tell which comes first.
TIE_BREAK = 32


class Solver(eqx.Module):
    """Numerical settings.

    Args:
        elements: Per member, an even number. More shorten the plastic hinges, which raises
            their strains, so fatigue and fracture depend on it.
        time_step: In s. By default a fortieth of the first period, and at most 0.02.
        trim: The share of each record's Arias intensity that is dropped with its quiet ends, a
            tenth of it from the start. A record stays whole if that would change its Sa(T1) by 2%.
        temperature_step: The longest, in °C. Steps shorten as the frame starts to move.
        temperature_tolerance: Loss of equilibrium is bracketed to this many °C, or closer.
        iterations: The most in one attempt at a step, of which there are three.
        halvings: How often a time step that does not converge may be halved.
    """

    elements: int
    time_step: float | None
    trim: float
    temperature_step: float
    temperature_tolerance: float
    iterations: int
    halvings: int

    def __init__(
        self,
        elements: int = 4,
        time_step: float | None = None,
        trim: float = 0.005,
        temperature_step: float = 20.0,
        temperature_tolerance: float = 1.0,
        iterations: int = 15,
        halvings: int = 8,
    ) -> None:
        self.elements = whole_number("elements", elements, 2, 32)
        if self.elements % 2:
            raise ValueError(f"elements must be even, for a node at mid-span, but is {elements}")
        self.time_step = (
            None if time_step is None else number("time_step", time_step, 1e-4, 0.05, "s")
        )
        self.trim = number("trim", trim, 0, 0.05)
        self.temperature_step = number("temperature_step", temperature_step, 0.5, 50, "°C")
        self.temperature_tolerance = number(
            "temperature_tolerance", temperature_tolerance, 0.01, self.temperature_step, "°C"
        )
        self.iterations = whole_number("iterations", iterations, 1, 1000)
        self.halvings = whole_number("halvings", halvings, 0, 20)

    def step_for(self, period: float) -> float:
        return self.time_step or min(0.02, period / 40)
