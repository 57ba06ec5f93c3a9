"""More graphs, as in `samediff_graphs`: the rest of SameDiff's methods, and the legacy ops."""

import jpype

from benchmarks.peers.jvm import java, longs
from tests.case import floats, ints, normal
from tools.recording.nd4j_catalogue import (
    boxes,
    definite,
    ids,
    pixels,
    scores,
    square,
    weights,
)
from tools.recording.samediff_graphs import (
    FLOAT,
    axes,
    config,
    cube,
    each,
    enum,
    image,
    kernel,
    method,
    op,
    p,
    positive,
    row,
    strided,
    ties,
    variables,
    volume,
    x,
    y,
)

conditions = java("linalg.indexing.conditions.Conditions")
below, mean = conditions.lessThan(0.2), enum("autodiff.loss.LossReduce", "MEAN_BY_WEIGHT")
odd = floats([[1, 2, -1], [float("nan"), 0, float("inf")]])


def classes(package, names, *arrays, options=(), note=""):
    def build(name):
        return lambda sd, *given: op(f"impl.{package}.{name}", sd, *given, *options)

    return {f"{package}.{name}{note}": (build(name), *arrays) for name in names.split()}


def listed(owner, name):
    return lambda sd, *given: method(owner, name)(sd, variables(*given))


CONDITIONS = dict(
    epsEquals=[1.0], epsNotEquals=[1.0], lessThan=[1.0], greaterThan=[1.0], lessThanOrEqual=[1.0],
    greaterThanOrEqual=[1.0], absLessThan=[2.0], absGreaterThan=[1.0], isInfinite=[], isNan=[],
    absGreaterThanOrEqual=[1.0], absLessThanOrEqual=[1.0], isFinite=[], notFinite=[],
)  # fmt: skip

