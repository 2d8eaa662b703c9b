import json
import tomllib
from importlib.resources import files

import numpy as np
import pytest

import ffe
from ffe.steel import temperature_at_strength
from ffe.tables import from_tables, to_tables
from tests.fire.meshes import SECTION, portal

EXAMPLE = (files("ffe") / "data" / "example.toml").read_text(encoding="utf-8")


def test_a_section_has_the_tabulated_properties():
    """AISC's W14x90, whose fillets add 1 to 2%."""
    section, inch = ffe.WideFlange.from_inches(14.0, 0.44, 14.5, 0.71), 0.0254
    offset, area = section.fibres()
    assert section.area / inch**2 == pytest.approx(26.5, rel=0.02)
    assert offset**2 @ area / inch**4 == pytest.approx(999, rel=0.025)
    assert section.plastic_modulus / inch**3 == pytest.approx(157, rel=0.02)


@pytest.mark.parametrize(
    ("dimensions", "cause"),
    [
        ((0.2, 0.01, 0.2, 0.1), "no web"),
        ((0.2, 0.05, 0.04, 0.01), "exceeds its flange_width"),
        ((300, 8, 150, 12), "depth must be from .* m"),
        ((0.2, -0.01, 0.2, 0.01), "web_thickness"),
        ((0.2, 0.01, np.nan, 0.01), "flange_width"),
    ],
)
def test_impossible_sections_are_refused(dimensions, cause):
    with pytest.raises(ValueError, match=cause):
        ffe.WideFlange(*dimensions)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"line_load": 25}, "N/m"),
        ({"line_load": [1e4, 1e4]}, "2 values, but there are 1 storeys"),
        ({"yield_strength": 355}, "Pa"),
        ({"bay_width": 6000}, "bay_widths"),
        ({"heated_storey": 0}, "heated_storey"),
        ({"heated_bays": [2]}, "heated_bays"),
        ({"heated_bays": []}, "empty"),
        ({"columns": "W10x22"}, "WideFlange"),
        ({"diaphragms": "no"}, "true or false"),
    ],
)
def test_bad_frames_are_refused(changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        portal(**changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"line_load": 200e3}, "mechanism"),
        ({"line_load": 3e6, "bay_width": 1.0}, "columns of storey 1"),
        ({"line_load": 150e3, "storey_height": 14.0}, "buckles"),
    ],
)
def test_a_frame_that_cannot_stand_says_why(changes, cause):
    with pytest.raises(ValueError, match=f"cannot carry its gravity load.*{cause}"):
        portal(**changes).periods()


def test_a_portal_with_a_stiff_beam_has_the_shear_frames_period():
    frame = portal(beams=ffe.WideFlange(2.0, 0.05, 1.0, 0.05), columns=SECTION, line_load=5e3)
    offset, area = SECTION.fibres()
    stiffness = 24 * 200e9 * (offset**2 @ area) / 3.5**3
    assert frame.periods() == pytest.approx(
        2 * np.pi * (25e3 / 9.80665 / stiffness) ** 0.5, rel=0.01
    )


@pytest.mark.parametrize("seed", range(5))
def test_any_frames_mesh_carries_its_load_and_heats_only_its_compartment(seed):
    random = np.random.default_rng(seed)
    storeys, bays = random.integers(1, 5, 2)
    widths, heights = random.uniform(3, 8, bays), random.uniform(3, 4, storeys)
    load, storey, bay = (
        random.uniform(1e4, 3e4, (storeys, bays)),
        random.integers(storeys),
        random.integers(bays),
    )
    frame = ffe.Frame(
        widths,
        heights,
        SECTION,
        SECTION,
        load,
        lean=0,
        heated_storey=storey + 1,
        heated_bays=[bay + 1],
    )
    mesh = frame.mesh(2 * random.integers(1, 4))
    assert -mesh.load[:, 1].sum() == pytest.approx(np.sum(load * widths))
    hot = mesh.nodes[mesh.elements[mesh.heated]]
    floor = heights[:storey].sum()  # which the least lean moves sideways
    np.testing.assert_allclose(hot.min((0, 1)), [widths[:bay].sum() + 1e-5 * floor, floor])
    assert np.linalg.norm(np.diff(hot, axis=1), axis=2).sum() == pytest.approx(
        widths[bay] + 2 * heights[storey]
    )
    tied = mesh.nodes[mesh.leader != np.arange(len(mesh.nodes)), 1]
    np.testing.assert_allclose(np.unique(tied), np.delete(np.cumsum(heights), storey))
    np.testing.assert_allclose(mesh.drift @ (0.01 * mesh.nodes[:, 1]), 0.01)


