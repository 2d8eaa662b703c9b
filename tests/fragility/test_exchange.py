import csv
import json
import warnings
from xml.etree import ElementTree

import jax
import numpy as np
import pytest
from scipy import stats

import jaxfrag as jf
from jaxfrag.capacities import CapacityFragility
from jaxfrag.formats.exporting import ExchangeWarning
from jaxfrag.wrappers import Adapted

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PGA = {"im_name": "PGA", "unit": "g"}
IM = np.r_[0.0, np.geomspace(1.01e-4, 1e3, 1500)]
SUFFIXES = {"nrml": ".xml", "pelicun": ".csv", "incore": ".json"}
LOGNORMAL = jf.LognormalFragility([0.2, 0.5], 0.6, **PGA)


@pytest.fixture
def read(tmp_path):
    def read_text(text, suffix):
        (tmp_path / f"given{suffix}").write_text(text, encoding="utf-8")
        return jf.read_fragility(tmp_path / f"given{suffix}")

    return read_text


@pytest.fixture
def through(tmp_path):
    def round_trip(models, format, **options):
        jf.write_fragility(models, path := tmp_path / f"m{SUFFIXES[format]}", format, **options)
        return jf.read_fragility(path)

    return round_trip


def assert_same(first, second, bound, im=IM):
    np.testing.assert_allclose(first.exceedance(im), second.exceedance(im), rtol=0, atol=bound)


def nrml(functions, states="low high", version="0.5", attributes=""):
    return (
        f'<nrml xmlns="http://openquake.org/xmlns/nrml/{version}"><fragilityModel {attributes}>'
        f"<description>x</description><limitStates>{states}</limitStates>{functions}"
        "</fragilityModel></nrml>"
    )


def continuous(limits='minIML="0.1" maxIML="1"', imt="PGA", means=(0.3, 0.6)):
    return (
        f'<fragilityFunction id="A" format="continuous" shape="logncdf">'
        f'<imls imt="{imt}" {limits}/>'
        f'<params ls="low" mean="{means[0]}" stddev="{means[0] / 2}"/>'
        f'<params ls="high" mean="{means[1]}" stddev="{means[1] / 2}"/></fragilityFunction>'
    )


def discrete(limit=""):
    return (
        f'<fragilityFunction id="B" format="discrete"><imls imt="PGV" {limit}>10 20 40</imls>'
        '<poes ls="low">0.2 0.6 0.9</poes><poes ls="high">0 0.1 0.5</poes></fragilityFunction>'
    )


def test_nrml_parameters_are_the_capacitys_own_moments(read):
    models = read(nrml(continuous() + discrete()), ".xml")
    capacity = stats.lognorm(models["A"].dispersion, scale=models["A"].median)
    np.testing.assert_allclose([capacity.mean(), capacity.std()], [[0.3, 0.6], [0.15, 0.3]])
    assert [model.unit for model in models.values()] == ["g", "cm/s"]
    assert models["B"].state_names == ("none", "low", "high")


@pytest.mark.parametrize("means", [(0.3, 0.6), (0.6, 0.3)], ids=["rising", "falling"])
def test_nrml_clamps_before_the_no_damage_limit_applies(read, means):
    warnings.filterwarnings("ignore", "the curves of 'A' cross")
    below, above = (
        read(nrml(continuous(f'minIML="0.1" maxIML="1" noDamageLimit="{x}"', means=means)), ".xml")
        for x in (0.05, 0.2)
    )
    capacity = stats.lognorm(np.sqrt(np.log(1.25)), scale=0.3 / np.sqrt(1.25))
    np.testing.assert_allclose(below["A"].exceedance([0, 9])[:, 0], capacity.cdf([0.1, 1]))
    np.testing.assert_allclose(above["A"].exceedance([0.2, 0.21])[:, 0], [0, capacity.cdf(0.21)])


