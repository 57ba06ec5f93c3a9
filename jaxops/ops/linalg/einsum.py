"""Sums of products, in Einstein's notation."""

import re
import string
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import computable, upcast
from jaxops.core.types import Arguments, ArrayLike, Precision, Spec
from jaxops.ops.common.floats import contract
from jaxops.ops.common.promotion import promotable

_TERM = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"


def einsum(subscripts: str, *operands: ArrayLike, precision: Precision = None) -> Array:
    """Multiply the operands and sum over the letters that the result lacks, as in NumPy.

    A letter that an operand repeats takes its diagonal, and an axis of length 1 broadcasts.

    Args:
        subscripts: A letter for each axis of each operand, and perhaps of the result, as in
            `"ij,jk->ik"`. `...` stands for any further axes.
        *operands: The arrays.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        An array with the axes that follow `->`. Without those, it has the letters that appear once,
        in alphabetical order.

    Gradient:
        Each operand gets an `einsum` of the cotangent and the other operands.

    Raises:
        ValueError: If the subscripts cannot be read, or do not match the operands.
        TypeError: If `subscripts` is not a string.

    Examples:
        >>> jo.einsum("...ij,j", [[1, 2], [3, 4]], [10, 1])
        Array([12, 34], dtype=int32)
    """
    return einsum_list(operands, subscripts, precision=precision)


@op(
    family="linalg",
    exported=False,
    arrays="operands",
    lists="operands",
    linear="operands[i]",
    tensorflow="Einsum",
    onnx="Einsum",
)
def einsum_list(
    operands: Sequence[ArrayLike], subscripts: str, *, precision: Precision = None
) -> Array:
    """Return the `einsum` of a list of operands. This is the op that `einsum` calls.

    Args:
        operands: A list of arrays.
        subscripts: As in `einsum`.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        An array with the axes that the subscripts name last.

    Gradient:
        Each operand gets an `einsum` of the cotangent and the other operands.

    Raises:
        ValueError: If the subscripts cannot be read, or do not match the operands.
        TypeError: If `subscripts` is not a string.

    Examples:
        >>> jo.get_op("Einsum", "tensorflow")([np.eye(3)], "ii")
        Array(3., dtype=float32)
    """
    y = _contract(subscripts, operands, precision)
    return y.astype(computable(jnp.result_type(*operands)))


@einsum_list.backward
def _einsum_backward(
    g: Array, operands: list[Array], subscripts: str, precision: Precision
) -> list[Array]:
    *terms, result = re.split(",|->", subscripts)

    def gradient(i: int) -> Array:
        others = [result, *terms[:i], *terms[i + 1 :]]
        shared = "".join(letter for letter in dict.fromkeys(terms[i]) if letter in "".join(others))
        factors = [g, *operands[:i], *operands[i + 1 :]]
        y = _contract(f"{','.join(others)}->{shared}", factors, precision)
        return _spread(y, shared, terms[i], operands[i].shape)

    return [gradient(i) for i in range(len(operands))]


@einsum_list.prepare
def _name_every_axis(operands: list[Spec], subscripts: Any) -> Arguments:
    """Spell out the dots and the result, and check the lengths."""
    if not isinstance(subscripts, str):
        raise TypeError(f"subscripts must be a string such as 'ij,jk->ik', got {subscripts!r}")
    if not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", bare := subscripts.replace(" ", "")):
        raise ValueError(f"cannot read {subscripts!r}; it must be like 'ij,...jk->...ik'")
    inputs, arrow, result = bare.partition("->")
    if len(terms := inputs.split(",")) != len(operands):
        raise ValueError(f"{subscripts!r} takes {len(terms)} operands, got {len(operands)}")
    if not arrow:
        result = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))

    spare, dots = [c for c in string.ascii_letters if c not in bare], ""
    for i, (term, x) in enumerate(zip(terms, operands, strict=True)):
        hidden = x.ndim - len(term.replace("...", ""))
        if hidden < 0 or (hidden and "..." not in term) or hidden > len(spare):
            raise ValueError(f"{term!r} does not name the axes of operand {i}, {describe(x)}")
        letters = "".join(spare[:hidden][::-1])
        terms[i], dots = term.replace("...", letters), max(dots, letters, key=len)
    result = result.replace("...", dots)
    if len(set(result)) != len(result) or not set(result) <= set("".join(terms)):
        raise ValueError(f"the result in {subscripts!r} repeats a letter, or has a new one")

    lengths: dict[str, Any] = {}
    for i, (term, x) in enumerate(zip(terms, operands, strict=True)):
        for letter, n in zip(term, x.shape, strict=True):
            if n != x.shape[term.index(letter)] or (n != 1 and lengths.setdefault(letter, n) != n):
                axis = "an axis among the dots" if letter in dots else repr(letter)
                raise ValueError(f"{axis} has two lengths; one is in operand {i}, {describe(x)}")
    return dict(subscripts=f"{','.join(terms)}->{result}")


@einsum_list.requires
def _all_fit(operands: list[Array]) -> Requirement | None:
    return promotable(operands=operands)


def _contract(subscripts: str, factors: Sequence[Array], precision: Precision) -> Array:
    if len(factors) != 2:  # a partial product, or a sum, would be rounded to a half type
        factors = [upcast(x) for x in factors]
    return contract(subscripts, *factors, precision=precision)


def _spread(y: Array, letters: str, term: str, shape: tuple[int, ...]) -> Array:
    """Copy `y`, whose axes are `letters`, along the other axes of `term` and onto its diagonals."""
    y = y.sum([a for a, c in enumerate(letters) if shape[term.index(c)] == 1], keepdims=True)
    y = lax.broadcast_in_dim(y, shape, [term.index(letter) for letter in letters])
    for axis, letter in enumerate(term):
        if (first := term.index(letter)) != axis:
            here, there = (lax.broadcasted_iota(np.int32, shape, each) for each in (axis, first))
            y = jnp.where(here == there, y, 0)
    return y
