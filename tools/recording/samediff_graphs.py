"""One small graph for each op, built with SameDiff's own API, so the encoding is ND4J's own.

An entry is a function of the SameDiff instance and a variable for each array, then the arrays.
"""

import jpype
import numpy as np

from benchmarks.peers.jvm import data_type, java, longs, to_nd4j
from tests.case import floats, ints, normal

x, y, row, cube = normal(4, 3), normal(4, 3, seed=1), normal(3), normal(2, 3, 4)
square, positive, p = normal(3, 3), abs(x) + 0.5, 1 / (1 + np.exp(x))
image, volume, kernel = normal(1, 4, 4, 4), normal(1, 3, 4, 3, 2), normal(2, 2, 4, 3)
ties, zeros = floats([[1, 3, 3], [2, 2, 2]]), floats([[2, 0, 3], [0, 0, 1], [1, 2, 4]])
distinct, repeats, pairs = ints([2, 0]), ints([2, 2]), ints([[3, 1], [0, 2]])
FLOAT = data_type(np.float32)


def axes(*values):
    return jpype.JInt[:](values)


def variables(*values):
    return java("autodiff.samediff.SDVariable")[:](values)


def op(path, *args):
    """Add an op that has a class but no method."""
    return list(java(f"linalg.api.ops.{path}")(*args).outputVariables())


def config(kind, **settings):
    builder = java(f"linalg.api.ops.impl.layers.convolution.config.{kind}Config").builder()
    if kind in ("Conv2D", "Pooling2D", "Conv3D"):
        mode = java("linalg.api.ops.impl.layers.convolution.config.PaddingMode")
        settings["paddingMode"] = mode.SAME if settings.pop("isSameMode", False) else mode.VALID
    for name, value in settings.items():
        getattr(builder, name)(value)
    return builder.build()


def enum(path, name):
    return java(path).valueOf(name)


def method(owner, name, *options):
    def build(sd, *arrays):
        return getattr(getattr(sd, owner)() if owner else sd, name)(*arrays, *options)

    return build


def each(owner, names, *arrays, options=(), note=""):
    return {name + note: (method(owner, name, *options), *arrays) for name in names.split()}


NHWC, same = enum("enums.DataFormat", "NHWC"), dict(isSameMode=True)
strided = dict(kH=2, kW=2, sH=2, sW=1)
cubic = dict(kD=2, kH=2, kW=2, sD=1, sH=2, sW=1, dD=1, dH=1, dW=1)
SCATTERS = "scatterAdd scatterSub scatterMul scatterDiv scatterMax scatterMin"


def log_loss(reduction):
    mode = enum("autodiff.loss.LossReduce", reduction)
    return lambda sd, p, y, w: sd.loss().logLoss(y, p, w, mode, 1e-7)


def composed(sd, x, p):
    rows = sd.gather(sd.reverse(x, axes(1)), sd.invertPermutation(p), 0)
    fade = sd.linspace(
        sd.constant(to_nd4j(floats(1))), sd.constant(to_nd4j(floats(2))), sd.sizeAt(x, 1), FLOAT
    )
    return rows.mul(fade)


