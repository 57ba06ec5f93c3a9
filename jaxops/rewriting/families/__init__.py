"""The rewrites, filed by the family of the op that each leads to. Importing one enters it."""

from jaxops.rewriting.families import create, image, index, nn, reduce, shape  # noqa: F401
