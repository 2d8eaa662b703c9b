"""Held-out log-loss on the 2009 L'Aquila survey, with states 4 and 5 merged.

Usage: python -m benchmarks.fragility_laquila [transfer CLASS... | misled | methods]
The survey is not part of the repository: see `benchmarks.surveys.DATA`.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import jaxfrag as jf
from benchmarks.surveys import CLASSES, DATA, hazus_masonry, laquila, log_loss, splits
from benchmarks.timing import report

PROTOCOLS = {"random, 30": (30, False), "random, 100": (100, False), "one town, 30": (30, True)}
GENERIC = jf.LognormalFragility([0.1, 0.2, 0.4, 0.8], 0.8)


def mean_losses(
    survey: jf.Observations, methods: dict[str, Callable[..., Any]], draws: int = 40
) -> list[dict[str, Any]]:
    table: dict[str, dict[str, Any]] = {name: {"model": name} for name in methods}
    for protocol, (size, one_town) in PROTOCOLS.items():
        pairs = list(splits(survey, size, one_town, draws))
        for name, method in methods.items():
            table[name][protocol] = np.mean([log_loss(method(a), b) for a, b in pairs])
    return list(table.values())


def shrunk_to_generic(train: jf.Observations) -> Any:
    return jf.fit(train.ungrouped(), prior=GENERIC)


def main(part: str | None = None, *classes: str) -> None:
    if not DATA.is_dir():
        print(f"Skipped: {DATA} is absent")
        return
    warnings.simplefilter("ignore", jf.FitWarning)
    surveys = {name: rows.merge_states({5: 4}) for name, rows in laquila().items()}
    fits = {name: jf.fit(rows.ungrouped()) for name, rows in surveys.items()}
    hazus = hazus_masonry()
    for name in (classes or CLASSES) if part in (None, "transfer") else ():
        sources = hazus | {other: model for other, model in fits.items() if other != name}
        methods = {"transfer": partial(jf.transfer, sources=sources), "generic": shrunk_to_generic}
        title = f"Class {name}, whose own fit scores {log_loss(fits[name], surveys[name]):.3f}"
        report(title, mean_losses(surveys[name], methods))

    if part in (None, "misled"):
        median = fits["B-L"].median
        wrong = {
            "10× too strong or weak": [jf.LognormalFragility(median * s, 0.4) for s in (0.1, 10)],
            "Hazus, 10× too strong": [
                jf.LognormalFragility(10 * x.median, 0.4) for x in hazus.values()
            ],
            "far too steep": [jf.LognormalFragility(median / 3, 0.15)],
        }
        methods = {name: partial(jf.transfer, sources=models) for name, models in wrong.items()}
        losses = mean_losses(surveys["B-L"], methods | {"generic": shrunk_to_generic})
        report("Class B-L, from wrong sources", losses)

    if part in (None, "methods"):
        others = {name: model for name, model in fits.items() if name != "B-L"}
        pooled = surveys["A-L"].ungrouped().compressed()
        methods = {
            "target only": jf.fit,
            "direct, from A-L": lambda _: fits["A-L"],
            "reweight_source, from A-L": partial(jf.reweight_source, pooled),
            "fine_tune, from A-L": partial(jf.fine_tune, fits["A-L"]),
            "fit_hierarchical, from A-L": partial(jf.fit_hierarchical, fits["A-L"], chains=2),
            "direct, from Hazus LF.URM.L.PC": lambda _: hazus["LF.URM.L.PC"],
            "fine_tune, from Hazus": partial(jf.fine_tune, hazus["LF.URM.L.PC"]),
            "direct, mean of nine": lambda _: _mean_of(list((hazus | others).values())),
            "fuse, from nine": partial(jf.fuse, hazus | others),
        }
        report("Class B-L, each method", mean_losses(surveys["B-L"], methods, draws=20))


def _mean_of(models: list[Any]) -> jf.TabulatedFragility:
    im = np.geomspace(1e-3, 2, 400)
    return jf.TabulatedFragility(im, np.mean([model.exceedance(im) for model in models], 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