GRAPHS = {
    "core_ops_composed": (composed, x, ints([2, 0, 3, 1])),
    "invertPermutation": (method("", "invertPermutation"), ints([3, 4, 0, 2, 1])),
    "invertPermutation_of_floats": (method("", "invertPermutation"), floats([3, 4, 0, 2, 1])),
    "reverse_on_no_axes": (method("", "reverse", axes()), cube),
    "reverse": (method("", "reverse", axes(0, 2)), cube),
    "reverse_negative": (method("", "reverse", axes(-1)), cube),
    "linspace": (lambda sd, a, b, n: sd.linspace(a, b, n, FLOAT), floats(-1), floats(2), ints(5)),
    "linspace_plain": (lambda sd: sd.linspace(FLOAT, 1.0, 3.0, 4),),
    "linspace_random": (lambda sd: op("random.impl.Linspace", sd, 1.0, 3.0, 4),),
    "sizeAt": (method("", "sizeAt", -1), cube),
    # Layout
    "reshape": (method("", "reshape", longs([4, -1])), cube),
    "reshape_by_shape": (lambda sd, x, like: sd.reshape(x, sd.shape(like)), x, y.T > 0),
    "permute": (method("", "permute", axes(1, 2, 0)), cube),
    "transpose": (method("", "transpose"), x),
    "expandDims": (method("", "expandDims", 1), x),
    "squeeze": (method("", "squeeze", 0), image),
    "flatten_2d": (lambda sd, x: op("impl.shape.Flatten2D", sd, x, 1), cube),
    "broadcast_to": (lambda sd, *a: op("impl.broadcast.BroadcastTo", sd, *a), row, ints([2, 3])),
    "tile": (method("", "tile", axes(2, 3)), x),
    "repeat": (method("", "repeat", 0), x, ints([2])),
    "flatten": (lambda sd, *a: sd.flatten(variables(*a), "c"), x, row),
    "parallel_stack": (lambda sd, *a: op("impl.shape.ParallelStack", sd, variables(*a)), x, y),
    "concat": (lambda sd, *a: sd.concat(1, variables(*a)), x, y),
    "stack": (lambda sd, *a: sd.stack(1, variables(*a)), x, y),
    "unstack": (method("", "unstack", 1, 3), x),
    "split": (method("", "split", 2, 0), x),
    "splitV": (method("", "splitV", 2, 0), x, ints([1, 3])),
    "slice": (method("", "slice", axes(1, 0), axes(2, 2)), x),
    "stridedSlice": (method("", "stridedSlice", longs([1, 0]), longs([4, 3]), longs([2, 2])), x),
    **{
        f"pad_{mode}": (method("nn", "pad", enum("enums.PadMode", mode), 0.5), x, pairs % 3)
        for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")
    },
    "reverseSequence": (method("", "reverseSequence", 1, 0), x, ints([2, 3, 0, 1])),
    "roll": (lambda sd, *a: op("custom.Roll", sd, *a), x, ints([1]), ints([1])),
    **each("cnn", "spaceToDepth depthToSpace", image, options=(2, NHWC)),
    "spaceToBatch": (method("cnn", "spaceToBatch", axes(2, 2), axes(1, 1), axes(0, 2)), image),
    "batchToSpace": (method("cnn", "batchToSpace", axes(2, 2), axes(1, 1), axes(0, 1)), image.T),
    # Indexing
    "gather": (method("", "gather", 0), x, repeats),
    "gather_listed": (method("", "gather", axes(3, 0), 0), x),
    "gatherNd": (method("", "gatherNd"), x, pairs),
    **each("", SCATTERS, x, distinct, y[:2]),
    **each("", SCATTERS, x, repeats, y[:2], note="_repeated"),
    "scatterMax_tie": (method("", "scatterMax"), x, distinct, x[distinct]),
    "scatter_nd_add": (lambda sd, *a: op("impl.scatter.ScatterNdAdd", sd, *a), x, pairs, row[:2]),
    "scatter_nd_sub": (lambda sd, *a: op("impl.scatter.ScatterNdSub", sd, *a), x, pairs, row[:2]),
    "scatter_nd_update": (
        lambda sd, *a: op("impl.scatter.ScatterNdUpdate", sd, *a),
        x,
        pairs,
        row[:2],
    ),
    "embeddingLookup": (
        method("math", "embeddingLookup", enum("enums.PartitionMode", "MOD")),
        x,
        repeats,
    ),
    "dynamicPartition": (method("", "dynamicPartition", 2), x, ints([1, 0, 1, 1])),
    "dynamicStitch": (
        lambda sd, i, j, a, b: sd.dynamicStitch(variables(i, j), variables(a, b)),
        *(ints([0, 2]), ints([1, 3]), x[:2], y[:2]),
    ),
    "oneHot": (method("", "oneHot", 3, 0, 2.0, -1.0), distinct),
    "select": (lambda sd, *a: op("impl.controlflow.Select", sd, variables(*a)), x > 0, x, y),
    "unsortedSegmentSum": (method("", "unsortedSegmentSum", 3), x, ints([2, 0, 2, 2])),
    # Generators and shapes
    "range": (lambda sd: sd.range(1.0, 3.0, 0.5, FLOAT),),
    "range_of_integers": (lambda sd: sd.range(1.0, 6.0, 2.0, data_type(np.int32)),),
    "eye": (lambda sd: sd.math().eye(2, 3),),
    "fill": (method("", "fill", FLOAT, 2.5), ints([2, 3])),
    "meshgrid": (lambda sd, *a: sd.math().meshgrid(variables(*a), True), row, y[0]),
    "sequenceMask": (method("", "sequenceMask", 3, FLOAT), distinct),
    **each("", "zerosLike onesLike shape size rank identity", x),
    # Maths
    **each("math", "add sub mul div rsub rdiv max min squaredDifference floorDiv floorMod", x, row),
    **each("math", "max min", x, y, note="_alike"),
    **each("math", "max min", ties, ties.clip(2), note="_tie"),
    **each("math", "add sub mul div rsub rdiv pow", positive, options=(1.5,), note="_scalar"),
    **each("", "scalarMax scalarMin", x, options=(0.5,)),
    "pow": (method("math", "pow"), positive, y),
    "pow_of_zero": (method("math", "pow"), floats([0, 1]), floats([2, 2])),
    "pow_of_a_negative": (method("math", "pow"), floats([-2]), floats([2])),
    **each("math", "abs neg square exp erf erfc tanh isFinite", x),
    **each("math", "sin cos tan atan sinh cosh asinh expm1 cube", x),
    **each("math", "asin acos atanh", 2 * p - 1),
    **each("math", "acosh", positive + 1),
    **each("math", "atan2 mod", x, y),
    **each("math", "floor ceil round sign", floats([-2.5, -0.4, 0, 0.5, 1.5, 2.6])),
    **each("math", "isNaN isInfinite", floats([1, np.nan, -np.inf])),
    **each("math", "step", x, options=(0.5,)),
    **each("math", "log", positive, options=(3.0,), note="_to_a_base"),
    **each("", "scalarFloorMod", 3 * x, options=(2.0,)),
    **each("math", "xor", x > 0, y > 0),
    **each("bitwise", "and_ or_ xor bitsHammingDistance", pairs, pairs.T + 4, note="_bits"),
    **each("bitwise", "leftShift rightShift leftShiftCyclic rightShiftCyclic", 99 * pairs, pairs),
    **{
        name: (lambda sd, x, name=name: op(f"impl.transforms.same.{name}", sd, x, False), x)
        for name in ("OneMinus", "TimesOneMinus")
    },
    "divide_no_nan": (
        lambda sd, *a: op("custom.DivideNoNan", sd, *a),
        square,
        zeros + 1,
    ),
    "abs_zero": (method("math", "abs"), zeros),
    **each("math", "sqrt rsqrt log log1p reciprocal", positive),
    **each("", "eq neq gt gte lt lte", ties, ties.clip(2, 2.5)),
    **each("", "eq neq gt gte lt lte", ties, options=(2.0,), note="_scalar"),
    **each("math", "and_ or_", x > 0, y > 0),
    "stop_gradient": (lambda sd, x: op("impl.controlflow.compat.StopGradient", sd, x), x),
    "castTo": (method("", "castTo", data_type(np.int32)), 3 * x),
    **each("", "sum mean prod max min", cube, options=(True, axes(0, 2)), note="_over_axes"),
    **each("", "sum mean prod max min", x, options=(axes(),), note="_over_all"),
    **each("", "max min", ties, options=(axes(1),), note="_over_ties"),
    "prod_of_zeros": (method("", "prod", axes(1)), zeros),
    **each("", "all any", x > 0, options=(axes(1),)),
    **each("", "argmax argmin", ties, options=(True, axes(1))),
    **each("", "cumsum cumprod", x, options=(False, False, axes(0))),
    **each("", "cumsum cumprod", x, options=(True, True, axes(1)), note="_exclusive_reversed"),
    "cumprod_of_zeros": (method("", "cumprod", False, False, axes(1)), zeros),
    "topK": (method("nn", "topK", 2.0, True), x),
    # Networks
    "mmul": (method("", "mmul"), x, square),
    "mmul_transposed": (method("", "mmul", True, False, True), x, y),
    "linear": (method("nn", "linear"), x, square, row),
    "biasAdd": (method("nn", "biasAdd", False), x, row),
    "relu": (method("nn", "relu", 0.0), zeros - 1),
    "relu_cutoff": (method("nn", "relu", 0.5), x),
    **each("nn", "sigmoid softmax logSoftmax", x),
    "softmax_first_axis": (method("nn", "softmax", 0), x),
    "conv2d": (method("cnn", "conv2d", config("Conv2D", pH=1, **strided)), image, kernel, row),
    "conv2d_same": (
        method("cnn", "conv2d", config("Conv2D", dataFormat="NHWC", dW=2, **strided, **same)),
        *(image, kernel),
    ),
    "depthWiseConv2d": (
        method("cnn", "depthWiseConv2d", config("Conv2D", **strided, **same)),
        *(image, kernel),
    ),
    "deconv2d_tf": (
        lambda sd, *a: op(
            "impl.layers.convolution.DeConv2DTF", sd, variables(*a), config("DeConv2D", **strided)
        ),
        *(ints(image.shape), kernel, normal(1, 3, 2, 3)),
    ),
    "conv3d": (
        method("cnn", "conv3d", config("Conv3D", dataFormat="NDHWC", **cubic, **same)),
        *(volume, normal(2, 2, 2, 2, 3)),
    ),
    **each(
        "cnn", "maxPooling2d avgPooling2d", image, options=[config("Pooling2D", **strided, **same)]
    ),
    **each(
        "cnn",
        "maxPooling2d avgPooling2d",
        image,
        options=[config("Pooling2D", pH=1, **strided)],
        note="_padded",
    ),
    "maxPooling2d_tie": (
        method("cnn", "maxPooling2d", config("Pooling2D", **strided)),
        np.sign(image),
    ),
    **each(
        "cnn",
        "maxPooling3d avgPooling3d",
        volume,
        options=[config("Pooling3D", isNCDHW=False, **cubic, **same)],
    ),
    "softmax_cross_entropy": (
        lambda sd, *a: op("impl.loss.SoftmaxCrossEntropyWithLogitsLoss", sd, *a, 1),
        *(x, p),
    ),
    "sparseSoftmaxCrossEntropy": (
        method("loss", "sparseSoftmaxCrossEntropy"),
        x,
        ints([2, 0, 0, 1]),
    ),
    **{
        f"logLoss_{mode}": (log_loss(mode), p, 1 - p[::-1], abs(y) * (y > -1))
        for mode in ("NONE", "SUM", "MEAN_BY_WEIGHT", "MEAN_BY_NONZERO_WEIGHT_COUNT")
    },
}
