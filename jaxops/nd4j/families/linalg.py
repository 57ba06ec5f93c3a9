"""ND4J's encodings of the linear algebra."""

from jax import Array

from jaxops.nd4j.convention import Call, translator
from jaxops.ops.linalg.multiplying import matmul
from jaxops.ops.math.arithmetic import multiply


@translator.entry("matmul", "mmul")
def _matmul(call: Call) -> Array:
    a, b = call.take("inputs", "a b")
    flip_a, flip_b, flip_result = map(
        bool, call.take("iargs", "flip_a flip_b flip_result", 0, 0, 0)
    )
    alpha, beta = call.take("targs", "alpha beta", 1, 0)
    if beta:
        raise ValueError("beta scales what the output held before, so it must be 0")
    if flip_result:
        a, b, flip_a, flip_b = b, a, not flip_b, not flip_a
    y = matmul(a, b, transpose_a=flip_a, transpose_b=flip_b)
    return y if alpha == 1 else multiply(y, float(alpha))
