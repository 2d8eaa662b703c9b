"""How often 90% intervals on exceedance hold a simulated truth, and AUC on labels of pure noise.

Each trial draws a truth whose medians are 0.4 from the source's in log, and whose dispersion is
0.2, and checks every state at three intensities. With groups, the truth is that of each group.
Usage: python -m benchmarks.fragility_coverage [METHOD...]
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import jaxfrag as jf
from benchmarks.surveys import simulated
from benchmarks.timing import report

SOURCE = jf.LognormalFragility([0.25, 0.55], 0.7)
SOURCES = [jf.LognormalFragility(SOURCE.median * scale, 0.7) for scale in (0.7, 1, 1.4)]
CHECKED = np.array([0.15, 0.3, 0.6])
GROUPS, SCATTER = 8, 0.4


def trial(method: Callable[..., Any], size: int, asked: str | None, seed: int) -> float:
    random = np.random.default_rng(seed)
    median, dispersion = (
        SOURCE.median * random.lognormal(0, 0.4),
        random.lognormal(np.log(0.7), 0.2),
    )
    truth, im = jf.LognormalFragility(median, dispersion), random.lognormal(-1.2, 0.7, size)
    if asked is None:
        rows, group, expected = simulated(truth, im, random), None, truth.exceedance(CHECKED)
    else:
        felt, label = random.lognormal(0, SCATTER, GROUPS + 1), np.arange(size) % GROUPS
        rows = jf.Observations(im, simulated(truth, im * felt[label], random).state, group=label)
        group = {"seen group": 0, "new group": GROUPS, "all groups": None}[asked]
        if group is None:
            truth = jf.LognormalFragility(median, np.hypot(dispersion, SCATTER))
        expected = truth.exceedance(CHECKED * (1 if group is None else felt[group]))
    lower, upper = method(rows).interval(CHECKED, 0.9, group=group)
    return float(np.mean((lower <= expected) & (expected <= upper)))


def noise_auc(seed: int) -> Any:
    random = np.random.default_rng(seed)
    rows = jf.Observations(random.lognormal(-1.2, 0.7, 100), random.integers(3, size=100))
    data = simulated(SOURCE, random.lognormal(-1.2, 0.7, 100), random)
    return jf.compare(rows, [*SOURCES, data]).to_frame()["auc"]


def main(*only: str) -> None:
    warnings.simplefilter("ignore", jf.FitWarning)
    random = np.random.default_rng(0)

    def reweight(rows: jf.Observations) -> Any:
        return jf.reweight_source(simulated(SOURCE, random.lognormal(-1, 0.7, 400), random), rows)

    transfer = partial(jf.transfer, sources=SOURCES)
    hierarchical = partial(jf.fit_hierarchical, SOURCE, chains=2, draws=300, warmup=300)
    bootstrap = partial(jf.bootstrap, replicates=200)
    cases = [
        *(("fit", jf.fit, size, None, 400) for size in (30, 120)),
        ("fit", jf.fit, 120, "all groups", 400),
        ("bootstrap", bootstrap, 120, None, 150),
        ("bootstrap", bootstrap, 120, "all groups", 150),
        *(("transfer", transfer, size, None, 300) for size in (30, 120)),
        *(("transfer", transfer, 120, asked, 150) for asked in ("seen group", "new group")),
        ("reweight_source", reweight, 60, None, 200),
        ("fine_tune", partial(jf.fine_tune, SOURCE), 60, None, 300),
        ("fuse", partial(jf.fuse, SOURCES), 60, None, 200),
        *(("fit_hierarchical", hierarchical, 120, x, 80) for x in ("seen group", "new group")),
    ]
    table = []
    for name, method, size, asked, trials in cases:
        if name in only or not only:
            held = [trial(method, size, asked, seed) for seed in range(trials)]
            coverage = {"coverage": np.mean(held), "±": np.std(held) / np.sqrt(trials)}
            table.append({"method": name, "rows": size, "truth of": asked or ""} | coverage)
    report("Coverage of 90% intervals", table)
    if "noise" in only or not only:
        aucs = [noise_auc(seed) for seed in range(20)]
        error = np.std(aucs, 0, ddof=1) / np.sqrt(len(aucs))
        columns = zip(aucs[0].index, np.mean(aucs, 0), error, strict=True)
        report("AUC on noise", [{"method": name, "AUC": x, "±": e} for name, x, e in columns])


if __name__ == "__main__":
    main(*sys.argv[1:])
