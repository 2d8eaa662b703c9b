"""The Monte Carlo study: one sequence per sample and earthquake intensity."""

from __future__ import annotations

import hashlib
import math
import os
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import numpy as np

import jaxmlper as jm
from ffe.analysis import check_standing
from ffe.backends import DEFAULT_BACKEND, DEFAULT_TIMEOUT, backend_named
from ffe.checks import instance, number
from ffe.cluster import Cluster, Outcomes
from ffe.fire import Fire
from ffe.frame import Frame
from ffe.journal import Journal
from ffe.limits import Limits
from ffe.outcome import Outcome, Status
from ffe.plan import Plan, Sequences
from ffe.sampling import Precision, Samples, Uncertainty
from ffe.solver import Solver
from ffe.study import Study, peak_temperatures
from ffe.tables import to_tables
from jaxmlper.arrays import whole_number
from jaxmlper.engine.compiling import stoppable_threads

# Handed to a user's executor at a time: enough for a cluster, and few enough to bound memory.
_MOST_TASKS, _MOST_RUNS = 512, 20_000
_FEWEST_IN_TIME = 16
# Under a `Precision`, samples after the pilot come in Latin hypercubes of this size.
_BLOCK = 44

_Key = tuple[int, int]


def run_monte_carlo(
    frame: Frame,
    sa_g: Any,
    fire_load: Any,
    samples: int | Precision = 200,
    seed: int = 0,
    backend: str = DEFAULT_BACKEND,
    *,
    fire: Fire | str = "parametric",
    uncertainty: Uncertainty | None = None,
    limits: Limits | None = None,
    solver: Solver | None = None,
    motions: Sequence[jm.GroundMotion] | None = None,
    period: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    distributed: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: bool = True,
) -> Study:
    """Simulate the probability of each damage state over a grid of the two intensities.

    Every intensity takes the same samples. Each run heats its frame to failure, and so serves
    all fire loads; a fire in time is run for each. The result does not depend on who runs it, or
    on interruptions.

    Args:
        sa_g: Increasing values of Sa(T1) in g. Include 0 for the fire-only boundary.
        fire_load: Increasing, in MJ per m² of floor. Include 0 for the earthquake-only boundary.
        samples: Per earthquake intensity, or a `Precision` to follow the paper's rule.
        backend: "jax", or "opensees" for the reference.
        fire: A `ParametricFire` or `PaperFire`, or their defaults by name: "parametric", "paper".
        motions: By default the 44 far-field components of FEMA P-695.
        period: At which Sa is measured, in s, instead of the frame's first.
        checkpoint: A file that keeps the outcomes as they arrive. The same call resumes from it.
        workers: Threads, or for OpenSees processes; by default one per core, or three per GPU.
        executor: Any `concurrent.futures` executor instead, such as Dask's `client.get_executor()`.
        distributed: Share the runs among the processes of `jax.distributed`. All must make the
            same call, and all get the whole study. The first one keeps the checkpoint.
        timeout: In s, for one run of OpenSees.
    """
    from tqdm.auto import tqdm

    plan = Plan(
        frame, sa_g, fire_load, samples, seed, backend, fire, uncertainty, limits, solver, period
    )
    if executor is not None and workers is not None:
        raise ValueError("pass workers or an executor, not both")
    timeout = number("timeout", timeout, 1e-3, 1e6, "s")
    check_standing(frame, plan.limits, plan.solver, backend)
    motions = jm.far_field() if motions is None else list(motions)
    runs = _Runs(plan, motions, timeout)
    with ExitStack() as stack:
        cores = backend_named(backend).workers if workers is None else workers
        cores = whole_number("workers", cores, 1, 1024)
        # A user's executor may have any number of workers.
        queued = 2 * cores if executor is None else None
        executor = executor or stack.enter_context(stoppable_threads(cores))
        instance("executor", executor, Executor)
        identity = to_tables(plan) | {"motions": _digest(motions), "draw": runs.first_draw()}
        cluster = Cluster.of_jax() if distributed else Cluster()
        cluster.agree_on(identity)
        leads = cluster.rank == 0
        journal = cluster.together(Journal, checkpoint if leads else None, identity)
        stack.callback(journal.close)
        saved, hidden = cluster.united(journal.saved), not (progress and leads)
        bar = stack.enter_context(tqdm(total=0, unit="run", disable=hidden, delay=1))
        while keys := runs.next_round(saved):
            bar.total += len(keys)
            own = runs.run(keys[cluster.rank :: cluster.size], executor, cores, queued)
            for found in cluster.pooled(stack.enter_context(closing(own))):
                runs.outcomes |= found
                # A crash or a time-out says nothing of the sample, so a resumed study retries it.
                known = {k: x for k, x in found.items() if np.max(x.status) < Status.CRASHED}
                cluster.together(journal.add, known)
                bar.update(len(found))
    study = runs.study()
    _warn_of_gaps(study, runs.wanted())
    return study


