"""An LSTM or GRU cell in a `scan`."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.compat import jaxpr_and_consts
from jaxops.ops.nn.gru import gru
from jaxops.ops.nn.lstm import lstm
from jaxops.rewriting.compat import scan_sizes
from jaxops.rewriting.families.nn.cells import Cell, Columns, Formula, Kernel, terms
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.replacement import why_unsupported
from jaxops.rewriting.table import rewrites

MOST_EQUATIONS = 128  # in a cell


@dataclasses.dataclass
class _Gate:
    """`sign * (state @ recurrent + the sum of each input @ its kernel + the addends)`."""

    recurrent: Kernel
    inputs: list[tuple[Columns, Kernel]]
    addends: list[Columns | None]  # `None` is 1
    sign: int = 1


def _gate(formula: Formula, state: Formula) -> _Gate | None:
    recurrent, inputs, addends = [], [], list[Columns | None]()
    for term in terms(formula):
        match term:
            case ("product", source, kernel) if source == state:
                recurrent.append(kernel)
            case ("product", ("given", source), kernel):
                inputs.append((source, kernel))
            case ("given", columns):
                addends.append(columns)
            case ("one",):
                addends.append(None)
            case _:
                return None
    return _Gate(recurrent[0], inputs, addends) if len(recurrent) == 1 else None


@dataclasses.dataclass
class _Layer:
    """The gates and states are in the op's order. A state is a place in the carry, and an axis."""

    op: Any
    gates: list[Any]
    states: list[tuple[int, int]]
    reset_addends: list[Columns | None] | None = None  # which a GRU resets after its product


def _lstms(cell: Cell, h: Formula, new: Formula) -> Iterator[_Layer]:
    match new:
        case ("mul", ("logistic", o), ("tanh", ("add", _, _) as new_c)):
            for order in itertools.permutations(terms(new_c)):
                match order:
                    case (
                        ("mul", ("carry", slot, axis), ("logistic", f)),
                        ("mul", ("logistic", i), ("tanh", g)),
                    ):
                        if slot != h[1] and cell.whole(cell.new_carry[slot], axis) == new_c:
                            yield _Layer(
                                lstm, [_gate(x, h) for x in (i, f, g, o)], [(slot, axis), h[1:]]
                            )


def _grus(cell: Cell, h: Formula, new: Formula) -> Iterator[_Layer]:
    for z, candidate, sign in _mixtures(h, new):
        for k, term in enumerate(parts := terms(candidate)):
            rest, update = (*parts[:k], *parts[k + 1 :]), _gate(z, h)
            update = update and dataclasses.replace(update, sign=sign)
            match term:
                case ("product", ("mul", state, ("logistic", r)) as reset, _) if state == h:
                    yield _Layer(gru, [_gate(r, h), update, _gate(candidate, reset)], [h[1:]])
                case ("mul", a, b):
                    for r, inner in (
                        (x[1], _gate(y, h)) for x, y in [(a, b), (b, a)] if x[0] == "logistic"
                    ):
                        if inner and not inner.inputs:
                            n = _gate(("add", ("product", h, inner.recurrent), *rest), h)
                            yield _Layer(gru, [_gate(r, h), update, n], [h[1:]], inner.addends)


def _mixtures(h: Formula, new: Formula) -> Iterator[tuple[Formula, Formula, int]]:
    """Yield `z`, `n` and a sign, if `new` takes `logistic(sign * z)` of `h`, beside `tanh(n)`."""
    for order in itertools.permutations(terms(new)) if len(terms(new)) == 2 else ():
        match order:
            case (("mul", old, ("logistic", z) as s), ("mul", rest, ("tanh", n))) if (
                old,
                rest,
            ) == (h, ("sub", ("one",), s)):
                yield z, n, 1
            case (("mul", old, rest), ("mul", ("logistic", z) as s, ("tanh", n))) if (
                old,
                rest,
            ) == (h, ("sub", ("one",), s)):
                yield z, n, -1
            case (("tanh", n) as fresh, ("mul", ("logistic", z), step)) if step == (
                "sub",
                h,
                fresh,
            ):
                yield z, n, 1
            case (old, ("mul", ("logistic", z), ("sub", ("tanh", n), again))) if old == again == h:
                yield z, n, -1


@rewrites("scan", any_dtype=True)
def _recurrent_layer(candidate: Candidate, *, jaxpr: Any, reverse: bool, **_: Any) -> MatchResult:
    scan, (constants, carried) = candidate.equation, scan_sizes(candidate.equation)
    body, states = jaxpr_and_consts(jaxpr)[0], candidate.types[constants : constants + carried]
    is_a_state = [each.ndim in (1, 2) and each.dtype in ("float32", "float64") for each in states]
    if scan.effects or carried > 2 or not all(is_a_state) or len(body.eqns) > MOST_EQUATIONS:
        return None
    if not states or len(scan.outvars) != len(body.outvars):
        return None
    cell, reason = Cell(scan), None
    for slot, axis in itertools.product(range(carried), range(min(each.ndim for each in states))):
        h, new = ("carry", slot, axis), cell.whole(cell.new_carry[slot], axis)
        for layer in (_lstms if carried == 2 else _grus)(cell, h, new):
            layouts = [[a for a in range(y.aval.ndim) if cell.whole(y, a) == new] for y in cell.ys]
            if all(layer.gates) and all(layouts):
                return _rewrite(candidate, cell, layer, [axes[0] for axes in layouts], reverse)
            if all(layer.gates):
                return f"it is nearly {layer.op.name}, but its steps give more than the new state"
            reason = f"it is nearly {layer.op.name}, but a gate is no plain product of the state"
    return reason


