"""Annex A and steel heating against sfeprapy 0.8.1, run by scripts/sfeprapy_reference.py."""

import json
from pathlib import Path

import numpy as np
import pytest

import ffe
from ffe.steel import specific_heat

REFERENCE = json.loads(Path(__file__).with_name("ffe_sfeprapy.json").read_text(encoding="utf-8"))
TIME = 60.0 * np.array(REFERENCE["minutes"])
FRAME = ffe.Frame.example()
SPRAY = ffe.Protection(0.012)


@pytest.mark.parametrize("case", REFERENCE["fires"], ids=lambda case: str(case["fire"]))
def test_gas_and_steel_agree_with_sfeprapy(case):
    load, opening, lining = case["fire"]
    bare = ffe.ParametricFire(opening, lining=lining)
    np.testing.assert_allclose(bare.curve(FRAME, load)(TIME), case["gas"], atol=0.05)
    np.testing.assert_allclose(bare.steel_temperature(FRAME, load, TIME), case["bare"], atol=1.5)
    # sfeprapy lets protected steel cool at first, which equation 4.27 forbids, so it lags a little.
    protected = ffe.ParametricFire(opening, lining=lining, protection=SPRAY)
    lead = protected.steel_temperature(FRAME, load, TIME) - np.array(case["protected"])
    assert lead.min() > -0.5 and lead.max() < 15 and lead[-1] < 6


def test_protected_steel_agrees_with_the_standards_own_steps():
    fire, factor = ffe.ParametricFire(protection=SPRAY), 1.106424 / 4.88954e-3
    time = np.arange(0, 9000, 1.0)
    gas, steel = np.asarray(fire.curve(FRAME, 900.0)(time), float), [20.0]
    for now, change in zip(gas[1:], np.diff(gas), strict=True):
        capacity = 7850 * float(specific_heat(steel[-1]))
        phi = 1200 * 300 / capacity * 0.012 * factor
        step = 0.12 * factor / (0.012 * capacity) * (now - steel[-1]) / (1 + phi / 3)
        step -= (np.exp(phi / 10) - 1) * change
        steel.append(steel[-1] + (max(step, 0) if change > 0 else step))
    assert fire.peak_temperature(FRAME, np.full(7, 900.0)) == pytest.approx(max(steel), abs=0.5)


def test_the_papers_fire_is_equation_3_and_far_cooler_than_annex_a():
    assert ffe.PaperFire().peak_temperature(FRAME, 600) == pytest.approx(413, abs=0.5)
    curve = ffe.ParametricFire(0.0623).curve(FRAME, 600)
    assert curve(curve.peak_time) > 900


def test_the_growth_factor_changes_when_the_papers_fire_peaks_but_not_how_high():
    heat = ffe.PaperFire().steel_temperature
    assert heat(FRAME, 5000, 1800) == pytest.approx(841.8, abs=0.1)
    assert heat(FRAME, 5000, 900, growth=2) == pytest.approx(841.8, abs=0.1)
    assert heat(FRAME, 600, 3600, growth=0.5) == heat(FRAME, 600, 3600, growth=2)


def test_no_fire_load_is_no_fire_and_more_is_hotter():
    peaks = np.asarray(ffe.ParametricFire().peak_temperature(FRAME, np.linspace(0, 3000, 7)))
    assert peaks[0] == 20 and np.all(np.diff(peaks) > 0)


def test_a_compartment_beyond_annex_a_warns():
    with pytest.warns(UserWarning, match="per area of enclosure"):
        ffe.ParametricFire().curve(FRAME, 5000)
    with pytest.raises(ValueError, match="MJ/m²"):
        ffe.ParametricFire().curve(FRAME, 600e6)