GRAPHS = {
    # Maths
    **each("math", "clipByValue", x, options=(-0.5, 0.7)),
    **each("math", "clipByValue", ties, options=(1.0, 3.0), note="_tie"),
    **each("math", "clipByNorm", x, options=(0.4, axes(1))),
    **{name: (listed("math", name), x, y) for name in ("mergeAdd", "mergeAvg", "mergeMax")},
    **each("", "scalarSet", x, options=(2.5,)),
    **each("", "isNumericTensor", x),
    **each("", "replaceWhere", x, y, options=(below,)),
    **each("", "replaceWhere", x, options=(7.0, below), note="_scalar"),
    **{
        f"matchCondition_{name}": (
            method("", "matchCondition", getattr(conditions, name)(*numbers)),
            odd,
        )
        for name, numbers in CONDITIONS.items()
    },
    **classes("transforms.bool", "BooleanNot", x > 0),
    **classes("transforms.strict", "SetRange", x, options=(False, -0.5, 1.0)),
    **classes("transforms.strict", "SetRange", x, options=(False, 0.0, 1.0), note="_unit"),
    **classes("scalar", "ScalarRemainder", 5 * x, options=(jpype.JDouble(3),)),
    **classes("scalar", "ReplaceNans", odd, options=(False, 7.0)),
    **classes(
        "scalar.comparison",
        "ScalarAnd ScalarOr ScalarXor ScalarNot ScalarEps ScalarSetValue",
        ties - 1,
        options=(jpype.JDouble(2),),
    ),
    # Reductions
    **each(
        "math",
        "reduceAMax reduceAmin reduceAmean asum norm1 norm2 normMax squaredNorm"
        " countZero countNonZero",
        cube,
        options=(True, axes(0, 2)),
    ),
    **each("math", "norm2", cube, ints([1]), options=(False,), note="_over_an_input"),
    **each("math", "entropy shannonEntropy", p, options=(axes(1),)),
    **each("math", "logEntropy logSumExp", p, options=(axes(),)),
    **each("", "variance standardDeviation", x, options=(True, True, axes(1))),
    **each("", "variance standardDeviation", x, options=(False, axes()), note="_uncorrected"),
    **each("math", "moments", cube, options=(axes(1), False)),
    **each(
        "math",
        "cosineSimilarity cosineDistance euclideanDistance manhattanDistance"
        " hammingDistance jaccardDistance",
        *(positive, p),
        options=(axes(1),),
    ),
    **each("math", "euclideanDistance", x, y, options=(True, False, axes(0)), note="_keeping"),
    **each("", "dot", x, y, options=(axes(1),)),
    **classes("reduce3", "EqualsWithEps", x, x.clip(-1), options=(axes(1), 1e-5)),
    **classes("reduce.bool", "IsInf IsNaN", odd, options=(axes(1),)),
    **each("", "matchConditionCount", x, options=(below, True, axes(1))),
    **each("math", "firstIndex lastIndex", x, options=(below, False, axes(1))),
    **each("math", "isMax isNonDecreasing zeroFraction", x),
    **each("math", "confusionMatrix", ids, ids[::-1], options=(3,)),
    # Indexing
    **each("", "segmentSum segmentMean segmentProd segmentMax segmentMin", x, ids // 2),
    **each(
        "",
        "unsortedSegmentMean unsortedSegmentProd unsortedSegmentMax unsortedSegmentMin"
        " unsortedSegmentSqrtN",
        *(x, ints([1, 0, 1, 1])),
        options=(2,),
    ),
    **each("", "where", x, y, x > 0),
    **each("math", "listDiff", ids, ints([2])),
    **each("", "minMax", options=(5, 1)),
    # Losses
    **each(
        "loss",
        "absoluteDifference hingeLoss meanSquaredError meanPairwiseSquaredError",
        p,
        x,
        weights + 1,
        options=(mean,),
    ),
    **each(
        "loss",
        "huberLoss sigmoidCrossEntropy softmaxCrossEntropy",
        p,
        x,
        weights + 1,
        options=(mean, 0.3),
    ),
    **each("loss", "cosineDistance", p, x, weights + 1, options=(mean, 1), note="_loss"),
    **each("loss", "logPoisson", p, x, weights + 1, options=(mean, False)),
    **each("loss", "l2Loss", x),
    # Linear algebra
    **each("math", "trace diagPart matrixDeterminant matrixInverse", square),
    **each("math", "diag", row),
    **each("math", "setDiag", square, row),
    **each("math", "cross", x, y),
    **each("linalg", "triu lu", square),
    **each("linalg", "cholesky logdet", definite),
    **each("linalg", "solve", square, x.T),
    **each("linalg", "triangularSolve", square, x.T, options=(True, False)),
    **each("linalg", "lstsq", x, y, options=(0.5, True)),
    **each("linalg", "svd", x, options=(False, False)),
    **each("linalg", "matrixBandPart", x, options=(1, 0)),
    **each("", "tensorMmul", cube, x, options=(axes(2), axes(0))),
    # Networks
    **each(
        "nn", "cReLU elu gelu hardSigmoid hardTanh logSigmoid selu softplus softsign swish", 2 * x
    ),
    **each("nn", "preciseGelu", abs(x)),
    **each("nn", "hardTanhDerivative softsignDerivative", x),
    **each("nn", "leakyReluDerivative", x, options=(0.3,)),
    **each("nn", "sigmoidDerivative", x, y),
    **each("nn", "softmaxDerivative", x, y, options=(1,)),
    **each("math", "rationalTanh rectifiedTanh", 2 * x),
    **classes("transforms.strict", "Mish", 2 * x, options=(False,)),
    **each("nn", "leakyRelu relu6", 4 * x, options=(0.3,)),
    **each("nn", "relu6", 4 * x, options=(0.0,), note="_from_zero"),
    **each("nn", "prelu", cube, normal(1, 4), options=(axes(1),)),
    **each("nn", "reluLayer", x, square, row),
    **each("nn", "batchNorm", x, row, positive[0], y[0], y[1], options=(0.01, axes(1))),
    **each("nn", "layerNorm", x, row, y[0], options=(True, axes(1))),
    **each("math", "standardize", x, options=(axes(1),)),
    **each(
        "nn", "dotProductAttention", cube, normal(2, 3, 5), normal(2, 2, 5), options=(None, True)
    ),
    **each(
        "nn",
        "multiHeadDotProductAttention",
        *(cube, normal(2, 3, 5), normal(2, 3, 5, seed=1)),
        *(normal(2, 2, 3, seed=i) / 2 for i in range(3)),
        x,
        options=(None, True),
    ),
    **each(
        "cnn",
        "conv1d",
        cube,
        normal(2, 3, 3),
        row,
        options=[
            config(
                "Conv1D",
                k=2,
                paddingMode=enum(
                    "linalg.api.ops.impl.layers.convolution.config.PaddingMode", "CAUSAL"
                ),
            )
        ],
    ),
    **each(
        "cnn",
        "separableConv2d",
        image,
        normal(2, 2, 4, 2),
        normal(1, 1, 8, 3),
        row,
        options=[config("Conv2D", **strided)],
    ),
    **each(
        "cnn",
        "deconv2d",
        image,
        kernel.swapaxes(2, 3),
        row,
        options=[config("DeConv2D", **strided)],
    ),
    **each(
        "cnn",
        "deconv3d",
        volume,
        normal(2, 2, 1, 2, 3),
        options=[config("DeConv3D", kD=2, kH=2, kW=1, dataFormat="NCDHW")],
    ),
    **each("cnn", "im2Col", image, options=[config("Conv2D", **strided)]),
    **each(
        "cnn",
        "localResponseNormalization",
        image,
        options=[config("LocalResponseNormalization", alpha=0.5, beta=0.75, bias=2.0, depth=1)],
    ),
    **each("cnn", "upsampling2d", image, options=(2, 3, True)),
    **each("cnn", "upsampling3d", volume, options=(True, 2, 1, 2)),
    **each("rnn", "gru", normal(3, 2, 3), normal(2, 2), normal(3, 6), normal(2, 6), normal(6)),
    # Images
    **each("image", "rgbToHsv hsvToRgb yiqToRgb rgbToYuv yuvToRgb", pixels),
    **each("image", "adjustHue adjustSaturation", pixels, options=(0.7,)),
    **each("image", "resizeBiLinear", pixels, options=(7, 3, False, True)),
    **each("image", "resizeBiCubic", pixels, ints([7, 4]), options=(False, False)),
    **each(
        "image",
        "imageResize",
        pixels,
        ints([7, 3]),
        options=[enum("enums.ImageResizeMethod", "ResizeLanczos3")],
    ),
    **each(
        "image",
        "cropAndResize",
        pixels,
        floats([[0.1, 0.13, 0.8, 0.9], [0.9, 0.7, 0.2, 0.05]]),
        ints([1, 0]),
        ints([3, 2]),
        options=(7.0,),
    ),
    **each(
        "image", "extractImagePatches", image, options=(axes(2, 2), axes(1, 2), axes(1, 1), False)
    ),
    **each("image", "nonMaxSuppression", boxes, scores, options=(3, 0.5, 0.1)),
    # Random numbers, which are compared as distributions
    **each("random", "bernoulli exponential", options=(0.3, FLOAT, longs([40, 50])), note=" drawn"),
    **each("random", "binomial", options=(5, 0.3, FLOAT, longs([40, 50])), note=" drawn"),
    **each(
        "random",
        "normal logNormal normalTruncated uniform",
        options=(0.3, 2.0, FLOAT, longs([40, 50])),
        note=" drawn",
    ),
    **each("nn", "dropout", positive[0, 0] + 0 * normal(2000), options=(0.3,), note=" drawn"),
}