@pytest.mark.parametrize(("storeys", "complete"), [(3, 0.08), (4, 0.0533), (7, 0.0533), (8, 0.04)])
def test_taller_frames_take_the_hazus_factors(storeys, complete):
    assert ffe.Limits().drift_ratios(storeys)[-1] == pytest.approx(complete, abs=1e-4)


@pytest.mark.parametrize(
    ("temperature", "k_e", "k_p", "k_y"),
    [(400, 0.7, 0.42, 1), (600, 0.31, 0.18, 0.47), (700, 0.13, 0.075, 0.23)],
)
def test_the_springs_follow_the_standards_curve(temperature, k_e, k_p, k_y):
    modulus, limit, strength = k_e * 200e9, k_p * 415e6, k_y * 415e6
    strain, start = np.linspace(1e-5, 0.1, 2000), limit / modulus
    c = (strength - limit) ** 2 / ((0.02 - start) * modulus - 2 * (strength - limit))
    a, b = (
        np.sqrt((0.02 - start) * (0.02 - start + c / modulus)),
        np.sqrt(c * (0.02 - start) * modulus + c**2),
    )
    ellipse = limit - c + b / a * np.sqrt(a**2 - (0.02 - strain.clip(start, 0.02)) ** 2)
    stiffness, yield_strain, hardening = ffe.Steel().springs(temperature)
    caps = stiffness * yield_strain
    stress = np.minimum(np.outer(strain, stiffness), caps).sum(1) + hardening * strain
    # Six chords of the ellipse lie a little below it, and never above.
    ratio = stress / np.where(strain < start, modulus * strain, ellipse)
    assert ratio.min() > 0.975 and ratio.max() < 1.001
    assert temperature_at_strength(k_y) == pytest.approx(temperature)


def test_the_example_file_is_the_example_frame(tmp_path):
    (tmp_path / "frame.toml").write_bytes(b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").encode())
    settings = ffe.read_settings(tmp_path / "frame.toml")
    np.testing.assert_allclose(settings["frame"].periods(), ffe.Frame.example().periods())
    assert settings["fire"] == ffe.ParametricFire()


def test_settings_survive_as_plain_tables():
    tables = tomllib.loads(EXAMPLE)
    tables["fire"]["protection"] = {"thickness": 0.02, "boxed": True}
    tables["limits"] = {"deflection": False, "strength": 0.8}
    tables["uncertainty"] = {"correlation": [["mass", "dead_load", 0.5]]}
    tables["study"] |= {"samples": {"error": 0.05}, "backend": "opensees"}
    plan = ffe.plan.Plan(**from_tables(tables))
    assert (plan.limits.deflection, plan.fire.protection.boxed, plan.samples.error) == (
        None,
        True,
        0.05,
    )
    stored = json.loads(json.dumps(to_tables(plan)))
    assert to_tables(ffe.plan.Plan(**from_tables(stored))) == stored


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "line_load =",
            "lineload =",
            r"unknown key 'lineload' in \[frame\]: did you mean 'line_load'",
        ),
        ("[steel]", "[material]", "unknown key 'material'"),
        ("seed =", "sead =", "unknown key 'sead'"),
        ("column = { depth", "column = { height", r"'height' in \[sections.column\]"),
        ('"roof"]', '"top"]', "section 'top'"),
        ("line_load = 25e3", "", "lacks line_load"),
        ("line_load = 25e3", 'line_load = "25 kN/m"', "line_load must hold real numbers"),
        ('"parametric"', '"iso"', "model must be one of"),
        ("version = 1", "version = 2", "format version 2"),
        ("lean = 0.002", "lean = 0,002", "line 11"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, old, new, cause):
    (tmp_path / "frame.toml").write_text(EXAMPLE.replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=f"frame.toml.*{cause}"):
        ffe.read_settings(tmp_path / "frame.toml")
