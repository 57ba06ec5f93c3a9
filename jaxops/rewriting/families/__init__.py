"""The rewrites, filed by the op that each leads to. Importing one enters it in the table."""

from jaxops.rewriting.families import (  # noqa: F401
    attention,
    convolution,
    copying,
    formulas,
    normalization,
    ordering,
    pooling,
    reduction,
    scattering,
)
