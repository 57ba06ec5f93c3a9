"""Running ops by ND4J's own names and argument encoding."""

from jaxops.nd4j import composites, shape_queries  # noqa: F401
from jaxops.nd4j.convention import Call, call, translates
from jaxops.nd4j.families import create, index, math, nn, shape  # noqa: F401

__all__ = ["Call", "call", "translates"]
