"""The losses of a dense layer's logits, and their gradients, a block of logits at a time.

The plain way takes blocks of classes, which suits rows that are sharded or symbolic. It finds each
block twice, since a gradient needs the total over all of them.
"""

import dataclasses
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.precision import is_narrow, upcast
from jaxops.ops.common import rows
from jaxops.ops.common.blocks import even_size, part, with_part_added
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


class Logits:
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
        slopes = at_the_labels(powers, self.label, -rest)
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
        operands = (slopes.T, x) if head.is_transposed else (lax.optimization_barrier(x.T), slopes)
        by_class = self.kernel if head.is_transposed else self.kernel.T
        dx, dkernel = factors[:, None] * product(slopes, by_class), product(*operands)
        return dx, dkernel, None if head.bias is None else product(factors, slopes)

    def powers(self, top: Array) -> Array:
        """Return `exp(logits - top)`, with 0 at the labels."""
        scores = self.logits - top[:, None]
        is_moot = self.batch.is_hidden[:, None] & ~(scores < 1)  # a maximum may be wrong past a NaN
        powers = jnp.exp(jnp.where(self.is_new & ~is_moot, scores, -jnp.inf))
        return at_the_labels(powers, self.label, jnp.zeros_like(top))

    def _unless_hidden(self, x: Array) -> Array:
        return jnp.where(self.batch.is_hidden[:, None] & ~jnp.isfinite(x), 0, x)


@dispatched("linear_cross_entropy")
def at_the_labels(x: Array, labels: Array, values: Array) -> Array:
    return jnp.where(lax.iota(np.int32, x.shape[1]) == labels[:, None], values[:, None], x)


@upcast_on_a_cpu
def losses_of(batch: Batch, head: Head) -> Array:
    return losses_alone(batch, head)


@upcast_on_a_cpu
def losses_and_gradients(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    """Return the losses, and the gradients of `factors @ losses`."""
    return with_gradients(batch, head, factors)


@dispatched("linear_cross_entropy")
def losses_alone(batch: Batch, head: Head) -> Array:
    return _statistics(batch, head).losses(head.smoothing)


@dispatched("linear_cross_entropy")
def with_gradients(batch: Batch, head: Head, factors: Array) -> tuple[Array, Gradients]:
    whole, (firsts, size) = _statistics(batch, head), _blocks_of_classes(head)

    def add_block(totals: Any, first: Array) -> Any:
        block = Logits(batch, head, first, size)
        dx, dkernel, dbias = block.gradients(whole, block.powers(whole.top), factors)
        dkernel = with_part_added(totals[1], dkernel, block.start, head.axis)
        dbias = None if dbias is None else with_part_added(totals[2], dbias, block.start)
        return (totals[0] + dx, dkernel, dbias), None

    zeros = totals_like((batch.x, head.kernel, head.bias))
    return whole.losses(head.smoothing), lax.scan(add_block, zeros, firsts)[0]


def totals_like(arrays: Any) -> Any:
    return jax.tree.map(lambda x: jnp.zeros_like(upcast(x)), arrays)


def _statistics(batch: Batch, head: Head) -> _Statistics:
    firsts, size = _blocks_of_classes(head)
    parts = lax.map(lambda first: Logits(batch, head, first, size).statistics()[0], firsts)
    top = parts.top.max(0)
    rest = (parts.rest * jnp.exp(parts.top - top)).sum(0)
    return _Statistics(top, rest, parts.chosen.sum(0), parts.mean.sum(0))


def _blocks_of_classes(head: Head) -> tuple[Array, Any]:
    """Return the first class of each block, and their size."""
    if not all(type(n) is int for n in head.kernel.shape):
        return jnp.zeros(1, np.int32), head.classes
    size = block_size(head.classes, NARROWEST, max(WIDEST, head.features))
    return jnp.arange(0, head.classes, size, np.int32), size


def block_size(length: int, least: int, most: int) -> int:
    return even_size(length, min(max(length // FEWEST_BLOCKS, least), most))