@pytest.mark.parametrize(
    "limit, expected",
    [
        (0, [0.1, 0.18, 0.2, 0.36, 0.4, 0.9]),
        (5, [0, 0.16, 0.2, 0.36, 0.4, 0.9]),
        (10, [0, 0, 0.2, 0.36, 0.4, 0.9]),
        (15, [0, 0, 0, 0, 0.4, 0.9]),
    ],
)
def test_discrete_nrml_rises_or_jumps_from_its_limit(read, through, limit, expected):
    models = read(nrml(discrete(f'noDamageLimit="{limit}"')), ".xml")
    for model in (models["B"], through(models, "nrml")["B"]):
        np.testing.assert_allclose(model.exceedance([5, 9, 10, 14, 15, 99])[:, 0], expected)
    assert_same(through(models, "pelicun")["B"], models["B"], 2e-5)


def test_published_curves_that_cross_are_announced(read):
    with pytest.warns(ExchangeWarning, match="'B' cross by up to 0.3"):
        model = read(nrml(discrete().replace("0 0.1", "0.5 0.5")), ".xml")["B"]
    np.testing.assert_allclose(model.exceedance(10), [0.5, 0.5])


def test_nrml_version_4_reads_as_version_5(read):
    old = (
        '<ffs type="lognormal"><taxonomy>A</taxonomy><IML IMT="PGA" minIML="0.1" maxIML="1"/>'
        '<ffc ls="low"><params mean="0.3" stddev="0.15"/></ffc>'
        '<ffc ls="high"><params mean="0.6" stddev="0.3"/></ffc></ffs>'
    )
    found = read(nrml(old, version="0.4", attributes='format="continuous"'), ".xml")
    assert_same(found["A"], read(nrml(continuous()), ".xml")["A"], 0)


def test_one_taxonomy_keeps_a_model_for_each_measure(read):
    assert list(read(nrml(continuous() + continuous(imt="PGV")), ".xml")) == ["A PGA", "A PGV"]


HEADER = "ID,Incomplete,Demand-Type,Demand-Unit," + ",".join(
    f"LS{state}-{field}"
    for state in (1, 2)
    for field in ("Family", "Theta_0", "Theta_1", "TruncateLower", "DamageStateWeights")
)


def pelicun(*rows):
    """Each row is its ID, its Incomplete flag and its limit states."""
    lines = [f"{name},{flag},Peak Gust Wind Speed,mph,{states}" for name, flag, states in rows]
    return "\n".join([HEADER, *lines])


@pytest.mark.parametrize(
    "cells, capacity",
    [
        ("lognormal,90,0.3,", stats.lognorm(0.3, scale=90)),
        ("normal,90,0.1,", stats.norm(90, 9)),
        ("normal_std,90,12,", stats.norm(90, 12)),
        ("normal_cov,90,0.1,81", stats.truncnorm(-1, np.inf, 90, 9)),
        ("weibull,90,3,", stats.weibull_min(3, scale=90)),
        ("uniform,60,100,", stats.uniform(60, 40)),
        (
            'multilinear_CDF,"60,80,90|0,0.5,1",,',
            stats.rv_histogram(([1, 1], [60, 80, 90]), density=False),
        ),
        (",90.5,,", stats.rv_discrete(values=([90.5], [1]))),
    ],
)
def test_pelicun_families_match_scipy_and_survive_export(read, through, cells, capacity):
    models = read(pelicun(("A", 0, f"{cells},,lognormal,150,0.1,,")), ".csv")
    top = stats.lognorm.cdf(IM, 0.1, scale=150)
    expected = np.c_[np.maximum(capacity.cdf(IM), top), top]
    np.testing.assert_allclose(models["A"].exceedance(IM), expected, atol=1e-12)
    np.testing.assert_allclose(
        jax.jit(lambda x: x.exceedance(IM))(models["A"]), expected, atol=1e-5
    )
    np.testing.assert_allclose(models["A"].merge_states([0, 0, 1]).exceedance(IM)[:, 0], top)
    assert_same(through(models, "pelicun")["A"], models["A"], 1e-12)


def test_pelicun_leaves_out_incomplete_rows_aloud_and_names_split_states(read):
    rows = [("A", 1, "lognormal,,0.4,,,,,,,"), ("B", 0, "lognormal,90,0.4,,,,,,,")]
    rows += [("C", 0, "lognormal,90,0.4,,0.7 | 0.3,lognormal,99,0.4,,")]
    with pytest.warns(ExchangeWarning, match="1 rows are marked incomplete.*: A"):
        models = read(pelicun(*rows), ".csv")
    assert {name: model.n_states for name, model in models.items()} == {"B": 2, "C": 3}
    assert models["C"].state_names == ("DS0", "DS1 or DS2", "DS3")


