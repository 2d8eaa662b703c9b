import numpy as np
import pandas as pd
import pytest

import jaxfrag as jf


def survey(tmp_path, text, **options):
    (tmp_path / "survey.csv").write_text(text, encoding="utf-8")
    options = {"im": "pga_g", "state": "damage"} | options
    return jf.read_observations(tmp_path / "survey.csv", **options)


def test_words_for_nothing_and_labels_like_numbers_stay_as_written(tmp_path):
    text = "town,damage,pga_g\nNA,None,0\n007,Slight,0.2\n7,complete,0.4\n1.10,none,1\n1.1,none,1\n"
    observed = survey(tmp_path, text, group="town")
    assert observed.group.tolist() == ["NA", "007", "7", "1.10", "1.1"]
    assert observed.state.tolist() == [0, 1, 4, 0, 0]
    assert (observed.im_name, observed.unit) == ("pga", "g")


def test_no_unit_is_guessed(tmp_path):
    assert survey(tmp_path, "pga,damage\n0.1,0\n", im="pga").unit is None
    with pytest.raises(ValueError, match="Nothing is converted"):
        survey(tmp_path, "pga_g,damage\n0.1,0\n", unit="m/s2")


def test_states_can_be_named_by_digits(tmp_path):
    observed = survey(tmp_path, "pga_g,damage\n0.1,1\n0.2,2\n", state_names=["1", "2", "3"])
    assert (observed.state.tolist(), observed.n_states) == ([0, 1], 3)


@pytest.mark.parametrize(
    "row, message",
    [
        ("-0.1,1,2,a", "'pga_g' must be finite and not negative, but is -0.1"),
        (",1,2,a", "'pga_g' .* is missing"),
        ("n/a,1,2,a", "'pga_g' must be a number, but is 'n/a'"),
        ("1_0,1,2,a", "'pga_g' must be a number"),
        ("0.1,1.5,2,a", "'damage' must be a whole number"),
        ("0.1,bad,2,a", "'damage' .* 'bad'"),
        ("0.1,,2,a", "'damage' .* missing"),
        ("0.1,1,#DIV/0!,a", "'age' must be a number"),
        ("0.1,1,2,", "'town' must name a group"),
    ],
)
def test_errors_name_the_file_line_and_column(tmp_path, row, message):
    text = f"Title\npga_g,damage,age,town\n0.3,0,1,a\n\n{row}\n"
    with pytest.raises(ValueError, match=rf"survey\.csv: line 5: the column {message}"):
        survey(tmp_path, text, covariates=["age"], group="town")


@pytest.mark.parametrize("suffix, rows", [(".csv", 40_000), (".xlsx", 50)])
def test_a_survey_saved_by_pandas_reads_back(tmp_path, suffix, rows):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({name: random.lognormal(size=rows) for name in ["surge_m", "wave_m", "z"]})
    frame["failed"], frame["n"] = random.random(rows) < 0.5, random.integers(1, 9, rows)
    frame["county"] = random.integers(100, 120, rows)
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path := tmp_path / f"bridges{suffix}")
    ims = ["surge_m", "wave_m"]
    observed = jf.read_observations(
        path, im=ims, state="failed", count="n", group="county", covariates="z"
    )
    np.testing.assert_allclose(observed.im, frame[ims], rtol=1e-15)
    np.testing.assert_allclose(observed.covariates["z"], frame["z"], rtol=1e-15)
    np.testing.assert_array_equal([observed.state, observed.count], frame[["failed", "n"]].T)
    assert observed.group.tolist() == frame["county"].astype(str).tolist()
