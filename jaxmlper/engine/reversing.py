"""The checkpointed reverse of a march.

Record lengths and substep counts are data, so the loops have no fixed trip count and JAX cannot
reverse them itself.
"""

from __future__ import annotations

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.kernels import (
    as_one_kernel,
    empty_rows,
    lanes_first,
    lanes_last,
    like,
    row,
    with_row,
)
from jaxmlper.engine.linear import computed_once
from jaxmlper.engine.marching import (
    MAX_FREE_SAMPLES,
    MAX_SUBSTEPS,
    SEGMENT,
    Ground,
    Passage,
    Stepper,
    march,
)
from jaxmlper.engine.pruning import Named, PrunedStep, Varies, only

_TAPE = 1 << MAX_SUBSTEPS.bit_length()


@eqx.filter_custom_vjp
def replay(arguments: tuple[tuple[Stepper, Any, Array | None], Passage, Ground]) -> Any:
    """Stand in for a march whose outcome is known, and give it a reverse.

    It takes the stepper, its first state, and zeros whose cotangent will be the ground's. It
    returns the states after the record and after free vibration, and blank histories.
    """
    (stepper, state, _), passage, ground = arguments
    blank = lanes_first(empty_rows(ground.capacity, stepper.observe(state)))
    return passage.record.state, passage.free.state, blank


@replay.def_fwd
def _replay_forward(perturbed: Any, arguments: Any) -> Any:
    return replay.fn(arguments), None


@replay.def_bwd
def _replay_backward(residuals: None, bars: Any, perturbed: Any, arguments: Any) -> Any:
    (stepper, _, nudge), passage, ground = arguments
    state_bar, free_bar, histories_bar = bars
    wanted, moved, shaken = perturbed[0]
    stepper_bar = jax.tree.map(jnp.zeros_like, eqx.filter(stepper, wanted))
    varies = Varies(wanted, moved, bool(shaken))
    if jax.tree.leaves(free_bar):
        # Few gradients need the free vibration, so its checkpoints are not kept but made again.
        nothing = jnp.zeros_like(ground.values, shape=1), jnp.zeros_like(ground.starts)
        still = Ground(*nothing, passage.free.reached, MAX_FREE_SAMPLES)
        free, _ = march(
            stepper, passage.record.state, still, checkpoint=True, observe=False, settle=False
        )
        carry = stepper_bar, free_bar, None
        stepper_bar, free_bar, _ = _march_back(stepper, varies, free, still, carry, None)
        state_bar = _add(state_bar, free_bar)
    carry = stepper_bar, state_bar, nudge
    found = _march_back(stepper, varies, passage, ground, carry, histories_bar)
    return found, *jax.tree.map(lambda _: None, (passage, ground))


def _march_back(
    stepper: Stepper,
    varies: Varies,
    passage: Passage,
    ground: Ground,
    bars: Any,
    histories_bar: Any,
) -> Any:
    """Carry the cotangents of the stepper, the state and the ground back to the first sample."""
    stepper_bar, state_bar, ground_bar = bars
    most, reached = stepper.most_substeps(), passage.record.reached

    def seen_bar(time: Array) -> Any:
        def usable(bar: Array) -> Array:
            lost = jnp.where((time < ground.samples) & (bar != 0), jnp.nan, 0).astype(bar.dtype)
            return jnp.where(time < reached, bar, lost)

        return jax.tree.map(usable, lanes_last(row(histories_bar, time, axis=1)))

    step = PrunedStep(stepper, passage.record.state, varies, state_bar, seen_bar(reached[0]))

    def slot(time: Array, done: Any) -> Array:
        return (time * most + done) & (_TAPE - 1)

    def flattened(state: Named) -> Named:
        # XLA copies one long row with vector instructions, but short ones value by value.
        return jax.tree.map(jnp.ravel, only(state, step.taped))

    def recall(tape: Named, time: Array, done: Any) -> Named:
        rows = row(tape, slot(time, done))
        return {key: flat.reshape(step.zeros[key].shape) for key, flat in rows.items()}

    def record(time: Array, carry: Any) -> Any:
        aim, live = {"target": ground.at(time)}, time < reached

        def substep(done: Array, carry: Any) -> Any:
            state, tape = carry
            state = only(step.advance(state | aim, live, most - done), step.repeated)
            state |= jax.tree.map(computed_once, only(state, step.taped))
            return state, with_row(tape, slot(time, done + 1), flattened(state))

        return lax.fori_loop(0, most, substep, carry)

    def unwind(time: Array, tape: Named, carry: Any) -> Any:
        totals, ground_bar = carry
        aim, live = {"target": ground.at(time)}, time < reached
        totals = _add(totals, step.observe_back(recall(tape, time, most), seen_bar(time)))

        def substep(undone: Array, totals: Named) -> Named:
            before = recall(tape, time, most - 1 - undone)
            found = step.advance_back(before | aim, only(totals, step.carried), live, undone + 1)
            return found | _add(*(only(x, {"stepper", "target"}) for x in (totals, found)))

        totals |= {"target": jnp.zeros_like(aim["target"])} if varies.ground else {}
        totals = lax.fori_loop(0, most, substep, totals)
        return totals, with_row(ground_bar, time, like(totals.pop("target", None), ground_bar), 1)

    def piece(carry: Any) -> Any:
        """Repeat the samples before `stop` from their checkpoint, and unwind those on the tape."""
        stop, tape, bars = carry
        index = lax.div(stop - 1, jnp.int32(SEGMENT))
        first = jnp.maximum(index * SEGMENT, 1)
        state = row(only(step.named(passage.checkpoints), step.repeated), index)
        tape = with_row(tape, slot(first, 0), flattened(state))
        _, tape = lax.fori_loop(first, stop, record, (state, tape))
        # The tape is a ring, so it has lost the start of a segment of many substeps.
        # A chunk of invalid runs has no substeps.
        room = lax.div(jnp.int32(_TAPE - 1), jnp.maximum(jnp.int32(most), 1))
        count = jnp.minimum(stop - first, room)
        bars = lax.fori_loop(0, count, lambda done, bars: unwind(stop - 1 - done, tape, bars), bars)
        return stop - count, tape, bars

    def whole() -> Any:
        totals = {"stepper": stepper_bar} | only(step.zeros | step.named(state_bar), step.carried)
        start = ground.samples.max(), empty_rows(_TAPE, flattened(step.zeros)), (totals, ground_bar)
        return lax.while_loop(lambda carry: carry[0] > 1, piece, start)[2]

    totals, ground_bar = as_one_kernel(whole)
    return totals["stepper"], step.unnamed(totals), ground_bar


def _add(first: Any, second: Any) -> Any:
    """Add pytrees in which None is zero."""
    return jax.tree.map(
        lambda a, b: b if a is None else a if b is None else a + b,
        first,
        second,
        is_leaf=lambda x: x is None,
    )
