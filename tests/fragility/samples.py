import numpy as np

import jaxfrag as jf
from benchmarks.surveys import simulated

TRUTH = jf.LognormalFragility([0.25, 0.55], 0.7)


def survey(size=120, seed=0, truth=TRUTH, **columns):
    random = np.random.default_rng(seed)
    return simulated(truth, random.lognormal(-1.2, 0.7, size), random, **columns)
