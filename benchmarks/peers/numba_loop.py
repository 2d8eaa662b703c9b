"""A plain Numba loop: one run at a time, Newton with a Thomas solve."""

import numba
import numpy as np


@numba.njit
def roof_accel(
    mass: np.ndarray,
    stiffness: np.ndarray,
    yield_displacement: float,
    hardening: float,
    rayleigh: np.ndarray,
    ground: np.ndarray,
    dt: float,
) -> np.ndarray:
    """Average acceleration for bilinear buildings, given each one's two Rayleigh coefficients."""
    runs, n = mass.shape
    roof = np.zeros((runs, len(ground)))
    for run in range(runs):
        m, k, (per_mass, per_stiffness) = mass[run], stiffness[run], rayleigh[run]
        u, v, a = np.zeros(n), np.zeros(n), np.full(n, -ground[0])
        slip, trial_slip, diagonal, change = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
        shear, spring = np.zeros(n + 1), np.zeros(n + 1)
        for step in range(1, len(ground)):
            for i in range(n):
                v[i], a[i] = -v[i], -a[i] - 4 / dt * v[i]
            for _ in range(50):
                for i in range(n):
                    drift = u[i] - (u[i - 1] if i else 0.0)
                    rate = v[i] - (v[i - 1] if i else 0.0)
                    low, high = drift - yield_displacement, drift + yield_displacement
                    trial_slip[i] = min(max(slip[i], low), high)
                    tangent = 1.0 if trial_slip[i] == slip[i] else hardening
                    shear[i] = k[i] * (
                        drift - (1 - hardening) * trial_slip[i] + per_stiffness * rate
                    )
                    spring[i] = k[i] * (tangent + 2 / dt * per_stiffness)
                worst = 0.0
                for i in range(n):
                    change[i] = (
                        shear[i + 1] - shear[i] - m[i] * (a[i] + ground[step] + per_mass * v[i])
                    )
                    diagonal[i] = m[i] * (4 / dt**2 + 2 / dt * per_mass) + spring[i] + spring[i + 1]
                    worst = max(worst, abs(change[i]) / m[i])
                if worst < 1e-8:
                    break
                for i in range(1, n):
                    share = spring[i] / diagonal[i - 1]
                    diagonal[i] -= share * spring[i]
                    change[i] += share * change[i - 1]
                above = 0.0
                for i in range(n - 1, -1, -1):
                    above = (change[i] + spring[i + 1] * above) / diagonal[i]
                    u[i] += above
                    v[i] += 2 / dt * above
                    a[i] += 4 / dt**2 * above
            for i in range(n):
                slip[i] = trial_slip[i]
            roof[run, step] = a[n - 1] + ground[step]
    return roof
