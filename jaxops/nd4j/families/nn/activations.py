"""ND4J's encodings of the activations, several of which differ from their namesakes."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import distinct_axes
from jaxops.core.precision import upcast
from jaxops.nd4j.convention import Call, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded
from jaxops.ops.index.gather import where
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.clipping import clip
from jaxops.ops.math.logic import less_equal
from jaxops.ops.nn.activations import sigmoid, silu, soft_sign, tanh
from jaxops.ops.nn.rectifiers import elu, hard_tanh, leaky_relu, prelu, relu
from jaxops.ops.nn.softmaxes import softmax
from jaxops.ops.shape.concatenation import concatenate
from jaxops.ops.shape.reshaping import reshape


@translator.entry("relu")
def _relu(call: Call) -> Array:
    (x,), (cutoff,) = call.take("inputs", "x"), call.take("targs", "cutoff", 0)
    return where(less_equal(x, float(cutoff)), float(cutoff), x) if cutoff else relu(x)


@translator.entry("softmax", "log_softmax")
def _softmax(call: Call) -> Array:
    return translator.op(call.name)(*call.take("inputs", "x"), call.iarg("axis", -1))


@encoded("relu6")
def _relu6(x: Array, *, cutoff: float = 0) -> Array:
    """Smaller values are raised to the cutoff."""
    return clip(x, number_for(x, float(cutoff)), 6)


@encoded("lrelu")
def _leaky_relu(x: Array, *, slope: float = 0.01) -> Array:
    return leaky_relu(x, slope)


@encoded("elu")
def _elu(x: Array, *, alpha: float = 1.0) -> Array:
    return elu(x, alpha)


@encoded("prelu")
def _prelu(x: Array, slopes: Array, *, shared_axes: Rest) -> Array:
    shared = {0, *distinct_axes(shared_axes, x.ndim)}
    return prelu(x, reshape(slopes, [1 if a in shared else n for a, n in enumerate(x.shape)]))


@encoded("crelu")
def _crelu(x: Array) -> Array:
    """`relu` of `x` and of `-x`, side by side."""
    return relu(concatenate([x, -x], -1))


@encoded("thresholdedrelu")
def _thresholded_relu(x: Array, *, threshold: float = 0) -> Array:
    """`x` above the threshold, and else 0."""
    return where(less_equal(x, threshold), 0, x)


@encoded("gelu")
def _gelu(x: Array) -> Array:
    """`x * sigmoid(1.702 * x)`, which is not `jo.gelu`."""
    return silu(1.702 * x) / 1.702


@encoded("precise_gelu")
def _precise_gelu(x: Array) -> Array:
    """The tanh form, but with `(0.044715 * x) ** 3`."""
    near = clip(x, -60, 60)  # it has saturated there
    return where(x < -60, 0, x) * sigmoid(math.sqrt(8 / math.pi) * (near + (0.044715 * near) ** 3))


@encoded("hardsigmoid")
def _hard_sigmoid(x: Array) -> Array:
    """`0.2 * x + 0.5`, clipped to between 0 and 1."""
    return (hard_tanh(0.4 * x) + 1) / 2


@encoded("rationaltanh")
def _rational_tanh(x: Array) -> Array:
    """A rational function that is close to `1.7159 * tanh(2 * x / 3)`."""
    y = clip(upcast(jnp.asarray(x)) * (2 / 3), -1e4, 1e4)  # it has saturated there
    rest = 1 + abs(y) + 1.41645 * abs(y) ** 3
    return in_dtype(1.7159 * y * rest / (1 + abs(y) * rest), jnp.result_type(x, float))


@encoded("rectifiedtanh")
def _rectified_tanh(x: Array) -> Array:
    return relu(tanh(x))


@encoded("hardtanhderivative", "softsignderivative", "leakyreluderivative")
def _slope(x: Array, *, op: str, slope: float = 0.01) -> Array:
    """The activation's derivative, which SameDiff has a method for."""
    leaky = functools.partial(leaky_relu, negative_slope=slope)
    function = dict(hardtanh=hard_tanh, softsign=soft_sign).get(
        op.removesuffix("derivative"), leaky
    )
    return jax.jvp(function, [x], [jnp.ones_like(x)])[1]


@encoded("sigmoid_bp", "softmax_bp")
def _pulled_back(x: Array, g: Array, y: Array | None = None, *, op: str, axis: int = -1) -> Array:
    """The gradient for `x`, which SameDiff has a method for."""
    return jax.vjp(sigmoid if op == "sigmoid_bp" else lambda x: softmax(x, axis), x)[1](g)[0]


translator.directly("sigmoid", "tanh", "hardtanh", "logsigmoid", "mish", "selu", "softplus")
translator.directly("softsign", "swish")
synonyms(
    hardsigmoid="hard_sigmoid", lrelu="leakyrelu", rationaltanh="rational_tanh",
    rectifiedtanh="rectified_tanh",
)  # fmt: skip
