"""Fitting and synthesising surfaces of two hazards."""

from functools import partial

import jax
import numpy as np

import ffe
import jaxfrag as jf
from benchmarks import inputs
from benchmarks.harness.case import Call, Peer, Work, case
from benchmarks.peers import scipy_surface


@case(36, 225, "cells")
def fitting(cells: int) -> Work:
    *axes, grid = inputs.grid(cells)
    fit = partial(ffe.fit_surface, *axes)
    scipy = Peer("SciPy", lambda: scipy_surface.rmse(*axes, grid), lambda x: x.scores.rmse, 0.01)
    yield Call("fit_surface, equation 1", lambda: fit(grid, family="equation1"), [scipy])
    yield Call("fit_surface", lambda: fit(grid))
    gradient = jax.grad(lambda x: fit(x, family="gumbel")(2.0, 700.0))
    yield Call("fit_surface, gradient", lambda: gradient(grid))
    surface = fit(grid)
    yield Call("Surface", lambda: surface(axes[0][:, None], axes[1]))


@case(36, 400, "cells")
def synthesis(cells: int) -> Work:
    first, second, grid = inputs.grid(cells)
    curves = jf.LognormalFragility([2.1], 0.45), jf.LognormalFragility([700.0], 0.3)
    yield Call("curve_axis", lambda: ffe.curve_axis(curves[0], points=len(first)))
    yield Call("synthesize", lambda: ffe.synthesize(*curves, im1=first, im2=second))
    yield Call("score_synthesis", lambda: ffe.score_synthesis(grid, samples=300))
    yield Call("score", lambda: ffe.score(np.sqrt(grid), grid))
    grids = [inputs.grid(cells, seed)[2] for seed in range(3)]
    yield Call("train_trees", lambda: ffe.train_trees(grids))
