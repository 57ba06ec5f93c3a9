"""ND4J's encodings of the network ops."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.parameters import constant
from jaxops.nd4j.convention import Call, translator
from jaxops.ops.index.gathering import where
from jaxops.ops.linalg.multiplying import matmul
from jaxops.ops.math.logic import less_equal
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.convolution import conv_transpose
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.nn.rectifiers import relu
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.reshaping import reshape


@translator.entry("biasadd")
def _biasadd(call: Call) -> Array:
    (is_nchw,) = call.take("bargs", "is_nchw", False)
    return bias_add(*call.take("inputs", "x bias"), layout="NCHW" if is_nchw else "NHWC")


@translator.entry("relu")
def _relu(call: Call) -> Array:
    (x,), (cutoff,) = call.take("inputs", "x"), call.take("targs", "cutoff", 0)
    return where(less_equal(x, float(cutoff)), float(cutoff), x) if cutoff else relu(x)


@translator.entry("softmax", "log_softmax")
def _softmax(call: Call) -> Array:
    return translator.op(call.name)(*call.take("inputs", "x"), call.iarg("axis", -1))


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


@translator.entry("maxpool2d", "maxpool3dnew", "avgpool2d", "avgpool3dnew")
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


@translator.entry("conv2d", "conv3dnew", "depthwise_conv2d")
def _convolve(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias", None)
    kernel, options = _kernel_and_options(call, weights)
    y = translator.op(call.name)(x, kernel, **options)
    return y if bias is None else bias_add(y, reshape(bias, -1), layout=options["layout"])


@translator.entry("deconv2d_tf")
def _deconv2d_tf(call: Call) -> Array:
    shape, weights, x = call.take("inputs", "shape weights x")
    kernel, options = _kernel_and_options(call, weights)
    return conv_transpose(x, kernel, constant("shape", shape), **options)


@translator.entry("xw_plus_b")
def _dense_layer(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias")
    y = matmul(x, weights, transpose_b=call.iarg("transpose_weights", 0) == 1)
    return bias_add(y, reshape(bias, -1))


translator.directly("sigmoid", "tanh")
