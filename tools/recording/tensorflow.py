"""Record TensorFlow's values and gradients, each with the frozen graph that it ran."""

from inspect import signature

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.case import floats, ints, normal
from tests.store import RECORDED, save

raw = tf.raw_ops
x, y, row, cube = normal(4, 3), normal(4, 3, seed=1), normal(3), normal(2, 3, 4)
image, volume, kernel = normal(1, 4, 4, 4), normal(1, 3, 4, 3, 2), normal(2, 2, 4, 3)
positive, pairs, ties = abs(x) + 0.5, [[3, 1], [0, 2]], floats([[1, 3, 3], [2, 2, 2]])
square, pixels = x[:3] + 3 * np.eye(3, dtype=np.float32), abs(normal(2, 4, 5, 3)) / 3
flat = dict(strides=[1, 2, 2, 1], padding="SAME")
solid = dict(strides=[1, 1, 2, 1, 1], padding="SAME")


def op(name, *arguments, **attributes):
    """The float arrays among the arguments are fed, and the rest become constants."""

    def is_fed(value):
        return isinstance(value, np.ndarray) and value.dtype.kind == "f"

    fed = [each for each in tf.nest.flatten(arguments) if is_fed(each)]

    def function(*arrays):
        left, names = iter(arrays), list(signature(getattr(raw, name)).parameters)
        given = tf.nest.map_structure(lambda a: next(left) if is_fed(a) else a, arguments)
        return getattr(raw, name)(**dict(zip(names, given, strict=False)), **attributes)

    return {name: (function, *fed)}


def each(names, *arguments, **attributes):
    return {k: v for name in names.split() for k, v in op(name, *arguments, **attributes).items()}


def weights(*shape):
    return tf.Variable(normal(*shape) / np.float32(np.prod(shape[:-1]) ** 0.5))


def mobilenet():
    """A stem and two inverted residual blocks, with batch norm, ReLU6 and a classifier."""

    def norm(channels):
        scale, offset, mean, variance = (
            tf.Variable(normal(channels, seed=i) / 4 + (i in (0, 3))) for i in range(4)
        )
        return lambda x: raw.FusedBatchNormV3(
            x=x, scale=scale, offset=offset, mean=mean, variance=abs(variance), is_training=False
        )[0]

    stem, head, bias = (weights(3, 3, 3, 8), norm(8)), weights(8, 5), weights(5)
    blocks = [
        (weights(1, 1, 8, n), norm(n), weights(3, 3, n, 1), norm(n), weights(1, 1, n, 8), norm(8))
        for n in (16, 24)
    ]

    def network(x):
        x = tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]])
        x = tf.nn.relu6(stem[1](tf.nn.conv2d(4 * x, stem[0], 2, "VALID")))
        for stride, (expand, first, depthwise, second, project, third) in enumerate(blocks, 1):
            h = tf.nn.relu6(first(tf.nn.conv2d(x, expand, 1, "SAME")))
            h = tf.nn.relu6(
                second(tf.nn.depthwise_conv2d(h, depthwise, [1, stride, stride, 1], "SAME"))
            )
            h = third(tf.nn.conv2d(h, project, 1, "SAME"))
            x = x + h if stride == 1 else h
        return tf.nn.softmax(tf.nn.bias_add(tf.reduce_mean(x, [1, 2]) @ head, bias))

    return network, normal(2, 16, 16, 3)


def attention():
    """A pre-norm transformer block: causal attention with two heads, then a GELU layer."""
    qkv, merge, up, down = weights(8, 24), weights(8, 8), weights(8, 16), weights(16, 8)

    def layer_norm(x):
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, None, None, 1e-5)

    def block(x):
        batch, steps = tf.shape(x)[0], tf.shape(x)[1]
        heads = tf.reshape(tf.tensordot(layer_norm(x), qkv, 1), [batch, steps, 3, 2, 4])
        q, k, v = tf.unstack(tf.transpose(heads, [2, 0, 3, 1, 4]))
        causal = tf.range(steps)[:, None] >= tf.range(steps)
        scores = tf.where(causal, tf.matmul(q, k, transpose_b=True) / 2, -1e9)
        mixed = tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3])
        x += tf.reshape(mixed, [batch, steps, 8]) @ merge
        return x + tf.nn.gelu(layer_norm(x) @ up) @ down

    return block, normal(2, 5, 8)


