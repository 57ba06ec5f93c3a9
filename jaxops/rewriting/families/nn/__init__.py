"""The rewrites of layers."""

from jaxops.rewriting.families.nn import (  # noqa: F401
    activations,
    attention,
    convolution,
    normalization,
    pooling,
    recurrences,
    recurrent,
)
