"""`fit`, `bootstrap` and `transfer` against statsmodels, on simulated surveys of five states.

No two intensities are equal, so joining equal rows gains nothing. The peer is the faster of
statsmodels' BFGS and Newton, and its bootstrap loop is timed on three resamples.
"""

import resource
import time
import warnings
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxfrag as jf
from benchmarks.peers import ordered_probit
from benchmarks.surveys import simulated
from benchmarks.timing import race, report

TRUTH = jf.LognormalFragility([0.2, 0.42, 0.56, 0.85], 1.2)
SOURCES = [jf.LognormalFragility(TRUTH.median * 1.3**i, 0.9 + i / 10) for i in range(-4, 5)]


def survey(size: int, groups: int = 0) -> jf.Observations:
    random = np.random.default_rng(size)
    group = random.integers(groups, size=size) if groups else None
    return simulated(TRUTH, random.lognormal(-2, 0.9, size), random, group=group)


def against_statsmodels(name: str, ours: Any, rows: jf.Observations, fits: int) -> dict[str, Any]:
    random = np.random.default_rng(0)

    def theirs(method: str) -> None:
        chosen = random.integers(len(rows), size=len(rows)) if fits > 1 else slice(None)
        ordered_probit.fit(rows.im[chosen], rows.state[chosen], method)

    mine, *peers = race(
        partial(ours, rows), partial(theirs, "bfgs"), partial(theirs, "newton"), rounds=3
    )
    peer = fits * min(each.seconds for each in peers)
    times = {"compile (s)": mine.compile_seconds, "jaxfrag (s)": mine.seconds}
    return {
        "call": name,
        "rows": len(rows),
        **times,
        "statsmodels (s)": peer,
        "ratio": peer / mine.seconds,
    }


@jax.jit
def gradient(rows: jf.Observations) -> Any:
    def median(im: Any) -> Any:
        return jf.fit(jf.Observations(im, rows.state, n_states=rows.n_states)).median[0]

    return jax.grad(median)(rows.im)


def main() -> None:
    warnings.simplefilter("ignore", jf.FitWarning)
    million, start = survey(1_000_000), time.perf_counter()
    jf.fit(million)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    report("A million rows", [{"first call (s)": time.perf_counter() - start, "peak (GB)": peak}])
    transfer = partial(jf.transfer, sources=SOURCES)
    cases = [
        *(("fit", jf.fit, survey(size), 1) for size in (100, 12_395)),
        ("gradient of fit", gradient, survey(100), 1),
        *(("1,000 refits", jf.bootstrap, survey(size), 1000) for size in (100, 12_395)),
        ("transfer", transfer, survey(100), 1),
        ("transfer, 25 groups", transfer, survey(100, 25), 1),
    ]
    report("Against statsmodels", [against_statsmodels(*case) for case in cases])


if __name__ == "__main__":
    main()
