"""Nodes to compare with onnxruntime: old opsets, and edges that ONNX's own suite lacks."""

import numpy as np

from tests.onnx.building import Known, Node, Traced, onnx

_RANDOM = np.random.default_rng(0)
END, NAN, INF = 2**63 - 1, np.nan, np.inf
NOTHING = Known(np.zeros(0, np.float32))
i32, i8, u8, f16 = np.int32, np.int8, np.uint8, np.float16


def x(*shape):
    return _RANDOM.standard_normal(shape).astype(np.float32)


def chances(*shape):
    return _RANDOM.uniform(0.1, 0.9, shape).astype(np.float32)


def ints(dtype, *shape):
    return Traced(_RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))


FLAGS = Traced([True, True, False, False]), Traced([True, False, True, False])
TIES = [[1.0, 3.0, 3.0], [3.0, 0.0, 0.0]]

MATH = [
    *(
        Node(op, 13, chances(3))
        for op in (
            "Abs", "Neg", "Exp", "Log", "Sqrt", "Reciprocal", "Erf", "Identity", "Sin", "Cos",
            "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh",
        )
    ),
    Node("Acosh", 9, [1.0, 2.5]),
    *(Node(op, 13, [-2.5, -0.3, 0.0, 0.5, 1.5]) for op in ("Ceil", "Floor", "Round", "Sign")),
    *(Node(op, 9, x(2, 3), x(3)) for op in ("Add", "Sub", "Mul", "Div")),
    *(
        Node(op, 16, [1.0, 2.0, 3.0, NAN], 2.0)
        for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    ),
    *(Node(op, 9, *FLAGS) for op in ("And", "Or", "Xor")),
    Node("Not", 9, FLAGS[0]),
    *(Node(f"Bitwise{op}", 18, ints(i32, 3), ints(i32, 3)) for op in ("And", "Or", "Xor")),
    Node("BitwiseNot", 18, ints(u8, 3)),
    Node("BitShift", 11, Traced(u8([1, 255, 3])), Traced(u8([7, 1, 0])), direction="LEFT"),
    Node("IsNaN", 9, [NAN, INF, 0.0]),
    Node("IsInf", 10, [NAN, INF, -INF, 0.0], detect_positive=0),
    Node("Div", 13, Traced(i32([-7, 7, -8])), Traced(i32([2, -2, 2]))),
    Node("Div", 13, [-(2**40) - 1], [2**20]),
    Node("Pow", 15, Traced(i32([3, 9, -3, 7])), [0.5, 0.5, 3.0, 11.0]),
    Node("Pow", 15, Traced(i32([2, -1, 1, -3])), Traced(i32([-1, -3, -2, 3]))),
    Node("Pow", 15, [-2.0, 0.5], [3, -2]),
    Node("Pow", 11, x(3), Known(2.0)),
    Node("Mod", 10, Traced([-7, 7]), Traced([3, -3])),
    Node("Mod", 10, [-7.5, 7.5], [2.0, -2.0], fmod=1),
    *(Node(op, 9, x(2, 3), x(3), x(2, 1)) for op in ("Max", "Min", "Sum")),
    Node("Max", 13, x(2)),
    Node("Mean", 13, x(3), x(3), x(3)),
    Node("Clip", 9, x(5), min=-0.5, max=0.25),
    Node("Clip", 9, f16(x(5)), min=0.0),
    Node("Clip", 11, x(5), None, 0.1),
    Node("Clip", 13, x(5), 1.0, -1.0),
    Node("Clip", 13, [-1.0, 3.0, 7.0], Known(0.0), Known(6.0)),
    Node("Clip", 13, Traced([-3, 5]), 0, END),
    Node("Cast", 9, [-1.9, 0.0, 2.9], to=onnx.TensorProto.INT32),
    Node("Cast", 9, [-0.1, 0.0, NAN], to=onnx.TensorProto.BOOL),
    Node("Cast", 13, [70000, 3], to=onnx.TensorProto.FLOAT16),
    Node("Cast", 13, Traced([300, -1]), to=onnx.TensorProto.UINT8),
    Node("CastLike", 15, [1, 2], f16(x(1))),
    Node("DFT", 17, x(2, 6, 3, 1), 8, onesided=1),
    Node("DFT", 20, x(2, 3, 5, 2), inverse=1),
    Node("STFT", 17, x(2, 21, 1), 4, chances(8)),
    Node("STFT", 17, x(1, 16, 1), 3, None, 8, onesided=0),
    Node("MelWeightMatrix", 17, 6, 64, 16000, Known(20.0), Known(7600.0)),
]  # fmt: skip

