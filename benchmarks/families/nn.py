"""Pooling, convolution, activations and LeNet's training step. The layers have a file apart."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Rival,
    Row,
    beside_jax,
    integers,
    near_one,
    normal,
    same_name,
    size,
)

_NHWC = "NHWC", "HWIO", "NHWC"


def _max_pool(x: Array, k: int, stride: int = 2) -> Array:
    return lax.reduce_window(x, -np.inf, lax.max, (1, k, k, 1), (1, stride, stride, 1), "VALID")


def _avg_pool(x: Array, k: int, stride: int = 2) -> Array:
    return lax.reduce_window(x, 0.0, lax.add, (1, k, k, 1), (1, stride, stride, 1), "VALID") / k**2


def _max_by_reshape(x: Array) -> Array:
    n, h, w, c = x.shape
    return x.reshape(n, h // 2, 2, w // 2, 2, c).max((2, 4))


def _conv(x: Array, kernel: Array, padding: str = "VALID", groups: int = 1) -> Array:
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, None, None, _NHWC, groups)


def _depthwise(x: Array, kernel: Array) -> Array:
    return _conv(x, kernel.swapaxes(2, 3), "SAME", x.shape[-1])


def _depthwise_by_slices(x: Array, kernel: Array) -> Array:
    n, x = x.shape[1], jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sum(x[:, i : i + n, j : j + n] * kernel[i, j, :, 0] for i, j in np.ndindex(3, 3))


def _distinct(*shape: int) -> np.ndarray:
    """Return values without ties, where the idioms share out the gradient differently."""
    count = np.prod(shape)
    return (np.random.default_rng(0).permutation(count) / count).astype(np.float32).reshape(shape)


def _pool(op: Any, k: int, stride: int, *more: Rival) -> Row:
    theirs = partial(_max_pool if op is jo.max_pool else _avg_pool, k=k, stride=stride)
    return Row(
        f"`{op.name}` {k}x{k}, stride {stride}, {size(16, 56, 56, 64)}",
        Mode.BOTH,
        lambda: [_distinct(16, 56, 56, 64)],
        partial(op, window=k, strides=stride),
        [Rival("`reduce_window`", theirs), *more],
    )


def _depthwise_row(k: int, shape: tuple[int, ...], *more: Rival) -> Row:
    return Row(
        f"`depthwise_conv` {k}x{k}, {size(*shape)}",
        Mode.BOTH,
        lambda: [normal(*shape), normal(k, k, shape[-1], 1)],
        partial(jo.depthwise_conv, padding="SAME"),
        [Rival("grouped `conv_general_dilated`", _depthwise), *more],
    )


def _lenet_in_jaxops(params: list[Any], x: Array, labels: Array) -> Array:
    for kernel, bias in params[:2]:
        x = jo.max_pool(jo.relu(jo.bias_add(jo.conv(x, kernel), bias)), 2)
    x = jo.relu(jo.bias_add(jo.matmul(jo.reshape(x, (len(x), -1)), params[2][0]), params[2][1]))
    logits = jo.bias_add(jo.matmul(x, params[3][0]), params[3][1])
    return jo.mean(jo.sparse_softmax_cross_entropy(logits, labels))


def _lenet_in_jax(pool: Callable[..., Array], params: list[Any], x: Array, labels: Array) -> Array:
    for kernel, bias in params[:2]:
        x = pool(jax.nn.relu(_conv(x, kernel) + bias))
    x = jax.nn.relu(x.reshape(len(x), -1) @ params[2][0] + params[2][1])
    log_p = jax.nn.log_softmax(x @ params[3][0] + params[3][1])
    return -jnp.take_along_axis(log_p, labels[:, None], 1).mean()


def _training_step(loss: Callable[..., Array]) -> Callable[..., Any]:
    def step(params: list[Any], *batch: Array) -> Any:
        value, gradients = jax.value_and_grad(loss)(params, *batch)
        return value, jax.tree.map(lambda p, g: p - 0.01 * g, params, gradients)

    return step


def _lenet_inputs() -> list[Any]:
    shapes = (5, 5, 1, 20), (5, 5, 20, 50), (800, 500), (500, 10)
    params = [(normal(*shape) / 20, normal(shape[-1]) / 20) for shape in shapes]
    return [params, normal(64, 28, 28, 1), integers(10, 64)]


TUNED = [
    _pool(jo.max_pool, 2, 2, Rival("reshape and `max`", _max_by_reshape)),
    _pool(jo.max_pool, 3, 2),
    _pool(jo.avg_pool, 3, 2),
    _depthwise_row(3, (16, 32, 32, 32), Rival("nine slices", _depthwise_by_slices)),
    Row(
        "LeNet training step, batch 64",
        Mode.FORWARD,
        _lenet_inputs,
        _training_step(_lenet_in_jaxops),
        [
            Rival(
                "`reduce_window`",
                _training_step(partial(_lenet_in_jax, partial(_max_pool, k=2))),
            ),
            Rival("reshape and `max`", _training_step(partial(_lenet_in_jax, _max_by_reshape))),
        ],
    ),
]


FALLBACKS = [
    _pool(jo.max_pool, 7, 2),
    _pool(jo.max_pool, 14, 7),
    _pool(jo.max_pool, 56, 56),
    _pool(jo.avg_pool, 14, 7),
    _pool(jo.avg_pool, 56, 56),
    _depthwise_row(7, (4, 32, 32, 32)),
    _depthwise_row(11, (4, 32, 32, 32)),
    _depthwise_row(3, (4, 8, 8, 1024)),
]


def _images(channels: int) -> Callable[[int], list[np.ndarray]]:
    def inputs(n: int) -> list[np.ndarray]:
        side = max(n // 32, 4)
        return [
            normal(n * n // side**2 // channels or 1, side, side, channels),
            normal(3, 3, channels, channels),
        ]

    return inputs


def _fake_quantize(x: Array) -> Array:
    x = jnp.clip(x, 0, 255 / 64)
    return x + lax.stop_gradient(jnp.floor(x * 64 + 0.5) / 64 - x)


def _patches(x: Array) -> Array:
    y = lax.conv_general_dilated_patches(
        x, (3, 3), (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
    )
    return jnp.moveaxis(y.reshape(*x.shape, 3, 3), 3, -1)


def _overlaid(patches: Array) -> Array:
    return jax.linear_transpose(_patches, patches[:, :, :, 0, 0])(patches)[0]


def _local_response_norm(x: Array) -> Array:
    return (
        x
        / (1 + 1e-4 * lax.reduce_window(x * x, 0.0, lax.add, (1, 1, 1, 5), (1,) * 4, "SAME"))
        ** 0.75
    )


def _upsampled(x: Array, kernel: Array) -> Array:
    return lax.conv_transpose(x, kernel, (2, 2), "SAME")


ROWS = [
    *(
        Row(
            f"`accelerate` on {name}, {size(*shapes[0])}",
            Mode.BOTH,
            lambda shapes=shapes: [normal(*shape) for shape in shapes],
            jo.accelerate(plain),
            [Rival("the same, unchanged", plain)],
        )
        for name, plain, *shapes in [
            ("a 4x4 transposed convolution", _upsampled, (16, 16, 16, 64), (4, 4, 64, 32)),
            ("3x3 patches", _patches, (8, 32, 32, 64)),
            ("a local response norm", _local_response_norm, (8, 56, 56, 64)),
        ]
    ),
    *beside_jax("`bias_add`", jo.bias_add, "jnp.add", jnp.add, lambda n: [normal(n, n), normal(n)]),
    *(
        row
        for c in (3, 64)
        for row in beside_jax(
            f"`conv` 3x3, {c} channels", jo.conv, "conv_general_dilated", _conv, _images(c)
        )
    ),
    *beside_jax(
        "`conv_transpose` 3x3, 64 channels",
        lambda x, kernel: jo.conv_transpose(x, kernel, x.shape, padding="SAME"),
        "lax.conv_transpose",
        partial(lax.conv_transpose, strides=(1, 1), padding="SAME", transpose_kernel=True),
        _images(64),
    ),
    *same_name(jnp, "tanh", 1),
    *same_name(jax.nn, "relu sigmoid softmax log_softmax", 1),
    *same_name(jax.nn, "relu6 leaky_relu elu selu hard_tanh hard_sigmoid hard_swish", 1),
    *same_name(jax.nn, "soft_sign softplus log_sigmoid silu mish", 1),
    *(
        row
        for name, flag in {"`gelu`": False, "`gelu`, approximate": True}.items()
        for row in beside_jax(
            name,
            partial(jo.gelu, approximate=flag),
            "nn.gelu",
            partial(jax.nn.gelu, approximate=flag),
        )
    ),
    *beside_jax(
        "`normalize`",
        jo.normalize,
        "lax.rsqrt",
        lambda x, mean, variance: (x - mean) * lax.rsqrt(variance + 1e-5),
        lambda n: [normal(n, n), normal(n), near_one(n)],
    ),
    *beside_jax(
        "`prelu`",
        jo.prelu,
        "where(x < 0, a * x, x)",
        lambda x, a: jnp.where(x < 0, a * x, x),
        lambda n: [normal(n, n), normal(n)],
    ),
    *beside_jax(
        "`fake_quantize`",
        lambda x: jo.fake_quantize(x, 0.0, 255 / 64),
        "clip, and a straight-through round",
        _fake_quantize,
    ),
    *(
        Row(
            f"`{name}`, {size(*shape)}",
            Mode.BOTH,
            lambda shape=shape: [normal(*shape)],
            ours,
            [Rival(label, theirs)],
        )
        for channels in (3, 64)
        for name, shape, ours, label, theirs in [
            (
                "im2col",
                (8, 32, 32, channels),
                partial(jo.im2col, window=3, padding="SAME"),
                "`conv_general_dilated_patches`",
                _patches,
            ),
            (
                "col2im",
                (8, 32, 32, 3, 3, channels),
                partial(jo.col2im, size=32, padding="SAME"),
                "its transpose",
                _overlaid,
            ),
            (
                "local_response_norm",
                (8, 56, 56, channels),
                jo.local_response_norm,
                "`reduce_window`",
                _local_response_norm,
            ),
        ]
    ),
]
