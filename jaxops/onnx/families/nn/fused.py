"""The products, activations and norms that onnxruntime's optimiser writes."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.onnx.families.linalg import gemm
from jaxops.onnx.families.nn.activations import swish
from jaxops.onnx.families.nn.convolution import convolve
from jaxops.onnx.families.nn.normalization import normalized, normalized_by_rms
from jaxops.onnx.families.nn.windows import AutoPad
from jaxops.onnx.layouts import with_channels_last
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import translator
from jaxops.ops.index.gather import gather
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.arithmetic import add, multiply
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.clipping import clip
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.nn.activations import gelu
from jaxops.ops.reduce import reductions

Activation = Literal[
    "", "Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu", "Sigmoid",
    "Softplus", "Softsign", "Tanh", "ThresholdedRelu",
]  # fmt: skip
_EPSILON = 1e-12

_BLOCKED = (
    "AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "ReorderInput",
    "ReorderOutput", "Upsample",
)  # fmt: skip
translator.refused |= dict.fromkeys(
    (f"com.microsoft.nchwc.{op}" for op in _BLOCKED),
    "laid out for one processor; optimise the model with ORT_ENABLE_EXTENDED",
)


def _activated(x: Array, activation: str, **settings: float) -> Array:
    if activation == "Clip":
        return clip(x, *settings.values())
    return translator.library[activation](x, **settings) if activation else x


def _plus(x: Array, term: Array | None) -> Array:
    return x if term is None else add(x, term)


@translator.entry("com.microsoft.FusedMatMul")
def _fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Array:
    """With `transBatch`, the first axis goes after those of the batch."""
    a, b = (
        jnp.moveaxis(x, 0, -2) if moves else x for x, moves in ((a, transBatchA), (b, transBatchB))
    )
    flips: Any = dict(
        transpose_a=bool(transA) and a.ndim > 1, transpose_b=bool(transB) and b.ndim > 1
    )
    if alpha == 1:
        return matmul(a, b, **flips)
    return in_dtype(multiply(matmul(upcast(a), upcast(b), **flips), alpha), a.dtype)


@translator.entry("com.microsoft.FusedGemm")
def _fused_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    activation: Activation = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    y = gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    settings = dict(alpha=activation_alpha, beta=activation_beta, gamma=activation_gamma)
    return _activated(y, activation, **{k: v for k, v in settings.items() if v is not None})


@translator.entry("com.microsoft.FusedConv")
def _fused_conv(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    skip: Array | None = None,
    *,
    activation: Activation = "",
    activation_params: tuple[float, ...] = (),
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """Adds `skip` before the activation."""
    placing: Any = dict(auto_pad=auto_pad, dilations=dilations, pads=pads, strides=strides)
    y = convolve(x, kernel, bias, group=group, kernel_shape=kernel_shape, **placing)
    if skip is not None:
        y = with_channels_last(add, y, jnp.moveaxis(skip, 1, -1))
    settings = dict(zip(("alpha", "beta"), activation_params, strict=False))
    return with_channels_last(_activated, y, activation, **settings)


@translator.entry("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def _gelu(x: Array, bias: Array | None = None, *, op: str) -> Array:
    return gelu(_plus(x, bias), approximate=op.endswith("FastGelu"))


@translator.entry("com.microsoft.QuickGelu")
def _quick_gelu(x: Array, *, alpha: float = 1.702) -> Array:
    return swish(x, alpha=alpha)


@translator.entry("SimplifiedLayerNormalization")
def _simplified_norm(
    x: Array,
    scale: Array,
    *,
    results: int,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Array]:
    """`rms_norm`, and the factor that it applied."""
    y = normalized_by_rms(x, scale, axis=axis, epsilon=epsilon)
    if results == 1:
        return [y]
    axes = tuple(range(axis % x.ndim, x.ndim))
    return [y, rsqrt(reductions.mean(upcast(x) ** 2, axes, keepdims=True) + epsilon)]


@translator.entry("com.microsoft.SkipLayerNormalization")
def _skip_norm(
    x: Array,
    skip: Array,
    scale: Array,
    offset: Array | None = None,
    bias: Array | None = None,
    *,
    results: int,
    epsilon: float = _EPSILON,
) -> list[Array]:
    """`layer_norm` of `x + skip + bias`. That sum is its fourth result."""
    total = _plus(add(upcast(x), skip), bias)
    y, *statistics = normalized(total, scale, offset, results=results, epsilon=epsilon)
    return [in_dtype(y, x.dtype), *statistics, in_dtype(total, x.dtype)][:results]


@translator.entry("com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_simplified_norm(
    x: Array,
    skip: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    results: int,
    epsilon: float = _EPSILON,
) -> list[Array]:
    """`rms_norm` of `x + skip + bias`. That sum is its fourth result."""
    total = _plus(add(upcast(x), skip), bias)
    y, factor = _simplified_norm(total, scale, results=2, epsilon=epsilon)
    return [y, jnp.zeros_like(factor), factor, in_dtype(total, x.dtype)][:results]


@translator.entry("com.microsoft.EmbedLayerNormalization")
def _embed(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    places: Array,
    segments: Array | None,
    scale: Array,
    offset: Array,
    mask: Array | None = None,
    positions: Array | None = None,
    *,
    epsilon: float = _EPSILON,
    mask_index_type: int = 1,
) -> list[Any]:
    """`layer_norm` of the sum of three embeddings, each row's length, and that sum."""
    if ids.ndim != 2:
        raise ValueError(f"input_ids must be [batch, length], got {describe(ids)}")
    place = gather(places, np.arange(ids.shape[1]) if positions is None else positions)
    total = add(upcast(gather(words, ids)), place)
    if segments is not None and segment_ids is not None:
        total = add(total, gather(segments, segment_ids))
    (y,) = normalized(total, scale, offset, results=1, epsilon=epsilon)
    lengths = np.zeros(len(ids), np.int32) if mask is None else (mask == 1).sum(1, np.int32)
    return [in_dtype(y, words.dtype), lengths, in_dtype(total, words.dtype)]
