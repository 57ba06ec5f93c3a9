"""A dense layer, its cross-entropy, and any masks, weights and sums that make a scalar of that.

Those last steps are linear in the losses, so their gradient is the weight of each label.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.precision import is_narrow
from jaxops.ops.loss.linear_cross_entropy import sum_and_terms
from jaxops.rewriting.calls import calls
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.families.loss.spellings import Spelling, cross_entropy, dense
from jaxops.rewriting.interpreter import Instruction, as_function, inputs_of
from jaxops.rewriting.labelled import Expression, LabelledArray
from jaxops.rewriting.match import (
    OWN_PRECISION,
    Candidate,
    MatchResult,
    Rewrite,
    has_its_own_precision,
)
from jaxops.rewriting.patterns import Match, Pattern
from jaxops.rewriting.table import rewrites

MOST_STEPS = 10  # between the losses and the scalar, which keeps the walk linear
# The operands that each primitive is linear in, give or take a term.
LINEAR = {
    **dict.fromkeys(["broadcast_in_dim", "reshape", "slice", "squeeze", "transpose"], (0,)),
    **dict.fromkeys(["convert_element_type", "div", "neg", "reduce_sum"], (0,)),
    **dict.fromkeys(["add", "dot_general", "mul", "sub"], (0, 1)),
    "select_n": (1, 2),
}


@rewrites("reduce_sum")
def _head_and_loss(candidate: Candidate, **_: Any) -> MatchResult:
    if candidate.result.size != 1 or not (found := _losses_behind(candidate, [])):
        return None
    loss, reducing = found
    logits = Expression.of(loss["logits"], held := list[Atom]())
    if len(loss.axes["class"]) != 1 or not isinstance(logits.op, int):
        return None
    axis = logits.labels.index(*loss.axes["class"])
    if not (behind := _layer_behind(candidate, held[0], axis)):
        return "it is a cross-entropy, but not of a dense layer's logits"
    layer, on_rows = behind
    if any(has_its_own_precision(each.node.equation) for each in layer.steps("dot_general")):
        return OWN_PRECISION
    if layer.options["ending"] == "capped" and layer.number("cap") <= 0:
        return "its cap is not above 0"
    if loss["labels"].node.dtype.kind not in "iu" or not _sums_the_classes(loss, reducing):
        return None
    return _rewrite(layer, on_rows, loss, logits, reducing)


def _first(pattern: Pattern, candidate: Candidate, equation: Equation) -> Match | None:
    return next(pattern.matches(candidate._replace(equation=equation)), None)


def _losses_behind(at: Candidate, later: list[Equation]) -> tuple[Match, list[Equation]] | None:
    """Return a cross-entropy, and the linear steps from it, whose results nothing else reads."""
    equation = at.equation
    if not jnp.issubdtype(at.result.dtype, jnp.floating) or len(later) > MOST_STEPS:
        return None
    if later and (match := _first(cross_entropy, at, equation)):
        return match, later
    name = "select_n" if calls(equation, "_where", 3) else equation.primitive.name
    for operand in (equation.invars[i] for i in LINEAR.get(name, ())):
        earlier = at.def_use.private_producer(operand)
        if not earlier or sum(each is operand for each in equation.invars) > 1:
            continue
        if found := _losses_behind(at._replace(equation=earlier), [equation, *later]):
            return found
    return None


def _sums_the_classes(loss: Match, reducing: Sequence[Equation]) -> bool:
    """Terms that are spread over the classes must be summed before anything tells those apart."""
    (classes,), labels = loss.axes["class"], loss.result.labels
    step = next(each for each in reducing if each.primitive.name != "neg")
    is_summed = step.primitive.name == "reduce_sum"
    return classes not in labels or (is_summed and labels.index(classes) in step.params["axes"])


def _layer_behind(at: Candidate, logits: Atom, axis: int) -> tuple[Match, list[Equation]] | None:
    """Return the dense layer, and the steps after it that only pick, merge or widen its rows."""
    on_rows = list[Equation]()
    while (equation := at.def_use.producer(logits)) and len(on_rows) <= MOST_STEPS:
        if layer := _first(dense, at, equation):
            own = layer.result.labels[-1 if on_rows else axis]
            return (layer, on_rows) if layer.axes["class"] == (own,) else None
        name, result = equation.primitive.name, logits.aval
        if name not in ("convert_element_type", "reshape", "slice") or equation.params.get(
            "dimensions"
        ):
            return None
        logits, given = equation.invars[0], equation.invars[0].aval
        is_widened = jnp.promote_types(given.dtype, result.dtype) == result.dtype
        if given.shape[-1:] != result.shape[-1:] or not is_widened:
            return None
        if not on_rows and axis != result.ndim - 1:
            return None
        on_rows.insert(0, equation)
    return None


def _rewrite(
    layer: Match, on_rows: list[Equation], loss: Match, logits: Expression, reducing: list[Equation]
) -> Rewrite:
    atoms, steps = list[Atom](), [*map(Instruction.of, reducing)]
    names = ["x", "kernel", *["bias"] * layer.options["has_a_bias"]]
    given = {name: Expression.of(layer[name], atoms) for name in names}
    labels_of = Expression.of(loss["labels"], atoms)
    terms = loss.candidate.equation.outvars[0]
    others = [var for var in inputs_of(steps) if var is not terms]
    reduced = as_function(steps, [terms, *others], reducing[-1].outvars, scoped=False)

    features, classes, ending = layer.axes["feature"], layer.axes["class"], layer.options["ending"]
    leading = [(each,) if each else () for each in layer.result.labels if each not in classes]
    rows = tuple(each for each in logits.labels if each not in loss.axes["class"])
    softcap = layer.number("cap") if ending == "capped" else None
    scale = 1 if ending == "none" else layer.number("scale") * (softcap or 1)
    spelling, layout, dtype = loss.options["spelling"], loss.result.labels, terms.aval.dtype

    def by_op(*arrays: Array) -> Array:
        x = _with_the_rows_of(on_rows, given["x"](arrays).grouped(*leading, features))
        kernel = given["kernel"](arrays).grouped(features, classes).astype(dtype)
        bias = (
            given["bias"](arrays).grouped(classes).astype(dtype) * scale
            if "bias" in given
            else None
        )

        def total_of(losses: Array) -> Array:
            laid_out = LabelledArray(spelling.sign * losses, rows).like(layout)
            return reduced(laid_out, *arrays[len(atoms) :])[0]

        labels = labels_of(arrays).like(rows)
        return _like_jax(x.astype(dtype) * scale, kernel, bias, labels, softcap, spelling, total_of)

    inner = [*layer.inner_equations, *on_rows, *loss.inner_equations]
    is_half = is_narrow(layer.result.node.dtype)  # then the op's logits are twice as large
    return Rewrite("linear_cross_entropy", by_op, [*atoms, *others], inner, on_a_gpu=not is_half)


def _with_the_rows_of(steps: list[Equation], x: Array) -> Array:
    """Do to the layer's input what the steps did to its logits."""
    for step in steps:
        if step.primitive.name == "slice":
            start, limit, strides = map(
                step.params.get, ("start_indices", "limit_indices", "strides")
            )
            x = lax.slice(x, start, [*limit[:-1], x.shape[-1]], strides and [*strides[:-1], 1])
        x = x.reshape(*step.outvars[0].aval.shape[:-1], x.shape[-1])
    return x


