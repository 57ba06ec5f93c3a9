"""Every place where jaxops departs from ND4J or TensorFlow, with the right result.

`docs/departures.md` is made from this table, and `test_departures.py` holds jaxops to it.
"""

from typing import NamedTuple

import jax
import numpy as np

import jaxops as jo
from tests.case import floats, ints, normal

nan, inf = np.nan, np.inf
call = jo.nd4j.call


class Departure(NamedTuple):
    """`example` must give `right`, or raise it. The recordings that differ are named here too.

    `values` gives the right result for each recorded call, or leaves that to the example. Those of
    the recorded `gradients` are found by finite differences.
    """

    op: str
    theirs: str
    ours: str
    example: object = None
    right: object = None
    values: dict = {}  # noqa: RUF012
    gradients: str = ""


def pulled(function, x, *args, **kwargs):
    """Return a function for the gradient at `x`, from the cotangent 1, 2, 3 and so on."""

    def gradient():
        y, pullback = jax.vjp(lambda x: function(x, *args, **kwargs), floats(x))
        return pullback(jax.tree.map(lambda y: floats(range(1, y.size + 1)).reshape(y.shape), y))[0]

    return gradient


def nd4j(name, *inputs, iargs=()):
    return lambda x: call(name, [x, *inputs], iargs)


def rounded(name, *inputs, **arguments):
    """Return a function for a call's results, flattened, to three places."""
    return lambda: [
        round(float(value), 3)
        for y in jax.tree.leaves(call(name, inputs, **arguments))
        for value in np.ravel(y)
    ]


def sru_bi_against_sru():
    """With no weights between them, the two features are a forward and a backward unit."""
    x, w, b, c = normal(3, 2, 2), normal(2, 3), normal(2, 2), normal(2, 2, seed=1)
    both = call("sru_bi", [x, np.kron(np.eye(2), [1, 1, 1]) * w.ravel(), b.ravel(), c])[0]
    alone = [
        call("sru", [x[::way, :, [i]].transpose(1, 2, 0), w[i, :, None], b[:, i], c[:, [i]]])[0]
        for i, way in enumerate([1, -1])
    ]
    return np.allclose(both, np.stack([alone[0][:, 0].T, alone[1][:, 0].T[::-1]], 2), atol=1e-6)


def differ(*names):
    return dict.fromkeys(names)


def scattered_list(indices, rows):
    return jo.nd4j.call("scatter_list", [jo.nd4j.call("create_list", [])[0], indices, rows])


TRUE, ROW = "The true gradient", [1, 2, 3]

