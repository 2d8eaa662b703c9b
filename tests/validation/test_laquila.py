"""jaxfrag on the 2009 L'Aquila survey."""

import numpy as np
import pandas as pd
import pytest

import jaxfrag as jf
from benchmarks.peers import ordered_probit
from benchmarks.surveys import hazus_masonry, laquila, log_loss, splits


@pytest.fixture(scope="module")
def surveys(shared_data):
    return laquila(shared_data)


def test_the_published_fits(surveys, shared_data):
    published = pd.read_csv(shared_data / "damage/laquila2009_published_fits.csv", index_col=[0, 1])
    for name, expected in published.loc["pga"].iterrows():
        model = jf.fit(surveys[name].ungrouped().compressed())
        np.testing.assert_allclose([model.dispersion[0], *model.median], expected, rtol=0.015)


def test_a_whole_class_is_fitted_as_statsmodels_fits_it(surveys):
    rows = surveys["B-L"]
    peer = ordered_probit.medians_and_dispersion(ordered_probit.fit(rows.im, rows.state, "newton"))
    model = jf.fit(rows.ungrouped().compressed())
    np.testing.assert_allclose([*model.median, model.dispersion[0]], np.hstack(peer), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "size, one_town, most", [(30, False, 0.88), (100, False, 0.862), (30, True, 0.9)]
)
def test_transfer_to_low_rise_masonry(surveys, shared_data, size, one_town, most):
    merged = {name: rows.merge_states({5: 4}) for name, rows in surveys.items()}
    target = merged.pop("B-L")
    fits = {name: jf.fit(rows.ungrouped().compressed()) for name, rows in merged.items()}
    sources, losses = hazus_masonry(shared_data) | fits, []
    for train, test in splits(target, size, one_town):
        losses.append(log_loss(jf.transfer(train, sources), test))
    assert np.mean(losses) <= most
