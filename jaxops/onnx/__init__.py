"""ONNX models. `translates` teaches the reader another op."""

from jaxops.onnx import families  # noqa: F401, they register
from jaxops.onnx.reader import load_onnx
from jaxops.onnx.translation import translates

__all__ = ["load_onnx", "translates"]
