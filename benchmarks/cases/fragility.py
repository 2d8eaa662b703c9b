"""Fitting, using, reading and writing fragility curves."""

from importlib import import_module
from typing import Any

import jax
import numpy as np
from scipy.special import ndtr

import jaxfrag as jf
from benchmarks import inputs
from benchmarks.harness.case import Call, Peer, Work, case
from benchmarks.peers import ordered_probit


def observations(rows: int, seed: int = 0) -> jf.Observations:
    return jf.Observations(**inputs.survey(rows, seed=seed), n_states=4, im_name="PGA", unit="g")


def published(shift: float = 1.0, dispersion: float = inputs.DISPERSION) -> Any:
    return jf.LognormalFragility(shift * inputs.MEDIANS, dispersion, im_name="PGA", unit="g")


def in_statsmodels(rows: jf.Observations, model_of: Any, fits: int = 1) -> list[Peer]:
    def peer(method: str) -> Peer:
        def medians() -> Any:
            fitted = ordered_probit.fit(rows.im, rows.state, method)
            return ordered_probit.medians_and_dispersion(fitted)[0]

        return Peer("statsmodels, " + method, medians, lambda x: model_of(x).median, 0.01, 1 / fits)

    return [peer("bfgs"), peer("newton")]


@case(60, 3000, "rows")
def fitting(count: int) -> Work:
    columns, rows = inputs.survey(count), observations(count).ungrouped()
    yield Call("Observations", lambda: jf.Observations(**columns))
    yield Call("fit", lambda: jf.fit(rows), in_statsmodels(rows, lambda model: model))
    gradient = jax.grad(lambda im: jf.fit(jf.Observations(im, rows.state, n_states=4)).median[0])
    yield Call("fit, gradient", lambda: gradient(rows.im))
    yield Call("fit, logistic", lambda: jf.fit(rows, features=["log(im)", "im"]))
    model = jf.fit(rows)
    yield Call("score", lambda: jf.score(model, rows))
    yield Call("interval", lambda: model.interval(rows.im))


@case(60, 400, "rows")
def resampling(count: int) -> Work:
    rows = observations(count).ungrouped()
    peers = in_statsmodels(rows, lambda ensemble: ensemble.template, fits=500)
    yield Call("bootstrap", lambda: jf.bootstrap(rows, 500), peers)
    ensemble = jf.bootstrap(rows, 500)
    yield Call("Ensemble.exceedance", lambda: ensemble.exceedance(rows.im))
    yield Call("Ensemble.interval", lambda: ensemble.interval(rows.im))
    yield Call("annual_rate_interval", lambda: jf.annual_rate_interval(ensemble, *inputs.hazard()))


@case(10, 20_000, "intensities")
def curves(count: int) -> Work:
    im, model, knots = inputs.survey(count)["im"], published(), np.geomspace(0.01, 5, 30)

    def by_scipy() -> Any:
        return ndtr(np.log(im[:, None] / inputs.MEDIANS) / inputs.DISPERSION)

    formula = Peer("SciPy", by_scipy, lambda ours: ours, 1e-6)
    yield Call("LognormalFragility.exceedance", lambda: model.exceedance(im), [formula])
    yield Call("state_probabilities", lambda: model.state_probabilities(im))
    gradient = jax.grad(lambda x: jf.LognormalFragility(x, 0.7).exceedance(im).sum())
    yield Call("exceedance, gradient", lambda: gradient(inputs.MEDIANS))
    table, pairs = model.exceedance(knots), np.c_[im, im[::-1]]
    yield Call("TabulatedFragility", lambda: jf.TabulatedFragility(knots, table).exceedance(im))
    yield Call(
        "LogisticFragility",
        lambda: jf.LogisticFragility(["log(im)"], [2.0], [3.0, 1.5]).exceedance(im),
    )
    yield Call(
        "TwoHazardFragility", lambda: jf.TwoHazardFragility(0.5, 0.8, 0.3, 3.0).exceedance(pairs)
    )


@case(10, 40, "points of a curve")
def risk(count: int) -> Work:
    model, (im, rate) = published(), inputs.hazard(count)
    yield Call("annual_rate", lambda: jf.annual_rate(model, im, rate))
    gradient = jax.grad(lambda x: jf.annual_rate(jf.LognormalFragility(x, 0.7), im, rate).sum())
    yield Call("annual_rate, gradient", lambda: gradient(inputs.MEDIANS))
    table = jf.TabulatedFragility(im, model.exceedance(im))
    yield Call("approximate", lambda: jf.approximate(table))


@case(1, 50, "models, or hundreds of rows")
def files(count: int) -> Work:
    models = {f"class{i}": published(1 + i / count) for i in range(count)}
    for format, suffix in {"nrml": "xml", "pelicun": "csv", "incore": "json", None: "json"}.items():
        path, name = inputs.new_folder() / f"models.{suffix}", format or "native"
        yield Call(
            f"write_fragility, {name}",
            lambda x=path, format=format: jf.write_fragility(models, x, format=format),
        )
        yield Call(f"read_fragility, {name}", lambda x=path: jf.read_fragility(x))
    table = inputs.write_table("survey.csv", inputs.survey(100 * count))
    unchecked = Peer(
        "pandas", lambda: import_module("pandas").read_csv(table)["im"], lambda x: x.im, 1e-6
    )
    yield Call(
        "read_observations",
        lambda: jf.read_observations(table, im="im", state="state", group="group"),
        [unchecked],
    )


@case(100, 1000, "rows", needs=["openpyxl"])
def workbook(count: int) -> Work:
    import pandas as pd

    pd.DataFrame(inputs.survey(count)).to_excel("survey.xlsx", index=False)
    peer = Peer("pandas", lambda: pd.read_excel("survey.xlsx")["im"], lambda x: x.im, 1e-6)
    yield Call(
        "read_observations",
        lambda: jf.read_observations("survey.xlsx", im="im", state="state"),
        [peer],
    )
