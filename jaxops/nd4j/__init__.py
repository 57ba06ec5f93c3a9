"""Running ops by ND4J's own names and argument encoding."""

from jaxops.nd4j import composites, generators, indexing, layout, maths, networks, shape_queries  # noqa: F401
from jaxops.nd4j.convention import Call, call, translates

__all__ = ["Call", "call", "translates"]
