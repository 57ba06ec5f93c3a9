"""ND4J's encodings of the shape queries."""

from typing import Any

from jaxops.core.parameters import constant
from jaxops.nd4j.convention import Call, dtype_of, translates
from jaxops.ops.shape.queries import reduced_shape, shape_of, size_at


@translates("size_at")
def _size_at(call: Call) -> Any:
    return size_at(*call.take("inputs", "x"), *call.take("iargs", "axis"))


@translates("shape_of")
def _shape_of(call: Call) -> Any:
    shape = shape_of(*call.take("inputs", "x"))
    return shape.astype(dtype_of(call.iarg("dtype"))) if call.iargs else shape


@translates("shapes_of")
def _shapes_of(call: Call) -> list[Any]:
    return [shape_of(x) for x in call.inputs]


@translates("evaluate_reduction_shape")
def _evaluate_reduction_shape(call: Call) -> Any:
    shape, axes = call.take("inputs", "shape axes")
    keepdims, at_least_2d = call.take("bargs", "keepdims old_format", False, False)
    if at_least_2d and not keepdims:
        raise ValueError("the old format, in which every result is a matrix, is not supported")
    return reduced_shape(shape, constant("axes", axes) or None, keepdims=keepdims)
