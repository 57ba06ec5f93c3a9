"""The cross-entropy of a model's last layer, whose logits are too large to hold."""

from typing import Any, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import fraction, option, positive_or_none
from jaxops.core.checks import Requirement
from jaxops.core.compat import is_transpose
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.half_products import factors_and_terms
from jaxops.ops.common.promotion import require_broadcasts
from jaxops.ops.common.scaled import ordinary_size
from jaxops.ops.loss.labels import classes_exist, counted
from jaxops.ops.loss.logit_blocks import Batch, Head, losses_and_gradients, losses_of
from jaxops.ops.loss.weighting import Reduction, pulled, scale_of, weighted


class _Options(NamedTuple):
    """They arrive as `reduction`. With `is_transposed`, the kernel is `[classes, features]`."""

    reduction: Any
    is_transposed: bool = False
    label_smoothing: float = 0
    softcap: float | None = None
    with_terms: bool = False


@op(
    family="loss",
    arrays=("x", "kernel", "labels", "bias", "weights"),
    indices="labels",
    upcast="sums",
)
def linear_cross_entropy(
    x: ArrayLike,
    kernel: ArrayLike,
    labels: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    ignore_index: Axis | None = None,
    label_smoothing: float = 0.0,
    softcap: float | None = None,
    reduction: Reduction = "mean",
) -> Array:
    """Return the softmax cross-entropy of `x @ kernel + bias`, found a block of logits at a time.

    Use it for the last layer of a language model, whose logits take much of a step's memory. It
    holds at most about a quarter of them at a time. Give it the whole batch at once: under `vmap`,
    it finds the kernel's gradient for each example before it adds them up.

    Args:
        x: `[..., features]`.
        kernel: `[features, classes]`. A tied embedding's `table.T` is not copied under `jit`.
        labels: `[...]`, the class of each example.
        bias: `[classes]`.
        weights: A weight for each label, not for each class. They broadcast, and a 0 hides even a
            NaN.
        ignore_index: A label that has zero loss and gradient, whatever the rest of its example
            holds.
        label_smoothing: The share of each label that is spread evenly over all the classes, from 0
            to 1.
        softcap: Turns each logit into `softcap * tanh(logit / softcap)`.
        reduction: `"mean"` divides the sum by the number of labels that are neither ignored nor
            weighted by 0, and `"weighted_mean"` by the sum of their weights. `"sum"` does not
            divide, and `"none"` returns every loss.

    Returns:
        A scalar, which is 0 if no label counts. With `"none"` it is `[...]`.

    Gradient:
        `x`, `kernel`, `bias` and `weights` have one, which is also found a block at a time.

    Raises:
        ValueError: If the shapes do not match, or a label is out of range. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `labels` does not hold integers.

    Examples:
        >>> x, kernel = jnp.ones((3, 8)), jnp.zeros((8, 2))
        >>> jo.linear_cross_entropy(x, kernel, [0, 1, -1], ignore_index=-1)
        Array(0.6931472, dtype=float32)
    """
    options: Any = reduction  # as `prepare` left it
    batch, head, weights = _arranged(x, kernel, labels, bias, weights, ignore_index, options)
    return _results(losses_of(batch, head).reshape(labels.shape), weights, options)


def sum_and_terms(
    x: Array,
    kernel: Array,
    labels: Array,
    bias: Array | None,
    weights: Array,
    softcap: float | None,
) -> tuple[Array, Array]:
    """For `accelerate`: the weighted sum, and the losses in it, which have no gradient."""
    options: Any = _Options("sum", with_terms=True)
    total, losses = linear_cross_entropy(
        x, kernel, labels, bias, weights=weights, softcap=softcap, reduction=options
    )
    return total, jax.lax.stop_gradient(losses)


def _results(losses: Array, weights: Array, options: _Options) -> Any:
    loss = weighted(losses, weights, options.reduction)
    return (loss, losses) if options.with_terms else loss


@linear_cross_entropy.forward_pass
def _with_gradients(
    x: Array,
    kernel: Array,
    labels: Array,
    bias: Any,
    weights: Any,
    ignore_index: Any,
    reduction: Any,
) -> tuple[Array, tuple[Array, Any]]:
    """A scalar's gradients are found while its logits are at hand, which spares a product."""
    batch, head, weights = _arranged(x, kernel, labels, bias, weights, ignore_index, reduction)
    if (name := reduction.reduction) == "none":
        losses, gradients = losses_of(batch, head), None
    else:
        factors = weights.ravel() * scale_of(weights, weights, name)
        losses, (dx, *others) = _with_factors_near_one(batch, head, factors)
        gradients = dx.reshape(x.shape), *others  # so that it is sharded as `x` is
    losses = losses.reshape(labels.shape)
    return _results(losses, weights, reduction), (losses, gradients)


