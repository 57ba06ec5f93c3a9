"""The rewrites, filed by the op that each leads to."""

from jaxops.rewriting.families import convolution, normalization, pooling

__all__ = ["convolution", "normalization", "pooling"]
