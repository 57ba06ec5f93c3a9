"""Blocks of whole rows of logits, which are found once for both the loss and its gradients."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.implementation import ACCELERATORS, Call, Implementation, Thresholds, never
from jaxops.core.precision import is_narrow
from jaxops.core.primitive import with_derivatives_of
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common import rows
from jaxops.ops.common.blocks import even_size, in_blocks, joined
from jaxops.ops.loss.logit_blocks import (
    FEWEST_BLOCKS,
    Batch,
    Gradients,
    Head,
    Logits,
    at_the_labels,
    block_size,
    losses_alone,
    totals_like,
    with_gradients,
)

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_rows=128,  # in a block, each of which reads the whole kernel
    fewest_logits=2**21,  # in a block
    fewest_features=96,  # with fewer, a product costs less than leaving the cache
)


def _saves_a_large_product(call: Call) -> bool:
    return (
        len(call.factors) >= 2 * _SIZES.fewest_rows and call.head.features >= _SIZES.fewest_features
    )


by_rows = Implementation(
    "by_rows",
    "Takes blocks of whole rows, and so finds the logits once for the loss and its gradients.",
    is_faster=_saves_a_large_product,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample(
            "linear_cross_entropy",
            normal(count, 256, std=0.2),
            normal(256, 2003),
            integers(count, below=2003),
            normal(2003),
            ignore_index=0,
        )
        for count in (32, 601)
    ],
)


@with_gradients.implement(by_rows)
def _by_rows(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    # With as many rows as features, the logits are no larger than the kernel's gradient.
    most = max(_SIZES.fewest_rows, _SIZES.fewest_logits // head.classes, head.features)
    size = block_size(len(factors), _SIZES.fewest_rows, most)
    return _in_blocks_of_rows(batch, head, factors, size)


def _in_blocks_of_rows(
    batch: Batch, head: Head, factors: Array, size: int
) -> tuple[Array, Gradients]:
    def add_block(totals: Any, item: tuple[Batch, Array]) -> Any:
        block = Logits(item[0], head, 0, head.classes)
        whole, powers = block.statistics()
        dx, *parts = block.gradients(whole, powers, item[1])
        return jax.tree.map(jnp.add, totals, parts), (whole.losses(head.smoothing), dx)

    blocks = _cut(batch, size), in_blocks(factors, size)
    (dkernel, dbias), found = lax.scan(add_block, totals_like([head.kernel, head.bias]), blocks)
    losses, dx = (joined(y, len(factors)) for y in found)
    return losses, (dx, dkernel, dbias)


def _cut(batch: Batch, size: int) -> Batch:
    return Batch(*map(in_blocks, batch, [size] * 3, (0, 0, True)))


scattered = Implementation(
    "scattered",
    "Writes at the labels in place, where a select would take a pass and a buffer of its own.",
    needs_whole_arrays=False,
    beats_jax=never,
    samples=by_rows.samples[1:],
)
at_the_labels.implement(scattered)(
    lambda x, labels, values: rows.combine("set", x, labels, values, "zero", 1, 1)
)

_LARGE = Thresholds(
    "0.10.2",
    fewest_rows=512,  # in a block, each of which reads the whole kernel
    most_logits=2**28,  # in a block, or half as many beside half types, since they are float32
    logits_to_rewrite=2**27,
)


def _is_worth_a_loop(call: Call) -> bool:
    """Each block also adds to the kernel's gradient, which must be small beside the logits."""
    count = len(call.batch.x)
    is_large = count * call.head.classes >= _LARGE.logits_to_rewrite
    return is_large and count >= 8 * call.head.features


large_blocks = Implementation(
    "large_blocks",
    "Takes a quarter of the rows at a time, or fewer, so that every kernel has much to do.",
    platforms=ACCELERATORS,
    is_faster=lambda call: len(call.batch.x) >= 2 * _LARGE.fewest_rows,
    thresholds=_LARGE,
    beats_jax=_is_worth_a_loop,
    samples=[
        Sample(
            "linear_cross_entropy",
            *(normal(count, 32), normal(32, 503), integers(count, below=503)),
            reduction=reduction,
        )
        for count, reduction in [(32, "mean"), (1201, "mean"), (1201, "none")]
    ],
)


def _large_size(batch: Batch, head: Head) -> int:
    shrunk = 2 if is_narrow(head.kernel.dtype) else 1
    most = min(len(batch.x) // FEWEST_BLOCKS, _LARGE.most_logits // head.classes) // shrunk
    return even_size(len(batch.x), max(_LARGE.fewest_rows, most))


@with_gradients.implement(large_blocks)
def _by_many_rows(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    """Autodiff must not see the loop, or it would hoist constants as large as the logits."""
    loop = functools.partial(_in_blocks_of_rows, size=_large_size(batch, head))
    return with_derivatives_of("linear_cross_entropy", loop, loop, batch, head, factors)


@losses_alone.implement(large_blocks)
def _losses_by_many_rows(batch: Batch, head: Head) -> Array:
    def of_a_block(block: Batch) -> Array:
        return Logits(block, head, 0, head.classes).statistics()[0].losses(head.smoothing)

    return joined(lax.map(of_a_block, _cut(batch, _large_size(batch, head))), len(batch.x))
