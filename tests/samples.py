"""Seeded buildings and short real motions for the tests."""

import numpy as np

import jaxmlper as jm


def strong_motion(samples=1200, index=2):
    """Part of a real record that starts away from zero and ends while the ground still shakes."""
    motion = jm.far_field()[index]
    return jm.GroundMotion(motion.accel[100 : 100 + samples], motion.dt, motion.name)


def irregular(seed, storeys=3, batch=(), yield_displacement=0.006, **properties):
    rng = np.random.default_rng(seed)
    mass, stiffness, strength = rng.lognormal(0, 0.2, (3, *batch, storeys))
    law = jm.Bilinear(yield_displacement * strength, rng.uniform(0.02, 0.3, (*batch, storeys)))
    return jm.ShearBuilding(1e5 * mass, 1e8 * stiffness, **{"law": law, **properties})