SHAPE = [
    Node("Shape", 9, x(2, 3)),
    Node("Shape", 15, x(2, 3, 4), start=-9, end=-1),
    Node("Shape", 15, x()),
    Node("Size", 9, x(2, 0)),
    Node("Reshape", 9, x(2, 3, 4), [0, -1, 2]),
    Node("Reshape", 13, x(0, 2, 3), [0, 6]),
    Node("Reshape", 14, x(0, 3), [3, 0], allowzero=1),
    *(Node("Flatten", 11, x(2, 3, 4), axis=axis) for axis in (2, 0, 3, -1)),
    Node("Flatten", 9, x(0, 3, 4)),
    Node("Squeeze", 11, x(1, 3, 1), axes=[-1]),
    Node("Squeeze", 13, x(1, 3, 1)),
    Node("Unsqueeze", 11, x(2, 3), axes=[-1, 0]),
    Node("Unsqueeze", 13, Traced([1, 2]), [2, 0]),
    Node("Expand", 9, x(3, 1), [2, 1, 4]),
    Node("Tile", 9, x(2, 3), [2, 0]),
    Node("Transpose", 9, x(2, 3, 4)),
    Node("Concat", 11, x(2, 0), x(2, 3), axis=-1),
    Node("Concat", 11, Traced([1, 2]), [3], axis=0),
    Node("Split", 18, x(7), results=4, num_outputs=4),
    Node("Split", 11, x(2, 5), results=2, axis=-1, split=[1, 4]),
    Node("Split", 11, x(6), results=3),
    Node("Split", 13, x(5), [2, 0, 3], results=3),
    Node("Slice", 9, x(4, 5), starts=[1, -3], ends=[END, -1], axes=[1, 0]),
    Node("Slice", 10, x(4, 5), [-1], [-END - 1], [1], [-2]),
    Node("Slice", 13, x(4), [-9], [-END], [0], [-1]),
    Node("Slice", 13, x(4, 5), [3, 0], [1, END], None, [1, END]),
    Node("Pad", 9, x(2, 3), pads=[1, 0, 0, 2], value=1.5),
    Node("Pad", 11, x(3, 4), [-1, 2, 1, -3], 7.0),
    Node("Pad", 11, Traced([1, 2]), [1, 1], -4),
    Node("Pad", 13, x(2, 5), [0, 2, 0, -1], mode="reflect"),
    Node("Pad", 13, x(2, 3), [3, -1, 1, 4], mode="edge"),
    Node("Pad", 19, x(2, 3), [2, 3], None, [-1], mode="wrap"),
    Node("SpaceToDepth", 9, x(1, 2, 4, 2), blocksize=2),
    Node("DepthToSpace", 9, x(1, 8, 2, 1), blocksize=2),
    Node("DepthToSpace", 11, x(1, 8, 2, 1), blocksize=2, mode="CRD"),
    Node("ConstantOfShape", 9, [2, 0]),
    Node("ConstantOfShape", 9, [2], value=onnx.numpy_helper.from_array(np.array([7]))),
    Node("Range", 11, 5, 0, -2),
    Node("Range", 11, 5, 0, 2),
    Node("Range", 11, Known(0.0), Known(1.0), Known(0.01)),
    Node("Range", 11, Known(0.0), Known(0.3), Known(0.1)),
    Node("EyeLike", 9, x(2, 3), k=1, dtype=onnx.TensorProto.INT64),
]