class _Runs:
    """The samples drawn so far, and their outcomes."""

    def __init__(self, plan: Plan, motions: list[jm.GroundMotion], timeout: float) -> None:
        self.plan, self.timeout = plan, timeout
        self.sequences = Sequences(plan, motions)
        self.names = tuple(motion.name for motion in motions)
        self.rule = plan.samples if isinstance(plan.samples, Precision) else None
        self.first = plan.samples.pilot if isinstance(plan.samples, Precision) else plan.samples
        self.samples = self._draw(self.first, 0)
        self.peaks = peak_temperatures(plan, self.samples)
        self.counts = np.zeros(len(plan.sa_g), int)
        self.outcomes: Outcomes = {}

    def _draw(self, count: int, start: int) -> Samples:
        return self.plan.uncertainty.draw(count, len(self.names), [self.plan.seed, start])

    def first_draw(self) -> list[str]:
        """Tells whether another release of NumPy would continue with the same samples."""
        return [f"{values[0]:.9g}" for values in self.samples]

    def wanted(self) -> np.ndarray:
        """The samples that each intensity needs, by what is known so far."""
        if self.rule is None or not self.counts.any():
            return np.full_like(self.counts, self.first)
        failed, known = self.study().counts()
        return self.rule.required(failed, known).max(1)

    def next_round(self, saved: Outcomes) -> list[_Key]:
        """The runs to make next, or none when the study is complete."""
        while True:
            counts = self.wanted()
            if self.rule is not None and self.counts.any():
                # Early estimates are rough, so the count at most doubles before the next look.
                blocks = np.ceil(np.clip(counts - self.counts, 0, self.counts) / _BLOCK)
                counts = np.minimum(self.counts + _BLOCK * blocks.astype(int), self.rule.most)
            keys = [
                (sa, sample)
                for sample in range(self.counts.min(), counts.max())
                for sa in range(len(counts))
                if self.counts[sa] <= sample < counts[sa]
            ]
            self._draw_up_to(counts.max())
            self.counts = counts
            self.outcomes |= {key: saved[key] for key in keys if key in saved}
            if (missing := [key for key in keys if key not in saved]) or not keys:
                return missing

    def _draw_up_to(self, count: int) -> None:
        for start in range(len(self.samples.record), count, _BLOCK):
            block = self._draw(_BLOCK, start)
            self.samples = Samples(*map(np.concatenate, zip(self.samples, block, strict=True)))
            self.peaks = np.concatenate([self.peaks, peak_temperatures(self.plan, block)])

    def run(
        self, keys: list[_Key], executor: Executor, workers: int, queued: int | None
    ) -> Generator[Outcomes, None, None]:
        analyse, batch_size, _ = backend_named(self.plan.backend)
        size = batch_size(self.sequences.mesh)
        if self.plan.fire.in_time:
            size = max(size // len(self.plan.fire_load), _FEWEST_IN_TIME)
        # Each worker gets as many batches, of even sizes.
        count = min(workers * math.ceil(len(keys) / (size * workers)), len(keys))
        queue = (keys[len(keys) * i // count : len(keys) * (i + 1) // count] for i in range(count))
        queued = queued or min(_MOST_TASKS, max(_MOST_RUNS // size, 2))
        running: dict[Future[list[Outcome]], list[_Key]] = {}
        try:
            while True:
                for batch in islice(queue, queued - len(running)):
                    tasks = [self.sequences.realisation(self.samples, *key) for key in batch]
                    running[executor.submit(analyse, tasks, self.timeout)] = batch
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield dict(zip(running.pop(future), future.result(), strict=True))
        finally:
            for future in running:
                future.cancel()

    def study(self) -> Study:
        shape, absent = (len(self.counts), self.counts.max()), Outcome(Status.NOT_RUN)
        if self.plan.fire.in_time:
            absent = Outcome(*([field] * len(self.plan.fire_load) for field in absent))
        fields = zip(*(self.outcomes.get(key, absent) for key in np.ndindex(shape)), strict=True)
        outcomes = Outcome(*(np.reshape(each, shape + np.shape(each[0])) for each in fields))
        samples = Samples(*(values[: shape[1]] for values in self.samples))
        period = self.sequences.suite.period
        return Study(self.plan, period, self.names, samples, outcomes, self.peaks[: shape[1]])


def _digest(motions: list[jm.GroundMotion]) -> str:
    digest = hashlib.sha256()
    for motion in motions:
        digest.update(np.r_[motion.dt, motion.samples, motion.accel].astype("<f8").tobytes())
    return digest.hexdigest()


def _warn_of_gaps(study: Study, wanted: np.ndarray) -> None:
    if study.failed_runs:
        warnings.warn(
            f"{study.describe_failures()}. They are left out of the probabilities that they "
            "do not decide, which may bias them; `interval` allows for that",
            stacklevel=3,
        )
    if np.any(wanted > study.sample_counts):
        warnings.warn(
            f"sampling stopped at {study.sample_counts.max()} samples per intensity, but the "
            f"precision asked for needs {wanted.max()}",
            stacklevel=3,
        )