RECORDED = [
    Departure(
        "`lin_space`, gradient",
        "Zeros for `start` and `stop`",
        TRUE,
        gradients="linspace core_ops_composed",
    ),
    Departure(
        "`pad`, gradient",
        "Crops, in the mirror modes too",
        "Adds each border onto what it mirrors",
        gradients="pad_REFLECT pad_SYMMETRIC",
    ),
    Departure(
        "`gather`, gradient",
        "In the wrong rows for a permutation; fails on other axes",
        TRUE,
        pulled(jo.gather, [ROW], [2, 0, 1], 1),
        [[2, 3, 1]],
    ),
    Departure(
        "`scatter_mul`, `scatter_div`, gradient",
        "Wrong for repeated indices",
        TRUE,
        gradients="scatterMul_repeated scatterDiv_repeated",
    ),
    Departure(
        "`scatter_max`, `maximum`, `minimum`, gradient",
        "In full to each side of a tie",
        "Shared equally",
        gradients="scatterMax_tie max_tie min_tie",
    ),
    Departure(
        "`maximum`, `minimum`, gradient",
        "Wrong for an operand that is broadcast",
        TRUE,
        gradients="max min",
    ),
    Departure(
        "`floormod`, `mod`, gradient", "Wrong for the divisor", TRUE, gradients="floorMod mod"
    ),
    Departure(
        "`divide_no_nan`, gradient",
        "Infinite where the divisor is 0",
        "Zero there, as in TensorFlow",
        pulled(nd4j("divide_no_nan", floats([0, 2, 0])), ROW),
        [0, 1, 0],
    ),
    Departure(
        "`meshgrid`, gradient", "Ignores the swap of x and y", "Follows it", gradients="meshgrid"
    ),
    Departure(
        "`Pow`, `reduce_prod`, `cumprod`, gradient",
        "NaN at a zero",
        TRUE,
        gradients="pow_of_zero prod_of_zeros cumprod_of_zeros",
    ),
    Departure(
        "`cumprod`, and an exclusive reversed `cumsum`, gradient",
        "Wrong",
        TRUE,
        gradients="cumprod cumsum_exclusive_reversed cumprod_exclusive_reversed",
    ),
    Departure(
        "The cross-entropies and `log_loss`, gradient",
        "Ignores the incoming gradient",
        "Multiplies by it",
        gradients="softmax_cross_entropy sparseSoftmaxCrossEntropy logLoss_NONE logLoss_SUM"
        " logLoss_MEAN_BY_WEIGHT logLoss_MEAN_BY_NONZERO_WEIGHT_COUNT",
    ),
    Departure(
        "`broadcast_to`, `flatten`, `parallel_stack`, `split_v`, `roll`, `gather_nd`,"
        " `embedding_lookup`, the `scatter_nd` ops, `select`, `top_k`, `deconv2d_tf`",
        "No gradient",
        TRUE,
        pulled(nd4j("roll", iargs=[1]), ROW),
        [2, 3, 1],
    ),
    Departure(
        "`invert_permutation`",
        "Truncates fractions. In a graph it refuses floats, so its rule never runs",
        "Refuses fractions, and keeps the rule",
        values={"invert_permutation of a fraction": ValueError},
    ),
    Departure(
        "`lin_space`",
        "The second number is always the stop",
        "As in later ND4J: a flag says, and in `targs` it is a step by default",
        values={
            "lin_space from inputs by a step": [floats([1, 3, 5])],
            "lin_space from arguments": [floats([1, 1.5, 2, 2.5])],
        },
    ),
    Departure(
        "`size_at`",
        "Wraps a negative axis twice",
        "Refuses an axis below `-rank`",
        values={"size_at far below zero": ValueError},
    ),
    Departure(
        "`reshape` in Fortran order",
        "Reads the elements in C order",
        "Reads them in Fortran order, as NumPy does",
        values={"reshape with [[2, 3]] [-102, 3, 2]": [floats([[1, 5], [4, 3], [2, 6]])]},
    ),
    Departure(
        "`strided_slice`",
        "Wrong elements for a negative stride",
        "NumPy's",
        values={"strided_slice with [[2, 3]] [2, 0, 2, 0, 1, 1, 0, 2, 0, 1, -2]": [floats([6, 4])]},
    ),
    Departure(
        "`roll`",
        "Can ignore a shift that is given as an input",
        "NumPy's",
        values={"roll with [[2, 3], [1], [1]] []": [floats([[2, 3, 1], [5, 6, 4]])]},
    ),
    Departure(
        "`cyclic_shift_bits`, `cyclic_rshift_bits`, `bits_hamming_distance`",
        "Extend the sign of a negative number",
        "Use the dtype's own bits",
        values={
            "cyclic_shift_bits with [[2], [2]] []": [ints([-15, 3])],
            "bits_hamming_distance with [[1], [1]] []": [ints(32)],
        },
    ),
    Departure(
        "`oneminus`, `timesoneminus`",
        "No gradient",
        TRUE,
        pulled(nd4j("timesoneminus"), ROW),
        [-1, -6, -15],
    ),
    Departure(
        "`range`",
        "Drops the last value when it counts down and the step does not divide the span",
        "Every value before the limit",
        values={"range downwards": [ints([5, 3, 1])]},
    ),
    Departure(
        "`scatter_list`",
        "In a graph, puts rows in their own order when the indices are a permutation",
        "Each row goes to its index",
        lambda: jo.nd4j.call("read_list", [scattered_list([1, 0], [7, 8]), 0]),
        8,
    ),
    Departure(
        "`stack_list`, `split_list`, `unstack_list`, `pick_list`, `clone_list`, `delete_list`",
        "Not recorded; the first fails in a graph",
        "Concatenates, and the rest as their names say",
        lambda: jo.nd4j.call("stack_list", [scattered_list([0, 1], [[1, 2], [3, 4]])]),
        [1, 2, 3, 4],
    ),
    Departure(
        "`floordiv`",
        "Truncates integers",
        "Floors them, to match `floormod`",
        values={"floordiv of integers": [ints([-4, -4])]},
    ),
    Departure(
        "`reduce_max`, `reduce_min`, `argmax`, `maximum`",
        "Skip NaN, some by its position",
        "NaN wins",
        values={
            "reduce_max of NaN and infinities": [floats([nan, -inf, inf])],
            "reduce_min of NaN and infinities": [floats([nan, -inf, 0])],
            "argmax of NaN and infinities": [ints([1, 0, 2])],
            "maximum of NaN": [floats([nan, nan])],
        },
    ),
    Departure(
        "`top_k`",
        "Can repeat an index at a tie",
        "Each index once",
        values={"top_k of ties": [floats([[3, 3, 1]]), ints([[1, 2, 0]])]},
    ),
    Departure(
        "`Assert`",
        "Returns an array with no meaning",
        "Returns the scalar 0",
        values={"Assert with [[2, 3]] []": [floats(0)]},
    ),
    Departure(
        "The losses with weights, `l2_loss`, `clipbynorm`, `cross`, `lrn`, gradient",
        "Ignores the incoming gradient, or is right only for ones",
        TRUE,
        gradients="absoluteDifference hingeLoss meanSquaredError meanPairwiseSquaredError huberLoss"
        " sigmoidCrossEntropy cosineDistance_loss logPoisson l2Loss clipByNorm cross"
        " localResponseNormalization",
    ),
    Departure(
        "`matrix_inverse`, `gru`, `car`, `crop_and_resize`, uncorrected `var`, gradient",
        "Wrong, or zeros",
        TRUE,
        gradients="matrixInverse gru replaceWhere cropAndResize variance_uncorrected",
    ),
    Departure(
        "`hardtanhderivative`, `softsignderivative`, gradient",
        "Ones; zeros",
        TRUE,
        gradients="hardTanhDerivative softsignDerivative",
    ),
    Departure(
        "`igamma`, `igammac`",
        "Drift as `x` grows: `igamma(2, 40)` is 0.00001",
        "1",
        rounded("igamma", 2.0, 40.0),
        [1],
        differ("igamma far out"),
    ),
    Departure(
        "`eps`",
        "True everywhere",
        "True within epsilon",
        rounded("eps", [1.0, 2.0], [1.0, 3.0]),
        [1, 0],
        differ("eps"),
    ),
    Departure(
        "`RelativeError`",
        "Crashes",
        "The difference over the sum of the magnitudes",
        rounded("RelativeError", [1.0, 0.0], [3.0, 0.0]),
        [0.5, 0],
    ),
    Departure(
        "`BinaryRelativeError`, `BinaryMinimalRelativeError`",
        "Unrelated values",
        "Whether that is above a threshold",
        rounded("BinaryMinimalRelativeError", [1.0, 0.1, 9.0], [3.0, 0.3, 8.0], targs=[0.2, 0.5]),
        [1, 0, 0],
    ),
    Departure(
        "`stabilize`",
        "Crashes",
        "Clips `k * x` to the cutoff",
        rounded("stabilize", [-9.0, 1.0], targs=[0.0, 6.0, 2.0]),
        [-3, 1],
    ),
    Departure(
        "`reversemod`, integer `mod`",
        "Crash at a divisor of 0",
        "Refuse it",
        rounded("reversemod", [0], [1]),
        ValueError,
    ),
    Departure("`to_uint32`, `to_uint64`", "Fail", "Cast", rounded("to_uint32", [2.5]), [2]),
    Departure(
        "`argamin`",
        "Wrong after a negative first element",
        "The least magnitude",
        values={"argamin after a negative": [ints(1)]},
    ),
    Departure(
        "`reduce_logsumexp`",
        "`-inf` for a row far below the others",
        "Each row by itself",
        values={"reduce_logsumexp of rows far apart": [floats([0, 800]) + floats(np.log(2))]},
    ),
    Departure(
        "`entropy`, `shannonentropy`, `logentropy`",
        "NaN for a zero",
        "A zero adds nothing",
        rounded("shannonentropy", [0.5, 0.5, 0.0]),
        [1],
    ),
    Departure(
        "`cosinesimilarity`, `cosinedistance`",
        "NaN for a vector of zeros",
        "A similarity of 0",
        rounded("cosinesimilarity", [0.0, 0.0], [1.0, 2.0]),
        [0],
    ),
    Departure(
        "`softplus`, `logsigmoid`",
        "Overflow",
        "Stay finite",
        values={"softplus far out": [floats([1000])]},
    ),
    Departure(
        "`log_poisson_loss` in full",
        "NaN at a label of 0",
        "Adds nothing there",
        values={"log_poisson_loss in full at 0": [floats([1])]},
    ),
    Departure(
        "`ctc_loss`",
        "Wrong unless the blank is class 0",
        "Right for any blank",
        rounded("ctc_loss", [[0]], np.zeros((1, 2, 2)), [1], [2], iargs=[1]),
        [round(-np.log(3), 3)],
        differ("ctc_loss with the last blank"),
    ),
    Departure(
        "`ctc_beam`, normalising",
        "NaN",
        "Log-probabilities",
        rounded("ctc_beam", np.zeros((1, 2, 2)), [2], iargs=[0], bargs=[True]),
        [1, 0, round(np.log(0.75), 3), 1],
        differ("ctc_beam"),
    ),
    Departure(
        "`scatter_update`",
        "Writes into its input, and returns zeros",
        "Returns the updated array",
        values={
            name: [floats([[1, 2], [2, 3]])]
            for name in ("scatter_update", "scatterupdate for scatter_update")
        },
    ),
    Departure(
        "`create_view`",
        "Zeros, when called alone",
        "A copy of the part",
        rounded("create_view", [ROW, ROW], [0, 1, 1, 1, 1], [1, 2, 1, 1, 2, 1, 1]),
        [2, 3],
        differ("create_view"),
    ),
    Departure(
        "`listdiff`", "Fails on an empty result", "Empty arrays", rounded("listdiff", ROW, ROW), []
    ),
    Departure(
        "`set_shape`",
        "Corrupts the heap",
        "`reshape`",
        lambda: call("set_shape", [ROW, [3, 1]]),
        [[1], [2], [3]],
    ),
    Departure(
        "`broadcastgradientargs`",
        "Has no kernel",
        "As in TensorFlow",
        rounded("broadcastgradientargs", [2, 3, 1], [3, 5]),
        [2, 0],
    ),
    Departure(
        "`deconv3d_tf`",
        "Has no kernel",
        "`conv_transpose`",
        rounded(
            "deconv3d_tf",
            [1, 1, 1, 1, 2],
            np.ones((1, 1, 2, 1, 1)),
            np.full((1,) * 5, 7.0),
            iargs=[1, 1, 2, *[1] * 3, *[0] * 3, *[1] * 3, 0],
        ),
        [7, 7],
    ),
    Departure(
        "`max_pool_with_argmax`",
        "Arrays of the input's shape",
        "The maxima and their positions",
        values={"max_pool_with_argmax": [floats([[[[4]]]]), ints([[[[1]]]])]},
    ),
    Departure(
        "`sru_bi`",
        "Reads its products in the wrong order, past one step of one example",
        "`sru` in each direction",
        sru_bi_against_sru,
        True,
        differ("sru_bi"),
    ),
    Departure(
        "`qr`, `svd`, `eig`",
        "Other signs for the vectors that are not unique; `svd` is NaN on a diagonal of zeros",
        "LAPACK's vectors",
        rounded("svd", [[0.0, 2.0], [3.0, 0.0]], iargs=[0, 0]),
        [3, 2],
        differ("qr in full", "svd with other signs", "svd with a diagonal of zeros"),
    ),
    Departure(
        "`matrix_inverse`",
        "Refuses a small determinant",
        "Inverts it",
        rounded("matrix_inverse", np.eye(3) / 1024),
        [1024 * (i % 4 == 0) for i in range(9)],
    ),
    Departure(
        "`cholesky`",
        "Raises unless positive definite",
        "NaN",
        lambda: np.isnan(call("cholesky", [[[-1.0]]])),
        [[True]],
    ),
    Departure(
        "`sqrtm`",
        "Fails on dense matrices",
        "The principal root",
        rounded("sqrtm", [[6.0, 5, 5], [5, 6, 5], [5, 5, 6]]),
        [1 + (i % 4 == 0) for i in range(9)],
    ),
    Departure(
        "`lstsq`",
        "Wrong for a wide matrix",
        "The shortest solution",
        rounded("lstsq", [[1.0, 1.0]], [[4.0]]),
        [2, 2],
    ),
    Departure(
        "`batched_gemm`",
        "Reads C-order arrays as column-major",
        "`alpha * a @ b`",
        rounded("batched_gemm", 2.0, 0.0, [[1.0, 2.0]], [[3.0], [4.0]], iargs=[0, 0]),
        [22],
    ),
    Departure(
        "`rgb_to_yiq`",
        "Cuts one coefficient to 0.2115",
        "0.21153661, which `yiq_to_rgb` undoes",
        lambda: round(float(call("rgb_to_yiq", [[1.0, 0, 0]])[2]), 6),
        0.211537,
        differ("rgb_to_yiq"),
    ),
    Departure(
        "`non_max_suppression`",
        "Can pad with zeros, which look like box 0",
        "No padding",
        rounded("non_max_suppression", [[0.0, 0, 1, 1]] * 2, [0.1, 0.9], iargs=[2]),
        [1],
    ),
    Departure(
        "`resize_images`, bicubic",
        "Zeros",
        "As `resize_bicubic`",
        rounded("resize_images", np.full((1, 4, 4, 1), 3.0), [1, 2], iargs=[2]),
        [3, 3],
    ),
    Departure(
        "The random ops",
        "One global generator; `random_multinomial` gives zeros, and `random_crop` one place",
        "Draw from the call's key, with the documented distributions",
        rounded("random_multinomial", [[-inf, 0.0]], 2, key=np.uint32([0, 0])),
        [1, 1],
    ),
]