INDEX = [
    Node("Gather", 11, x(3, 4), Traced([[-1, 0], [2, -4]]), axis=-1),
    Node("Gather", 11, x(3, 4), -1),
    Node("Gather", 11, x(3, 4), Traced(np.zeros((0, 2), np.int64))),
    Node("GatherND", 11, x(3, 4, 2), Traced([[-1, 0], [1, -4]])),
    Node("GatherND", 12, x(2, 3, 4), Traced([[[-1], [0]], [[1], [2]]]), batch_dims=1),
    Node("GatherElements", 11, x(3, 4), Traced([[-1, 0], [2, 1], [0, 0], [1, -3]])),
    Node("Scatter", 9, x(3, 4), [[1, 3]], x(1, 2), axis=1),
    Node("ScatterElements", 11, x(3, 4), Traced([[-1, 0]]), x(1, 2)),
    Node("ScatterElements", 18, x(3, 2), Traced([[-1], [2]]), x(2, 1), reduction="max"),
    Node("ScatterND", 11, x(3, 4, 2), Traced([[-1, 0], [1, -2]]), x(2, 2)),
    *(
        Node("ScatterND", 18, x(3, 2), [[-1], [2]], x(2, 2), reduction=reduction)
        for reduction in ("add", "mul", "min")
    ),
    Node("Where", 9, FLAGS[0], x(2, 1), 0.0),
    Node("Where", 9, FLAGS[1], [1, 2, 3, 4], -1),
    Node("OneHot", 11, Traced([[-1, 0], [3, -4]]), 3, [-1.0, 2.0], axis=1),
    Node("OneHot", 9, [1.0, 2.0], Known(3.0), [0.0, 1.0]),
    Node("OneHot", 11, Traced([1, 2]), [3], [0, 5]),
    Node("ReverseSequence", 10, x(4, 2), Traced([3, 1])),
    Node("NonZero", 9, Known([[0.0, NAN], [2.0, 0.0]])),
    Node("NonZero", 13, [False, False]),
    Node("Compress", 11, x(2, 4), [False, True, True], axis=-1),
    Node("Unique", 11, [3, 1, 3, 2, 1], results=4, sorted=0),
    Node("Unique", 11, Known([[2.0, 1.0, 2.0], [0.0, 5.0, 0.0]]), results=4, axis=1),
]

_REDUCTIONS = "Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"

REDUCE = [
    *(Node(f"Reduce{op}", 11, chances(2, 3, 2), axes=[-1, 0]) for op in _REDUCTIONS),
    Node("ReduceSum", 13, Traced(i32([[1, 2], [3, 4]])), np.zeros(0, np.int64)),
    Node("ReduceSum", 13, x(2, 3), noop_with_empty_axes=1),
    Node("ReduceSum", 13, Traced([[1, 2], [3, 4]]), [1], keepdims=0),
    Node("ReduceMean", 13, Traced(i32([[-3, -4], [3, 4], [5, -2], [-5, 2]])), axes=[1]),
    Node("ReduceMean", 18, x(0, 3), [1]),
    Node("ReduceMax", 18, x(0, 3), [1], keepdims=0),
    Node("ReduceMax", 13, Traced([[1, 5], [3, 4]]), keepdims=0),
    Node("ReduceL2", 13, Traced(i32([[3, 4], [1, 2]])), axes=[1]),
    Node("ArgMax", 9, TIES),
    Node("ArgMax", 12, TIES, axis=-1, keepdims=0, select_last_index=1),
    Node("ArgMin", 12, TIES, axis=1, select_last_index=1),
    Node("TopK", 9, TIES, results=2, k=2),
    Node("TopK", 10, x(4, 2), [3], results=2, axis=0),
    Node("TopK", 11, Traced(i32([0, -(2**31), 5, 0])), [3], results=2, largest=0),
    Node("CumSum", 11, x(2, 3), -1, exclusive=1, reverse=1),
    Node("CumSum", 14, Traced([[1, 1, 0]]), i32(1)),
    Node("CumProd", 26, x(2, 3), 1, exclusive=1),
]

LINALG = [
    Node("MatMul", 9, x(2, 1, 3, 4), x(5, 4, 2)),
    Node("MatMul", 9, x(4), x(2, 4, 3)),
    Node("MatMul", 13, x(0, 4), x(4, 3)),
    Node("Gemm", 9, x(3, 2), x(4, 3), x(4), alpha=0.5, beta=2.0, transA=1, transB=1),
    Node("Gemm", 11, x(2, 3), x(3, 4)),
    Node("Einsum", 12, x(2, 3, 4), x(4, 5), equation="...j, jk -> ...k"),
    Node("Einsum", 12, x(3, 4), x(4, 5), equation="kj,ja"),
    Node("Det", 11, x(2, 3, 3)),
    Node("Trilu", 14, x(2, 3, 4), -1, upper=0),
    Node("Trilu", 14, Traced(np.ones((3, 3), bool)), 1),
    Node("NegativeLogLikelihoodLoss", 13, x(3, 4), Traced([1, -100, 3]), ignore_index=-100),
    Node(
        "SoftmaxCrossEntropyLoss", 13, x(2, 3, 2), Traced([[1, 0], [2, 2]]), chances(3), results=2
    ),
]


