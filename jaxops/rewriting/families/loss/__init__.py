"""The rewrites of losses."""

from jaxops.rewriting.families.loss import head  # noqa: F401
