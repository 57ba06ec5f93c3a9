"""The rewrites, filed by the family of the op that each leads to. Importing one enters it."""

from jaxops.rewriting.families import (  # noqa: F401
    create,
    image,
    index,
    linalg,
    loss,
    nn,
    random,
    reduce,
    shape,
)
