"""The commonest ND4J names, in ND4J's encoding, beside NumPy. `test_recorded` has them all."""

import jax
import numpy as np
import pytest
from scipy import special

import jaxops as jo
from tests.case import floats, ints
from tests.cases.index import indexing
from tests.cases.loss import cross_entropy as losses
from tests.cases.nn import windows
from tests.cases.shape import blocks
from tests.helpers import counting
from tests.sampling import is_sampled, thorough

x, cube, image = counting((2, 3)) + 1, counting((2, 3, 4)), counting((1, 2, 4, 4))
rows, tuples, margins = ints([1, 1]), ints([[1, 2], [0, 0]]), ints([[1, 1], [0, 2]])
batched = blocks.to_batch(image, (2, 2), margins)

# A 2 x 2 window, strides of 1 and 2, and one row of padding.
WINDOW, VOLUME = [2, 2, 1, 2, 1, 0, 1, 1, 0], [1, 2, 2, 1, 1, 2, 0, 1, 0, 1, 1, 1, 0]
placed = dict(strides=(1, 2), padding=[(1, 1), (0, 0)], layout="NCHW")
kernel = counting((2, 2, 2, 3))
convolved = windows.conv(image, kernel, **placed)
by_channel = windows.depthwise_conv(image, kernel, **placed)
pooled = windows.max_pool(image, 2, **placed)


def call(name, inputs, expected, iargs=(), targs=(), bargs=()):
    return thorough(
        name, inputs, (iargs, targs, bargs), expected, unless=is_sampled(name, 24), id=name
    )


