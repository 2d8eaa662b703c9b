"""A batch of 1,000 surface fits against a loop of SciPy's `curve_fit`, on one core."""

from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.special import ndtr

import ffe
from benchmarks.peers import scipy_surface
from benchmarks.timing import on_one_core, race, report

AXIS = np.linspace(0, 1, 30)


def simulated_grids(count: int = 1000) -> np.ndarray:
    """Two lognormal hazards that interact, with the noise of 200 samples."""
    random, x = np.random.default_rng(0), AXIS[:, None]

    def curve(im: np.ndarray, dispersions: tuple[float, float]) -> np.ndarray:
        median, dispersion = (
            random.uniform(*each, (count, 1, 1)) for each in ((0.15, 0.7), dispersions)
        )
        return ndtr(np.log(np.maximum(im, 1e-9) / median) / dispersion)

    weakened = AXIS * (1 + random.uniform(0, 0.5, (count, 1, 1)) * x)
    return (
        random.binomial(200, 1 - (1 - curve(x, (0.2, 0.6))) * (1 - curve(weakened, (0.1, 0.5))))
        / 200
    )


def measure() -> list[dict[str, Any]]:
    grids, families = simulated_grids(), ["equation1", "gumbel", "best"]
    batches = [
        jax.jit(jax.vmap(partial(ffe.fit_surface, AXIS, AXIS, family=name))) for name in families
    ]
    loop, *ours = race(
        lambda: np.array([scipy_surface.rmse(AXIS, AXIS, grid) for grid in grids]),
        *(partial(batch, grids) for batch in batches),
        rounds=2,
    )
    return [{"fit": "curve_fit, equation 1", "seconds": loop.seconds}] + [
        {
            "fit": name,
            "seconds": each.seconds,
            "compile (s)": each.compile_seconds,
            "speed-up": loop.seconds / each.seconds,
            "converged": int(each.result.converged.sum()),
            "median RMSE ratio": np.median(each.result.scores.rmse / loop.result),
            "worst": np.max(each.result.scores.rmse / loop.result).item(),
        }
        for name, each in zip(families, ours, strict=True)
    ]


if __name__ == "__main__":
    report("1,000 grids of 30 × 30, on one core", on_one_core(measure))
