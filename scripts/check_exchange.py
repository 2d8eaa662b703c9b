# mypy: disable-error-code="import-not-found"
"""Compare jaxfrag's probabilities with those of OpenQuake's, pelicun's and IN-CORE's own readers.

    python scripts/check_exchange.py PEER_PYTHON [FILE ...]

PEER_PYTHON belongs to another environment, which has openquake.engine, pelicun and pyincore but
need not have jaxfrag. It reads the files that jaxfrag writes from a range of models, and each FILE
is read by both sides. The exit status is 1 if a difference is over its bound.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

EXACT, TABULATED = 1e-8, 1e-4
# pelicun rounds a multilinear curve to six digits as it converts the unit.
ROUNDED = 2e-5
MOST_MODELS_PER_FILE = 50
REALISATIONS = 20_000


def sample_models() -> dict[str, Any]:
    import jaxfrag as jf
    from jaxfrag.capacities import CapacityFragility

    random = np.random.default_rng(0)
    names: dict[str, Any] = {"im_name": "PGA", "unit": "g"}
    im = random.lognormal(-1.2, 0.8, 60)
    state = (np.log(im)[:, None] + random.normal(0, 0.6, (60, 1)) > np.log([0.2, 0.4, 0.8])).sum(1)
    observed = jf.Observations(im, state, covariates={"age": random.uniform(0, 80, 60)}, **names)
    median = [0.2, 0.4, 0.8]
    table = [[0.2, 0.1, 0.0], [0.2, 0.3, 0.0], [0.7, 0.5, 0.1], [0.95, 0.8, 0.4]]
    return {
        "lognormal": jf.LognormalFragility(median, 0.6, im_name="SA(0.3)", unit="g"),
        "covariate": jf.fit(observed).at(covariates={"age": 70.0}),
        "clamped": jf.LognormalFragility(
            median, 0.6, im_range=(0.05, 1.5), no_damage_limit=0.1, **names
        ),
        "crossing": jf.LognormalFragility(median, [0.3, 0.9, 0.5], **names),
        "bootstrap": jf.bootstrap(observed, 200).at(covariates={"age": 40.0}),
        "logistic": jf.LogisticFragility(["im"], [0.1], [-2, -4, -7], im_name="PGV", unit="cm/s"),
        "table": jf.TabulatedFragility([0.1, 0.3, 0.6, 1.2], table, no_damage_limit=0.05, **names),
        "families": CapacityFragility(
            ["normal", "lognormal", "uniform"],
            [(0.3, 0.1), (0.5, 0.4), (0.6, 1.4)],
            truncation=[(None, None), (0.2, 1.0), (None, None)],
            **names,
        ),
    }


def case(label: str, path: Path, name: str, model: Any, bound: float) -> dict[str, Any]:
    im = np.geomspace(1.01e-4, 1e4, 4000)
    expected = model.exceedance(im).tolist()
    found = {"label": label, "path": str(path), "id": name, "unit": model.unit, "bound": bound}
    return found | {"im": im.tolist(), "expected": expected}


def written_cases(folder: Path) -> Iterator[dict[str, Any]]:
    import jaxfrag as jf

    models = sample_models()
    lognormal = ["lognormal", "covariate", "clamped"]
    tables = {name: model for name, model in models.items() if name != "crossing"}
    jf.write_fragility(tables, folder / "all.xml")
    jf.write_fragility(models["crossing"], folder / "crossing.xml", tabulate=True)
    jf.write_fragility(models, folder / "all.csv")
    for name, model in models.items():
        path = folder / ("crossing.xml" if name == "crossing" else "all.xml")
        yield case(name, path, name, model, EXACT if name in [*lognormal, "table"] else TABULATED)
        exact = name in ("lognormal", "covariate", "crossing", "families")
        yield case(name, folder / "all.csv", name, model, EXACT if exact else TABULATED)
        if name in lognormal:
            jf.write_fragility(model, folder / f"{name}.json", "incore")
            yield case(name, folder / f"{name}.json", name, model, EXACT)


def read_cases(path: Path) -> Iterator[dict[str, Any]]:
    import jaxfrag as jf

    models = list(jf.read_fragility(path).items())
    bound = ROUNDED if path.suffix == ".csv" else EXACT
    for name, model in models[:: -(-len(models) // MOST_MODELS_PER_FILE)]:
        yield case(f"{path.parent.name}/{path.name}", path, name, model, bound) | {"read": True}


def in_openquake(entry: dict[str, Any]) -> np.ndarray:
    from openquake.hazardlib import nrml
    from openquake.risklib import read_nrml

    read_nrml.update_validators()
    model = nrml.to_python(entry["path"])
    (functions,) = (x for (imt, name), x in model.items() if entry["id"] in (name, f"{name} {imt}"))
    return np.transpose([curve(entry["im"]) for curve in functions.build(model.limitStates)])


def in_incore(entry: dict[str, Any]) -> np.ndarray:
    from pyincore.models.fragilitycurveset import FragilityCurveSet

    document = json.loads(Path(entry["path"]).read_text(encoding="utf-8"))
    document.setdefault("curveParameters", document["fragilityCurveParameters"])
    found = FragilityCurveSet(document)
    demand, parameters = found.demand_types[0], found.curve_parameters
    return np.array(
        [
            [x.solve_curve_expression({demand: im}, parameters) for x in found.fragility_curves]
            for im in entry["im"]
        ]
    )


def pelicun_assessment(entry: dict[str, Any]) -> Any:
    from pelicun.assessment import Assessment

    assessment = Assessment({"PrintLog": False, "Seed": 1})
    assessment.damage.load_model_parameters([entry["path"]], {entry["id"]})
    return assessment


def in_pelicun(entry: dict[str, Any]) -> np.ndarray:
    """The distribution functions of the capacities from which pelicun samples."""
    import pandas as pd

    assessment = pelicun_assessment(entry)
    blocks = pd.DataFrame({"Blocks": [1]}, pd.MultiIndex.from_tuples([(entry["id"], *"110")]))
    capacities, _ = assessment.damage.ds_model._create_dmg_RVs(blocks)
    unit = {"cm/s": "cmps"}.get(entry["unit"], entry["unit"])
    im = np.array(entry["im"]) * assessment.calc_unit_scale_factor(unit)
    curves = np.transpose([capacity.cdf(im) for capacity in capacities.RV.values()])
    return highest_reached(curves)


def highest_reached(curves: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1]


def simulation_error(entry: dict[str, Any], place: int) -> float:
    """A whole damage calculation at one intensity, which shows what pelicun does with crossings."""
    import pandas as pd

    assessment = pelicun_assessment(entry)
    demands = [entry["unit"], *[entry["im"][place]] * REALISATIONS]
    rows = ["Units", *range(REALISATIONS)]
    assessment.demand.load_sample(pd.DataFrame({"PGA-1-1": demands}, rows))
    component = {"Units": "ea", "Location": "1", "Direction": "1", "Theta_0": 1}
    assessment.asset.load_cmp_model({"marginals": pd.DataFrame(component, [entry["id"]])})
    assessment.asset.generate_cmp_sample(REALISATIONS)
    assessment.damage.calculate()
    shares = assessment.damage.ds_model.probabilities().iloc[0]
    expected = entry["expected"][place]
    reached = [shares[shares.index.astype(int) > state].sum() for state in range(len(expected))]
    return float(abs(np.subtract(reached, expected)).max())


def compare(cases: list[dict[str, Any]]) -> bool:
    """Runs in the peers' environment."""
    readers = {".xml": in_openquake, ".csv": in_pelicun, ".json": in_incore}
    results: dict[tuple[str, str, float], list[float]] = {}
    for entry in cases:
        reader, label = readers[Path(entry["path"]).suffix], entry["label"]
        tool = reader.__name__.removeprefix("in_")
        try:
            found = reader(entry)
        except ValueError as error:
            if "read" not in entry:
                raise
            print(f"{tool} refuses {entry['id']} of {label}: {error}")
            continue
        if "read" in entry:
            if (gap := (highest_reached(found) - found).max()) > EXACT:
                print(f"in {tool}, the curves of {entry['id']} cross by {gap:.2g}")
            found = highest_reached(found)
        errors = results.setdefault((tool, label, entry["bound"]), [])
        errors.append(abs(found - entry["expected"]).max())
        if (tool, label) in [("pelicun", "crossing"), ("pelicun", "bootstrap")]:
            place = int(np.searchsorted(entry["im"], 0.1))
            results[tool, f"{label}, simulated", 1e-3] = [simulation_error(entry, place)]
    for (tool, label, bound), errors in sorted(results.items()):
        print(f"{tool:10} {label:48} {len(errors):3} models {max(errors):8.1e}  bound {bound:.0e}")
    return all(max(errors) <= bound for (*_, bound), errors in results.items())


def main(arguments: list[str]) -> int:
    if not arguments:
        sys.exit(__doc__)
    if arguments == ["--as-peer"]:
        warnings.simplefilter("ignore")
        return int(not compare(json.load(sys.stdin)))
    with tempfile.TemporaryDirectory() as folder:
        cases = list(written_cases(Path(folder)))
        cases += [entry for path in arguments[1:] for entry in read_cases(Path(path).resolve())]
        command = [arguments[0], __file__, "--as-peer"]
        return subprocess.run(command, input=json.dumps(cases), text=True).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
