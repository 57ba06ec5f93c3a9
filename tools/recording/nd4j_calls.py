"""Native ops to call directly: every form of the core ops, and awkward inputs."""

import numpy as np

from jaxops.nd4j.convention import SYNONYMS
from tests.case import floats, ints, normal
from tests.nd4j.test_catalogue import CALLS, cube, image, x
from tools.recording.nd4j_catalogue import CATALOGUE

inf, nan, empty = np.inf, np.nan, np.zeros((2, 0), np.float32)
awkward = floats([[1, nan, 3], [-inf, -inf, -inf], [0, -0.0, inf]])


wide, SPARSE = normal(1, 2, 8, 12), [1, 2, 4, 6, 0, 0, 1, 1, 1]  # SAME, with negative padding


def call(name, *inputs, iargs=(), targs=(), bargs=()):
    return name, inputs, (iargs, targs, bargs)


AWKWARD = {
    "invert_permutation of a vector": call("invert_permutation", ints([3, 4, 0, 2, 1])),
    "invert_permutation of a row": call("invert_permutation", floats([[2, 0, 1]])),
    "invert_permutation of a column": call("invert_permutation", np.uint8([[2], [0], [1]])),
    "invert_permutation of a repeat": call("invert_permutation", ints([2, 0, 0])),
    "invert_permutation out of range": call("invert_permutation", ints([0, 3, 1])),
    "invert_permutation of a fraction": call("invert_permutation", floats([0, 1.5, 2])),
    "invert_permutation of a matrix": call("invert_permutation", ints([[0, 1], [2, 3]])),
    "reverse on no axes": call("reverse", x),
    "reverse on listed axes": call("reverse", cube, iargs=[0, -1]),
    "reverse on a repeated axis": call("reverse", cube, iargs=[1, 1]),
    "reverse on input axes": call("reverse", cube, ints([2, 1])),
    "reverse on a missing axis": call("reverse", x, iargs=[2]),
    "reverse of booleans": call("reverse_v2", x > 2, iargs=[1]),
    "reverse of nothing": call("reverse", empty, iargs=[0]),
    "lin_space from inputs": call("lin_space", floats(-6), floats(0), ints(7)),
    "lin_space from inputs by a step": call(
        "lin_space", floats(1), floats(2), ints(3), bargs=[False]
    ),
    "lin_space from arguments": call("lin_space", iargs=[4], targs=[1.0, 0.5]),
    "lin_space from arguments to a stop": call(
        "lin_space", iargs=[4], targs=[1.0, 4.0], bargs=[True]
    ),
    "lin_space of one point": call("lin_space", floats(3), floats(5), ints(1)),
    "lin_space of integers": call("lin_space", ints(0), ints(-7), ints(4)),
    "size_at": call("size_at", cube, iargs=[-2]),
    "size_at of nothing": call("size_at", empty, iargs=[1]),
    "size_at on a missing axis": call("size_at", cube, iargs=[3]),
    "size_at far below zero": call("size_at", cube, iargs=[-4]),
    **{
        f"{name} of NaN and infinities": call(name, awkward, iargs=[1])
        for name in ("reduce_max", "reduce_min", "reduce_sum", "reduce_prod", "argmax", "softmax")
    },
    **{
        f"{name} of nothing": call(name, empty, iargs=[1])
        for name in ("reduce_max", "reduce_min", "reduce_sum", "reduce_prod", "reduce_mean")
    },
    "maximum of NaN": call("maximum", floats([nan, 1]), floats([1, nan])),
    "relu of NaN": call("relu", awkward, targs=[0.0]),
    "floormod of negatives": call("floormod", floats([-7, 7, -6]), floats([3, -3, 3])),
    "floormod of integers": call("floormod", ints([-7, 7]), ints([3, -3])),
    "floordiv of integers": call("floordiv", ints([-7, 7]), ints([2, -2])),
    "realdiv of integers": call("realdiv", ints([-7, 7]), ints([2, -2])),
    "top_k of ties": call("top_k", floats([[1, 3, 3, 1]]), iargs=[3], bargs=[True]),
    "top_k unsorted": call("top_k", floats([[2, 1, 3]]), iargs=[2], bargs=[False]),
    "tile_to_shape": call("tile_to_shape", x, iargs=[4, 3]),
    "cumsum on no axes": call("cumsum", x, iargs=[0, 1]),
    "matmul of vectors": call("matmul", x[0], x[1]),
    "matmul of a batch": call("matmul", cube, cube, iargs=[0, 1]),
    "gather out of range": call("gather", x, ints([2]), bargs=[True]),
    "range away from its limit": call("range", iargs=[0, 3, -1]),
    "pad reflecting twice": call("pad", x, ints([[2, 0], [0, 0]]), iargs=[1]),
    "reverse_sequence too long": call("reverse_sequence", x, ints([4, 1]), iargs=[1, 0]),
    "maxpool2d dilated": call("maxpool2d", image, iargs=[2, 2, 1, 1, 0, 0, 1, 2, 1, 0, 0]),
    "avgpool2d dilated": call("avgpool2d", image, iargs=[2, 2, 1, 1, 0, 1, 1, 2, 0, 0, 0]),
    "floordiv of floats": call("floordiv", floats([1, 3, -1, 7]), floats([0.1, 0.1, 0.1, 2])),
    "im2col under SAME": call("im2col", wide, iargs=[3, 3, 1, 2, 0, 2, 1, 1, 1]),
    "range downwards": call("range", iargs=[5, 0, -2]),
    **{
        f"{name} with strides past its window": call(name, *inputs, iargs=iargs)
        for name, (inputs, iargs) in dict(
            maxpool2d=([wide], [*SPARSE, 0, 0]),
            avgpool2d=([wide], [*SPARSE, 0, 0]),
            pnormpool2d=([wide], [*SPARSE, 2, 0]),
            conv2d=([wide, normal(1, 2, 2, 1)], [*SPARSE, 0]),
            depthwise_conv2d=([wide, normal(1, 2, 2, 1)], [*SPARSE, 0]),
            sconv2d=([wide, normal(1, 2, 2, 1)], [*SPARSE, 0]),
            im2col=([wide], SPARSE),
            deconv2d=([wide[..., :2, :2], normal(1, 2, 1, 2)], [*SPARSE, 0]),
            deconv2d_tf=(
                [ints([1, 1, 8, 12]), normal(1, 2, 1, 2), wide[..., :2, :2]],
                [*SPARSE, 0],
            ),
            conv1d=([wide[:, :, 0], normal(1, 2, 1)], [1, 6, 0, 1, 1]),
            maxpool3dnew=([wide[None]], [1, 1, 2, 1, 4, 6, 0, 0, 0, 1, 1, 1, 1, 0, 0]),
            conv3dnew=(
                [wide[None], normal(1, 1, 2, 1, 1)],
                [1, 1, 2, 1, 4, 6, 0, 0, 0, 1, 1, 1, 1, 0],
            ),
        ).items()
    },
}
ORDINARY = {
    f"{name} with {[list(x.shape) for x in inputs]} {[n for kind in arguments for n in kind]}": (
        name,
        inputs,
        arguments,
    )
    for name, inputs, arguments, _ in (each.values for each in CALLS)
}
_FIRST = {name: rest for name, *rest in reversed([*ORDINARY.values(), *CATALOGUE.values()])}
ALIASES = {
    f"{alias} for {name}": (alias, *_FIRST[name])
    for alias, name in SYNONYMS.items()
    if name in _FIRST
}
ALL = ORDINARY | AWKWARD | CATALOGUE | ALIASES