def _with_factors_near_one(batch: Batch, head: Head, factors: Array) -> tuple[Array, Any]:
    """They enter the products, and in float16 a mean over many rows would underflow."""
    if head.kernel.dtype != np.float16:
        return losses_and_gradients(batch, head, factors)
    unit = ordinary_size(abs(factors).max(initial=0))
    losses, gradients = losses_and_gradients(batch, head, factors / unit)
    return losses, jax.tree.map(lambda d: d * unit, gradients)


@linear_cross_entropy.backward
def _linear_cross_entropy_backward(
    g: Array,
    x: Array,
    kernel: Array,
    labels: Array,
    bias: Array | None,
    weights: Any,
    ignore_index: int | None,
    reduction: _Options,
    residuals: tuple[Array, Any],
) -> tuple[Array | None, ...]:
    batch, head, weights = _arranged(x, kernel, labels, bias, weights, ignore_index, reduction)
    (losses, gradients), name = residuals, reduction.reduction
    g = g[0] if reduction.with_terms else g
    if gradients is None:
        factors = counted(g * weights, labels, ignore_index).ravel()
        dx, dkernel, dbias = losses_and_gradients(batch, head, factors)[1]
    else:
        dx, dkernel, dbias = jax.tree.map(lambda d: g * d, gradients)
    (dweights,) = pulled(g, weighted(losses, weights, name), losses, weights, name)
    return dx.reshape(x.shape), dkernel, dbias, counted(dweights, labels, ignore_index)


def _arranged(
    x: Any, kernel: Any, labels: Any, bias: Any, weights: Any, ignore_index: Any, options: _Options
) -> tuple[Batch, Head, Array]:
    """The last result is a weight for each label, which is 0 if it is ignored."""
    (x, kernel), (bias, weights) = factors_and_terms(
        dict(x=x, kernel=kernel), bias=bias, weights=weights
    )
    weights = jnp.ones_like(upcast(x), shape=labels.shape) * (1 if weights is None else weights)
    weights = counted(weights, labels, ignore_index)
    head = Head(kernel, bias, options.is_transposed, options.label_smoothing, options.softcap)
    classes = rows.landing(labels, head.classes, "clip").ravel()
    return Batch(x.reshape(labels.size, x.shape[-1]), classes, weights.ravel() == 0), head, weights


@linear_cross_entropy.measure
def _take_a_table_as_it_is(kernel: Any, reduction: Any) -> Arguments:
    """XLA would write out the transpose before a loop reads it, but drops two in a row."""
    if not is_transpose(kernel):
        return {}
    return dict(kernel=kernel.T, reduction=_as_options(reduction)._replace(is_transposed=True))


@linear_cross_entropy.prepare
def _check_the_arguments(
    x: Spec,
    kernel: Spec,
    labels: Spec,
    bias: Spec | None,
    weights: Spec | None,
    label_smoothing: Any,
    softcap: Any,
    reduction: Any,
) -> Arguments:
    options = _as_options(reduction)
    kernel = Spec(kernel.shape[::-1], kernel.dtype) if options.is_transposed else kernel
    if not x.ndim or kernel.ndim != 2 or x.shape[-1] != kernel.shape[0] or kernel.shape[1] == 0:
        raise ValueError(
            f"x is {describe(x)} and kernel {describe(kernel)}, which do not match as"
            " [..., features] and [features, classes], with at least one class"
        )
    if labels.shape != x.shape[:-1]:
        raise ValueError(
            f"labels is {describe(labels)}, but must have the shape of x, {list(x.shape)}, less its"
            " last axis"
        )
    if bias is not None and bias.shape != kernel.shape[1:]:
        raise ValueError(f"bias is {describe(bias)}, but there are {kernel.shape[1]} classes")
    if weights is not None:
        require_broadcasts("weights", weights, labels.shape)
    option("reduction", options.reduction, *get_args(Reduction))
    smoothing, cap = (
        fraction("label_smoothing", label_smoothing),
        positive_or_none("softcap", softcap),
    )
    return dict(reduction=options._replace(label_smoothing=smoothing, softcap=cap))


def _as_options(reduction: Any) -> _Options:
    return reduction if type(reduction) is _Options else _Options(reduction)


@linear_cross_entropy.beats_jax(
    Thresholds("0.10.2", "0.12.2", fewest_logits=2**22, fewest_rows=256, classes_for_a_feature=16)
)
def _has_large_logits(
    x: Array,
    kernel: Array,
    labels: Array,
    fewest_logits: int,
    fewest_rows: int,
    classes_for_a_feature: int,
) -> bool:
    classes = kernel.size // x.shape[-1]
    is_narrow = classes >= classes_for_a_feature * x.shape[-1]
    return is_narrow and labels.size >= fewest_rows and labels.size * classes >= fewest_logits


@linear_cross_entropy.requires
def _classes_exist(
    kernel: Array, labels: Array, ignore_index: Any, reduction: _Options
) -> Requirement:
    return classes_exist(labels, kernel.shape[not reduction.is_transposed], ignore_index, jnp.all)


@linear_cross_entropy.examples
def _two_classes(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype), np.ones((shape[-1], 2), dtype), np.zeros(shape[:-1], np.int32)]
