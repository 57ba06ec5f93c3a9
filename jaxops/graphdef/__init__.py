"""Frozen TensorFlow graphs. `translates` teaches the reader another op."""

from jaxops.graphdef import families  # noqa: F401, they register
from jaxops.graphdef.reader import load_graphdef
from jaxops.graphdef.translation import translates

__all__ = ["load_graphdef", "translates"]