def incore(expression, **rule):
    curve = {"rules": [{"expression": expression, **rule}]}
    demands = {"demandTypes": ["0.2 sec Sa"], "demandUnits": ["g"]}
    return json.dumps({"id": "A", "fragilityCurves": [curve], **demands})


@pytest.mark.parametrize(
    "distance, median",
    [
        ("(math.log(sa) - math.log(0.4))", 0.4),
        ("(math.log(sa) - (-0.5))", np.exp(-0.5)),
        ("(numpy.log(sa)+5e-1)", np.exp(-0.5)),
        ("(math.log(sa) - 0.5)", np.exp(0.5)),
        ("math.log(sa / 2)", 2),
    ],
)
def test_incore_lognormals_are_recognised(read, distance, median):
    text = incore(f"scipy.stats.norm.cdf({distance}/(0.7))", condition=["sa > 0"])
    model = read(text, ".json")["A"]
    np.testing.assert_allclose([model.median[0], model.dispersion[0]], [median, 0.7])
    assert (model.im_name, model.unit) == ("SA(0.2)", "g")


PLAIN = "scipy.stats.norm.cdf(math.log(sa/2)/0.7)"
COMPLETE = ("A", 0, "lognormal,90,0.4,,,,,,,")


@pytest.mark.parametrize(
    "text, suffix, message",
    [
        ('<!DOCTYPE nrml [<!ENTITY a "b">]>' + nrml(continuous()), ".xml", "DOCTYPE"),
        (nrml(continuous())[:-20], ".xml", "not well-formed"),
        ("<nrml><vulnerabilityModel/></nrml>", ".xml", "vulnerabilityModel"),
        (nrml(""), ".xml", "no complete fragility model"),
        (nrml(continuous() * 2), ".xml", "more than once"),
        (nrml(continuous(), "low mid high"), ".xml", "'A'.*limit states are"),
        (nrml(continuous('minIML="0.1"')), ".xml", "'A'.*maxIML"),
        (nrml(continuous().replace('"0.3"', '"0,3"')), ".xml", "'A'.*mean.*0,3"),
        (nrml(continuous().replace("logncdf", "normal")), ".xml", "'A'.*logncdf"),
        (nrml(discrete().replace("0.6 ", "")), ".xml", "'B'.*3 intensities, but 2"),
        (nrml(discrete().replace("0.9", "90")), ".xml", "'B'.*at most 1"),
        (pelicun(COMPLETE, COMPLETE), ".csv", "line 3.*ID of its own"),
        (pelicun(("A", 0, "lognormal,,0.4,,,,,,,")), ".csv", "line 2.*LS1.*Theta_0 is empty"),
        (pelicun(("A", 0, "lognormal,90,,,,,,,,")), ".csv", "line 2.*median and dispersion"),
        (pelicun(("A", 0, "gumbel,90,1,,,,,,,")), ".csv", "line 2.*'gumbel'"),
        (pelicun(("A", 0, 'multilinear_CDF,"1,2|0,0.9",,,,,,,,')), ".csv", "from 0 to 1"),
        (pelicun(COMPLETE).replace("LS2-Theta_1", "LS2-Beta"), ".csv", "'LS2-Beta'"),
        (incore(f"0.5 * {PLAIN}"), ".json", "not a plain lognormal"),
        (incore("print(1)"), ".json", "not evaluated"),
        (incore(PLAIN, condition=["storeys > 2"]), ".json", "not a lower limit"),
        ('{"fragilityCurves": [3]}', ".json", "not laid out"),
        ("[1]", ".json", "neither"),
        ("{", ".json", "not valid JSON"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_files_are_refused_with_the_place(read, text, suffix, message):
    with pytest.raises(ValueError, match=f"given{suffix}: .*{message}"):
        read(text, suffix)


@pytest.mark.parametrize("format", SUFFIXES)
@pytest.mark.parametrize("seed", range(4))
def test_lognormals_keep_their_parameters(through, format, seed):
    random, models = np.random.default_rng(seed), {}
    for name in ["MUR/LWAL+H:1", "a<b>&c, é", "007"]:
        median, dispersion = np.sort(random.lognormal(-1, 1, 3)), random.uniform(0.05, 1.5)
        models[name] = jf.LognormalFragility(median, dispersion, im_name="sa03", unit="g")
    found = through(models, format)
    assert list(found) == list(models)
    for name, model in models.items():
        np.testing.assert_allclose(found[name].median, model.median, rtol=1e-12)
        assert_same(found[name], model, 1e-9)
        found[name].names.agreed(model.names, "the original")


@pytest.mark.parametrize("format", SUFFIXES)
def test_groups_covariates_and_clamps_carry_over(through, format):
    aged = jf.LognormalFragility([0.2, 0.5], 0.6, coefficients={"age": 0.02}, **PGA)
    adapted = Adapted(names=LOGNORMAL.names, model=LOGNORMAL, groups={"old town": aged}, remarks=())
    models = {"new": adapted, "old": adapted.at("old town", {"age": 30})}
    for limit in (0.01, 0.1):
        clamp = {"im_range": (0.05, 1.0), "no_damage_limit": limit}
        models[f"limit {limit}"] = jf.LognormalFragility([0.2, 0.5], 0.6, **clamp, **PGA)
    found = through(models, format)
    assert_same(found["new"], LOGNORMAL, 1e-9)
    np.testing.assert_allclose(found["old"].median, np.exp(-0.6) * LOGNORMAL.median)
    for name in list(models)[1:]:
        assert_same(found[name], models[name], 1e-4 if format == "pelicun" else 1e-9)


def random_curves(random):
    median = np.sort(random.lognormal(-1, 1.5, 3))
    template = jf.LognormalFragility(median, random.uniform(0.05, 1.0), **PGA)
    draws = template.vector + 0.3 * random.normal(size=(20, len(template.vector)))
    table = np.sort(random.random((6, 3)).round(1), axis=0)
    capacities = [(median[0], median[0] / 3), (median[1], 2.5), (median[2],)]
    return {
        "posterior": jf.Ensemble(template, draws),
        "logistic": jf.LogisticFragility(["im"], [random.lognormal(2)], [-2, -5, -9], **PGA),
        "table": jf.TabulatedFragility(np.sort(random.lognormal(size=6)), table, **PGA),
        "capacities": CapacityFragility(["normal", "weibull", "deterministic"], capacities, **PGA),
    }


@pytest.mark.parametrize("format", ["nrml", "pelicun"])
@pytest.mark.parametrize("seed", range(5))
def test_other_curves_are_tabulated_within_the_bound(through, format, seed):
    models = random_curves(np.random.default_rng(seed))
    found = through(models, format)
    for name, model in models.items():
        assert_same(found[name], model, 1e-4, IM[1:])
    exact = models["posterior"].exceedance(IM)
    small = (exact > 1e-5) & (exact < 0.01)
    np.testing.assert_allclose(found["posterior"].exceedance(IM)[small], exact[small], rtol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_multilinear_curves_still_rise_after_pelicun_rounds_them(tmp_path, seed):
    models = random_curves(np.random.default_rng(seed))
    jf.write_fragility(models, tmp_path / "m.csv")
    rows = csv.reader((tmp_path / "m.csv").read_text().splitlines())
    tables = [cell.split("|") for row in rows for cell in row if "|" in cell]
    assert len(tables) == 9
    for table in tables:
        im, probability = (np.array(part.split(","), float) for part in table)
        assert (probability[0], probability[-1]) == (0, 1)
        for values in (9.80665 * im, probability):
            assert np.diff([float(f"{value:g}") for value in values]).min() > 1e-8


def test_crossing_curves_are_announced_or_tabulated(through):
    crossing = jf.LognormalFragility([0.2, 0.3], [0.3, 0.9], **PGA)
    for format in ("nrml", "incore"):
        with pytest.warns(ExchangeWarning, match="cross by up to 0.1"):
            assert_same(through(crossing, format)["m"], crossing, 1e-9)
    table = through(crossing, "nrml", tabulate=True)["m"]
    assert (np.diff(table.probability) <= 0).all()
    assert_same(table, crossing, 1e-4)


def test_users_text_stays_text(through, tmp_path):
    with pytest.warns(ExchangeWarning, match="pelicun will not find"):
        assert list(through({"=1+1": LOGNORMAL, "'=2": LOGNORMAL}, "pelicun")) == ["=1+1", "'=2"]
    assert "\n'=1+1," in (tmp_path / "m.csv").read_text()
    with pytest.warns(ExchangeWarning, match="OpenQuake will reject"):
        assert list(through({'"/><x': LOGNORMAL}, "nrml")) == ['"/><x']
    assert len(ElementTree.parse(tmp_path / "m.xml").findall(".//{*}fragilityFunction")) == 1
    odd = jf.LognormalFragility(1.0, 0.5, im_name="x); exit(", unit="m")
    assert through(odd, "incore")["m"].im_name == "x); exit("
    assert "exit" not in str(json.loads((tmp_path / "m.json").read_text())["fragilityCurves"])


def named(im_name=None, unit=None):
    return jf.LognormalFragility([0.2, 0.5], 0.6, im_name=im_name, unit=unit)


@pytest.mark.parametrize("format", SUFFIXES)
def test_labels_complete_a_model_but_do_not_contradict_it(through, format):
    assert through(named("shaking"), format, **PGA)["m"].unit == "g"
    for model, options, message in [
        (named(), {}, "no intensity measure.*im_name="),
        (named("PGV", "g"), PGA, "'PGV', but im_name is 'PGA'"),
        (named("PGA", "m/s2"), PGA, "Nothing is converted"),
        (jf.TwoHazardFragility(1, 1, 0, 2), {}, "two hazards"),
        (jf.LognormalFragility(1, 1, coefficients={"age": 1}, **PGA), {}, r"\['age'\].*model\.at"),
    ]:
        with pytest.raises(ValueError, match=message):
            through(model, format, **options)


@pytest.mark.parametrize(
    "models, format, message",
    [
        (named("PGA", "m/s2"), "nrml", "takes PGA in g"),
        (named("depth", "m"), "nrml", "no intensity measure 'depth'"),
        (named("sa10", "g"), "nrml", "no intensity measure 'sa10'"),
        (named("Permanent Ground Deformation", "cm"), "nrml", "no intensity measure"),
        ({"a": LOGNORMAL, "b": LOGNORMAL.merge_states([0, 1, 1])}, "nrml", "one list of states"),
        (named("PGA"), "pelicun", "no unit"),
        (named("PGA", "%g"), "pelicun", "pelicun has no unit '%g'"),
        (jf.TabulatedFragility([1, 2], [0.5, 0.4], **PGA), "pelicun", "curves fall"),
        (jf.LogisticFragility(["im"], [1], -2, **PGA), "incore", r"jf\.approximate\(model\)"),
        ({"a\nb": LOGNORMAL}, "pelicun", "printable"),
        ({}, "nrml", "no models"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_export_leaves_the_earlier_file(tmp_path, models, format, message):
    (path := tmp_path / "models").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        jf.write_fragility(models, path, format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_suffix_chooses_the_format(tmp_path):
    for name, opening in [("m.XML", "<?xml"), ("m.csv", "ID,")]:
        jf.write_fragility(LOGNORMAL, tmp_path / name)
        assert (tmp_path / name).read_text().startswith(opening)
    with pytest.raises(ValueError, match="give it a suffix"):
        jf.write_fragility(LOGNORMAL, tmp_path / "m.txt")
    with pytest.raises(TypeError, match="no option 'tabulate'"):
        jf.write_fragility(LOGNORMAL, tmp_path / "m.csv", tabulate=True)


def test_published_models_keep_their_values_in_our_own_format(read, tmp_path):
    models = read(nrml(continuous() + discrete('noDamageLimit="15"')), ".xml")
    models |= read(pelicun(("C", 0, "normal,90,0.1,81,,weibull,150,3,,")), ".csv")
    jf.write_fragility(models, tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["format"] == "jaxfrag"
    for name, model in jf.read_fragility(tmp_path / "m.json").items():
        assert_same(model, models[name], 0, np.r_[IM, 15])
