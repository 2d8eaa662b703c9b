"""Adapting published curves to a survey. `study.fragility_sampler` has the sampler against PyMC."""

import jaxfrag as jf
from benchmarks.cases.fragility import observations, published
from benchmarks.harness.case import Call, Work, case


def sources() -> list[jf.LognormalFragility]:
    return [published(shift, 0.5 + shift / 5) for shift in (0.55, 0.8, 1.35, 1.9)]


@case(35, 110, "rows")
def recommended(count: int) -> Work:
    rows, models = observations(count), sources()
    yield Call("transfer", lambda: jf.transfer(rows, models))
    model = jf.transfer(rows, models)
    yield Call("transfer's interval", lambda: model.interval(rows.im))
    few = {"methods": ["transfer"], "sources": models}
    yield Call("compare", lambda: jf.compare(rows, folds=3, **few))
    sizes = [count // 4, count // 2]
    yield Call("learning_curve", lambda: jf.learning_curve(rows, sizes=sizes, repeats=1, **few))


@case(35, 110, "rows")
def published_methods(count: int) -> Work:
    rows, models, other = observations(count), sources(), observations(4 * count, seed=1)
    yield Call("fine_tune", lambda: jf.fine_tune(models[1], rows))
    yield Call("fuse", lambda: jf.fuse(models, rows))
    yield Call("reweight_source", lambda: jf.reweight_source(other, rows))


@case(35, 70, "rows")
def sampling(count: int) -> Work:
    rows, models = observations(count), sources()
    short = {"draws": 150, "warmup": 150, "chains": 2}
    yield Call("fit_hierarchical", lambda: jf.fit_hierarchical(models[1], rows, **short))
    yield Call("fuse, posterior", lambda: jf.fuse(models, rows, posterior=True, **short))
