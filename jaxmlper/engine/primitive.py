"""A batch of runs as one JAX primitive.

Its rules turn `vmap` into a larger batch and derivatives into batches of other programs, so every
transformation stays on the chunked path.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxmlper.arrays import Array, is_traced, jit_if_traced
from jaxmlper.engine.batching import chunk_count, output_shapes, run_traced, threaded
from jaxmlper.engine.callback import lower_callback
from jaxmlper.engine.programs import (
    Adjoint,
    Arrays,
    Forward,
    Problem,
    Program,
    Tangent,
    paired,
    unpaired,
)

MAX_RECORD_VALUES = 1 << 30


def run_batch(
    problem: Problem, parameters: Any, records: Array, rows: Array, samples: Array, substeps: Array
) -> tuple[Any, Any]:
    """Return the summaries and the histories, `[runs, samples, ...]`, of many runs.

    Args:
        problem: The physics.
        parameters: A pytree of `[runs, ...]` arrays.
        records: Ground accelerations, `[motions, samples]`, padded to one length.
        rows: Each run's motion.
        samples: The length of each run's motion.
        substeps: Each run's steps per sample.
    """
    first_sample, costs = _first_samples_and_costs(records, rows, samples, substeps)
    inputs = Arrays((parameters, first_sample, samples), None, records)
    mesh = jax.sharding.get_abstract_mesh()
    if is_traced(inputs) and mesh.size > 1 and mesh.are_all_axes_auto:
        outputs = _over_mesh(Forward(problem), inputs, rows, costs, mesh)
    else:
        outputs = _bind(Forward(problem), inputs, rows, costs)
    return outputs.values, outputs.histories


def _over_mesh(program: Forward, inputs: Arrays, rows: Array, costs: Array, mesh: Any) -> Arrays:
    """Give each device of the caller's mesh an equal share of the runs, and all the records."""
    count, split = len(rows), jax.P(mesh.axis_names)
    filled = np.minimum(np.arange(count + -count % mesh.size), count - 1)
    values, rows, costs = jax.tree.map(lambda x: x[filled], (inputs.values, rows, costs))
    outputs = jax.shard_map(
        partial(_bind, program),
        in_specs=(Arrays(split, None, jax.P()), split, split),
        out_specs=split,
        check_vma=False,
    )(inputs._replace(values=values), rows, costs)
    return jax.tree.map(lambda x: x[:count], outputs)


@jit_if_traced
def _first_samples_and_costs(records: Array, rows: Array, samples: Array, substeps: Array) -> Any:
    # A chunk takes as long as its longest record at its most substeps.
    return records[rows, 0], (substeps << 20) + (samples >> 4)


_runs = Primitive("jaxmlper_runs")
_runs.multiple_results = True


def _bind(program: Program, inputs: Arrays, rows: Array, costs: Array) -> Arrays:
    if (size := jax.tree.leaves(inputs.records)[0].size) > MAX_RECORD_VALUES:
        raise ValueError(
            f"the motions hold {size:,} samples once padded to one length, and the limit is "
            f"{MAX_RECORD_VALUES:,}: pass fewer at a time"
        )
    leaves, tree = jax.tree.flatten((inputs, rows, costs))
    shapes = output_shapes(program, inputs, len(rows))
    return jax.tree.unflatten(
        jax.tree.structure(shapes), _runs.bind(*leaves, program=program, tree=tree)
    )


def _run_now(*leaves: Any, program: Program, tree: Any) -> list[Any]:
    inputs, rows, costs = jax.tree.unflatten(tree, leaves)
    return jax.device_put(threaded(program, inputs, len(rows))(inputs, rows, costs))


def _run_traced(*leaves: Any, program: Program, tree: Any, plainly: bool) -> list[Any]:
    inputs, rows, costs = jax.tree.unflatten(tree, leaves)
    return run_traced(program, inputs, rows, costs, plainly)


def _lower(context: Any, *operands: Any, program: Program, tree: Any) -> Any:
    shapes, rows, _ = jax.tree.unflatten(tree, context.avals_in)
    module, runs = context.module_context, rows.shape[0]
    # Under `shard_map` there is no count of devices.
    platforms, devices = tuple(module.platforms), getattr(module.axis_context, "num_devices", 0)
    one_cpu = platforms == ("cpu",) and devices == 1
    if (
        not one_cpu
        or module.lowering_parameters.for_export
        or chunk_count(program, shapes, runs) == 1
    ):
        # A GPU's kernel runs nowhere else, and XLA cannot divide it among devices.
        plainly = platforms != ("cuda",) or devices > 1
        lower = mlir.lower_fun(partial(_run_traced, program=program, tree=tree, plainly=plainly))
        return lower(context, *operands)

    # XLA will not run two loops side by side, so several chunks go back out to the threads.
    launch = threaded(program, shapes, runs, nested=True)
    return lower_callback(context, lambda *x: launch(*jax.tree.unflatten(tree, x)), operands)