GRAPHS = {
    **each("Add AddV2 Sub Mul RealDiv Div Maximum Minimum SquaredDifference FloorMod", x, row),
    **each("FloorDiv TruncateDiv", x, row),
    **each(
        "Neg Abs Square Exp Erf Erfc Tanh Sigmoid Relu Relu6 LeakyRelu Softmax LogSoftmax", 4 * x
    ),
    **each("Sqrt Rsqrt Reciprocal Inv Log Log1p Identity Snapshot", positive),
    **each("Sin Cos Tan Atan Sinh Cosh Asinh Expm1", x),
    **each("Asin Acos Atanh", np.tanh(x)),
    **op("Acosh", positive + 1),
    **each("Floor Ceil Round Rint Sign", floats([-2.5, -0.4, 0, 0.5, 1.5, 2.6])),
    **each("Atan2 Mod TruncateMod", x, row),
    **op("DivNoNan", x, floats([2, 0, -1])),
    **op("Pow", positive, y),
    **op("AddN", [x, y]),
    **op("Cast", x, DstT=tf.float16),
    **each("Sum Mean Prod Max Min", cube, [0, -1], keep_dims=True),
    "Max at ties": op("Max", ties, 1)["Max"],
    "Maximum at ties": op("Maximum", ties, ties.clip(2))["Maximum"],
    "Prod at zeros": op("Prod", floats([[2, 0, 3], [0, 0, 1]]), 1)["Prod"],
    "MaxPool at ties": op("MaxPool", np.sign(image), ksize=[1, 3, 3, 1], **flat)["MaxPool"],
    **each("Cumsum Cumprod", x, 1, exclusive=True, reverse=True),
    **op("TopKV2", x, 2),
    **op("Reshape", cube, [4, -1]),
    **op("ExpandDims", x, 1),
    **op("Squeeze", image),
    **op("BroadcastTo", row, [2, 3]),
    **op("Tile", x, [2, 3]),
    **op("Transpose", cube, [1, 2, 0]),
    **op("ReverseV2", cube, [0, 2]),
    **op("Reverse", x, [True, False]),
    **op("Roll", x, [1, -1], [0, 1]),
    **op("ConcatV2", [x, y], 1),
    **op("Concat", 0, [x, y]),
    **op("Pack", [x, y], axis=1),
    **op("Unpack", x, num=3, axis=1),
    **op("Split", 0, x, num_split=2),
    **op("SplitV", x, [1, -1], 0, num_split=2),
    **op("Slice", x, [1, 0], [-1, 2]),
    **op(
        "StridedSlice", cube, [1, 0], [0, 0], [1, -2], begin_mask=2, end_mask=2, shrink_axis_mask=1
    ),
    **op("Pad", x, pairs),
    **op("PadV2", x, pairs, 0.5),
    **op("MirrorPad", x, pairs, mode="REFLECT"),
    **op("ReverseSequence", x, [2, 3, 0, 1], seq_dim=1),
    **each("SpaceToDepth DepthToSpace", image, block_size=2),
    **op("SpaceToBatch", image, [[1, 1], [0, 2]], block_size=2),
    **op("BatchToSpace", image.T, [[1, 1], [0, 1]], block_size=2),
    **op("SpaceToBatchND", cube, [2], [[1, 0]]),
    **op("BatchToSpaceND", cube, [2], [[1, 0]]),
    **op("Gather", x, [2, 2, 0]),
    **op("GatherV2", cube, [[3, 3], [0, 1]], 2, batch_dims=1),
    **op("GatherNd", x, pairs),
    **op("ScatterNd", pairs, row[:2], [4, 3]),
    **each("TensorScatterAdd TensorScatterSub TensorScatterUpdate", x, pairs, row[:2]),
    **op("UnsortedSegmentSum", x, [2, -1, 2, 0], 3),
    **op("DynamicPartition", x, [1, 0, 1, 1], num_partitions=2),
    **each("DynamicStitch ParallelDynamicStitch", [ints([0, 2]), ints([3, 1])], [x[:2], y[:2]]),
    **op("Select", [True, False, True, True], x, y),
    **op("SelectV2", [True, False, True], x, row),
    **op("OneHot", [2, -1], 3, floats(2), floats(-1)),
    **op("Fill", [2, 3], floats(2)),
    **op("LinSpace", floats(-1), floats(2), 5),
    **op("MatMul", x, y, transpose_a=True),
    **each("BatchMatMul BatchMatMulV2", cube, cube[::-1], adj_y=True),
    **op("BatchMatMulV3", cube, x, Tout=tf.float32),
    **each("BiasAdd BiasAddV1", x, row),
    **each("Conv2D DepthwiseConv2dNative", image, kernel, **flat),
    "Conv2D padded": op(
        "Conv2D", image, kernel, [1] * 4, "EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0]
    )["Conv2D"],
    **op("Conv2DBackpropInput", [1, 4, 4, 4], kernel, normal(1, 2, 2, 3), **flat),
    **op("Conv3D", volume, normal(2, 2, 2, 2, 3), **solid),
    **op("Conv3DBackpropInputV2", [1, 3, 8, 3, 3], normal(2, 2, 2, 3, 2), volume, **solid),
    **each("MaxPool AvgPool", image, ksize=[1, 3, 3, 1], **flat),
    **op("MaxPoolV2", image, [1, 2, 2, 1], [1, 1, 2, 1], padding="VALID"),
    **each("MaxPool3D AvgPool3D", volume, ksize=[1, 2, 3, 2, 1], **solid),
    "SoftmaxCrossEntropyWithLogits": (
        lambda x, p: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(p), x),
        x,
        y,
    ),
    "SparseSoftmaxCrossEntropyWithLogits": (
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0, 0, 1], x),
        x,
    ),
    **each("Lgamma Digamma", positive),
    **each("Igamma Igammac", positive, abs(y)),
    **op("Zeta", tf.constant(positive + 1), positive),
    **op("Polygamma", tf.constant([0.0, 1, 2]), positive),
    **op("Betainc", tf.constant(positive), tf.constant(abs(y)), 1 / (1 + positive)),
    **op("ClipByValue", x, tf.constant(-0.5), tf.constant(0.7)),
    **op("EuclideanNorm", cube, [0, 2]),
    **op("L2Loss", x),
    **op("NthElement", x, 1, reverse=True),
    **each("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", x, [1, -1, 1, 0], 2),
    **each("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", x, [0, 0, 2, 2]),
    **each("MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixDiagPart DiagPart", square),
    **each("Cholesky MatrixSquareRoot", square @ square.T),
    **each("MatrixSolve MatrixTriangularSolve", square, x.T, adjoint=True),
    **op("MatrixSolveLs", x, y, tf.constant(0.5, tf.float64)),
    **op("MatrixBandPart", x, 1, 0),
    **op("MatrixSetDiag", x, row),
    **each("MatrixDiag Diag", x[:2]),
    **op("Cross", x, y),
    **op("Lu", square),
    **op("Qr", x),
    "Svd": (lambda x: (lambda s, u, v: (s, u @ tf.transpose(v)))(*raw.Svd(input=x)), x),
    "SelfAdjointEigV2": (
        lambda a: [y * y for y in raw.SelfAdjointEigV2(input=a)],
        square + square.T,
    ),
    **op("LRN", image, depth_radius=1, alpha=0.5),
    **op("FakeQuantWithMinMaxVars", x, floats(-0.7), floats(1.1), num_bits=4),
    **op("Dilation2D", image, kernel[..., 0], rates=[1, 2, 1, 1], **flat),
    **op(
        "MaxPoolWithArgmax",
        normal(2, 4, 5, 2),
        ksize=[1, 3, 2, 1],
        include_batch_in_index=True,
        **flat,
    ),
    **op("ExtractImagePatches", image, ksizes=[1, 2, 3, 1], rates=[1] * 4, **flat),
    "FusedBatchNormV3": (
        lambda *a: tf.compat.v1.nn.fused_batch_norm(*a)[0],
        image,
        x[:, 0],
        y[:, 0],
    ),
    **each("RGBToHSV HSVToRGB", pixels),
    **each("AdjustContrastv2 AdjustHue AdjustSaturation", pixels, 0.3),
    **{
        f"{name} {flag}".strip(): op(name, pixels, [7, 3], **dict.fromkeys(flag.split(), True))[
            name
        ]
        for name in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
        for flag in ("", "align_corners", "half_pixel_centers")
    },
    **op(
        "CropAndResize",
        pixels,
        floats([[0.1, 0.2, 0.8, 1.3], [0.9, 0.7, 0.2, 0.1]]),
        [1, 0],
        [3, 2],
    ),
    **each("Elu Selu Softplus Softsign", 4 * x),
    **op("Einsum", [cube, x], equation="bij,jk->kbi"),
    **op("Bincount", [2, 0, 2, 5], 4, x[:, 0]),
    **op("HistogramFixedWidth", x, tf.constant([-1.0, 1.0]), 4),
    **each("Unique UniqueWithCounts", floats([3, 1, 3, 2, 1])),
    **op("FakeQuantWithMinMaxArgs", x, min=-0.7, max=1.1, num_bits=4, narrow_range=True),
    **op("FakeQuantWithMinMaxVarsPerChannel", x, -positive[0], positive[1] / 2, num_bits=4),
    **{
        f"ResizeArea {flag}".strip(): op(
            "ResizeArea", pixels, [7, 3], **dict.fromkeys(flag.split(), True)
        )["ResizeArea"]
        for flag in ("", "align_corners")
    },
    "mobilenet": mobilenet(),
    "attention": attention(),
}


