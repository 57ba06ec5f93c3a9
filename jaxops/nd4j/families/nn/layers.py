"""ND4J's encodings of the dense layers, the norms and attention."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import axis_set
from jaxops.graph.recipes import nn as recipes
from jaxops.nd4j.convention import Call, as_if, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, reduced_axes
from jaxops.ops.common.axes import as_rows, number_along
from jaxops.ops.common.extremes import positions
from jaxops.ops.index.gather import where
from jaxops.ops.linalg.einsum import einsum
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.layer_norm import layer_norm
from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.normalize import normalize
from jaxops.ops.nn.quantization import fake_quantize
from jaxops.ops.nn.softmaxes import softmax
from jaxops.ops.reduce.statistics import std
from jaxops.ops.shape.reshaping import reshape


@translator.entry("biasadd")
def _biasadd(call: Call) -> Array:
    (is_nchw,) = call.take("bargs", "is_nchw", False)
    return bias_add(*call.take("inputs", "x bias"), layout="NCHW" if is_nchw else "NHWC")


@translator.entry("xw_plus_b")
def _dense_layer(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias")
    y = matmul(x, weights, transpose_b=call.iarg("transpose_weights", 0) == 1)
    return bias_add(y, reshape(bias, -1))


@encoded("relu_layer")
def _relu_layer(x: Array, weights: Array, bias: Array, *, cutoff: float = 0) -> Array:
    """`relu` of `xw_plus_b`."""
    return as_if("relu", [as_if("xw_plus_b", [x, weights, bias])], (), [cutoff])


@encoded("batchnorm")
def _batchnorm(
    x: Array,
    mean: Array,
    variance: Array,
    *learnt: Array,
    has_scale: int,
    has_offset: int,
    axes: Rest,
    epsilon: float,
) -> Array:
    """With given statistics, along the last axis by default."""
    if len(learnt) != bool(has_scale) + bool(has_offset):
        raise TypeError(f"the flags ask for other than the {len(learnt)} inputs after the variance")
    named = axis_set(axes or -1, x.ndim)
    given = mean, variance, learnt[0] if has_scale else None, learnt[-1] if has_offset else None
    y = normalize(
        as_rows(x, named), *(p if p is None else p.ravel() for p in given), epsilon=epsilon
    )
    return jnp.moveaxis(
        y.reshape(*y.shape[:-1], *(x.shape[a] for a in named)), range(-len(named), 0), named
    )


@encoded("fused_batch_norm")
def _fused_batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array | None = None,
    variance: Array | None = None,
    *,
    is_nchw: int,
    is_training: int,
    epsilon: float = 0.001,
) -> list[Array]:
    """In training it returns the corrected variance, and otherwise zeros as the statistics."""
    axis, epsilon = 1 if is_nchw else -1, max(epsilon, 1.001e-5)
    if is_training:
        return recipes.with_batch_statistics(x, scale, offset, axis, epsilon)
    y = normalize(x, mean, variance, scale, offset, axis=axis, epsilon=epsilon)
    return [y, *[jnp.zeros(scale.shape, y.dtype)] * 2]


@encoded("standardize")
def _standardize(x: Array, over: Array | None = None, *, axes: Rest) -> Array:
    """With no epsilon. A constant row gives zeros."""
    axes = reduced_axes(x, over, axes)
    is_constant = std(lax.stop_gradient(x), axes, keepdims=True) == 0
    ramp = in_dtype(positions(x.shape, axes) == 0, x.dtype)  # keeps NaN out of the gradient
    spread = layer_norm(
        where(is_constant, ramp, x), axis=axes, epsilon=0 if number_along(x, axes) > 1 else 1
    )
    return where(is_constant, 0, spread)


@encoded("layer_norm")
def _layer_norm(
    x: Array, gain: Array, bias: Array | None = None, *, axes: Rest, is_nchw: bool = True
) -> Array:
    """`standardize`, then a gain and a bias for each channel."""
    shape = [n if axis == (1 if is_nchw else x.ndim - 1) else 1 for axis, n in enumerate(x.shape)]
    y = _standardize(x, axes=axes) * reshape(gain, shape)
    return y if bias is None else y + reshape(bias, shape)


@encoded("lrn")
def _lrn(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Array:
    return local_response_norm(x, radius, bias=bias, alpha=alpha, beta=beta)


@encoded("fake_quant_with_min_max_vars", "fake_quant_with_min_max_vars_per_channel")
def _fake_quantize(
    x: Array,
    low: Array | None = None,
    high: Array | None = None,
    *,
    bits: int = 8,
    min: float | None = None,
    max: float | None = None,
    narrow_range: bool = False,
) -> Array:
    bounds = (number_for(x, bound) for bound in ((min, max) if low is None else (low, high)))
    return fake_quantize(x, *bounds, bits=bits, narrow_range=narrow_range)


@encoded("dot_product_attention")
def _attend(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None = None,
    *,
    is_scaled: int,
    with_weights: int,
) -> Any:
    """Each is `[batch, features, time]`, and the weights are `[batch, keys, queries]`."""
    scores = matmul(keys, queries, transpose_a=True) * (keys.shape[-2] ** -0.5 if is_scaled else 1)
    if mask is not None:
        penalty = (in_dtype(mask, np.float32) - 1) * 1e9
        scores += jnp.expand_dims(penalty, (*range(1, scores.ndim - 2), -1))
    weights = in_dtype(softmax(scores, -2), jnp.result_type(keys, float))
    return [matmul(values, weights), weights] if with_weights else matmul(values, weights)


@encoded("multi_head_dot_product_attention")
def _attend_by_heads(
    queries: Array,
    keys: Array,
    values: Array,
    wq: Array,
    wk: Array,
    wv: Array,
    wo: Array,
    mask: Array | None = None,
    *,
    is_scaled: int,
    with_weights: int,
) -> Any:
    """`dot_product_attention` between projections, which are `[heads, size, features]`."""
    heads = (einsum("hpf,bft->bhpt", w, x) for w, x in ((wq, queries), (wk, keys), (wv, values)))
    mixed, weights = _attend(
        next(heads), next(heads), next(heads), mask, is_scaled=is_scaled, with_weights=1
    )
    y = einsum("bhpt,hpo->bot", mixed, reshape(wo, (*mixed.shape[1:3], wo.shape[-1])))
    return [y, weights] if with_weights else y


synonyms(
    biasadd="bias_add", lrn="local_response_normalization",
    fake_quant_with_min_max_vars="fake_quant_with_min_max_args",
    fake_quant_with_min_max_vars_per_channel="fake_quant_with_min_max_args_per_channel",
)  # fmt: skip
