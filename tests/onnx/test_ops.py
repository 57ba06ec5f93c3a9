"""One node at a time, under `jit` with 64-bit types off, beside onnxruntime."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.core import registry
from tests.onnx.building import (
    Known,
    Node,
    Traced,
    assert_agree,
    assert_slope_is_onnxruntimes,
    numbered,
)
from tests.onnx.nodes import IMAGE, NN, NODES, chances, x
from tests.sampling import thorough


@pytest.mark.parametrize("node", [*numbered(NODES, one_in=52)])
def test_a_node_gives_what_onnxruntime_does(node, tmp_path):
    expected = node.in_onnxruntime()
    assert_agree(node.under_jit(tmp_path), expected, rtol=1e-5, atol=1e-5)


def test_every_name_that_an_op_carries_is_compared():
    assert set(registry.library.named["onnx"]) - {node.op for node in NODES} == {"Repeat"}


def test_repeat_is_refused_with_the_reason(tmp_path):
    with pytest.raises(jo.UnsupportedOpError, match="ONNX defines no such op"):
        Node("Repeat", 13, x(2)).function(tmp_path)


_DIFFERENTIATED = "Conv", "ConvTranspose", "LSTM", "GRU", "RNN", "Resize", "RoiAlign", "LpPool"


def _first_of(op):
    return next(node for node in [*NN, *IMAGE] if node.op == op)


@pytest.mark.parametrize(
    "node",
    [
        *numbered([_first_of(op) for op in _DIFFERENTIATED if op != "RNN"], one_in=0),
        thorough(Node("RNN", 14, x(3, 2, 2), x(1, 3, 2), x(1, 3, 3), hidden_size=3), id="RNN"),
        thorough(Node("Pad", 19, x(2, 3), [1, 2, 0, 2], mode="edge"), id="Pad", unless=True),
        thorough(Node("GridSample", 16, x(1, 2, 3, 3), x(1, 2, 2, 2), mode="bicubic"), id="Grid"),
    ],
)
def test_a_gradient_is_the_slope_of_onnxruntimes_result(node, tmp_path):
    assert_slope_is_onnxruntimes(node, tmp_path)


def test_outside_jit_a_gradient_passes_a_shape_that_depends_on_values(tmp_path):
    run = Node("Unique", 11, x(3)).function(tmp_path)
    gradient = jax.grad(lambda x: jnp.vdot(run(dict(x0=x))[0], np.float32([2, 3])))
    np.testing.assert_array_equal(gradient(np.float32([7, 5, 7])), [3, 2, 0])


@pytest.mark.parametrize(
    ("node", "name"),
    [
        (Node("Conv", 11, x(1, 2, 4, 4), x(2, 1, 3, 3), group=2), "depthwise_conv"),
        (_first_of("LSTM"), "lstm"),
        (_first_of("GRU"), "gru"),
        (_first_of("LayerNormalization"), "layer_norm"),
        (_first_of("Resize"), "resize"),
    ],
    ids=str,
)
def test_a_usual_layer_reaches_the_librarys_op(node, name, tmp_path):
    traced = {key: node.feeds[key] for key in node.traced}
    assert f"name={name}" in str(jax.make_jaxpr(node.function(tmp_path))(traced))


_IMAGES, _BY_GROUP = x(2, 4, 3), np.float32([2, -1])
_GROUPS = _IMAGES.reshape(2, 2, 6)
_STANDARD = (_GROUPS - _GROUPS.mean(2, keepdims=True)) / _GROUPS.std(2, keepdims=True)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (Node("Reshape", 13, x(0, 2, 3), [0, -1]), x(0, 6)),
        (Node("Pad", 13, [1.0, 2.0], [3, 0], mode="reflect"), np.float32([2, 1, 2, 1, 2])),
        (Node("ReduceMean", 13, Traced(np.int32([2**31 - 1] * 2))), np.int32([2**31 - 1])),
        (
            Node(
                "ScatterND", 29, Traced(np.int8([-100, 5])), [[0]], np.int8([-99]), reduction="mean"
            ),
            np.int8([-100, 5]),
        ),
        (Node("Cast", 13, Known([300.0, -1.5]), to=2), np.uint8([255, 0])),
        (Node("Cast", 13, [300.0, -1.5], to=2), np.uint8([255, 0])),
        (
            Node("LRN", 13, [[1.0, 2.0, 2.0]], size=2, alpha=2.0, beta=1.0, bias=0.0),
            np.float32([[1 / 5, 2 / 8, 2 / 4]]),
        ),
        (
            Node(
                "GroupNormalization", 18, _IMAGES, _BY_GROUP, _BY_GROUP, num_groups=2, epsilon=0.0
            ),
            ((_STANDARD + 1) * _BY_GROUP[:, None]).reshape(2, 4, 3),
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, Node) else "",
)
def test_what_onnxruntime_refuses_or_leaves_to_the_processor(node, expected, tmp_path):
    assert_agree(node.under_jit(tmp_path), [expected], rtol=1e-5, atol=1e-5)


_INDEXING = dict(
    Gather=lambda i: Node("Gather", 13, x(3, 2), Traced([i])),
    GatherElements=lambda i: Node("GatherElements", 13, x(3, 2), Traced([[i, 0]])),
    GatherND=lambda i: Node("GatherND", 13, x(2, 3), Traced([[0, i]])),
    ScatterElements=lambda i: Node("ScatterElements", 13, x(3, 2), Traced([[i]]), x(1, 1)),
    ScatterND=lambda i: Node("ScatterND", 18, x(2, 3), Traced([[0, i]]), x(1), reduction="max"),
)


@pytest.mark.parametrize("index", [3, thorough(-4)])
@pytest.mark.parametrize("op", [thorough(op, unless=op == "Gather") for op in _INDEXING])
def test_an_index_out_of_range_raises_or_marks_the_result(op, index, tmp_path):
    node = _INDEXING[op](index)
    with pytest.raises(ValueError, match=r"must be from 0 to|the axis has 3 elements"):
        node.function(tmp_path)({})
    assert np.isnan(node.under_jit(tmp_path)[0]).any()


@pytest.mark.parametrize(
    "node",
    [
        Node("NonZero", 13, x(3)),
        Node("Reshape", 13, x(4), Traced([2, 2])),
        Node("Resize", 13, x(2), None, [2.0]),
        Node("RoiAlign", 16, x(1, 1, 4, 4), chances(1, 4), [0]),
    ],
    ids=repr,
)
def test_a_shape_that_depends_on_traced_values_is_refused(node, tmp_path):
    with pytest.raises(jo.UnsupportedOpError, match="depends on traced values"):
        node.under_jit(tmp_path)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("Reshape", 13, x(4), [2, 0]), "copies the size of an axis"),
        (Node("Split", 13, x(5), [2, 2], results=2), "do not add up"),
        (Node("Pad", 13, x(2, 2), [1, 1]), "two widths for each of 2 axes"),
        (Node("Conv", 11, x(1, 1, 4), x(1, 1, 3), kernel_shape=[2]), "has no window of"),
        (Node("Range", 11, 0, 3, 0), "delta is 0"),
        (Node("Resize", 13, x(2, 2), None, Known([2.0])), "needs 2 scales or sizes"),
        (Node("ConstantOfShape", 9, [2**20, 2**20]), "limit|more than"),
    ],
    ids=lambda value: repr(value) if isinstance(value, Node) else "",
)
def test_a_bad_node_says_what_is_wrong(node, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        node.function(tmp_path)({})


def test_a_constant_frame_has_a_phase_in_each_bin_as_in_onnxruntime(tmp_path):
    window = np.hanning(21)[:-1].astype(np.float32)
    node = Node("STFT", 17, np.full((1, 30, 1), -0.0561, np.float32), 5, window)
    for (spectrum,) in node.in_onnxruntime(), node.under_jit(tmp_path):
        assert np.any(spectrum, -1).all()


def test_a_pool_that_onnx_and_onnxruntime_disagree_on_is_refused(tmp_path):
    how = dict(kernel_shape=[5], strides=[3], dilations=[2], count_include_pad=1, ceil_mode=1)
    with pytest.raises(jo.UnsupportedOpError, match="disagree"):
        Node("AveragePool", 19, x(1, 1, 32), **how).under_jit(tmp_path)
