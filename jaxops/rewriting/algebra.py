"""The identities that a normal form applies to logic and arithmetic."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxops.rewriting.terms import Node, Term, number

# Makes the equation's own term, from an op and its operands.
Step: TypeAlias = Callable[..., Term]

MOST_FACTORS = 8  # which keeps the time linear in the length of a chain
POWERS = dict(square=2.0, sqrt=0.5, rsqrt=-0.5)
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")},
    "div": operator.truediv,
    "convert_element_type": operator.pos,
}


def logic(name: str, terms: list[Term], dtype: Any, step: Step) -> Term | None:
    if name == "select_n" and len(terms) == 3 and terms[0].node.dtype == bool:
        condition, (no, yes) = _truth(terms[0]), terms[1:]
        if not _is_the_fill(yes.node, no.node):
            return step("where", condition, yes, no)
        opposite = condition.operands[0] if condition.node.op == "not" else _negated(condition)
        return step("where", opposite, no, yes)
    if dtype != np.bool_:
        return None
    if name in ("and", "not") or (name == "eq" and terms[1].node.value == 0):
        return step("and", *map(_truth, terms)) if name == "and" else step("not", _truth(terms[0]))
    return None


def _is_the_fill(node: Node, other: Node) -> bool:
    """Of two choices, the fill is the number, or the lower of two."""
    if node.value is None or other.op != "number":
        return node.value is not None
    return other.value is not None and node.value < other.value


def _negated(term: Term) -> Term:
    node = Node("not", term.node.shape, np.dtype(bool), [Term.of(term.node)])
    return Term(node, term.axes)


def _truth(term: Term) -> Term:
    """Go back through the steps that keep an array nonzero just where it is."""
    node = term.node
    if node.op == "convert_element_type" and bool in (node.dtype, node.operands[0].node.dtype):
        return _truth(term.operands[0])
    if node.op == "ne" and node.operands[1].node.value == 0:
        return _truth(term.operands[0])
    return term


def arithmetic(name: str, params: Any, terms: list[Term], dtype: Any, step: Step) -> Term | None:
    values = [term.node.value for term in terms]
    exponent = params["y"] if name == "integer_pow" else POWERS.get(name)
    if name in ARITHMETIC and None not in values:
        with np.errstate(all="ignore"):
            return number(ARITHMETIC[name](*np.array(values, float)), dtype)
    if name == "mul" and terms[0] == terms[1]:
        exponent = 2
    if exponent is not None:
        is_known = values[0] is not None
        return (
            _power(terms[0], exponent)
            if is_known
            else step("pow", terms[0], number(exponent, dtype))
        )
    if name == "max" and values[0] == -math.inf:
        return terms[1]
    if name not in ("mul", "div") or any(term.node.dtype != dtype for term in terms):
        return None
    return _product(terms[0], terms[1] if name == "mul" else _reciprocal(terms[1]), step)


def _power(base: Term, exponent: float) -> Term:
    node, power = base.node, number(exponent, base.node.dtype)
    if node.value is None:
        return Term(Node("pow", node.shape, node.dtype, [Term.of(node), power]), base.axes)
    with np.errstate(all="ignore"):
        return number(np.float64(node.value) ** exponent, node.dtype)


def _reciprocal(term: Term) -> Term:
    if term.node.op == "pow" and (exponent := term.node.operands[1].node.value):
        return _power(term.operands[0], -exponent)
    return _power(term, -1)


def _product(left: Term, right: Term, step: Step) -> Term:
    """A product that is read elsewhere stays one factor, so that a pattern can meet it twice."""
    factors, info = list[Term](), jnp.finfo(left.node.dtype)
    for term in left, right:
        factors += term.operands if term.node.op == "mul" and not term.node.is_shared else [term]
    numbers = [each.node.value for each in factors if each.node.value is not None]
    scale = math.prod(numbers)
    if len(factors) > MOST_FACTORS or not float(info.tiny) <= abs(scale) <= float(info.max):
        return step("product")  # which no pattern has
    arrays = [each for each in factors if each.node.value is None]
    return step("mul", *arrays, *[number(scale, left.node.dtype)] * bool(numbers))
