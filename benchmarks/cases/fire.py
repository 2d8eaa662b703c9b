"""Steel frames under an earthquake and then a fire."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

import ffe
import jaxmlper as jm
from benchmarks import inputs
from benchmarks.harness.case import Call, Peer, Work, case

SA_G, FIRE_LOAD = [0.4, 1.2], np.linspace(0, 1400, 15)


def frame(storeys: int = 2) -> ffe.Frame:
    """Two unequal bays, with columns that grow with the storeys above them."""
    columns = [
        ffe.WideFlange(
            0.24 + 0.016 * above, 0.008 + 0.001 * above, 0.2 + 0.01 * above, 0.012 + 0.002 * above
        )
        for above in reversed(range(storeys))
    ]
    beam = ffe.WideFlange(0.34 + 0.01 * storeys, 0.008, 0.17, 0.013)
    steel = ffe.Steel(yield_strength=355e6)
    heights = [3.9] + [3.2] * (storeys - 1)
    return ffe.Frame([6.4, 4.6], heights, columns, beam, 28e3, steel=steel, heated_bays=[1])


def motions(count: int = 6) -> list[jm.GroundMotion]:
    return inputs.records(count, stride=9)


def in_opensees(run: Callable[..., Any]) -> Peer:
    return Peer("OpenSeesPy", lambda: run(backend="opensees"), lambda ours: ours, 0.03)


@case(600, 1200, "samples of the record")
def one_run(samples: int) -> Work:
    structure, motion = frame(), inputs.record(samples)
    shaking = {"motion": motion, "sa_g": 0.8, "period": 0.6}

    def critical(structure: ffe.Frame = structure, **options: Any) -> Any:
        return ffe.critical_temperature(structure, **shaking, **options)

    yield Call("critical_temperature", critical, [in_opensees(critical)])
    yield Call("peak_drift", lambda: ffe.peak_drift(structure, **shaking))
    exposure = ffe.ParametricFire().exposure(structure, 650)
    yield Call(
        "run_sequence, a fire in time",
        lambda: ffe.run_sequence(structure, exposure=exposure, **shaking),
    )
    yield Call("critical_temperature, gradient", lambda: jax.grad(critical)(structure))
    drift = jax.grad(lambda x: ffe.peak_drift(x, **shaking))
    yield Call("peak_drift, gradient", lambda: drift(structure))


@case(1, 2, "storeys")
def tall(storeys: int) -> Work:
    structure, motion = frame(storeys), inputs.record(2000)
    yield Call("Frame.periods", lambda: frame(storeys).periods())
    yield Call("run_sequence", lambda: ffe.run_sequence(structure, motion, 0.15))


@case(2, 8, "samples")
def monte_carlo(samples: int) -> Work:
    # The peer's script has no limit on deflection.
    structure, suite, limits = frame(), motions(), ffe.Limits(deflection=None)

    def run() -> ffe.Study:
        return ffe.run_monte_carlo(
            structure,
            SA_G,
            FIRE_LOAD,
            samples,
            seed=41,
            limits=limits,
            motions=suite,
            progress=False,
        )

    @cache
    def first_runs() -> list[Any]:
        from ffe.plan import Sequences

        study = run()
        sequences = Sequences(study.plan, suite)
        return [sequences.realisation(study.samples, sa, 0) for sa in range(len(SA_G))]

    def by_script() -> list[float]:
        from benchmarks.peers import opensees_frame

        most_drift = limits.drift_ratios(structure.storeys)[-1]
        return [opensees_frame.critical_temperature(*x[:2], most_drift) for x in first_runs()]

    def ours(study: ffe.Study) -> Any:
        return study.outcomes.critical_temperature[:, 0]

    yield Call("run_monte_carlo", run, [Peer("OpenSeesPy", by_script, ours, 0.05, 1 / samples)])

    def value(structure: ffe.Frame) -> Any:
        return ffe.failure_probability(
            structure, 0.8, 500.0, samples, 41, period=0.6, motions=suite
        )

    yield Call("failure_probability", lambda: value(structure))
    yield Call("failure_probability, gradient", lambda: jax.grad(value)(structure))


@case(2, 20, "fire loads")
def fires(count: int) -> Work:
    structure, loads = frame(), np.linspace(200, 1400, count)
    for name, fire in {
        "PaperFire": ffe.PaperFire(),
        "ParametricFire": ffe.ParametricFire(protection=ffe.Protection(0.015)),
    }.items():
        yield Call(f"{name}.peak_temperature", lambda x=fire: x.peak_temperature(structure, loads))
    gradient = jax.grad(lambda x: ffe.ParametricFire().peak_temperature(structure, x))
    yield Call("peak_temperature of one load, gradient", lambda: gradient(650.0))
    yield Call("Uncertainty.draw", lambda: ffe.Uncertainty().draw(50 * count, 56, 41))
    yield Call("example_study", lambda: ffe.example_study())
    study, path = ffe.example_study(), inputs.new_folder() / "study.npz"
    yield Call("Study.with_fire", lambda: study.with_fire("parametric", loads).probability)
    study = study.with_fire("parametric", loads)
    yield Call("Study.save", lambda: study.save(path, overwrite=True))
    yield Call("load_study", lambda: ffe.load_study(path))
    settings = inputs.write_frame_settings()
    yield Call("read_settings", lambda: ffe.read_settings(settings))
