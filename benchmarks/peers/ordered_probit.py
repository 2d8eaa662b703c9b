"""Lognormal ordinal curves in statsmodels: the benchmarks' peer and the tests' oracle."""

import warnings
from typing import Any

import numpy as np


def fit(im: np.ndarray, state: np.ndarray, method: str = "bfgs", **options: Any) -> Any:
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = OrderedModel(state, np.log(im)[:, None], distr="probit")
        return model.fit(method=method, disp=False, **options)


def medians_and_dispersion(result: Any) -> tuple[np.ndarray, float]:
    cuts, slope = result.model.transform_threshold_params(result.params)[1:-1], result.params[0]
    return np.exp(cuts / slope), 1 / slope