def _recurrent(op, opset, ways=1, lengths=None, peepholes=False, **attributes):
    gates, states = dict(RNN=(3, 1), GRU=(9, 1), LSTM=(12, 2))[op]
    inputs = [x(4, 2, 5), x(ways, gates, 5) / 2, x(ways, gates, 3) / 2, x(ways, 2 * gates), lengths]
    inputs += [x(ways, 2, 3) for _ in range(states)] + [x(ways, 9)] * peepholes
    attributes |= dict(direction="bidirectional") if ways == 2 else {}
    return Node(op, opset, *inputs, results=1 + states, hidden_size=3, **attributes)


_LENGTHS = Traced(i32([2, 4]))
_STEPPED = dict(kernel_shape=[3, 2], strides=[2, 3])

NN = [
    *(
        Node(op, 18, x(6) * 3)
        for op in (
            "Relu", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Mish",
            "HardSwish", "HardSigmoid", "ThresholdedRelu", "Shrink",
        )
    ),
    Node("Relu", 14, ints(i32, 4)),
    Node("Selu", 9, x(6), alpha=2.0, gamma=3.0),
    Node("Celu", 12, x(6), alpha=2.0),
    Node("PRelu", 9, x(2, 3, 2), x(3, 1)),
    *(Node("Gelu", 20, x(6), approximate=kind) for kind in ("none", "tanh")),
    *(Node(op, 11, x(2, 3, 2)) for op in ("Softmax", "LogSoftmax", "Hardmax")),
    Node("Softmax", 11, x(2, 3, 2), axis=-1),
    Node("Softmax", 13, x(2, 3, 2), axis=1),
    Node("Softmax", 11, x(0, 3, 2)),
    Node("Dropout", 10, x(3), ratio=0.5),
    Node("Dropout", 13, x(3), 0.5, False, results=2),
    Node("LayerNormalization", 17, x(2, 3, 4), x(3, 4), x(3, 4), results=3, axis=1),
    Node("LayerNormalization", 17, x(2, 3, 4), x(4), axis=1),
    Node("LayerNormalization", 17, x(0, 4), x(4), x(4)),
    Node("RotaryEmbedding", 23, x(2, 2, 3, 4), x(5, 2), x(5, 2), Traced([[0, 1, 4], [2, 2, 3]])),
    Node("RotaryEmbedding", 23, x(1, 2, 8), x(1, 2, 2), x(1, 2, 2), num_heads=2, interleaved=1),
    Node("Attention", 23, x(2, 4, 3, 2), x(2, 2, 3, 2), x(2, 2, 3, 2), is_causal=1),
    Node("RMSNormalization", 23, x(2, 4), x(4)),
    Node("GroupNormalization", 21, x(2, 4, 3), x(4), x(4), num_groups=2),
    Node("InstanceNormalization", 9, x(2, 3, 5), x(3), x(3), epsilon=0.1),
    Node("BatchNormalization", 9, x(2, 3, 2), x(3), x(3), x(3), chances(3), momentum=0.5),
    Node("BatchNormalization", 7, x(2, 3, 2), x(3, 2), x(3, 2), x(3, 2), chances(3, 2), spatial=0),
    Node(
        "BatchNormalization", 15, x(4, 3), x(3), x(3), x(3), chances(3), results=3, training_mode=1,
    ),
    Node("LpNormalization", 9, [[0.0, 0.0], [3.0, -4.0]], p=1),
    Node("LRN", 9, x(1, 5, 2, 2), size=3, alpha=0.5),
    Node(
        "Conv", 11, x(2, 4, 5, 6), x(6, 2, 3, 2), x(6), group=2, pads=[1, 0, 2, 1], strides=[2, 1],
    ),
    Node("Conv", 11, x(1, 3, 5, 5), x(6, 1, 3, 3), x(6), group=3, pads=[1] * 4),
    Node("Conv", 9, x(2, 3, 9), x(4, 3, 3), x(4), dilations=[2], pads=[2, 2]),
    Node("Conv", 11, x(1, 2, 3, 4, 3), x(2, 2, 2, 2, 2), auto_pad="VALID"),
    Node("Conv", 11, x(2, 3, 4, 5), x(12, 3, 3, 2), x(12), pads=[1, 0, 2, 1], strides=[2, 1]),
    Node("Conv", 11, x(1, 2, 5), x(4, 2, 2), dilations=[2]),
    Node("Conv", 11, x(0, 2, 4, 4), x(3, 2, 3, 3), x(3)),
    *(
        node
        for side in ("SAME_UPPER", "SAME_LOWER")
        for node in (
            Node("Conv", 11, x(1, 2, 6, 7), x(3, 2, 3, 2), auto_pad=side, strides=[2, 3]),
            Node("ConvTranspose", 11, x(1, 2, 4), x(2, 3, 3), auto_pad=side, strides=[2]),
            Node("MaxPool", 12, x(1, 2, 6, 7), auto_pad=side, **_STEPPED),
            Node("AveragePool", 11, x(1, 2, 6, 7), auto_pad=side, **_STEPPED),
        )
    ),
    Node("ConvTranspose", 11, x(2, 4, 5), x(4, 3, 4), x(6), group=2, strides=[2], pads=[1, 1]),
    Node(
        "ConvTranspose", 11, x(1, 2, 3), x(2, 2, 3), x(2), strides=[3], output_padding=[2],
        pads=[0, 1],
    ),
    Node("ConvTranspose", 11, x(1, 2, 3, 3), x(2, 1, 3, 3), strides=[2, 2], output_shape=[6, 5]),
    Node("ConvTranspose", 9, x(1, 2, 3), x(2, 2, 2), dilations=[3]),
    Node("Col2Im", 18, x(1, 8, 6), [4, 3], [2, 2], pads=[0, 1, 0, 0], strides=[2, 1]),
    Node("MaxPool", 9, x(2, 2, 5), kernel_shape=[2]),
    Node("MaxPool", 10, x(2, 2, 6, 6), results=2, ceil_mode=1, pads=[1, 0, 0, 1], **_STEPPED),
    Node("MaxPool", 12, x(2, 2, 5, 6), results=2, storage_order=1, dilations=[1, 2], **_STEPPED),
    Node("MaxPool", 12, ints(i8, 1, 1, 4, 4), kernel_shape=[2, 2], pads=[1] * 4),
    Node("MaxPool", 12, x(0, 2, 4, 4), **_STEPPED),
    Node("AveragePool", 9, x(1, 2, 5), kernel_shape=[3], pads=[1, 2], count_include_pad=1),
    *(
        Node(
            "AveragePool", 19, x(1, 1, 6, 7), ceil_mode=1, pads=[1] * 4, count_include_pad=n,
            **_STEPPED,
        )
        for n in (0, 1)
    ),
    Node("LpPool", 11, x(1, 2, 5, 5), p=3, pads=[1] * 4, **_STEPPED),
    *(Node(f"Global{op}Pool", 9, x(2, 3, 4)) for op in ("Average", "Max", "Lp")),
    Node("MaxUnpool", 11, x(1, 2, 2), Traced([[[1, 2], [4, 7]]]), kernel_shape=[2], strides=[2]),
    _recurrent("LSTM", 14, 2, _LENGTHS),
    _recurrent("LSTM", 7, direction="reverse"),
    _recurrent("LSTM", 14, 2, _LENGTHS, peepholes=True, clip=0.7),
    _recurrent("LSTM", 14, input_forget=1),
    _recurrent(
        "LSTM", 14, activations=["HardSigmoid", "LeakyRelu", "Softsign"],
        activation_alpha=[0.3, 0.1], activation_beta=[0.4],
    ),
    _recurrent("GRU", 14, 2, _LENGTHS, linear_before_reset=1),
    _recurrent("GRU", 7, 2, _LENGTHS),
    _recurrent("GRU", 14, linear_before_reset=1, clip=0.5),
    _recurrent("RNN", 7, 2, _LENGTHS, activations=["Relu", "Tanh"]),
    Node("QuantizeLinear", 10, np.float32(np.arange(-9, 300) + 0.5) * 0.3, Known(0.3), u8(3)),
    Node("QuantizeLinear", 13, x(2, 3) * 99, chances(2), i8([-5, 5]), axis=0),
    Node("DequantizeLinear", 10, ints(u8, 4), 0.1, u8(200)),
    Node("DequantizeLinear", 13, ints(i8, 2, 3), chances(3), i8([-128, 0, 127])),
    Node("DequantizeLinear", 13, i32([70000, -3]), 0.5),
    Node("DequantizeLinear", 21, ints(i8, 2, 5), chances(2, 3), block_size=2),
    Node("DynamicQuantizeLinear", 11, x(4, 50), results=3),
    Node("DynamicQuantizeLinear", 11, [0.0, 0.0], results=3),
    Node("MatMulInteger", 10, ints(u8, 2, 2, 3), ints(u8, 3, 2), Traced(u8(9)), u8([1, 200])),
    Node(
        "ConvInteger", 10, ints(u8, 1, 2, 4, 4), ints(u8, 2, 1, 3, 3), u8(9), u8(99), group=2,
        pads=[1] * 4,
    ),
    Node(
        "QLinearMatMul", 10, ints(u8, 2, 3), 0.02, u8(120), ints(u8, 3, 2), 0.01, u8(130), 0.03,
        u8(99),
    ),
    Node(
        "QLinearConv", 10, ints(u8, 1, 2, 4, 4), 0.02, u8(120), ints(u8, 2, 2, 3, 3), [0.01, 0.02],
        u8([130, 130]), 0.1, u8(99), i32([500, -900]), pads=[1] * 4,
    ),
]  # fmt: skip


