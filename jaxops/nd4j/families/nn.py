"""ND4J's encodings of the network ops and the losses."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.parameters import constant
from jaxops.core.registry import get_op
from jaxops.nd4j.convention import Call, translates
from jaxops.ops.index.gathering import where
from jaxops.ops.linalg.multiplying import bias_add, matmul
from jaxops.ops.loss.cross_entropy import (
    log_loss,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)
from jaxops.ops.math.arithmetic import multiply
from jaxops.ops.math.logic import less_equal
from jaxops.ops.nn.activations import relu
from jaxops.ops.nn.convolution import conv_transpose
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.reshaping import reshape


@translates("matmul", "mmul")
def _matmul(call: Call) -> Array:
    a, b = call.take("inputs", "a b")
    flip_a, flip_b, flip_result = map(
        bool, call.take("iargs", "flip_a flip_b flip_result", 0, 0, 0)
    )
    alpha, beta = call.take("targs", "alpha beta", 1, 0)
    if beta:
        raise ValueError("beta scales what the output held before, so it must be 0")
    if flip_result:
        a, b, flip_a, flip_b = b, a, not flip_b, not flip_a
    y = matmul(a, b, transpose_a=flip_a, transpose_b=flip_b)
    return y if alpha == 1 else multiply(y, float(alpha))


@translates("biasadd")
def _biasadd(call: Call) -> Array:
    (is_nchw,) = call.take("bargs", "is_nchw", False)
    return bias_add(*call.take("inputs", "x bias"), layout="NCHW" if is_nchw else "NHWC")


@translates("relu")
def _relu(call: Call) -> Array:
    (x,), (cutoff,) = call.take("inputs", "x"), call.take("targs", "cutoff", 0)
    return where(less_equal(x, float(cutoff)), float(cutoff), x) if cutoff else relu(x)


@translates("softmax", "log_softmax")
def _softmax(call: Call) -> Array:
    return get_op(call.name)(*call.take("inputs", "x"), call.iarg("axis", -1))


def _geometry(call: Call, flags: str, *defaults: int) -> tuple[Any, dict[str, Any], list[int]]:
    """Return the window, the options that place it, and the flags that follow the SAME flag."""
    axes = "dhw" if "3d" in call.name else "hw"
    names = [f"{what}_{axis}" for what in ("size", "stride", "pad", "dilation") for axis in axes]
    iargs, rank = call.take("iargs", f"{' '.join(names)} is_same {flags}", *defaults), len(axes)
    window, strides, pads, dilation = (iargs[i * rank : (i + 1) * rank] for i in range(4))
    is_same, *rest = iargs[4 * rank :]
    if is_same not in (0, 1):
        raise ValueError(f"the padding mode must be 0 (explicit) or 1 (SAME), got {is_same}")
    padding = "SAME" if is_same else [(pad, pad) for pad in pads]
    return window, dict(strides=strides, padding=padding, dilation=dilation), rest


@translates("maxpool2d", "maxpool3dnew", "avgpool2d", "avgpool3dnew")
def _pool(call: Call) -> Array:
    (x,) = call.take("inputs", "x")
    window, options, (counts_padding, is_nhwc) = _geometry(call, "counts_padding is_nhwc", 0, 0)
    options["layout"] = "NHWC" if is_nhwc else "NCHW"
    if call.name.startswith("max"):
        return max_pool(x, window, **options)
    return avg_pool(x, window, count_padding=bool(counts_padding), **options)


def _kernel_and_options(call: Call, weights: Any) -> tuple[Any, dict[str, Any]]:
    window, options, (is_nhwc, order) = _geometry(call, "is_nhwc weights_format", 0, 0)
    rank = len(window)
    orders = {0: range(rank + 2), 1: (*range(2, rank + 2), 1, 0), 2: (*range(1, rank + 2), 0)}
    if order not in orders:
        raise ValueError(f"the weights' format must be 0, 1 or 2, got {order}")
    kernel = transpose(weights, orders[order]) if order else weights
    if any(k > 0 and k != n for k, n in zip(window, np.shape(kernel), strict=False)):
        raise ValueError(f"the window is {list(window)}, but the weights {list(np.shape(weights))}")
    return kernel, options | dict(layout="NHWC" if is_nhwc else "NCHW")


@translates("conv2d", "conv3dnew", "depthwise_conv2d")
def _convolve(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias", None)
    kernel, options = _kernel_and_options(call, weights)
    y = get_op(call.name)(x, kernel, **options)
    return y if bias is None else bias_add(y, reshape(bias, -1), layout=options["layout"])


@translates("deconv2d_tf")
def _deconv2d_tf(call: Call) -> Array:
    shape, weights, x = call.take("inputs", "shape weights x")
    kernel, options = _kernel_and_options(call, weights)
    return conv_transpose(x, kernel, constant("shape", shape), **options)


@translates("softmax_cross_entropy_loss_with_logits")
def _softmax_cross_entropy(call: Call) -> Array:
    logits, labels = call.take("inputs", "logits labels")
    return softmax_cross_entropy(logits, labels, call.iarg("axis", -1))


@translates("sparse_softmax_cross_entropy_loss_with_logits")
def _sparse_softmax_cross_entropy(call: Call) -> Array:
    labels, logits = call.take("inputs", "labels logits")
    return sparse_softmax_cross_entropy(logits, labels)


@translates("log_loss")
def _log_loss(call: Call) -> Array:
    predictions, weights, labels = call.take("inputs", "predictions weights labels")
    reductions: Any = "none", "sum", "weighted_mean", "mean"
    if (mode := call.iarg("reduction")) not in range(4):
        raise ValueError(f"reduction must be from 0 to 3, for {', '.join(reductions)}; got {mode}")
    (epsilon,) = call.take("targs", "epsilon")
    return log_loss(predictions, labels, weights, epsilon=epsilon, reduction=reductions[mode])
