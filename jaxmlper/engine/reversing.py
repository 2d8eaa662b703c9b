"""The checkpointed reverse of a march.

Record lengths and substep counts are data, so the loops have no fixed trip count and JAX cannot
reverse them itself.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmlper.engine.dependence import all_used_keys, upstream, used_keys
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
    take_substep,
)

_TAPE = 1 << MAX_SUBSTEPS.bit_length()


@eqx.filter_custom_vjp
def replay(arguments: tuple[tuple[Stepper, Any, Array | None], Passage, Ground]) -> Any:
    """Stand in for a march whose outcome is known, and give it a reverse.

    The first argument is the stepper, its first state, and zeros whose cotangent will be the ground's.
    Returns the states after the record and after free vibration, and blank histories.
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
    varies = _Varies(wanted, moved, bool(shaken))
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


class _Varies(NamedTuple):
    """Which of the stepper's leaves, the first state's leaves and the ground are differentiated."""

    stepper: Any
    state: Any
    ground: bool


def _march_back(
    stepper: Stepper,
    varies: _Varies,
    passage: Passage,
    ground: Ground,
    bars: Any,
    histories_bar: Any,
) -> Any:
    """Carry the cotangents of the stepper, the state and the ground back to the first sample.

    States are dictionaries of named leaves here, so that only those that matter are repeated,
    taped and given cotangents.
    """
    most, reached = stepper.most_substeps(), passage.record.reached
    varied, fixed = eqx.partition(stepper, varies.stepper)
    structure = jax.tree.structure(passage.record.state)

    def named(state: Any) -> dict[str, Any]:
        leaves = structure.flatten_up_to(state)
        return {f"state {i}": leaf for i, leaf in enumerate(leaves) if leaf is not None}

    zeros = jax.tree.map(jnp.zeros_like, named(passage.record.state))

    def parts(inputs: dict[str, Any]) -> tuple[Stepper, Any]:
        state = structure.unflatten([inputs.get(key, zero) for key, zero in zeros.items()])
        return eqx.combine(inputs.get("stepper", varied), fixed), state

    def advance(inputs: dict[str, Any], live: Array, left: Array) -> dict[str, Any]:
        return named(take_substep(*parts(inputs), inputs["target"], live, left))

    def observe(inputs: dict[str, Any]) -> Any:
        stepper, state = parts(inputs)
        return like(stepper.observe(state), histories_bar)

    example, when = (
        zeros | {"stepper": varied, "target": ground.at(reached[0])},
        (reached > 0, reached[0]),
    )
    sources = used_keys(advance, example, *when)
    repeated = upstream(set(named(bars[1])) | all_used_keys(observe, example), sources) & set(zeros)
    origins = {"stepper", *(key for key, flag in named(varies.state).items() if flag)}
    origins |= {"target"} if varies.ground else set()
    carried = {key for key in repeated if upstream({key}, sources) & origins}

    def substep_back(inputs: dict[str, Any], state_bar: Any, live: Array, left: Array) -> Any:
        def step(free: dict[str, Any]) -> Any:
            return _only(advance(inputs | free, live, left), carried)

        free = {"stepper": varied} | _only(zeros | inputs, carried | origins & {"target"})
        return jax.vjp(step, free)[1](state_bar)[0]

    def observe_back(state: dict[str, Any], seen_bar: Any) -> Any:
        free = {"stepper": varied} | _only(zeros | state, carried)
        return jax.vjp(lambda free: observe(state | free), free)[1](seen_bar)[0]

    def seen_bar(time: Array) -> Any:
        def usable(bar: Array) -> Array:
            lost = jnp.where((time < ground.samples) & (bar != 0), jnp.nan, 0).astype(bar.dtype)
            return jnp.where(time < reached, bar, lost)

        return jax.tree.map(usable, lanes_last(row(histories_bar, time, axis=1)))

    taped = all_used_keys(substep_back, example, _only(zeros, carried), *when)
    taped = repeated & (taped | all_used_keys(observe_back, example, seen_bar(reached[0])))

    def slot(time: Array, done: Any) -> Array:
        return (time * most + done) & (_TAPE - 1)

    def flattened(state: dict[str, Any]) -> dict[str, Any]:
        # XLA copies one long row with vector instructions, but short ones value by value.
        return jax.tree.map(jnp.ravel, _only(state, taped))

    def recall(tape: Any, time: Array, done: Any) -> dict[str, Any]:
        return {k: x.reshape(zeros[k].shape) for k, x in row(tape, slot(time, done)).items()}

    def record(time: Array, carry: Any) -> Any:
        aim, live = {"target": ground.at(time)}, time < reached

        def substep(done: Array, carry: Any) -> Any:
            state, tape = carry
            state = _only(advance(state | aim, live, most - done), repeated)
            state |= jax.tree.map(computed_once, _only(state, taped))
            return state, with_row(tape, slot(time, done + 1), flattened(state))

        return lax.fori_loop(0, most, substep, carry)

    def unwind(time: Array, tape: Any, carry: Any) -> Any:
        totals, ground_bar = carry
        aim, live = {"target": ground.at(time)}, time < reached
        totals = _add(totals, observe_back(recall(tape, time, most), seen_bar(time)))

        def substep(undone: Array, totals: Any) -> Any:
            before = recall(tape, time, most - 1 - undone)
            found = substep_back(before | aim, _only(totals, carried), live, undone + 1)
            return found | _add(*(_only(x, {"stepper", "target"}) for x in (totals, found)))

        totals |= {"target": jnp.zeros_like(aim["target"])} if varies.ground else {}
        totals = lax.fori_loop(0, most, substep, totals)
        return totals, with_row(ground_bar, time, like(totals.pop("target", None), ground_bar), 1)

    def piece(carry: Any) -> Any:
        """Repeat the samples before `stop` from their checkpoint, and unwind those on the tape."""
        stop, tape, bars = carry
        index = lax.div(stop - 1, jnp.int32(SEGMENT))
        first = jnp.maximum(index * SEGMENT, 1)
        state = row(_only(named(passage.checkpoints), repeated), index)
        tape = with_row(tape, slot(first, 0), flattened(state))
        _, tape = lax.fori_loop(first, stop, record, (state, tape))
        # The tape is a ring, so it has lost the start of a segment of many substeps.
        count = jnp.minimum(stop - first, lax.div(jnp.int32(_TAPE - 1), jnp.int32(most)))
        bars = lax.fori_loop(0, count, lambda done, bars: unwind(stop - 1 - done, tape, bars), bars)
        return stop - count, tape, bars

    def whole() -> Any:
        totals = {"stepper": bars[0]} | _only(zeros | named(bars[1]), carried)
        start = ground.samples.max(), empty_rows(_TAPE, flattened(zeros)), (totals, bars[2])
        return lax.while_loop(lambda carry: carry[0] > 1, piece, start)[2]

    totals, ground_bar = as_one_kernel(whole)
    return totals["stepper"], structure.unflatten(map(totals.get, zeros)), ground_bar


def _only(named: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in named.items() if key in keys}


def _add(first: Any, second: Any) -> Any:
    """Add pytrees in which None is zero."""
    return jax.tree.map(
        lambda a, b: b if a is None else a if b is None else a + b,
        first,
        second,
        is_leaf=lambda x: x is None,
    )
