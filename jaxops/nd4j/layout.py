"""ND4J's encodings of the layout ops."""

from jax import Array

from jaxops.nd4j.convention import Call, translates
from jaxops.ops.reordering import reverse, rollaxis


@translates("reverse", "reverse_v2")
def _reverse(call: Call) -> Array:
    x, axes = call.take("inputs", "x axes", call.iargs)
    return reverse(x, axes)


@translates("rollaxis")
def _rollaxis(call: Call) -> Array:
    return rollaxis(*call.take("inputs", "x"), *call.take("iargs", "axis start", 0, 0))
