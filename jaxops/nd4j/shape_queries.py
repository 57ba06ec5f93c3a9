"""ND4J's encodings of the shape queries."""

from typing import Any

from jaxops.nd4j.convention import Call, translates
from jaxops.ops.shape_queries import size_at


@translates("size_at")
def _size_at(call: Call) -> Any:
    return size_at(*call.take("inputs", "x"), *call.take("iargs", "axis"))
