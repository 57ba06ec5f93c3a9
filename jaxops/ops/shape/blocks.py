"""Moving blocks of pixels into the channels or the batch, and back."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from jax import Array

from jaxops.core.attributes import integers, option, pairs
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import ArrayLike, Axis, Ints
from jaxops.ops.common.pad_and_crop import cropped, padded


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j="space_to_depth",
    tensorflow="SpaceToDepth",
    onnx="SpaceToDepth",
)
def space_to_depth(
    x: ArrayLike,
    block: Axis,
    *,
    layout: Literal["NHWC", "NCHW"] = "NHWC",
    order: Literal["DCR", "CRD"] = "DCR",
) -> Array:
    """Move each `block` x `block` square of pixels into the channels.

    Args:
        x: `[batch, height, width, channels]`.
        block: The side of each square.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second.
        order: With `"DCR"`, as in TensorFlow, a pixel's channels lie together in the deeper array.
            With `"CRD"`, as in PyTorch, a channel's pixels do.

    Returns:
        `[batch, height / block, width / block, channels * block**2]`, in the layout of `x`.

    Gradient:
        The `depth_to_space` of the cotangent.

    Raises:
        ValueError: If `x` does not have four axes, or `block` does not divide its height and width.

    Examples:
        >>> jo.space_to_depth(jnp.zeros((1, 4, 6, 3)), 2).shape
        (1, 2, 3, 12)
    """
    return _to_depth(x, block, layout, order)


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j="depth_to_space",
    tensorflow="DepthToSpace",
    onnx="DepthToSpace",
)
def depth_to_space(
    x: ArrayLike,
    block: Axis,
    *,
    layout: Literal["NHWC", "NCHW"] = "NHWC",
    order: Literal["DCR", "CRD"] = "DCR",
) -> Array:
    """Spread the channels over squares of pixels, which undoes `space_to_depth`.

    Args:
        x: `[batch, height, width, channels]`.
        block: The side of each square.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second.
        order: With `"DCR"`, as in TensorFlow, a pixel's channels lie together in the deeper array.
            With `"CRD"`, as in PyTorch, a channel's pixels do.

    Returns:
        `[batch, height * block, width * block, channels / block**2]`, in the layout of `x`.

    Gradient:
        The `space_to_depth` of the cotangent.

    Raises:
        ValueError: If `x` does not have four axes, or `block**2` does not divide its channels.

    Examples:
        >>> jo.depth_to_space(jnp.zeros((1, 2, 3, 12)), 2).shape
        (1, 4, 6, 3)
    """
    return _from_depth(x, block, layout, order)


@space_to_depth.backward
def _space_to_depth_backward(g: Array, block: int, layout: str, order: str) -> Array:
    return _from_depth(g, block, layout, order)


@depth_to_space.backward
def _depth_to_space_backward(g: Array, block: int, layout: str, order: str) -> Array:
    return _to_depth(g, block, layout, order)


def _to_depth(x: Array, block: Any, layout: str, order: str) -> Array:
    spread, deep = _patterns(x, block, layout, order)
    return _regroup(x, spread, deep, block, layout)


def _from_depth(x: Array, block: Any, layout: str, order: str) -> Array:
    spread, deep = _patterns(x, block, layout, order)
    return _regroup(x, deep, spread, block, layout)


def _patterns(x: Array, block: Any, layout: str, order: str) -> tuple[list[str], list[str]]:
    """Spell each axis as its factors: `i` and `j` are the row and the column within a block."""
    option("layout", layout, "NHWC", "NCHW")
    if x.ndim != 4 or type(block) is not int or block < 1:
        raise ValueError(
            f"takes an {layout} array and a block of at least 1, got {describe(x)}, {block}"
        )
    channels = "ijC" if option("order", order, "DCR", "CRD") == "DCR" else "Cij"
    spread, deep = dict(H="Hi", W="Wj"), dict(C=channels)
    return [spread.get(a, a) for a in layout], [deep.get(a, a) for a in layout]


def _regroup(x: Array, before: list[str], after: list[str], block: int, layout: str) -> Array:
    sizes = dict(i=block, j=block)
    for letter, factors, n in zip(layout, before, x.shape, strict=True):
        sizes[letter], rest = divmod(n, divisor := block ** (len(factors) - 1))
        if rest:
            raise ValueError(
                f"{letter} is {n} in {layout} {describe(x)}, not a multiple of {divisor}"
            )
    old, new = "".join(before), "".join(after)
    x = x.reshape([sizes[letter] for letter in old]).transpose(
        [old.index(letter) for letter in new]
    )
    return x.reshape([math.prod(sizes[letter] for letter in factors) for factors in after])


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("space_to_batch_nd", "space_to_batch"),
    tensorflow=("SpaceToBatchND", "SpaceToBatch"),
)
def space_to_batch(x: ArrayLike, block: Ints, widths: Ints | Sequence[Ints] = 0) -> Array:
    """Pad the spatial axes with zeros, and deal each block's elements into the batch.

    Args:
        x: `[batch, *spatial, ...]`.
        block: A size for each spatial axis. One integer means a square on two axes.
        widths: The padding of the spatial axes, as in `pad`.

    Returns:
        `[batch * prod(block), *(padded / block), ...]`.

    Gradient:
        The `batch_to_space` of the cotangent.

    Raises:
        ValueError: If `x` has too few axes, or the padded sizes are not multiples of the block.

    Examples:
        >>> jo.space_to_batch(jnp.zeros((1, 4, 5, 3)), 2, [(0, 0), (0, 1)]).shape
        (4, 2, 3, 3)
    """
    return _to_batch(x, *_blocks(x, block, "widths", widths))


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("batch_to_space_nd", "batch_to_space"),
    tensorflow=("BatchToSpaceND", "BatchToSpace"),
)
def batch_to_space(x: ArrayLike, block: Ints, crops: Ints | Sequence[Ints] = 0) -> Array:
    """Interleave the batch into blocks and then crop, which undoes `space_to_batch`.

    Args:
        x: `[batch, *spatial, ...]`.
        block: A size for each spatial axis. One integer means a square on two axes.
        crops: How much to cut from the spatial axes, given like the widths of `pad`.

    Returns:
        `[batch / prod(block), *(spatial * block - crops), ...]`.

    Gradient:
        The `space_to_batch` of the cotangent.

    Raises:
        ValueError: If the batch is not a multiple of the block's size, or the crops are too large.

    Examples:
        >>> jo.batch_to_space(jnp.zeros((4, 2, 3, 3)), 2, [(0, 0), (0, 1)]).shape
        (1, 4, 5, 3)
    """
    return _from_batch(x, *_blocks(x, block, "crops", crops))


@space_to_batch.backward
def _space_to_batch_backward(g: Array, block: Any, widths: Any) -> Array:
    return _from_batch(g, *_blocks(g, block, "widths", widths))


@batch_to_space.backward
def _batch_to_space_backward(g: Array, block: Any, crops: Any) -> Array:
    return _to_batch(g, *_blocks(g, block, "crops", crops))


def _blocks(x: Array, block: Any, name: str, margins: Any) -> tuple[tuple[int, ...], Any]:
    block = integers("block", block if type(block) is tuple else (block, block), least=1)
    if x.ndim <= len(block):
        raise ValueError(f"{describe(x)} lacks a batch axis and {len(block)} more for the block")
    return block, pairs(name, margins, len(block))


def _to_batch(x: Array, block: tuple[int, ...], widths: Any) -> Array:
    k, x = len(block), padded(x, _on_every_axis(widths, x))
    batch, space, rest = x.shape[0], x.shape[1 : k + 1], x.shape[k + 1 :]
    if any(n % size for n, size in zip(space, block, strict=True)):
        raise ValueError(
            f"the padded sizes {list(space)} are not multiples of the block {list(block)}"
        )
    grid = [n // size for n, size in zip(space, block, strict=True)]
    x = x.reshape(batch, *(n for pair in zip(grid, block, strict=True) for n in pair), *rest)
    return x.transpose(_block_axes_first(k, x.ndim)).reshape(math.prod(block) * batch, *grid, *rest)


def _from_batch(x: Array, block: tuple[int, ...], crops: Any) -> Array:
    k, (batch, left) = len(block), divmod(x.shape[0], math.prod(block))
    grid, rest = x.shape[1 : k + 1], x.shape[k + 1 :]
    space = [n * size for n, size in zip(grid, block, strict=True)]
    if left:
        raise ValueError(
            f"the batch, {x.shape[0]}, is not a multiple of the block's {math.prod(block)}"
        )
    if any(sum(pair) > n for pair, n in zip(crops, space, strict=True)):
        raise ValueError(f"crops {list(crops)} take more than the sizes {space}")
    x = x.reshape(*block, batch, *grid, *rest)
    x = x.transpose(np.argsort(_block_axes_first(k, x.ndim)).tolist())
    x = x.reshape(batch, *space, *rest)
    return cropped(x, _on_every_axis(crops, x))


def _block_axes_first(k: int, rank: int) -> list[int]:
    return [*range(2, 2 * k + 1, 2), 0, *range(1, 2 * k, 2), *range(2 * k + 1, rank)]


def _on_every_axis(margins: Any, x: Array) -> list[tuple[int, int]]:
    """The margins are for the axes that follow the batch."""
    return [(0, 0), *margins] + [(0, 0)] * (x.ndim - len(margins) - 1)
