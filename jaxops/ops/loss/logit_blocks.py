"""The losses of a dense layer's logits, and their gradients, a block of logits at a time.

The plain way takes blocks of classes, which suits rows that are sharded or symbolic. It finds each
block twice, since a gradient needs the total over all of them.
"""

import dataclasses
import functools
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import ACCELERATORS, Call, Implementation, Thresholds, never
from jaxops.core.precision import is_narrow, upcast
from jaxops.core.primitive import with_derivatives_of
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common import rows
from jaxops.ops.common.blocks import even_size, in_blocks, joined, part, with_part_added
from jaxops.ops.common.half_products import product, upcast_on_a_cpu
from jaxops.ops.nn.softcap import capped, through_the_cap

NARROWEST, WIDEST = 128, 1024  # classes in a block, unless the features are more
FEWEST_BLOCKS = 4

Gradients: TypeAlias = tuple[Array, Array, Array | None]  # of `x`, the kernel and the bias
_STATIC = dict(static=True)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Head:
    """With `is_transposed`, the kernel and its gradient are `[classes, features]`."""

    kernel: Array
    bias: Array | None
    is_transposed: bool = dataclasses.field(metadata=_STATIC)
    smoothing: float = dataclasses.field(metadata=_STATIC)
    softcap: float | None = dataclasses.field(metadata=_STATIC)

    @property
    def axis(self) -> int:
        """That of the classes."""
        return 0 if self.is_transposed else 1

    @property
    def classes(self) -> Any:
        return self.kernel.shape[self.axis]

    @property
    def features(self) -> Any:
        return self.kernel.shape[1 - self.axis]


class Batch(NamedTuple):
    """Each leads with the rows. A hidden row has a factor of 0, and spreads no NaN."""

    x: Array
    labels: Array
    is_hidden: Array


class _Statistics(NamedTuple):
    """Of each row of logits. `rest` sums `exp(logit - top)` over all classes but the label."""

    top: Array
    rest: Array
    chosen: Array
    mean: Array

    def losses(self, smoothing: float) -> Array:
        """Leaving out the label keeps the digits of a loss near 0."""
        log_total = jnp.log1p(self.rest + jnp.expm1(self.chosen - self.top))
        losses = log_total + (self.top - self.chosen)
        if not smoothing:
            return losses
        return (1 - smoothing) * losses + smoothing * (log_total + (self.top - self.mean))


class _Logits:
    """Those of `size` classes from `first`. A last block is moved back, and hides its old part."""

    def __init__(self, batch: Batch, head: Head, first: Any, size: Any) -> None:
        self.batch, self.head, self.start = batch, head, jnp.minimum(first, head.classes - size)
        self.kernel = part(head.kernel, self.start, size, head.axis)
        logits = product(batch.x, self.kernel.T if head.is_transposed else self.kernel)
        if head.bias is not None:
            logits += part(head.bias, self.start, size)
        self.products, self.logits = logits, capped(logits, head.softcap)
        places = lax.iota(np.int32, size)
        self.is_new = places >= first - self.start
        self.label = jnp.where(batch.labels >= first, batch.labels - self.start, -1)
        self.is_label = places == self.label[:, None]

    def statistics(self) -> tuple[_Statistics, Array]:
        """Return them, and the `powers` that they sum."""
        top = lax.stop_gradient(self.logits).max(1, initial=jnp.finfo(self.logits.dtype).min)
        powers, chosen = self.powers(top), rows.take(self.logits, self.label, "zero", 1, 1)
        mean = jnp.where(self.is_new, self.logits / self.head.classes, 0).sum(1)
        return _Statistics(top, powers.sum(1), chosen, mean), powers

    def gradients(self, whole: _Statistics, powers: Array, factors: Array) -> Gradients:
        """Each row's factor goes on the small arrays, which spares a pass over the logits."""
        head, total = self.head, whole.rest + jnp.exp(whole.chosen - whole.top)
        is_moot = self.batch.is_hidden & ~jnp.isfinite(whole.losses(head.smoothing))
        total, rest = jnp.where(is_moot, 1, total), jnp.where(is_moot, 0, whole.rest)
        # The label's probability less 1 is minus the sum of the others, which has more digits.
        slopes = _at_the_labels(powers, self.label, -rest)
        if head.smoothing:
            spread = (
                self.is_label.astype(total.dtype) - self.is_new.astype(total.dtype) / head.classes
            )
            slopes += head.smoothing * total[:, None] * spread
        slopes = through_the_cap(slopes, self._unless_hidden(self.products), head.softcap)
        shares = jnp.where(is_moot, 0, 1 / total)
        if is_narrow(self.kernel.dtype):  # which might hold neither a total nor its reciprocal
            slopes = (slopes * shares[:, None]).astype(self.kernel.dtype)
        else:
            factors *= shares
        x = factors[:, None] * self._unless_hidden(self.batch.x)
        # The barrier keeps the transpose out of the product, which is slower with it.
        dkernel = (
            product(slopes.T, x)
            if head.is_transposed
            else product(lax.optimization_barrier(x.T), slopes)
        )
        dx = factors[:, None] * product(
            slopes, self.kernel if head.is_transposed else self.kernel.T
        )
        return dx, dkernel, None if head.bias is None else product(factors, slopes)

    def powers(self, top: Array) -> Array:
        """Return `exp(logits - top)`, with 0 at the labels."""
        scores = self.logits - top[:, None]
        is_moot = self.batch.is_hidden[:, None] & ~(scores < 1)  # a maximum may be wrong past a NaN
        powers = jnp.exp(jnp.where(self.is_new & ~is_moot, scores, -jnp.inf))
        return _at_the_labels(powers, self.label, jnp.zeros_like(top))

    def _unless_hidden(self, x: Array) -> Array:
        return jnp.where(self.batch.is_hidden[:, None] & ~jnp.isfinite(x), 0, x)