def _like_jax(
    x: Array,
    kernel: Array,
    bias: Array | None,
    labels: Array,
    softcap: float | None,
    spelling: Spelling,
    total_of: Any,
) -> Array:
    """A weight of 0 hid no NaN, and a label out of range had no gradient.

    Its loss was NaN by `take_along_axis`, 0 by `one_hot`, and the nearest class's by an index.
    """
    count, zeros = kernel.shape[1], jnp.zeros(labels.shape, x.dtype)
    labels = labels.astype("int32") if labels.dtype.itemsize < 4 else labels
    if spelling.picks_by == "take_along_axis":
        labels = jnp.where(labels < 0, labels + count, labels)
    is_a_class = (labels >= 0) & (labels < count)
    constant, pullback = jax.vjp(total_of, zeros)
    (weights,), nearest = pullback(jnp.ones_like(constant)), labels.clip(0, count - 1)
    total, losses = sum_and_terms(
        x, kernel, nearest, bias, jnp.where(is_a_class, weights, 0), softcap
    )
    if spelling.picks_by == "index":
        total += jnp.where(is_a_class, 0, weights * losses).sum()
    elif spelling.picks_by == "one_hot":  # whose zeros turn a logit of -inf to NaN
        spoilers = [
            0 * lax.stop_gradient(each).sum() for each in (kernel, bias) if each is not None
        ]
        losses = losses * is_a_class + sum(spoilers)
    else:
        losses = jnp.where(is_a_class, losses, jnp.nan)
    as_written = lax.stop_gradient(total_of(losses))
    return total + constant + jnp.where(jnp.isfinite(as_written), 0, as_written)
