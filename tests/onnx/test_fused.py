"""The ops that onnxruntime's optimiser writes, beside onnxruntime."""

import numpy as np
import pytest

import jaxops as jo
from tests.onnx.building import (
    Known,
    Node,
    Traced,
    assert_agree,
    assert_slope_is_onnxruntimes,
    numbered,
)

_RANDOM = np.random.default_rng(1)
ANGLES = np.float32(np.arange(12)[:, None] * 0.6 ** np.arange(8))


def x(*shape):
    return _RANDOM.standard_normal(shape).astype(np.float32)


def own(op, *inputs, **attributes):
    return Node(f"com.microsoft.{op}", 1, *inputs, **attributes)


def ids(values):
    return Traced(np.int32(values))


def waves(width):
    return Known(np.cos(ANGLES[:, :width])), Known(np.sin(ANGLES[:, :width]))


def projected(*rest, **attributes):
    return own("Attention", x(2, 3, 5), x(5, 24) / 2, x(24), *rest, num_heads=2, **attributes)


def multi_head(*rest, keys=3, **attributes):
    arrays = x(2, 3, 8), x(2, keys, 8), x(2, keys, 8)
    return own("MultiHeadAttention", *arrays, *rest, num_heads=2, **attributes)


def grouped(new, past, lasts, total, *rest, packed=False, **attributes):
    rows = len(lasts)
    arrays = [x(rows, new, 16 * heads) for heads in (4, 2, 2)]
    arrays = [np.concatenate(arrays, 2), None, None] if packed else arrays
    cache = [x(rows, 2, past, 16) if past else None for _ in range(2)]
    attributes |= dict(num_heads=4, kv_num_heads=2, results=3)
    return own(
        "GroupQueryAttention", *arrays, *cache, ids(lasts), np.int32(total), *rest, **attributes
    )


def embedded(*rest, segments=True, **attributes):
    kinds, table = (ids([[0, 0, 1], [1, 0, 0]]), x(2, 4)) if segments else (None, None)
    tables = x(7, 4), x(5, 4), table, x(4), x(4)
    return own(
        "EmbedLayerNormalization", ids([[6, 1, 1], [0, 3, 2]]), kinds, *tables, *rest, **attributes
    )