def _resize(mode, transformation, scales=None, sizes=None, opset=13, **attributes):
    absent = NOTHING if opset < 13 else None
    inputs = absent, Known([1.0, 1.0, *scales]) if scales else absent, sizes and [1, 2, *sizes]
    attributes |= dict(mode=mode, coordinate_transformation_mode=transformation)
    return Node("Resize", opset, x(1, 2, 5, 10), *inputs, **attributes)


_BOXES = Known([[[0.0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6], [2, 2, 0, 0.1]]] * 2)
_ROIS = [[0.5, 1.0, 7.0, 4.5], [-3.0, 2.0, 2.2, 12.0], [3.0, 3.0, 3.2, 3.1]]
_BINS = dict(output_height=2, output_width=3)

IMAGE = [
    _resize("nearest", "asymmetric", [2.0, 0.7], opset=11, nearest_mode="floor"),
    _resize("nearest", "asymmetric", sizes=[15, 14], nearest_mode="floor"),
    _resize("nearest", "half_pixel", sizes=[10, 5]),
    _resize("nearest", "half_pixel", [1.0, 0.3], nearest_mode="round_prefer_ceil"),
    _resize("nearest", "align_corners", sizes=[9, 7], nearest_mode="round_prefer_ceil"),
    _resize("nearest", "tf_half_pixel_for_nn", sizes=[7, 4], opset=11, nearest_mode="floor"),
    _resize("linear", "pytorch_half_pixel", sizes=[1, 13]),
    _resize("linear", "align_corners", [2.0, 0.5]),
    _resize("linear", "half_pixel", [1.1, 2.0]),
    _resize("linear", "half_pixel_symmetric", [1.5, 0.65], opset=19),
    _resize("linear", "half_pixel", sizes=[2, 3], opset=18, antialias=1, exclude_outside=1),
    _resize("cubic", "half_pixel", sizes=[8, 7], cubic_coeff_a=-0.5),
    Node("Resize", 13, x(0, 2, 4), None, Known([1.0, 1.0, 2.0])),
    Node("Resize", 13, x(1, 2, 4), None, Known([1.0, 1.0, 2.5]), mode="nearest"),
    Node("Resize", 13, ints(u8, 1, 1, 2, 2), None, None, [1, 1, 3, 4]),
    Node(
        "Resize", 13, x(1, 1, 4, 4), Known([0, 0, 0.2, -0.3, 1, 1, 0.9, 1.2]), None, [1, 1, 3, 5],
        mode="linear", coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=9.0,
    ),
    *(
        Node(op, opset, x(1, 2, 5, 4), Known([1.0, 1.0, *scales]), mode=mode)
        for op, opset, scales in (("Resize", 10, [0.6, 1.5]), ("Upsample", 9, [2.0, 1.5]))
        for mode in ("nearest", "linear")
    ),
    Node("Upsample", 7, x(1, 1, 2, 2), scales=[1.0, 1.0, 2.0, 3.0]),
    *(
        Node(
            "GridSample", 16, x(2, 2, 4, 5), x(2, 3, 6, 2) * 2, mode=mode, padding_mode=outside,
            align_corners=n,
        )
        for mode in ("bilinear", "nearest", "bicubic")
        for outside, n in (("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1))
    ),
    Node("RoiAlign", 10, x(2, 2, 6, 8), Known(_ROIS), [1, 0, 1], **_BINS),
    Node(
        "RoiAlign", 16, x(2, 2, 6, 8), _ROIS, Traced([1, 0, 1]), sampling_ratio=2,
        spatial_scale=0.5, **_BINS,
    ),
    Node("RoiAlign", 16, x(2, 2, 6, 8), Known(_ROIS), [1, 0, 1], mode="max", **_BINS),
    Node("RoiAlign", 16, x(1, 2, 6, 8), Known(x(0, 4)), np.zeros(0, np.int64), **_BINS),
    Node(
        "NonMaxSuppression", 10, _BOXES, Known(chances(2, 3, 4)), [END], Known([0.5]), Known([0.3]),
    ),
    Node("NonMaxSuppression", 11, _BOXES, Known(chances(2, 1, 4)), [2], center_point_box=1),
    Node("NonMaxSuppression", 11, _BOXES, Known(chances(2, 1, 4))),
]  # fmt: skip

_LARGE, _ONE = f16([[300]]), np.ones(1, np.float32)
_STEPS = {op: (x(3, 2, 2), x(2, n, 2), x(2, n, 2)) for op, n in dict(RNN=2, GRU=6, LSTM=8).items()}

EDGES = [
    *(Node("Celu", 12, [-3.0, -0.25, 0.0, 2.0, 500.0], alpha=alpha) for alpha in (-1.5, 0.5)),
    Node("Clip", 13, [-INF, -2.0, INF], None, Known(1.0)),
    Node("Clip", 9, [-INF, -2.0, INF]),
    Node("Gemm", 13, _LARGE, _LARGE, alpha=0.25),
    Node("Gemm", 13, _LARGE, _LARGE, f16([-60000])),
    Node("Sum", 13, _LARGE * 200, _LARGE * 200, _LARGE * -200),
    Node("Mean", 13, _LARGE * 200, _LARGE * 200),
    Node("ReduceMean", 18, x(2, 0), [1]),
    Node("Squeeze", 13, x(1, 2, 1, 3), np.zeros(0, np.int64)),
    Node("Slice", 13, x(5), [-2], [END], [0], [-1]),
    Node("BatchNormalization", 15, x(3), 3 * _ONE, -_ONE, _ONE, 2 * _ONE),
    Node(
        "BatchNormalization", 15, f16([[400], [-400]]), f16([2]), f16([1]), _ONE, _ONE,
        training_mode=1, results=3,
    ),
    Node("MeanVarianceNormalization", 13, 8192 + np.arange(8.0, dtype="f").reshape(2, 2, 2, 1)),
    Node("MeanVarianceNormalization", 13, 1e-9 * x(2, 3, 4)),
    Node("MeanVarianceNormalization", 13, x(2, 3), axes=[1]),
    *(
        Node(
            op, 14, *given, None, Traced(i32([2, 0])), x(2, 2, 2), hidden_size=2,
            direction="bidirectional", results=2 + (op == "LSTM"),
        )
        for op, given in _STEPS.items()
    ),
    Node("Resize", 13, x(1, 1, 4, 4), None, Known([1.0, 1.0, 1.2, 1.1]), mode="linear"),
    Node("AffineGrid", 20, x(1, 2, 3), [1, 1, 2, 3]),
    Node("AffineGrid", 20, x(2, 3, 4), [2, 1, 2, 1, 3], align_corners=1),
]  # fmt: skip

NODES = [*MATH, *SHAPE, *INDEX, *REDUCE, *LINALG, *NN, *IMAGE, *EDGES]
