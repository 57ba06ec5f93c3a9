"""Batches of sequences that are padded to one length."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.attributes import count, countable, one_axis
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import concrete, in_range


@op(
    family="index",
    indices="lengths",
    linear="x",
    overflows=False,
    nd4j="reverse_sequence",
    tensorflow="ReverseSequence",
    onnx="ReverseSequence",
)
def reverse_sequence(
    x: ArrayLike, lengths: ArrayLike, *, seq_axis: Axis = 1, batch_axis: Axis = 0
) -> Array:
    """Reverse the first `lengths[b]` steps of each sequence, leaving the padding where it is.

    Args:
        x: A batch of padded sequences, with at least two axes.
        lengths: `[batch]` integers, each from 0 to the length of `seq_axis`.
        seq_axis: The axis of the steps.
        batch_axis: The axis of the sequences.

    Returns:
        An array like `x`.

    Gradient:
        The cotangent is reversed in the same way.

    Raises:
        ValueError: If a length is out of range, or the axes do not suit the shapes. Under `jit`,
            that sequence's floats are NaN instead.
        TypeError: If `lengths` does not hold integers.

    Examples:
        >>> jo.reverse_sequence([[1, 2, 3, 8, 9]], [3])
        Array([[3, 2, 1, 8, 9]], dtype=int32)
    """
    return _reverse_prefixes(x, lengths, seq_axis, batch_axis)


@reverse_sequence.backward
def _reverse_sequence_backward(g: Array, lengths: Array, seq_axis: int, batch_axis: int) -> Array:
    return _reverse_prefixes(g, lengths, seq_axis, batch_axis)


@reverse_sequence.prepare
def _find_the_axes(x: Spec, lengths: Spec, seq_axis: int, batch_axis: int) -> Arguments:
    seq_axis = one_axis(seq_axis, x.ndim, "seq_axis")
    batch_axis = one_axis(batch_axis, x.ndim, "batch_axis")
    if seq_axis == batch_axis:
        raise ValueError(f"seq_axis and batch_axis are both {seq_axis}")
    if lengths.shape != (x.shape[batch_axis],):
        raise ValueError(
            f"lengths is {describe(lengths)}, but {describe(x)} holds {x.shape[batch_axis]}"
            f" sequences along axis {batch_axis}"
        )
    return dict(seq_axis=seq_axis, batch_axis=batch_axis)


@reverse_sequence.requires
def _lengths_fit(x: Array, lengths: Array, seq_axis: int, batch_axis: int) -> Requirement | None:
    def each_fits(lengths: Array) -> Array:
        return _along(rows.inside(lengths, x.shape[seq_axis] + 1), batch_axis, x.ndim)

    requirement = in_range("lengths", lengths, x.shape[seq_axis] + 1)
    return requirement and requirement._replace(holds=each_fits)


@reverse_sequence.examples
def _full_sequences(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.full(shape[0], shape[1], np.int32)


def _reverse_prefixes(x: Array, lengths: Array, seq_axis: Any, batch_axis: Any) -> Array:
    rank, n = max(seq_axis, batch_axis) + 1, x.shape[seq_axis]
    step = _along(lax.iota(np.int32, n), seq_axis, rank)
    length = _along(rows.positions(lengths, n), batch_axis, rank)
    return rows.take_along(x, jnp.where(step < length, length - 1 - step, step), seq_axis)


def _along(vector: Array, axis: int, rank: int) -> Array:
    return jnp.expand_dims(vector, [other for other in range(rank) if other != axis])


@op(family="index", indices="lengths", overflows=False, nd4j="sequence_mask")
def sequence_mask(
    lengths: ArrayLike, width: Axis | None = None, *, dtype: DTypeLike = bool
) -> Array:
    """Return a mask that is true for the first `lengths[...]` places of a new last axis.

    Args:
        lengths: Integers of any shape, each from 0 to `width`.
        width: The length of the new axis; by default the longest length. It is needed under `jit`.
        dtype: The dtype of the result.

    Returns:
        `[*lengths.shape, width]`.

    Gradient:
        None. The lengths are integers.

    Raises:
        ValueError: If a length is out of range. Under `jit`, a bad traced value makes a float
            result NaN instead.
        TypeError: If `lengths` does not hold integers, or is traced while `width` is missing.

    Examples:
        >>> jo.sequence_mask([1, 2], 3)
        Array([[ True, False, False],
               [ True,  True, False]], dtype=bool)
    """
    places = lax.broadcasted_iota(
        np.int32, countable(*lengths.shape, count("width", width)), lengths.ndim
    )
    return (places < rows.positions(lengths, 0)[..., None]).astype(dtype)


@sequence_mask.measure
def _longest_length(lengths: Any, width: int | None) -> Arguments:
    return dict(width=concrete("lengths", lengths, "width").max(initial=0)) if width is None else {}


@sequence_mask.requires
def _lengths_fit_the_width(lengths: Array, width: int) -> Requirement | None:
    return in_range("lengths", lengths, count("width", width) + 1)


@sequence_mask.examples
def _lengths_of_one(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray]:
    return (np.ones(shape, dtype if dtype.kind in "iu" else np.int32),)
