"""`fit_hierarchical` against the same model under PyMC's default sampler.

Both run four chains of 500 + 500 steps on all cores. The score is the least bulk effective sample
size of any parameter, by ArviZ, per second. PyMC's seconds are those it reports for sampling.
"""

import logging
import os
import time
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt

import jaxfrag as jf
from benchmarks.timing import report
from jaxfrag.adapt.hierarchy import GROUP_SPREADS, MEAN_SPREADS

SOURCE = jf.LognormalFragility([0.2, 0.4, 0.8], 0.7)


def survey(groups: int, size: int) -> jf.Observations:
    random = np.random.default_rng(groups)
    group, im = np.arange(size) % groups, random.lognormal(-1.2, 0.8, size)
    chances = SOURCE.exceedance(im * random.lognormal(0.2, 0.3, groups)[group])
    return jf.Observations(im, (random.random((size, 1)) < chances).sum(1), group=group)


def with_pymc(rows: jf.Observations) -> Any:
    form, shape = SOURCE.form, (len(rows.group_labels), SOURCE.form.size)
    root = np.linalg.cholesky(form.covariance(*MEAN_SPREADS))
    with pm.Model():
        shift = pm.Deterministic("shift", root @ pm.Normal("unit_mean", shape=form.size))
        spread = pm.HalfNormal("spread", np.sqrt(np.diag(form.covariance(*GROUP_SPREADS))))
        vectors = SOURCE.vector + shift + spread * pm.Normal("unit_deviation", shape=shape)
        steps = pt.concatenate([vectors[:, :1], pt.exp(vectors[:, 1:-1])], 1)
        medians = pm.Deterministic("median", pt.exp(pt.cumsum(steps, 1)))
        dispersion = pm.Deterministic("dispersion", pt.exp(vectors[:, -1]))
        cuts = (pt.log(medians) / dispersion[:, None])[rows.group_index]
        demand = np.log(rows.im) / dispersion[rows.group_index]
        pm.OrderedProbit("damage", eta=demand, cutpoints=cuts, observed=rows.state, compute_p=False)
        return pm.sample(
            500, tune=500, chains=4, cores=os.cpu_count(), random_seed=0, progressbar=False
        )


def least_effective(posterior: Any, names: list[str]) -> float:
    return min(float(az.ess(posterior, var_names=[name])[name].min()) for name in names)


def main() -> None:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    table = []
    for groups, size in [(8, 240), (30, 1000)]:
        rows, seconds = survey(groups, size), []
        for _ in range(2):
            start = time.perf_counter()
            ours = jf.fit_hierarchical(SOURCE, rows)
            seconds.append(time.perf_counter() - start)
        ours = ours.to_arviz().posterior
        start, theirs = time.perf_counter(), with_pymc(rows).posterior
        setup = time.perf_counter() - start - theirs.attrs["sampling_time"]
        mine = least_effective(ours, list(ours.data_vars)) / seconds[1]
        peer = least_effective(theirs, ["shift", "spread", "median", "dispersion"])
        peer /= theirs.attrs["sampling_time"]
        apart = abs(
            ours["shift"].mean(("chain", "draw")).values
            - theirs["shift"].mean(("chain", "draw")).values
        )
        table.append(
            {"groups": groups, "rows": size, "compile (s)": seconds[0] - seconds[1]}
            | {"jaxfrag (1/s)": mine, "PyMC compile (s)": setup, "PyMC (1/s)": peer}
            | {"ratio": mine / peer, "means apart": apart.max()}
        )
    report("Effective samples per second", table)


if __name__ == "__main__":
    main()
