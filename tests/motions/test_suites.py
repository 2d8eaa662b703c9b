import numpy as np
import pytest

from jaxmlper.motions.formats import read_record
from jaxmlper.motions.suites import far_field, near_field

G = 9.80665
# P-695's peak of each record's two components, in hundredths of g.
FAR_PGA = "52 48 82 34 35 38 51 24 36 22 24 42 53 56 51 36 45 55 44 51 21 35"
NEAR_PGA = "44 46 31 42 38 49 63 79 87 73 22 82 29 52 71 76 28 118 45 64 51 143 73 42 31 56 116 33"


@pytest.mark.parametrize(("suite", "peaks"), [(far_field, FAR_PGA), (near_field, NEAR_PGA)])
def test_peaks_are_those_before_normalisation(suite, peaks):
    found = np.array([motion.pga for motion in suite()]).reshape(-1, 2).max(axis=1)
    np.testing.assert_allclose(found / G * 100, np.array(peaks.split(), float), atol=0.51)


def test_names_and_steps():
    motions = far_field() + near_field()
    assert len({motion.name for motion in motions}) == len(motions) == 100
    assert {motion.dt for motion in motions} == {0.0024, 0.0025, 0.005, 0.01, 0.02}
    assert all(type(m.accel) is np.ndarray and m.accel.dtype == np.float64 for m in motions)
    for event, count in {"Kobe": 4, "Chi-Chi": 12, "Northridge": 12, "Erzincan": 2}.items():
        assert sum(motion.name.startswith(event) for motion in motions) == count


def test_peak_velocity_confirms_the_step():
    motion = next(m for m in far_field() if m.name.endswith("CHY101-N"))
    assert np.abs(np.cumsum(motion.accel) * motion.dt).max() == pytest.approx(1.15, abs=0.005)


def test_a_caller_cannot_change_the_suite():
    far_field().clear()
    assert len(far_field()) == 44
    assert not far_field()[0].accel.flags.writeable


def test_matches_peers_own_file(shared_records):
    original = read_record(shared_records / "peer_at2" / "NIS090.AT2")
    shipped = next(m for m in far_field() if m.name.endswith("NIS090"))
    assert shipped.dt == original.dt
    np.testing.assert_array_equal(shipped.accel, original.accel)