def _rewrite(
    candidate: Candidate, cell: Cell, layer: _Layer, y_axes: list[int], reverse: bool
) -> MatchResult:
    addends = [x for gate in layer.gates for x in gate.addends] + (layer.reset_addends or [])
    products = [pair for gate in layer.gates for pair in gate.inputs]
    kernels = [gate.recurrent for gate in layer.gates] + [kernel for _, kernel in products]
    columns = [
        *filter(None, addends),
        *(x for x, _ in products),
        *(each.columns for each in kernels),
    ]
    inputs, evaluate = cell.inputs_for([each.atom for each in columns])
    if all(map(cell.is_constant, inputs)):
        return f"it is nearly {layer.op.name}, but it has no input for each step"
    if not all(_is_a_bias(cell, each) for each in layer.reset_addends or ()):
        return "it is nearly gru, but it resets more than a product and a bias"
    outer = dict(zip(cell.def_use.jaxpr.invars, candidate.equation.invars, strict=True))
    operands = [outer[var] for var in (*(cell.carry[slot] for slot, _ in layer.states), *inputs)]
    if reason := why_unsupported(operands):
        return reason

    def by_op(*arrays: Array) -> list[Array]:
        given, rank = arrays[: len(layer.states)], arrays[0].ndim
        first = [
            jnp.atleast_2d(jnp.moveaxis(x, axis, -1))
            for x, (_, axis) in zip(given, layer.states, strict=True)
        ]
        read = functools.partial(cell.read, values=evaluate(*arrays[len(given) :]))
        ys, last = _run(cell, layer, read, first, reverse)
        as_given = (lambda x: x[0]) if rank == 1 else (lambda x: x)
        carry = {
            slot: jnp.moveaxis(as_given(x), -1, axis)
            for x, (slot, axis) in zip(last, layer.states, strict=True)
        }
        by_step = ys[0] if rank == 1 else ys.swapaxes(0, 1)
        return [
            *map(carry.__getitem__, sorted(carry)),
            *(jnp.moveaxis(by_step, -1, 1 + a) for a in y_axes),
        ]

    return Rewrite(layer.op.name, by_op, operands, on_a_gpu=True)


def _is_a_bias(cell: Cell, addend: Columns | None) -> bool:
    """Say whether it is the same for every step and every row."""
    if addend is None:
        return True
    atom, axis = addend[:2]
    lengths: Any
    if (made_by := cell.def_use.producer(atom)) and made_by.primitive.name == "broadcast_in_dim":
        lengths = zip(
            made_by.params["broadcast_dimensions"], made_by.invars[0].aval.shape, strict=True
        )
    else:
        lengths = enumerate(atom.aval.shape)
    return cell.is_constant(atom) and all(n == 1 for each, n in lengths if each != axis)


def _run(
    cell: Cell, layer: _Layer, read: Callable[[Columns], Array], first: list[Array], reverse: bool
) -> tuple[Array, Sequence[Array]]:
    (batch, hidden), gates = first[0].shape, layer.gates

    def matrix(kernel: Kernel) -> Array:
        return read(kernel.columns)[kernel.first_row : kernel.first_row + kernel.rows]

    def by_step(columns: Columns) -> Array:
        """Return `[batch, time, columns]`, of which the first two may broadcast."""
        x = read(columns)
        x = x[None] if cell.is_constant(columns.atom) else x
        return x.reshape(len(x), -1, x.shape[-1]).swapaxes(0, 1)

    def bias_of(addends: list[Columns | None]) -> Array:
        own = (1 if x is None else by_step(x)[0, 0] for x in addends if _is_a_bias(cell, x))
        return jnp.zeros(hidden, first[0].dtype) + sum(own)

    def joined(of_a_gate: Callable[[_Gate], Array]) -> Array:
        parts = [of_a_gate(gate) if gate.sign > 0 else -of_a_gate(gate) for gate in gates]
        return jnp.concatenate(jnp.broadcast_arrays(*parts), -1)

    def given_to(gate: _Gate) -> Array:
        own = [by_step(x) for x in gate.addends if x and not _is_a_bias(cell, x)]
        own += [by_step(source) @ matrix(kernel) for source, kernel in gate.inputs]
        return sum(own, jnp.zeros((batch, 1, hidden), first[0].dtype))

    sources = {tuple(source for source, _ in gate.inputs) for gate in gates}
    has_only_biases = all(_is_a_bias(cell, x) for gate in gates for x in gate.addends)
    if has_only_biases and [*map(len, sources)] == [1]:
        x, kernel = by_step(gates[0].inputs[0][0]), joined(lambda gate: matrix(gate.inputs[0][1]))
    else:
        x, kernel = joined(given_to), None
    weights = (
        kernel,
        joined(lambda gate: matrix(gate.recurrent)),
        joined(lambda gate: bias_of(gate.addends)),
    )
    if layer.op is lstm:
        return lstm(x, *weights, state=first, reverse=reverse)
    is_after = layer.reset_addends is not None
    reset_bias = jnp.pad(bias_of(layer.reset_addends or []), (2 * hidden, 0)) if is_after else None
    ys, h = gru(x, *weights, reset_bias, state=first[0], reverse=reverse, reset_after=is_after)
    return ys, [h]