FROM_SOURCE = [
    Departure(
        "`rollaxis`, gradient",
        "Returns the op's own output",
        "The inverse move",
        pulled(jo.rollaxis, [ROW] * 2, 1),
        [[1, 3, 5], [2, 4, 6]],
    ),
    Departure(
        "`repeat`, gradient",
        "Returns the op's own output",
        "The sum over the copies",
        pulled(jo.repeat, [5, 6], 2, 0),
        [3, 7],
    ),
    Departure(
        "`squeeze`, gradient",
        "Raises without axes; wrong for unsorted ones",
        "The shape restored",
        pulled(jo.squeeze, [[[5], [6]]], (2, 0)),
        [[[1], [2]]],
    ),
    Departure(
        "`flatten_2d`, gradient",
        "Flattens again",
        "The shape restored",
        pulled(nd4j("flatten_2d", iargs=[1]), [[[5], [6]]]),
        [[[1], [2]]],
    ),
    Departure(
        "`space_to_batch_nd`, `batch_to_space_nd`, gradient",
        "The 2-D op, whatever the rank",
        "Each other",
        pulled(jo.space_to_batch, [[5, 6, 7, 8]], (2,)),
        [[1, 3, 2, 4]],
    ),
    Departure(
        "`scatter_upd`, gradient",
        "Also to updates that are overwritten",
        "To the last only",
        pulled(lambda u: jo.scatter_update(floats(ROW), [1, 1], u), [5, 6]),
        [0, 2],
    ),
    Departure(
        "`dynamic_stitch`, gradient",
        "Needs ascending, distinct indices",
        "Any indices",
        pulled(lambda x: jo.dynamic_stitch([[1, 0, 1]], [x]), ROW),
        [0, 1, 2],
    ),
    Departure(
        "`fill`, `onehot`, gradient",
        "None or zeros for the values",
        TRUE,
        pulled(lambda x: jo.full(3, x) + jo.one_hot(1, 3, on=x), 5),
        8,
    ),
    Departure(
        "`eye`, gradient",
        "Ones for a shape input",
        "None: a shape is an attribute",
        pulled(jo.eye, 2),
        TypeError,
    ),
    Departure(
        "`reshapeas`, `tile_to_shape`, `mirror_pad`, `fill_as`",
        "No gradient",
        TRUE,
        pulled(nd4j("tile_to_shape", iargs=[4]), [5, 6]),
        [4, 6],
    ),
    Departure(
        "`reverse`, gradient",
        "Ignores axes given as an input",
        "Uses them",
        pulled(nd4j("reverse", ints([0])), ROW),
        [3, 2, 1],
    ),
    Departure(
        "`invert_permutation`, gradient",
        "Raises on all zeros",
        "Zeros",
        pulled(lambda p: 0 * jo.invert_permutation(p), [1, 0]),
        [0, 0],
    ),
    Departure(
        "`invert_permutation`",
        "Refuses empty vectors; checks nothing on CUDA",
        "Takes empty vectors and batches; always checks",
        lambda: jo.invert_permutation(ints([])),
        [],
    ),
    Departure(
        "`reverse`",
        "Does not check the axes of an empty array",
        "Checks them",
        lambda: jo.reverse(floats([]), 1),
        ValueError,
    ),
    Departure(
        "`reverse`",
        "No axes means no change",
        "So does `[]`, and `jo.nd4j.call`; the default, `None`, flips all",
        lambda: [call("reverse", [ROW]), jo.reverse(ROW, []), jo.reverse(ROW)],
        [ROW, ROW, ROW[::-1]],
    ),
    Departure(
        "`linspace`",
        "One point can be NaN or a scalar",
        "`[start]`",
        lambda: jo.linspace(2, 5, 1),
        [2],
    ),
    Departure(
        "`linspace`",
        "Computes floats in the output dtype, and integers in float64",
        "Rounds once; integers are exact",
        lambda: jo.linspace(2**24 + 1, 2**24 + 3, 2, dtype=int),
        [2**24 + 1, 2**24 + 3],
    ),
    Departure(
        "`gather`, the scatters",
        "Check bounds only on request",
        "Always check",
        lambda: call("gather", [ROW, [3]], bargs=[False]),
        ValueError,
    ),
    Departure(
        "`tile`",
        "Refuses a count of 0",
        "Gives an empty array",
        lambda: call("tile", [ROW], [0]),
        [],
    ),
    Departure(
        "`squeeze`, `concat`, `select`, `onehot`, `sequence_mask`",
        "Keep a long axis, skip empty inputs, pick rows, ignore a stray index, grow the width",
        "So does `jo.nd4j.call`; the ops themselves follow NumPy or refuse",
        lambda: call("squeeze", [ROW], [0]),
        ROW,
    ),
]

TENSORFLOW = [
    Departure(
        "`Max`, gradient",
        "Shared among ties",
        "All to the first",
        pulled(jo.max, [3, 3]),
        [1, 0],
        gradients="Max",
    ),
    Departure(
        "`Maximum`, gradient",
        "All to the first operand at a tie",
        "Shared equally",
        pulled(jo.maximum, 3, 3.0),
        0.5,
        gradients="Maximum",
    ),
]
