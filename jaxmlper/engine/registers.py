"""One lane's traced loop, restated for a GPU thread that keeps its arrays in registers.

Arithmetic is done cell by cell, and slices and reshapes only rearrange the cells. An array that is
indexed by a variable stays in memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from jaxmlper.engine.cells import Memory, Unsuited, grid
from jaxmlper.engine.linear import COMPOSITE

# Those that Mosaic GPU has a rule for.
ELEMENTWISE = {
    *("abs", "add", "div", "max", "min", "mul", "neg", "square", "sub"),
    *("and", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "xor"),
    *("cos", "erf", "exp", "log", "rsqrt", "sin", "sqrt", "tanh"),
}
_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}
_INDEXING = {"dynamic_slice", "dynamic_update_slice", "gather"}
# A larger one would not fit in the registers, and its product would take long to compile.
_LARGEST_MATRIX = 64


def _constant(value: Any, dtype: Any) -> np.ndarray:
    return grid(list(np.asarray(value, dtype).flat), np.shape(value))


def _cells(value: Memory | np.ndarray) -> np.ndarray:
    return value.read_all() if isinstance(value, Memory) else value


def bodies(equation: Any) -> Sequence[Any]:
    """The jaxprs that an equation runs, whose inputs are the last of its own."""
    names = "body_jaxpr", "jaxpr", "call_jaxpr"
    found = [equation.params[name] for name in names if name in equation.params]
    return equation.params.get("branches", found)


def indexed(equations: Sequence[Any]) -> set[Any]:
    """The variables that have to be in memory."""
    found: set[Any] = set()
    for equation in reversed(equations):
        name, inputs = equation.primitive.name, equation.invars
        is_large = name == "jaxmlper_times" and inputs[0].aval.size > _LARGEST_MATRIX
        wanted = inputs[:1] if name in _INDEXING or is_large else []
        if name == "reshape" and equation.outvars[0] in found:
            wanted = inputs[:1]
        for body in map(_open, bodies(equation)):
            inner = indexed(body.eqns)
            wanted += [
                x for x, y in zip(inputs[::-1], body.invars[::-1], strict=False) if y in inner
            ]
        found.update(x for x in wanted if not isinstance(x, Literal))
    return found


def _open(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def evaluate(jaxpr: Any, inputs: Sequence[Any]) -> list[Any]:
    """Run a jaxpr on grids of cells and on memories."""
    constants, jaxpr = getattr(jaxpr, "consts", ()), _open(jaxpr)
    known = {x: _constant(y, x.aval.dtype) for x, y in zip(jaxpr.constvars, constants, strict=True)}
    known.update(zip(jaxpr.invars, inputs, strict=True))

    def value(x: Any) -> Any:
        return _constant(x.val, x.aval.dtype) if hasattr(x, "val") else known[x]

    for equation in jaxpr.eqns:
        results = apply(equation, list(map(value, equation.invars)))
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(value, jaxpr.outvars))


def apply(equation: Any, inputs: list[Any]) -> Sequence[Any]:
    primitive, options = equation.primitive, equation.params
    name, shapes = primitive.name, [x.aval.shape for x in equation.outvars]
    if name in _CALLS:
        return evaluate(bodies(equation)[0], inputs)
    if name in _CONTROL:
        return _CONTROL[name](equation, inputs)
    if name in _INDEXING:
        return [_index(name, shapes[0], *inputs)]
    if name == "reshape" and isinstance(inputs[0], Memory):
        return [replace(inputs[0], shape=shapes[0])]
    if name == "jaxmlper_times" and isinstance(inputs[0], Memory):
        return [_times(inputs[0], _cells(inputs[1]), **options)]
    inputs = list(map(_cells, inputs))
    if primitive in COMPOSITE:
        given = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars]
        return evaluate(jax.make_jaxpr(partial(primitive.impl, **options))(*given), inputs)
    if name in _MOVES:
        moved = _MOVES[name](*inputs, **options)
        moved = moved if primitive.multiple_results else [moved]
        return [np.reshape(x, shape) for x, shape in zip(moved, shapes, strict=True)]
    if name in _REDUCTIONS:
        axes, size = options["axes"], math.prod(shapes[0])
        rows = np.moveaxis(inputs[0], axes, range(len(axes))).reshape(-1, size)
        return [reduce(partial(_each, _REDUCTIONS[name]), rows).reshape(shapes[0])]
    if name in _OPERATIONS:
        return [_each(partial(_OPERATIONS[name], **options), *inputs)]
    is_choice = name == "select_n" and equation.invars[0].aval.dtype == bool and len(inputs) == 3
    if name in ELEMENTWISE or is_choice:
        return [_each(partial(primitive.bind, **options), *inputs)]
    raise Unsuited(f"{name} has no form for one thread")


def _each(operation: Callable[..., Any], *grids: np.ndarray) -> np.ndarray:
    """Cell by cell, and only once for the cells that a broadcast has repeated."""
    together, done, results = np.broadcast(*grids), {}, []
    for cells in together:
        if (key := tuple(map(id, cells))) not in done:
            done[key] = operation(*cells)
        results.append(done[key])
    return grid(results, together.shape)


def _index(name: str, shape: tuple[int, ...], memory: Any, *others: Any) -> Any:
    if not isinstance(memory, Memory):
        raise Unsuited("an array in registers is indexed by a variable")
    others = tuple(map(_cells, others))
    if name == "dynamic_update_slice":
        return memory.write([x.item() for x in others[1:]], others[0])
    if name == "dynamic_slice":
        return memory.read([x.item() for x in others], shape)
    if len(memory.shape) > 1 or others[0].size != math.prod(shape):
        raise Unsuited("a gather takes more than single values from a vector")
    return grid([memory.read([x], (1,)).item() for x in others[0].flat], shape)


def _times(matrix: Memory, vector: np.ndarray, transposed: bool) -> np.ndarray:
    """`linear.times`, a column at a time. Registers have no index, so they pass down a queue."""
    given = list(vector.flat)

    def add_column(index: Any, carry: Any) -> Any:
        queue, totals = carry
        column = matrix.read([index, None, None], (1, *vector.shape)).flat
        if transposed:
            return queue, [*totals[1:], reduce(lax.add, map(lax.mul, column, given))]
        totals = [total + each * queue[0] for total, each in zip(totals, column, strict=True)]
        return [*queue[1:], queue[0]], totals

    start = [] if transposed else given, [jnp.zeros_like(given[0])] * len(given)
    return grid(
        lax.fori_loop(np.int32(0), np.int32(len(given)), add_column, start)[1], vector.shape
    )


def _converted(cell: Any, new_dtype: Any, **_: Any) -> Any:
    if np.dtype(new_dtype) == bool and cell.dtype != bool:
        return lax.ne(cell, np.zeros((), cell.dtype))
    return lax.convert_element_type(cell, new_dtype)


def _integer_power(base: Any, y: int) -> Any:
    one = np.ones((), base.dtype)
    power = reduce(lax.mul, [base] * abs(y)) if y else one
    return one / power if y < 0 else power


def _broadcast(cells: np.ndarray, shape: Any, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    new_axes = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(cells, new_axes), shape)


def _slice(cells: Any, start_indices: Any, limit_indices: Any, strides: Any) -> np.ndarray:
    return cells[*map(slice, start_indices, limit_indices, strides or [1] * cells.ndim), ...]


def _pad(cells: np.ndarray, value: np.ndarray, padding_config: Any) -> np.ndarray:
    if any(low < 0 or high < 0 or between for low, high, between in padding_config):
        raise Unsuited("a pad cuts or spreads its array")
    numbers = np.arange(1, cells.size + 1).reshape(cells.shape)
    return np.append(value, cells)[np.pad(numbers, [widths[:2] for widths in padding_config])]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add_any": lax.add,
    "integer_pow": _integer_power,
    "is_finite": lambda x: lax.lt(lax.abs(x), np.asarray(np.inf, x.dtype)),
    "convert_element_type": _converted,
    # Mosaic's own would lose a NaN, which marks a failed run.
    "sign": lambda x: lax.select(lax.abs(x) > 0, lax.sign(x), x),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "reduce_sum": lax.add,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
}
# Each result is then given its shape, which is all that some of these do.
_MOVES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["copy", "squeeze", "stop_gradient"], lambda x, **_: x),
    "reshape": lambda x, dimensions, **_: x if dimensions is None else x.transpose(dimensions),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "iota": lambda dtype, shape, dimension, **_: _constant(np.indices(shape)[dimension], dtype),
    "pad": _pad,
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "slice": _slice,
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "unstack": lambda x, axis: np.split(x, x.shape[axis], axis),
}


def _packed(values: Sequence[Any]) -> list[Any]:
    """What a loop carries in registers."""
    return [list(x.flat) for x in values if not isinstance(x, Memory)]


def _unpacked(packed: Sequence[Any], like: Sequence[Any]) -> list[Any]:
    cells = iter(packed)
    return [replace(x) if isinstance(x, Memory) else grid(next(cells), x.shape) for x in like]


def _repeat(loop: Callable[..., Any], body: Any, constants: list[Any], start: list[Any]) -> Any:
    """`loop` takes a step and a first carry, both packed, and a function to unpack one."""
    start = [x.handed_on() if isinstance(x, Memory) else x for x in start]
    unpack = partial(_unpacked, like=start)

    def step(packed: Any) -> Any:
        after = evaluate(body, constants + unpack(packed))
        for old, new in zip(start, after, strict=True):
            if getattr(old, "reference", None) is not getattr(new, "reference", None):
                raise Unsuited("a loop replaces an array that is in memory")
        return _packed(after)

    return unpack(loop(step, _packed(start), unpack))


def _while(equation: Any, inputs: list[Any]) -> Any:
    options = equation.params
    first, second = options["cond_nconsts"], options["cond_nconsts"] + options["body_nconsts"]

    def loop(step: Any, start: Any, unpack: Any) -> Any:
        def goes_on(packed: Any) -> Any:
            (answer,) = evaluate(options["cond_jaxpr"], inputs[:first] + unpack(packed))
            return answer.item()

        return lax.while_loop(goes_on, step, start)

    return _repeat(loop, options["body_jaxpr"], inputs[first:second], inputs[second:])


def _scan(equation: Any, inputs: list[Any]) -> Any:
    """One over the rows of arrays, such as storeys, is unrolled."""
    body, length = equation.params["jaxpr"], equation.params["length"]

    def unstacked(outer: Any, inner: Any) -> int:
        return sum(x.aval.ndim == y.aval.ndim for x, y in zip(outer, inner, strict=True))

    whole = unstacked(equation.invars, _open(body).invars)
    carried = unstacked(equation.outvars, _open(body).outvars)
    constants, carry = inputs[: whole - carried], inputs[whole - carried : whole]
    if whole == len(inputs) and carried == len(equation.outvars):

        def loop(step: Any, start: Any, _: Any) -> Any:
            return lax.fori_loop(np.int32(0), np.int32(length), lambda _, x: step(x), start)

        return _repeat(loop, body, constants, carry)
    stacks = list(map(_cells, inputs[whole:]))
    rows: list[Any] = [None] * length
    for index in range(length)[:: -1 if equation.params["reverse"] else 1]:
        results = evaluate(body, constants + carry + [x[index, ...] for x in stacks])
        carry, rows[index] = results[:carried], results[carried:]
    return carry + list(map(np.stack, zip(*rows, strict=True)))


def _cond(equation: Any, inputs: list[Any]) -> Any:
    def branch(body: Any) -> Any:
        return _packed(list(map(_cells, evaluate(body, inputs[1:]))))

    branches = [partial(branch, body) for body in bodies(equation)]
    packed = lax.switch(inputs[0].item(), branches)
    return _unpacked(packed, [x.aval for x in equation.outvars])


def _linear_solve(equation: Any, inputs: list[Any]) -> Any:
    lengths = equation.params["const_lengths"]
    constants = inputs[lengths.matvec + lengths.vecmat :][: lengths.solve]
    return evaluate(equation.params["jaxprs"].solve, constants + inputs[sum(lengths) :])


_CONTROL = {"while": _while, "scan": _scan, "cond": _cond, "custom_linear_solve": _linear_solve}