CALLS = [
    call("reshape", [x], x.reshape(3, 2), [3, -1]),
    call("reshape", [x], x.reshape(3, 2, order="F"), [-102, 3, 2]),
    call("reshape", [x, ints([6])], x.ravel()),
    call("reshapeas", [x, x.T], x.reshape(3, 2)),
    call("flatten", [x, x[0]], np.r_[x.ravel("F"), x[0]], [102]),
    call("flatten_2d", [cube], cube.reshape(6, 4), [-1]),
    call("permute", [cube], cube.transpose(1, 2, 0), [1, 2, 0]),
    call("transpose", [cube], cube.T),
    call("expand_dims", [x], x[:, None], [1]),
    call("squeeze", [image], image[0], [1, 0]),
    call("broadcast_to", [x[0], ints([2, 3])], x[[0, 0]]),
    call("tile", [x], np.tile(x, (2, 1)), [2, 1]),
    call("tile_to_shape", [x], np.tile(x, (2, 1, 2)), [2, 2, 6]),
    call("repeat", [x], x.repeat([1, 2], 0), [1, 2, 0]),
    call("concat", [x, floats([]), x], np.c_[x, x], [1]),
    call("concat", [floats(1), x[0], ints(0)], np.r_[floats(1), x[0]], bargs=[True]),
    call("stack", [x, -x], np.stack([x, -x], 2), [2]),
    call("parallel_stack", [x, -x], np.stack([x, -x])),
    call("unstack", [x], list(x.T), [1]),
    call("split", [cube], np.split(cube, 2, 2), [2, 2]),
    call("split", [ints(1), x], np.split(x, 3, 1), [3]),
    call("split_v", [cube, ints([1, -1]), ints(2)], np.split(cube, [1], 2)),
    call("slice", [x], x[1:, :2], [1, 0, -1, 2]),
    call("slice", [x, ints([0, 1]), ints([1, 2])], x[:1, 1:]),
    call("strided_slice", [x], x[1, ::-2], [2, 0, 2, 0, 1, 1, 0, 2, 0, 1, -2]),
    call(
        "strided_slice",
        [x, *ints([[0, 0, 1], [0, 0, 3], [1, 1, 1]])],
        x[..., None, 1:],
        [0, 1, 0, 2, 0],
    ),
    call("pad", [x, margins], np.pad(x, margins, constant_values=7), [0], [7.0]),
    call("pad", [x, margins], np.pad(x, margins, "symmetric"), [2]),
    call("mirror_pad", [x, margins], np.pad(x, margins, "reflect"), [0]),
    call("reverse_sequence", [x, ints([2, 3])], floats([[2, 1, 3], [6, 5, 4]]), [1, 0]),
    call("roll", [x], np.roll(x, 1), [1]),
    call("roll", [x], np.roll(x, 1, (0, 1)), [1, 0, 1]),
    call("roll", [x, ints([2]), ints([1])], np.roll(x, 2, 1)),
    call("space_to_depth", [image], blocks.to_depth(image, 2), [2, 1]),
    call("depth_to_space", [blocks.to_depth(image, 2, "NCHW")], image, [2, 0]),
    call("space_to_batch", [image, margins], batched, [2]),
    call("batch_to_space", [batched, margins], image, [2]),
    call("space_to_batch_nd", [image, ints([2, 2]), margins], batched),
    call("batch_to_space_nd", [batched, ints([2, 2]), margins], image),
    call("gather", [x, rows], x[rows]),
    call("gather", [x], x[:, [2, 0]], [1, 2, 0]),
    call("gather", [x, rows, ints(1)], x[:, rows]),
    call("gather_nd", [x, tuples], floats([6, 1])),
    call("embedding_lookup", [x, rows], x[rows], [0]),
    *(
        call(op.name_in("nd4j"), [x, rows, x], indexing.writing(how)(x, rows, x))
        for op, how in indexing.SCATTERS.items()
    ),
    *(
        call(
            op.name_in("nd4j"), [x, tuples, x[1, :2]], indexing.writing_nd(how)(x, tuples, x[1, :2])
        )
        for op, how in indexing.ND_SCATTERS.items()
    ),
    call("scatter_nd", [tuples, floats([8, 9]), ints([2, 3])], floats([[9, 0, 0], [0, 0, 8]])),
    call("unsorted_segment_sum", [x, rows], floats([[0, 0, 0], [5, 7, 9]]), [2]),
    call("dynamic_partition", [x, ints([1, 0])], [x[1:], x[:1]], [2]),
    call("dynamic_stitch", [ints([1]), ints([0]), x[:1], x[1:]], x[::-1]),
    call("onehot", [ints([1, -1])], floats([[2, 2], [5, 2]]), [0, 2], [5.0, 2.0]),
    call("select", [np.array([True, False]), x, -x], x * floats([[1], [-1]])),
    call("range", [], ints([1, 3]), [1, 5, 2]),
    call("range", [], floats([0, 0.5]), targs=[0.0, 1.0, 0.5]),
    call("range", [ints(3)], ints([0, 1, 2])),
    call("eye", [], np.eye(2, 3, dtype=np.float32)[None], [-99, 2, 3, 1]),
    call("tri", [], np.tri(2, 3, 1, np.float32), [2, 3, 1]),
    call("fill", [ints([2]), ints(7)], ints([7, 7])),
    call("fill", [ints([1])], floats([0.5]), targs=[0.5]),
    call("fill_as", [rows], 3 * rows, targs=[3.0]),
    call("zeros_as", [x], 0 * x),
    call("ones_as", [x], x / x),
    call("meshgrid", [x[0], x[:, 0]], list(np.meshgrid(x[0], x[:, 0]))),
    call("sequence_mask", [ints([1, 2])], np.tri(2, dtype=bool), [1]),
    call("shape_of", [x], np.array([2, 3])),
    call("shapes_of", [x, rows], [np.array([2, 3]), np.array([2])]),
    call("size", [x], np.int64(6)),
    call("rank", [x], np.int64(2)),
    call("broadcast_dynamic_shape", [ints([2, 1]), ints([3])], np.array([2, 3])),
    call("evaluate_reduction_shape", [ints([2, 3]), ints([0])], np.array([1, 3]), bargs=[True]),
    *(
        call(nd4j, [x, x[::-1]], getattr(np, name)(x, x[::-1]))
        for nd4j, name in dict(
            add="add", subtract="subtract", multiply="multiply", realdiv="divide", divide="divide",
            maximum="maximum", minimum="minimum", Pow="power", floordiv="floor_divide",
            floormod="mod", equals="equal", not_equals="not_equal", greater="greater", less="less",
            greater_equal="greater_equal", less_equal="less_equal",
        ).items()
    ),
    *(
        call(nd4j, [x], getattr(np, name)(x))
        for nd4j, name in dict(
            abs="abs", neg="negative", square="square", sqrt="sqrt", exp="exp", log="log",
            log1p="log1p", Reciprocal="reciprocal", isfinite="isfinite",
            identity="copy", stop_gradient="copy", tanh="tanh",
        ).items()
    ),
    call("boolean_and", [x > 2, x < 5], (x > 2) & (x < 5)),
    call("boolean_or", [x > 5, x < 2], (x > 5) | (x < 2)),
    call("boolean_not", [x > 2], x <= 2),
    call("divide", [ints([-7]), ints([2])], ints([-3])),
    call("truncatediv", [floats([-7]), floats([2])], floats([-3])),
    call("squaredsubtract", [x, x[0]], (x - x[0]) ** 2),
    call("rsqrt", [x], x**-0.5),
    call("Floor", [x / 2], x // 2),
    call("Log1p", [x], np.log1p(x)),
    call("StopGradient", [x], x),
    call("linear", [x], x),
    call("Cast", [x], x.astype(np.int8), [7]),
    call("BitCast", [x], x.view(np.int32), [9]),
    *(
        call(name, [x, x[::-1]], function(x, x[::-1]))
        for name, function in dict(
            Div=np.divide, RealDiv=np.divide, Mul=np.multiply, Sub=np.subtract, sub=np.subtract,
            RDiv=lambda x, y: y / x, RSub=lambda x, y: y - x,
            squareddifference=lambda x, y: (x - y) ** 2,
        ).items()
    ),
    call("round", [floats([-2.5, 0.5, 1.5, 0.4])], floats([-3, 1, 2, 0])),
    call("rint", [floats([-2.5, 0.5, 1.5, 0.4])], floats([-2, 0, 2, 0])),
    call("sign", [floats([-2, np.nan, 3])], floats([-1, 0, 1])),
    call("step", [x], floats(x > 2), targs=[2.0]),
    call("cube", [x], x**3),
    call("oneminus", [x], 1 - x),
    call("timesoneminus", [x], x * (1 - x)),
    call("log_x", [x], np.log2(x), targs=[2.0]),
    call("replace_nans", [floats([np.nan, np.inf])], floats([7, np.inf]), targs=[7.0]),
    call("divide_no_nan", [floats([1, 0, 3]), floats([0, 0, 2])], floats([0, 0, 1.5])),
    call("mod", [floats([-7, 7]), floats([3, -3])], floats([2, -2])),
    call("mod", [ints([-7, 7, 1]), ints([3, -3, 2])], ints([-1, 1, 1])),
    call("fmod_scalar", [floats([-7, 7])], floats([-1, 1]), targs=[3.0]),
    call("xor", [x > 2, x > 4], (x > 2) & (x < 5)),
    call("boolean_xor", [ints([5, 1]), ints([6, 1])], ints([3, 0])),
    call("bitwise_and", [ints([5, -1]), ints([6, 9])], ints([4, 9])),
    call("bitwise_or", [ints([5, -1]), ints([6, 9])], ints([7, -1])),
    call("bitwise_xor", [ints([5, -1]), ints([6, 9])], ints([3, -10])),
    call("toggle_bits", [ints([5, -1])], ints([-6, 0])),
    call("shift_bits", [ints([3, -3]), ints([33, 2])], ints([6, -12])),
    call("rshift_bits", [ints([6, -8]), ints([33, 2])], ints([3, -2])),
    call("cyclic_shift_bits", [ints([2**30 + 1]), ints([2])], ints([5])),
    call("cyclic_rshift_bits", [ints([5]), ints([2])], ints([2**30 + 1])),
    call("cyclic_shift_bits", [ints([-8, 3]), ints([1, 0])], ints([-15, 3])),
    call("bits_hamming_distance", [ints([5, 1]), ints([6, 0])], np.int32(3)),
    call("bits_hamming_distance", [ints([-1]), ints([0])], np.int32(32)),
    call("compare_and_bitpack", [counting((2, 8)), floats(4)], np.uint8([[7], [255]])),
    call("cast", [x], x.astype(np.int8), [7]),
    call("bitcast", [x], x.view(np.int32), [9]),
    call("Assert", [x > 0], floats(0)),
    call("reduce_sum", [x.astype(np.int8)], np.int8(21)),
    call("reduce_mean", [x, ints([1])], x.mean(1, keepdims=True), bargs=[True]),
    call("reduce_prod", [x], x.prod(0), [0]),
    call("reduce_max", [x], x.max(), [2**31 - 1]),
    call("reduce_min", [x], x.min(1, keepdims=True), [-1], [1.0]),
    call("all", [x > 1], (x > 1).all(1), [1]),
    call("any", [x > 5], np.True_),
    call("argmax", [x], ints([2, 2]), [1]),
    call("argmin", [-x], ints(5)),
    call("cumsum", [cube], cube.reshape(2, 12).cumsum(1).reshape(cube.shape), [0, 0, 1, 2]),
    call("cumprod", [x, ints(1)], floats([[6, 3, 1], [30, 6, 1]]), [1, 1]),
    call("top_k", [x[0]], [floats([3, 2]), ints([2, 1])], [2], bargs=[True]),
    call("top_k", [x[0], ints(2)], [floats([2, 3]), ints([1, 2])], bargs=[False]),
    call("matmul", [x, x[:1]], 2 * x[:1] @ x.T, [0, 1, 1], [2.0, 0.0]),
    call("mmul", [x, x.T], x @ x.T),
    call("biasadd", [image, x[:, 0]], image + x[:, :1, None], bargs=[True]),
    call("relu", [x], x.clip(2), targs=[2.0]),
    call("erf", [x], special.erf(x)),
    call("erfc", [x], special.erfc(x)),
    call("sigmoid", [x], special.expit(x)),
    call("softmax", [x], special.softmax(x, 0), [0]),
    call("log_softmax", [x], special.log_softmax(x, 1)),
    call("conv2d", [image, kernel, x[0]], convolved + x[0, :, None, None], WINDOW),
    call("conv2d", [image, kernel.transpose(3, 2, 0, 1)], convolved, [*WINDOW, 0, 1]),
    call("conv3dnew", [image[:, :, None], kernel[None]], convolved[:, :, None], VOLUME),
    call("depthwise_conv2d", [image, kernel], by_channel, WINDOW),
    call(
        "deconv2d_tf",
        [ints(image.shape), kernel, convolved],
        floats(windows.conv_transpose(convolved, kernel, image.shape, **placed)),
        WINDOW,
    ),
    call("maxpool2d", [image], pooled, WINDOW),
    call("maxpool3dnew", [image[:, :, None]], pooled[:, :, None], VOLUME),
    call("avgpool2d", [image], windows.avg_pool(image, 2, **placed), WINDOW),
    call(
        "avgpool3dnew",
        [image[:, :, None]],
        windows.avg_pool(image, 2, count_padding=True, **placed)[:, :, None],
        [*VOLUME, 1],
    ),
    call("softmax_cross_entropy_loss_with_logits", [x, x], losses.cross_entropy(x, x, 0), [0]),
    call(
        "sparse_softmax_cross_entropy_loss_with_logits",
        [rows, x],
        floats(losses.sparse_cross_entropy(x, rows)),
    ),
    call("log_loss", [x / 7, x, x / 9], losses.log_loss(x / 7, x / 9, x, 0.1, "sum"), [1], [0.1]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "inputs", "arguments", "expected"), CALLS)
def test_call(name, inputs, arguments, expected):
    def check(actual, expected):
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)

    jax.tree.map(check, jo.nd4j.call(name, inputs, *arguments), expected)


