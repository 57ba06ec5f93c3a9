"""ND4J's six forms of the LSTM."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.graph.recipes.cells import USUAL, Activation, clipped, gates, lstm_block
from jaxops.nd4j.convention import Call, as_if, translator
from jaxops.nd4j.encoding import encoded, one_of
from jaxops.nd4j.families.nn.cell_scan import ended, unrolled, zeros_for
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.nn.activations import sigmoid, soft_sign, softplus, tanh
from jaxops.ops.nn.lstm import lstm
from jaxops.ops.nn.rectifiers import elu, leaky_relu, relu


@encoded("lstmCell", "lstm")
def _with_a_projection(
    x: Array,
    h: Array,
    c: Array,
    wx: Array,
    wh: Array,
    wc: Array,
    wp: Array,
    b: Array,
    *,
    op: str,
    peephole: int,
    projection: int,
    cell_limit: float,
    limit: float,
    forget_bias: float,
) -> list[Array]:
    """`h` and `c`, for one step or for each of a time-first sequence."""

    def cell(state: tuple[Array, Array], x: Array) -> tuple[Any, Any]:
        z = jnp.split(matmul(x, wx) + matmul(state[0], wh) + b, 4, -1)
        found = gates(z, state[1], wc.reshape(3, -1) if peephole else None, cell_limit, forget_bias)
        h = clipped(matmul(found.h, wp), limit) if projection else found.h
        return (h, found.c), [h, found.c]

    return cell((h, c), x)[1] if op == "lstmCell" else unrolled(cell, (h, c), x)[0]


@encoded("lstmBlockCell")
def _block_cell(
    x: Array,
    c: Array,
    h: Array,
    w: Array,
    wci: Array,
    wcf: Array,
    wco: Array,
    b: Array,
    *,
    peephole: int,
    forget_bias: float,
    limit: float,
) -> list[Array]:
    """The gates run i, g, f, o. It gives i, c, f, o, g, `tanh(c)` and h."""
    return list(
        lstm_block(x, c, h, w, b, (wci, wcf, wco) if peephole else None, limit, forget_bias)
    )


@encoded("lstmBlock")
def _block(
    steps: Array,
    x: Array,
    c: Array,
    h: Array,
    w: Array,
    wci: Array,
    wcf: Array,
    wco: Array,
    b: Array,
    *,
    peephole: int,
    layout: int,
    forget_bias: float,
    limit: float,
) -> list[Array]:
    """`lstmBlockCell` for every step. By layout 0 to 2, time is first, last or second."""
    options: Any = dict(peephole=peephole, forget_bias=forget_bias, limit=limit)

    def cell(state: tuple[Array, Array], x: Array) -> tuple[Any, Any]:
        found = _block_cell(x, *state, w, wci, wcf, wco, b, **options)
        return (found[1], found[6]), found

    time = one_of("layout", layout, 0, 2, 1)
    return [jnp.moveaxis(y, 0, time) for y in unrolled(cell, (c, h), jnp.moveaxis(x, time, 0))[0]]


def _activations(
    codes: Sequence[int], targs: Sequence[float]
) -> tuple[float, tuple[Activation, ...]]:
    """Return the cell's limit and the three activations, each of which takes the targs it needs."""
    numbers = iter(targs)

    def one(code: int) -> Activation:
        a = next(numbers, None) if code in (3, 4, 5, 6, 8) else 0
        b = next(numbers, None) if code in (3, 6) else 0
        if a is None or b is None:
            raise TypeError(f"activation {code} needs its numbers among the targs")
        return one_of(
            "an activation",
            code,
            *(tanh, relu, sigmoid, lambda x: a * x + b, lambda x: leaky_relu(x, a)),
            *(lambda x: as_if("thresholdedrelu", [x], (), [a]), lambda x: a * tanh(b * x)),
            *(lambda x: as_if("hardsigmoid", [x]), lambda x: elu(x, a), soft_sign, softplus),
        )

    return next(numbers, 0), tuple(map(one, codes))


def _flagged(call: Call, first: int, flags: Sequence[bool]) -> list[Any]:
    """Return the inputs, with `None` for each of the optional ones whose flag is off."""
    if len(call.inputs) != first + sum(flags):
        raise TypeError(f"the flags ask for {first + sum(flags)} inputs, got {len(call.inputs)}")
    given = map(jnp.asarray, call.inputs)
    return [next(given) if flag else None for flag in [True] * first + [*flags]]


def _layer_cell(wx: Array, wr: Array, b: Any, wp: Any, limit: float, activations: Any) -> Any:
    def cell(state: tuple[Array, Array], x: Array) -> tuple[Any, Array]:
        z = jnp.split(matmul(x, wx) + matmul(state[1], wr) + (0 if b is None else b), 4, -1)
        found = gates(z, state[0], None if wp is None else wp.reshape(3, -1), limit, 0, activations)
        return (found.c, found.h), found.h

    return cell


@translator.entry("lstmLayerCell")
def _one_step_of_a_layer(call: Call) -> list[Array]:
    """One step of `lstmLayer`, which gives `h` and `c`."""
    has_bias, has_peepholes = call.take("bargs", "has_bias has_peepholes")
    x, wx, wr, b, h, c, wp = _flagged(call, 3, [has_bias, True, True, has_peepholes])
    options = _activations(call.take("iargs", "gate cell out"), call.targs)
    return list(_layer_cell(wx, wr, b, wp, *options)((c, h), x)[0][::-1])


@translator.entry("lstmLayer")
def _layer(call: Call) -> Any:
    layout, direction, *codes = call.take("iargs", "layout direction gate cell out")
    flags = call.take(
        "bargs", "has_bias has_lengths has_h has_c has_peepholes sequence last_h last_c"
    )
    x, wx, wr, b, lengths, h, c, wp = _flagged(call, 3, flags[:5])
    limit, activations = _activations(codes, call.targs)
    time = one_of("layout", layout, 0, 1, 2, 0)

    def one_way(
        x: Array, reverse: bool, wx: Array, wr: Array, b: Any, h: Any, c: Any, wp: Any
    ) -> Any:
        state = tuple(zeros_for(x, len(wr)) if y is None else y for y in (c, h))
        if limit > 0 or wp is not None or activations != USUAL:
            return unrolled(
                _layer_cell(wx, wr, b, wp, limit, activations), state, x, lengths, reverse
            )
        sizes = None if lengths is None else in_dtype(lengths, np.int32)
        ys, state = lstm(x.swapaxes(0, 1), wx, wr, b, state=state, lengths=sizes, reverse=reverse)
        return ys.swapaxes(0, 1), ended(state, lengths)

    x, weights = jnp.moveaxis(x, time, 0), list[Any]((wx, wr, b, h, c, wp))
    if one_of("direction", direction, 1, 1, 2, 2, 2) == 1:
        # Going backward alone, a short sequence lies at the end.
        ys, (c, h) = one_way(x[::-1] if direction else x, False, *weights)
        ys = ys[::-1] if direction else ys
    else:
        ways: Any = [[w if w is None else w[i] for w in weights] for i in (0, 1)]
        both = [one_way(x, bool(i), *own) for i, own in enumerate(ways)]
        ys, (c, h) = jax.tree.map(lambda *pair: jnp.stack(pair), *both)
        ys = (
            ys.sum(0)
            if direction == 2
            else jnp.concatenate(ys, -1)
            if direction == 3
            else ys.swapaxes(0, 1)
        )
    results = [*itertools.compress([jnp.moveaxis(ys, 0, time), h, c], flags[5:])]
    return results[0] if len(results) == 1 else results