def record(name, function, *arrays):
    shapes = [(None, *x.shape[1:]) if name.islower() else x.shape for x in arrays]
    specs = [tf.TensorSpec(shape, name=f"x{i}") for i, shape in enumerate(shapes)]
    traced = tf.function(lambda *x: tf.nest.flatten(function(*x)), autograph=False)
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function(*specs))
    inputs = [tf.constant(x) for x in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        values = tf.nest.flatten(function(*inputs))
    smooth = [y for y in values if y.dtype.is_floating]
    cotangents = [normal(*y.shape, seed=9 + i, dtype=y.dtype.name) for i, y in enumerate(smooth)]
    recorded = dict(
        model=np.frombuffer(frozen.graph.as_graph_def().SerializeToString(), np.uint8),
        inputs=list(arrays),
        outputs=[y.name for y in frozen.outputs],
        values=[y.numpy() for y in values],
        cotangents=cotangents,
    )
    try:
        gradients = tape.gradient(smooth, inputs, [*map(tf.constant, cotangents)])
    except LookupError:
        gradients = [None]
    if all(g is not None for g in gradients):
        recorded["gradients"] = [tf.convert_to_tensor(g).numpy() for g in gradients]
    return recorded


if __name__ == "__main__":
    records = {name: record(name, *entry) for name, entry in GRAPHS.items()}
    save(RECORDED / f"tensorflow-{tf.__version__}/graphs.npz", records)