@pytest.mark.parametrize(
    ("name", "inputs", "iargs", "message"),
    [
        ("tile", [x], [2], "one count for each of the 2 axes"),
        ("tile_to_shape", [x], [3, 3], "cannot fill"),
        ("concat", [x, ints([[1, 2, 3]])], [0], "must share a dtype"),
        ("split_v", [x, ints([1, 2])], [0], "do not add up"),
        ("select", [x > 2, x, x[0]], [], "must share a shape"),
        ("pad", [x, margins], [3], "mode must be 0"),
        ("gather", [x, ints([2])], [], r"indices\[0\] is 2"),
        ("zeros_as", [x], [1], "takes only inputs"),
        ("lrn", [x], [1], r"targs must be \[bias, alpha, beta\]; got 0"),
        ("trace", [x, x], [], "too many positional"),
        ("segment_sum", [x, ints([1, 0])], [], "must be a sorted vector"),
        ("random_shuffle", [x], [], "draws random numbers; pass key="),
        ("check_numerics", [floats([np.inf])], [], "must be finite"),
        ("mean_sqerr_loss", [x, x, x], [4], "reduction must be from 0 to 3"),
    ],
)
def test_refusals_name_the_nd4j_op(name, inputs, iargs, message):
    with pytest.raises((TypeError, ValueError), match=f"^ND4J's {name}: .*{message}"):
        jo.nd4j.call(name, inputs, iargs)


@pytest.mark.parametrize("name", ["get_seed", "set_seed"])
def test_a_refused_name_says_why(name):
    with pytest.raises(jo.NoOpNameFoundError, match="no global generator"):
        jo.nd4j.call(name, [])
