import numpy as np
import pandas as pd
import pytest

import jaxfrag as jf

IM = [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "state, options, expected, n_states",
    [
        ([0, 2, 1], {}, [0, 2, 1], 3),
        ([False, True, False], {}, [0, 1, 0], 2),
        ([0, 0, 0], {}, [0, 0, 0], 2),
        (["DS0", "d3", " 1 "], {"n_states": 6}, [0, 3, 1], 6),
        (["None", "moderate", "SLIGHT"], {}, [0, 2, 1], 5),
        (["ok", "Down", "ok"], {"state_names": ["OK", "cracked", "down"]}, [0, 2, 0], 3),
        (["1", "3", "2"], {"state_names": ["1", "2", "3"]}, [0, 2, 1], 3),
        (pd.Categorical(["b", "z", "z"], ["z", "b"], ordered=True), {}, [1, 0, 0], 2),
    ],
)
def test_states_as_people_write_them(state, options, expected, n_states):
    observed = jf.Observations(IM, state, **options)
    assert (observed.state.tolist(), observed.n_states) == (expected, n_states)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"im": [0.1, -0.2, 0.3]}, "im must be finite and not negative, but is -0.2 in row 1"),
        ({"im": [0.1, 0.2, None]}, "im .* missing in row 2"),
        ({"im": [0.1, "high", 0.3]}, "im must be a number, but is 'high' in row 1"),
        ({"im": np.ma.masked_equal(IM, 0.2)}, "im .* missing in row 1"),
        ({"im": np.ones((3, 3))}, r"shape \[n\], or \[n, 2\]"),
        ({"im": [], "state": []}, "1 to 20,000,000 rows"),
        ({"state": [0, 1.5, 1]}, "state must be a whole number .* row 1"),
        ({"state": [0, 99, 1]}, "but is 99.0 in row 1"),
        ({"state": [0, 1, 3], "n_states": 3}, "from 0 to 2, but is 3.0 in row 2"),
        ({"state": [0, np.nan, 1]}, "missing in row 1"),
        ({"state": ["none", "slight", "ruined"]}, "'ruined' in row 2"),
        ({"state": [0, 1]}, "state has shape .* 3 rows"),
        ({"count": [1, -1, 1]}, "count .* row 1"),
        ({"count": [0, 0, 0]}, "every count is zero"),
        ({"group": ["a", None, "b"]}, "group .* missing in row 1"),
        ({"covariates": {"age": [1, np.inf, 2]}}, "covariate 'age' .* row 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        jf.Observations(**{"im": IM, "state": [0, 1, 1]} | change)


def test_a_frame_gives_its_measure_and_names_its_faults():
    frame = pd.DataFrame({"PGA (g)": IM, "DS": [0, 1, 2], "town": [7, 7.0, 8]}, index=[5, 6, 7])
    observed = jf.Observations.from_frame(frame, im="pga (g)", state="ds", group="town")
    assert (observed.im_name, observed.unit, observed.group_labels) == ("pga", "g", ("7", "8"))
    with pytest.raises(ValueError, match="no column 'damage'"):
        jf.Observations.from_frame(frame, im="PGA (g)", state="damage")
    with pytest.raises(ValueError, match=r"unit .* 'g'.* 'm/s2'"):
        jf.Observations.from_frame(frame, im="PGA (g)", state="DS", unit="m/s2")
    frame.loc[6, "PGA (g)"] = np.nan
    with pytest.raises(ValueError, match=r"row 6: the column 'PGA \(g\)' .* missing"):
        jf.Observations.from_frame(frame, im="PGA (g)", state="DS")


def test_merging_states():
    observed = jf.Observations(IM, [0, 2, 3], state_names=["a", "b", "c", "d"])
    for mapping in ([0, 1, 2, 2], {3: 2}):
        merged = observed.merge_states(mapping)
        assert (merged.state.tolist(), merged.state_names) == ([0, 2, 2], ("a", "b", "c or d"))
    for mapping in ([0, 1, 2], [0, 2, 1, 2], [1, 1, 2, 2], [0, 0, 0, 0]):
        with pytest.raises(ValueError, match="mapping must"):
            observed.merge_states(mapping)


@pytest.mark.parametrize("seed", range(3))
def test_joining_equal_rows_loses_no_structure(seed):
    random = np.random.default_rng(seed)
    im, state, group, age, count = random.integers(3, size=(5, 200))
    observed = jf.Observations(im, state, count=count, group=group, covariates={"age": age})
    totals = observed.to_frame().groupby(["im", "state", "group", "age"])["count"].sum()
    joined = observed.compressed().to_frame().set_index(totals.index.names)["count"]
    assert joined.to_dict() == totals[totals > 0].to_dict()