def _abstract_eval(*leaves: Any, program: Program, tree: Any) -> list[Any]:
    inputs, rows, _ = jax.tree.unflatten(tree, leaves)
    shapes = jax.tree.leaves(output_shapes(program, inputs, rows.shape[0]))
    return [jax.core.ShapedArray(x.shape, x.dtype) for x in shapes]


def _batch(leaves: Any, axes: Any, *, program: Program, tree: Any) -> tuple[Any, Any]:
    size = next(x.shape[axis] for x, axis in zip(leaves, axes, strict=True) if axis is not None)

    def fold(x: Array, axis: int | None) -> Array:
        x = jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        return x.reshape(size * x.shape[1], *x.shape[2:])

    given, given_axes = jax.tree.unflatten(tree, leaves), jax.tree.unflatten(tree, axes)
    records, record_axes = given[0].records, given_axes[0].records
    inputs, rows, costs = jax.tree.map(
        fold, *((t[0]._replace(records=None), *t[1:]) for t in (given, given_axes))
    )
    if jax.tree.leaves(record_axes):
        records = jax.tree.map(fold, records, record_axes)
        motions = len(jax.tree.leaves(records)[0]) // size
        rows = rows + jnp.repeat(jnp.arange(size, dtype=rows.dtype) * motions, len(rows) // size)
    outputs = jax.tree.leaves(_bind(program, inputs._replace(records=records), rows, costs))
    return [x.reshape(size, -1, *x.shape[1:]) for x in outputs], [0] * len(outputs)


def _jvp(leaves: Any, dots: Any, *, program: Program, tree: Any) -> tuple[Any, Any]:
    inputs, rows, costs = jax.tree.unflatten(tree, leaves)
    tangents = jax.tree.unflatten(tree, [None if type(d) is ad.Zero else d for d in dots])[0]
    passage = None
    if isinstance(program, Forward) and not program.checkpoint:
        outputs = _bind(Forward(program.problem, checkpoint=True), inputs, rows, costs)
        summary, passage = outputs.values
        outputs = outputs._replace(values=summary)
    else:
        outputs = _bind(program, inputs, rows, costs)
    pair = paired(inputs, tangents)
    pair = pair._replace(values=(pair.values, passage))
    found = iter(jax.tree.leaves(_bind(Tangent(program), pair, rows, costs)))
    results = jax.tree.leaves(outputs)
    return results, [
        next(found) if eqx.is_inexact_array(x) else ad.Zero(jax.typeof(x).to_tangent_aval())
        for x in results
    ]


def _transpose(bars: Any, *leaves: Any, program: Tangent, tree: Any) -> list[Any]:
    pair, rows, costs = jax.tree.unflatten(tree, leaves)
    values, passage = pair.values
    if passage is None:
        raise NotImplementedError(
            "derivatives of a time history can be differentiated again only in forward mode: "
            "use jax.hessian, jax.jacfwd or jax.jvp"
        )
    inputs, tangents = unpaired(pair._replace(values=values))
    marks = jax.tree.map(
        lambda _, dot: ad.is_undefined_primal(dot), inputs, tangents, is_leaf=ad.is_undefined_primal
    )
    shapes = output_shapes(program, jax.tree.unflatten(tree, map(_aval, leaves))[0], len(rows))
    summary_bar, histories_bar, _ = jax.tree.unflatten(
        jax.tree.structure(shapes), [None if type(bar) is ad.Zero else bar for bar in bars]
    )
    values_bar, ground_bar, _ = _bind(
        Adjoint(program.problem, tuple(jax.tree.leaves(marks))),
        Arrays((inputs.values, passage, summary_bar), histories_bar, inputs.records),
        rows,
        costs,
    )
    found = jax.tree.leaves(values_bar)
    if ground_bar is not None:
        found.append(jnp.zeros_like(inputs.records).at[rows].add(ground_bar))
    remaining = iter(found)
    return [next(remaining) if ad.is_undefined_primal(x) else None for x in leaves]


def _aval(leaf: Any) -> Any:
    return leaf.aval if ad.is_undefined_primal(leaf) else leaf


_runs.def_impl(_run_now)
_runs.def_abstract_eval(_abstract_eval)
mlir.register_lowering(_runs, _lower, cacheable=False)
batching.primitive_batchers[_runs] = _batch
ad.primitive_jvps[_runs] = _jvp
ad.primitive_transposes[_runs] = _transpose
