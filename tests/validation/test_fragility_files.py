"""Published fragility files and a real survey, against OpenQuake's values, pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxfrag as jf

DLML = ["california_bridges_pre1970", "hazus51_bridges", "hazus61_buildings_pga"]
DLML += ["hazus51_wind_fitted", "hazus51_wind_multilinear"]
IM = np.geomspace(1.01e-3, 300, 400)


def test_nrml_gives_openquakes_48_values(shared_data):
    models = jf.read_fragility(shared_data / "formats/nrml/continuous.xml")
    expected = pd.read_csv(shared_data / "formats/nrml/continuous_expected_oq3.26.2.csv")
    found = [
        models[row.id].exceedance(row.iml)[models[row.id].state_names.index(row.ls) - 1]
        for row in expected.itertuples()
    ]
    assert len(found) == 48
    np.testing.assert_allclose(found, expected["poe"], rtol=1e-11)


def published_curve(family, first, second):
    if family == "multilinear_CDF":
        return np.interp(IM, *(np.array(part.split(","), float) for part in first.split("|")))
    if family == "normal":
        return stats.norm.cdf(IM, first, first * second)
    return stats.lognorm.cdf(IM, second, scale=first)


@pytest.mark.parametrize("name", DLML)
def test_every_row_of_the_simcenter_library_matches_scipy(shared_data, name):
    path = shared_data / f"formats/dlml/{name}.csv"
    models, table = jf.read_fragility(path), pd.read_csv(path, index_col="ID")
    assert list(models) == list(table.index)
    for key, row in table.iterrows():
        cells = [
            [row.get(f"LS{state}-{field}") for field in ("Family", "Theta_0", "Theta_1")]
            for state in range(1, 5)
        ]
        curves = [published_curve(*state) for state in cells if pd.notna(state[0])]
        expected = [np.max(curves[state:], axis=0) for state in range(len(curves))]
        np.testing.assert_allclose(models[key].exceedance(IM).T, expected, atol=1e-12)
        assert (models[key].im_name, models[key].unit) == (row["Demand-Type"], row["Demand-Unit"])


@pytest.mark.filterwarnings("ignore:the curves of", "ignore:pelicun will not find")
@pytest.mark.parametrize("suffix, bound", [(".xml", 1e-9), (".csv", 1e-4)])
@pytest.mark.parametrize(
    "name",
    ["nrml/continuous.xml", "nrml/discrete.xml", "nrml/mixed.xml", f"dlml/{DLML[2]}.csv"],
)
def test_published_models_survive_conversion(shared_data, tmp_path, name, suffix, bound):
    models = jf.read_fragility(shared_data / "formats" / name)
    jf.write_fragility(models, tmp_path / f"copy{suffix}")
    copies = jf.read_fragility(tmp_path / f"copy{suffix}")
    for key, model in models.items():
        np.testing.assert_allclose(copies[key].exceedance(IM), model.exceedance(IM), atol=bound)


def test_the_incore_set(shared_data):
    (model,) = jf.read_fragility(
        shared_data / "formats/incore/StandardFragilityCurve.json"
    ).values()
    np.testing.assert_array_equal(
        [model.median, model.dispersion], [[1170, 3259, 5347], [0.79] * 3]
    )
    assert (model.im_name, model.unit) == ("momentumFlux", "ft^3/s^2")


def test_the_laquila_survey_matches_pandas(shared_data):
    path = shared_data / "damage/laquila2009.csv"
    observed = jf.read_observations(path, im="pga_g", state="damage_state", group="municipality")
    table = pd.read_csv(path, dtype={"municipality": str})
    np.testing.assert_array_equal([observed.im, observed.state], table[["pga_g", "damage_state"]].T)
    assert observed.group.tolist() == table["municipality"].tolist()
