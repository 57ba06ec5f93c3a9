"""Running the ops between convolutions with the channels last.

A convolution works that way, and so transposes what it takes and gives. XLA cancels two
transposes that meet, but leaves those with an activation between them. So each such op is
transposed too.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from jaxops.core.values import holds_tracer

_WINDOWED = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "com.microsoft.FusedConv"}
_ELEMENTWISE = {
    "Add", "Sub", "Mul", "Div", "Sum", "Max", "Min", "Clip", "Identity", "Relu", "LeakyRelu",
    "PRelu", "Elu", "Selu", "Gelu", "Erf", "Mish", "Swish", "Sigmoid", "HardSigmoid", "HardSwish",
    "Softplus", "Tanh", "com.microsoft.Gelu", "com.microsoft.QuickGelu",
}  # fmt: skip


def gives_images(op: str, takes_images: bool) -> bool:
    return op in _WINDOWED or (takes_images and op in {*_ELEMENTWISE, "BatchNormalization"})


def with_channels_last(function: Callable[..., Any], x: Any, *others: Any, **options: Any) -> Any:
    """Call a function of images whose channels are last, on ones whose channels are first."""
    return jnp.moveaxis(function(jnp.moveaxis(x, 1, -1), *others, **options), -1, 1)


def between_convolutions(op: str, run: Callable[..., Any]) -> Callable[..., Any]:
    """Return `run` for a node that `gives_images`. All but the elementwise ones see to it."""

    def elementwise(*inputs: Any) -> Any:
        if (rank := max(x.ndim for x in inputs)) < 3 or not holds_tracer(inputs):
            return run(*inputs)
        return jnp.moveaxis(run(*(_last(x, rank) if x.ndim else x for x in inputs)), -1, 1)

    return elementwise if op in _ELEMENTWISE else run


def _last(x: Any, rank: int) -> Any:
    return x.reshape(*[1] * (rank - x.ndim), *x.shape).transpose(0, *range(2, rank), 1)