@dispatched("linear_cross_entropy")
def _at_the_labels(x: Array, labels: Array, values: Array) -> Array:
    return jnp.where(lax.iota(np.int32, x.shape[1]) == labels[:, None], values[:, None], x)


@upcast_on_a_cpu
def losses_of(batch: Batch, head: Head) -> Array:
    return _losses(batch, head)


@upcast_on_a_cpu
def losses_and_gradients(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    """Return the losses, and the gradients of `factors @ losses`."""
    return _with_gradients(batch, head, factors)


@dispatched("linear_cross_entropy")
def _losses(batch: Batch, head: Head) -> Array:
    return _statistics(batch, head).losses(head.smoothing)


@dispatched("linear_cross_entropy")
def _with_gradients(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    whole, (firsts, size) = _statistics(batch, head), _blocks_of_classes(head)

    def add_block(totals: Any, first: Array) -> Any:
        block = _Logits(batch, head, first, size)
        dx, dkernel, dbias = block.gradients(whole, block.powers(whole.top), factors)
        dkernel = with_part_added(totals[1], dkernel, block.start, head.axis)
        dbias = None if dbias is None else with_part_added(totals[2], dbias, block.start)
        return (totals[0] + dx, dkernel, dbias), None

    zeros = _zeros_like((batch.x, head.kernel, head.bias))
    return whole.losses(head.smoothing), lax.scan(add_block, zeros, firsts)[0]


def _zeros_like(arrays: Any) -> Any:
    return jax.tree.map(lambda x: jnp.zeros_like(upcast(x)), arrays)


def _statistics(batch: Batch, head: Head) -> _Statistics:
    firsts, size = _blocks_of_classes(head)
    parts = lax.map(lambda first: _Logits(batch, head, first, size).statistics()[0], firsts)
    top = parts.top.max(0)
    rest = (parts.rest * jnp.exp(parts.top - top)).sum(0)
    return _Statistics(top, rest, parts.chosen.sum(0), parts.mean.sum(0))


def _blocks_of_classes(head: Head) -> tuple[Array, Any]:
    """Return the first class of each block, and their size."""
    if not all(type(n) is int for n in head.kernel.shape):
        return jnp.zeros(1, np.int32), head.classes
    size = _block_size(head.classes, NARROWEST, max(WIDEST, head.features))
    return jnp.arange(0, head.classes, size, np.int32), size


def _block_size(length: int, least: int, most: int) -> int:
    return even_size(length, min(max(length // FEWEST_BLOCKS, least), most))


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


@_with_gradients.implement(by_rows)
def _by_rows(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    # With as many rows as features, the logits are no larger than the kernel's gradient.
    most = max(_SIZES.fewest_rows, _SIZES.fewest_logits // head.classes, head.features)
    return _in_blocks_of_rows(
        batch, head, factors, _block_size(len(factors), _SIZES.fewest_rows, most)
    )


def _in_blocks_of_rows(
    batch: Batch, head: Head, factors: Array, size: int
) -> tuple[Array, Gradients]:
    def add_block(totals: Any, item: tuple[Batch, Array]) -> Any:
        block = _Logits(item[0], head, 0, head.classes)
        whole, powers = block.statistics()
        dx, *parts = block.gradients(whole, powers, item[1])
        return jax.tree.map(jnp.add, totals, parts), (whole.losses(head.smoothing), dx)

    blocks = _cut(batch, size), in_blocks(factors, size)
    (dkernel, dbias), found = lax.scan(add_block, _zeros_like([head.kernel, head.bias]), blocks)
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
_at_the_labels.implement(scattered)(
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
            "linear_cross_entropy", normal(count, 32), normal(32, 503), integers(count, below=503)
        )
        for count in (32, 1201)
    ],
)


def _large_size(batch: Batch, head: Head) -> int:
    shrunk = 2 if is_narrow(head.kernel.dtype) else 1
    rows = min(len(batch.x) // FEWEST_BLOCKS, _LARGE.most_logits // head.classes) // shrunk
    return even_size(len(batch.x), max(_LARGE.fewest_rows, rows))


@_with_gradients.implement(large_blocks)
def _by_many_rows(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    """Autodiff must not see the loop, or it would hoist constants as large as the logits."""
    loop = functools.partial(_in_blocks_of_rows, size=_large_size(batch, head))
    return with_derivatives_of("linear_cross_entropy", loop, loop, batch, head, factors)


@_losses.implement(large_blocks)
def _losses_by_many_rows(batch: Batch, head: Head) -> Array:
    def of_a_block(rows: Batch) -> Array:
        return _Logits(rows, head, 0, head.classes).statistics()[0].losses(head.smoothing)

    return joined(lax.map(of_a_block, _cut(batch, _large_size(batch, head))), len(batch.x))