PADDED = ids([[1, 1, 0], [0, 1, 1]])
SMOOTH = [
    own("FusedMatMul", x(2, 3, 4), x(2, 5, 4), transB=1, alpha=0.3),
    own("FusedGemm", x(3, 4), x(5, 4), x(5), transB=1, beta=0.5, activation="Tanh"),
    own("FusedConv", x(1, 2, 5, 4), x(3, 2, 3, 3) / 4, x(3), x(1, 3, 3, 2), activation="Sigmoid"),
    own("Gelu", x(2, 5)),
    own("BiasGelu", x(2, 5), x(5)),
    own("FastGelu", x(2, 5), x(5)),
    own("QuickGelu", x(2, 5)),
    Node("SimplifiedLayerNormalization", 17, x(2, 3, 4), x(4)),
    own("SkipLayerNormalization", x(2, 3, 4), x(2, 3, 4), x(4), x(4), x(4)),
    own("SkipSimplifiedLayerNormalization", x(2, 3, 4), x(2, 3, 4), x(4), x(4), epsilon=0.1),
    embedded(PADDED, results=3),
    projected(PADDED, None, x(1, 2, 3, 3)),
    multi_head(
        x(24), None, x(2, 1, 3, 5), x(2, 2, 2, 4), x(2, 2, 2, 4), unidirectional=1, results=3
    ),
    grouped(1, 6, [3, 5], 6, *waves(8), do_rotary=1),
    own("RotaryEmbedding", x(2, 3, 16), Traced([[4, 0, 7], [1, 2, 3]]), *waves(4)),
]
OTHERS = [
    own("FusedMatMul", x(3, 4), x(4), transB=1),
    own("FusedMatMul", x(3, 2, 6, 4), x(4, 2, 6, 5), transBatchA=1, transBatchB=1),
    own("FusedMatMul", x(4, 2, 3), x(5, 2, 4), transBatchA=1, transA=1, transBatchB=1, transB=1),
    *(
        own("FusedGemm", x(4, 3), x(4, 5), transA=1, alpha=2.0, activation=name, **settings)
        for name, settings in dict(
            Relu={},
            Softplus={},
            LeakyRelu=dict(activation_alpha=0.3),
            HardSigmoid=dict(activation_alpha=0.3, activation_beta=0.4),
            Selu=dict(activation_alpha=1.3, activation_gamma=0.7),
        ).items()
    ),
    *(
        own("FusedConv", x(2, 4, 5), x(6, 2, 3), group=2, pads=[2, 0], strides=[2], **activation)
        for activation in (
            dict(activation="Relu"),
            dict(activation="Tanh"),
            dict(activation="Clip", activation_params=[-0.5, 2.0]),
            dict(activation="LeakyRelu", activation_params=[0.3]),
            dict(activation="HardSigmoid", activation_params=[0.3, 0.4]),
        )
    ),
    own("FastGelu", x(2, 5)),
    own("QuickGelu", x(2, 5), alpha=1.0),
    Node("SimplifiedLayerNormalization", 17, x(2, 3, 4), x(3, 4), axis=1, epsilon=0.1, results=2),
    own("SkipLayerNormalization", x(2, 3, 4), x(3, 4), x(4)),
    own("SkipLayerNormalization", x(3, 4), x(3, 4), x(4), None, x(4), epsilon=0.1),
    embedded(segments=False, results=2, epsilon=0.1),
    embedded(None, ids([[4, 0, 2]]), results=2),
    projected(),
    projected(ids([2, 3]), scale=0.2),
    projected(ids([2, 3, 0, 1])),
    projected(ids([[1], [0]])),
    projected(ids(_RANDOM.integers(2, size=(2, 3, 3))), mask_filter_value=-2.0),
    projected(PADDED, unidirectional=1, mask_filter_value=-3.0),
    projected(ids([[1, 0, 1, 1, 1]] * 2), x(2, 2, 2, 2, 4), unidirectional=1, results=2),
    own("Attention", x(2, 3, 5), x(5, 14), x(14), num_heads=2, qkv_hidden_sizes=[4, 4, 6]),
    multi_head(keys=5),
    multi_head(None, ids([5, 2]), keys=5, scale=0.3),
    multi_head(x(24), PADDED, results=3),
    multi_head(None, ids([[0, 0, 0], [1, 0, 1]]), mask_filter_value=-3e38),
    own("MultiHeadAttention", x(2, 3, 8), x(2, 2, 5, 4), x(2, 2, 5, 4), x(24), num_heads=2),
    grouped(3, 0, [2, 2], 3),
    grouped(3, 0, [2, 2], 3, *waves(8), packed=True, do_rotary=1, rotary_interleaved=1),
    grouped(3, 7, [2, 2], 3, scale=0.1, softcap=0.5),
    grouped(5, 0, [4], 5, local_window_size=2),
    grouped(1, 4, [4, 4], 5, local_window_size=3),
    grouped(3, 8, [6], 7, *waves(8), do_rotary=1),
    grouped(1, 4, [4, 2], 5, *waves(8), Traced([[9], [3]]), do_rotary=1),
    grouped(3, 0, [2, 2], 3, *waves(8), Traced([[2, 5, 9], [3, 1, 0]]), do_rotary=1),
    grouped(2, 3, [4], 5, None, None, None, x(1, 4, 2, 5), softcap=0.7),
    grouped(3, 0, [2, 1], 3),
    own("RotaryEmbedding", x(2, 2, 3, 8), Traced([5]), *waves(4), interleaved=1),
    own(
        "RotaryEmbedding", x(1, 3, 16), [[3, 2, 1]], *waves(2), num_heads=2, rotary_embedding_dim=4
    ),
]


@pytest.mark.parametrize("node", [*numbered([*SMOOTH, *OTHERS], one_in=12)])
def test_a_node_gives_what_onnxruntime_does(node, tmp_path):
    assert_agree(node.under_jit(tmp_path), node.in_onnxruntime(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("node", [*numbered(SMOOTH, one_in=0)])
def test_a_gradient_is_the_slope_of_onnxruntimes_result(node, tmp_path):
    assert_slope_is_onnxruntimes(node, tmp_path)


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_norm_gives_its_sum_last(op, tmp_path):
    """onnxruntime leaves the two statistics unset."""
    node = own(op, x(2, 3, 4), x(2, 3, 4), x(4), x(4), results=4)
    assert_agree(node.under_jit(tmp_path)[::3], node.in_onnxruntime()[::3], 1e-5, 1e-5)


@pytest.mark.parametrize(
    "node",
    [
        grouped(1, 4, [4, 2], 4),
        grouped(2, 4, [0], 4),
        own("RotaryEmbedding", x(1, 3, 8), Traced([10]), *waves(4)),
        embedded(None, ids([[0, 5, 1]]), results=1),
    ],
    ids=["past the cache", "before it", "past the angles", "past the table"],
)
def test_a_position_out_of_range_is_a_bad_value(node, tmp_path):
    with pytest.raises(ValueError, match=node.op):
        node.function(tmp_path)({})
    assert np.isnan(node.under_jit(tmp_path)[0]).any()


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (grouped(3, 0, [2], 3, None, None, None, None, x(4)), "attention sinks"),
        (grouped(3, 0, [2], 3, smooth_softmax=1), "smooth_softmax=1"),
        (multi_head(keys=5, unidirectional=1), "more or fewer new keys"),
        (projected(do_rotary=1), "do_rotary=1"),
        (own("MultiHeadAttention", x(2, 3, 2, 3, 4), num_heads=2), "packed"),
        (own("nchwc.ReorderInput", x(1, 8, 2, 2)), "ORT_ENABLE_EXTENDED"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_not_translated_is_refused(node, message, tmp_path):
    with pytest.raises(jo.UnsupportedOpError, match=message):
        node.function(tmp_path)({})
