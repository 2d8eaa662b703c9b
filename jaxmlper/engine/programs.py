"""What one chunk of runs computes: a problem's values, their tangents, or their adjoints."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxmlper.engine.kernels import lanes_first, lanes_last, like
from jaxmlper.engine.marching import Ground, Stepper, march
from jaxmlper.engine.reversing import replay

LANES = 64


class Problem(Protocol):
    """The physics of a batch. It is hashable, and its methods see one chunk, lanes first."""

    def lanes(self, runs: int) -> int:
        """The chunk size that suits a CPU core, out of this many runs."""

    def start(self, parameters: Any, first_sample: Array) -> tuple[Stepper, Any]:
        """The stepper, and its state at the first sample."""

    def finish(self, stepper: Any, state: Any, final: Any) -> Any:
        """Each run's summary, from its states after the record and after any free vibration."""


def lanes_for(runs: int) -> int:
    """Narrower chunks are left unvectorised, and are slower than taking the runs one by one."""
    return 1 if runs <= 8 else LANES


class Arrays(NamedTuple):
    """Pytrees going into or out of a program, sorted by how a batch is cut into chunks."""

    values: Any  # [runs, ...]
    histories: Any = None  # [runs, samples, ...], padded to the capacity inside a chunk
    records: Any = None  # [motions, samples], shared by all chunks and flattened inside one


def paired(first: Arrays, second: Arrays) -> Arrays:
    return Arrays(*zip(first, second, strict=True))


def unpaired(pair: Arrays) -> tuple[Arrays, Arrays]:
    first, second = zip(*pair, strict=True)
    return Arrays(*first), Arrays(*second)


@dataclass(frozen=True)
class Forward:
    """Takes `(parameters, first sample, sample count)` and records to summaries and histories.

    With `checkpoint`, the passage is paired with the summaries.
    """

    problem: Problem
    checkpoint: bool = False

    def __call__(self, inputs: Arrays, starts: Array, capacity: int) -> Arrays:
        parameters, first_sample, samples = inputs.values
        stepper, state = self.problem.start(parameters, first_sample)
        ground = Ground(inputs.records, starts, samples, capacity)
        passage, histories = march(
            stepper, state, ground, checkpoint=self.checkpoint, observe=True, settle=stepper.settles
        )
        summary = self.problem.finish(stepper, passage.record.state, passage.free.state)
        return Arrays((summary, lanes_first(passage)) if self.checkpoint else summary, histories)


@dataclass(frozen=True)
class Tangent:
    """Takes another program's inputs, paired with tangents, to its outputs' tangents.

    A passage rides along with the values, unused, for the `Adjoint` that may replace this program.
    """

    program: Program

    @property
    def problem(self) -> Problem:
        return self.program.problem

    def __call__(self, inputs: Arrays, starts: Array, capacity: int) -> Arrays:
        primals, tangents = unpaired(inputs._replace(values=inputs.values[0]))

        def run(varied: Arrays) -> Arrays:
            outputs = self.program(eqx.combine(varied, primals), starts, capacity)
            return eqx.filter(outputs, eqx.is_inexact_array)

        outputs, dots = jax.jvp(run, (like(primals, tangents),), (tangents,))
        return jax.tree.map(lambda x, dot: jnp.where(jnp.isnan(x), x, dot), outputs, dots)


@dataclass(frozen=True)
class Adjoint:
    """Takes `Forward`'s inputs, passage and outputs' cotangents to its inputs' cotangents.

    The records' cotangent comes back per run, as a history.
    """

    problem: Problem
    wanted: tuple[bool, ...]  # for each leaf of the values, then for the records

    def __call__(self, inputs: Arrays, starts: Array, capacity: int) -> Arrays:
        values, passage, summary_bar = inputs.values
        passage = lanes_last(passage)
        ground = Ground(inputs.records, starts, values[-1], capacity)
        wanted = jax.tree.unflatten(jax.tree.structure(values), self.wanted[:-1])
        bars = summary_bar, inputs.histories

        def run(varied: Any, nudge: Any) -> Any:
            stepper, state = self.problem.start(*eqx.combine(varied, values)[:2])
            state, final, histories = replay(((stepper, state, nudge), passage, ground))
            return like((self.problem.finish(stepper, state, final), histories), bars)

        nudge = jnp.zeros((len(starts), capacity), ground.values.dtype) if self.wanted[-1] else None
        (summary, _), pull_back = jax.vjp(run, eqx.filter(values, wanted), nudge)

        # A failed run spoils the gradient of whatever uses its NaN, and of nothing else.
        used = _any_per_run(jax.tree.map(lambda bar: bar != 0, bars))
        lost = jax.tree.map(lambda x, bar: jnp.isnan(x) & (bar != 0), summary, summary_bar)
        fallback = jnp.where(_any_per_run(lost), jnp.nan, 0)
        sound = used & (fallback == 0)
        return Arrays(
            *jax.tree.map(
                lambda bar: jnp.where(sound, bar.T, fallback.astype(bar.dtype)).T, pull_back(bars)
            )
        )


Program = Forward | Tangent | Adjoint


def _any_per_run(tree: Any) -> Array:
    return jnp.asarray(sum(x.reshape(len(x), -1).any(1) for x in jax.tree.leaves(tree))) > 0
