"""Running ops by ND4J's own names and argument encoding."""

from jaxops.nd4j import families  # noqa: F401, they register
from jaxops.nd4j.convention import Call, call, translates

__all__ = ["Call", "call", "translates"]
