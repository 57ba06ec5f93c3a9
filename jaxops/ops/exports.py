"""The ops that `jaxops` exports. Made by `python -m tools.renew`."""

# fmt: off
# ruff: noqa: F401, I001
import jaxops.ops.common.cumulative
import jaxops.ops.common.division
import jaxops.ops.common.fast_path
import jaxops.ops.common.fusion
import jaxops.ops.common.half_products
import jaxops.ops.common.moments_one_pass
import jaxops.ops.common.rows
import jaxops.ops.common.sampled_scatter
import jaxops.ops.common.scatter_by_sums
import jaxops.ops.common.search
import jaxops.ops.common.sums
from jaxops.ops.create.fills import eye, full, meshgrid, tri
from jaxops.ops.create.ranges import arange, linspace
import jaxops.ops.create.spacing
import jaxops.ops.create.spacing_in_pairs
import jaxops.ops.image.colours
import jaxops.ops.image.cropping
import jaxops.ops.image.nms
import jaxops.ops.image.resampling
import jaxops.ops.image.resizing
from jaxops.ops.index.gather import gather, gather_nd, one_hot, where
import jaxops.ops.index.group_ranks
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.permutations import apply_permutation, invert_permutation, is_permutation
from jaxops.ops.index.scatter import scatter_add, scatter_max, scatter_min, scatter_update
from jaxops.ops.index.scatter_nd import scatter_nd, scatter_nd_add, scatter_nd_update
from jaxops.ops.index.scatter_products import scatter_mul
from jaxops.ops.index.segments import (
    segment_max, segment_mean, segment_min, segment_prod, segment_softmax, segment_sum,
)
from jaxops.ops.index.sequences import reverse_sequence, sequence_mask
from jaxops.ops.index.sets import argwhere, compress, isin, nonzero, searchsorted, unique
from jaxops.ops.index.take_along_axis import take_along_axis
import jaxops.ops.linalg.decompositions
from jaxops.ops.linalg.diagonals import tril, triu
import jaxops.ops.linalg.einsum
from jaxops.ops.linalg.grouped_matmul import grouped_matmul
import jaxops.ops.linalg.grouped_tiles
from jaxops.ops.linalg.matmul import matmul
import jaxops.ops.linalg.solvers
import jaxops.ops.linalg.spectra
from jaxops.ops.loss.cross_entropy import (
    log_loss, softmax_cross_entropy, sparse_softmax_cross_entropy,
)
from jaxops.ops.loss.ctc import ctc_loss
from jaxops.ops.loss.ctc_decoding import ctc_beam_search
from jaxops.ops.loss.elementwise import (
    hinge_loss, huber_loss, l1_loss, mse_loss, poisson_loss, sigmoid_cross_entropy,
)
from jaxops.ops.loss.linear_cross_entropy import linear_cross_entropy
import jaxops.ops.loss.logit_rows
from jaxops.ops.loss.weighting import reduce_loss
from jaxops.ops.math.arithmetic import (
    add, divide, floor_divide, fmod, maximum, minimum, mod, multiply, power, squared_difference,
    subtract,
)
from jaxops.ops.math.bits import (
    bitwise_and, bitwise_not, bitwise_or, bitwise_xor, left_shift, right_shift,
)
from jaxops.ops.math.casting import astype, bitcast
from jaxops.ops.math.clipping import clip, clip_by_global_norm, clip_by_norm
from jaxops.ops.math.elementary import (
    abs, erf, exp, expm1, log, log1p, negative, reciprocal, rsqrt, sqrt, square,
)
from jaxops.ops.math.identities import ensure, stop_gradient
from jaxops.ops.math.logic import (
    equal, greater, greater_equal, isfinite, isinf, isnan, less, less_equal, logical_and,
    logical_not, logical_or, logical_xor, not_equal,
)
from jaxops.ops.math.rounding import ceil, floor, round, sign
from jaxops.ops.math.special import (
    betainc, digamma, gammainc, gammaincc, gammaln, polygamma, xlogy, zeta,
)
from jaxops.ops.math.trigonometry import (
    acos, acosh, asin, asinh, atan, atan2, atanh, cos, cosh, sin, sinh, tan,
)
from jaxops.ops.nn.activations import (
    gelu, log_sigmoid, mish, sigmoid, silu, soft_sign, softplus, tanh,
)
from jaxops.ops.nn.attention import attention
import jaxops.ops.nn.attention_blocked
import jaxops.ops.nn.attention_branching
from jaxops.ops.nn.batch_norm import batch_norm, group_norm
from jaxops.ops.nn.biases import bias_add
import jaxops.ops.nn.conv_depthwise
import jaxops.ops.nn.conv_grouped
import jaxops.ops.nn.conv_integers
import jaxops.ops.nn.conv_matmul
import jaxops.ops.nn.conv_patches
import jaxops.ops.nn.conv_vectorized
from jaxops.ops.nn.convolution import conv, conv_transpose, depthwise_conv
from jaxops.ops.nn.dropout import dropout
from jaxops.ops.nn.gru import gru
import jaxops.ops.nn.inplace_scan
from jaxops.ops.nn.layer_norm import layer_norm, rms_norm
from jaxops.ops.nn.linear_recurrence import linear_recurrence
from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.lstm import lstm
from jaxops.ops.nn.normalize import normalize
from jaxops.ops.nn.patches import col2im, im2col
from jaxops.ops.nn.pooling import avg_pool, max_pool
import jaxops.ops.nn.pooling_unrolled
from jaxops.ops.nn.quantization import fake_quantize
from jaxops.ops.nn.rectifiers import (
    elu, hard_sigmoid, hard_swish, hard_tanh, leaky_relu, prelu, relu, relu6, selu,
)
from jaxops.ops.nn.rotary import rotary_embedding
from jaxops.ops.nn.selective_scan import selective_scan
import jaxops.ops.nn.softmax_rules
from jaxops.ops.nn.softmaxes import log_softmax, softmax
import jaxops.ops.random.continuous
import jaxops.ops.random.discrete
import jaxops.ops.random.threefry
from jaxops.ops.reduce.histograms import bincount, histogram
from jaxops.ops.reduce.norms import cosine_similarity
from jaxops.ops.reduce.quantiles import median, percentile, quantile
from jaxops.ops.reduce.reductions import (
    all, any, argmax, argmin, count_nonzero, max, mean, min, prod, sum,
)
from jaxops.ops.reduce.scans import cumprod, cumsum
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.reduce.sorting import argsort, sort
import jaxops.ops.reduce.stable_argsort
from jaxops.ops.reduce.statistics import logsumexp, std, var
from jaxops.ops.shape.blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
from jaxops.ops.shape.concatenation import concatenate, split, stack, unstack
import jaxops.ops.shape.flip
import jaxops.ops.shape.mirror_padding
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.queries import size_at
from jaxops.ops.shape.reordering import reverse, roll, rollaxis, transpose
from jaxops.ops.shape.repeating import repeat, tile
from jaxops.ops.shape.reshaping import broadcast_to, expand_dims, reshape, squeeze
from jaxops.ops.shape.slicing import slice, strided_slice

__all__ = [
    "abs", "acos", "acosh", "add", "all", "any", "apply_permutation", "arange", "argmax", "argmin",
    "argsort", "argwhere", "asin", "asinh", "astype", "atan", "atan2", "atanh", "attention",
    "avg_pool", "batch_norm", "batch_to_space", "betainc", "bias_add", "bincount", "bitcast",
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "broadcast_to", "ceil", "clip",
    "clip_by_global_norm", "clip_by_norm", "col2im", "compress", "concatenate", "conv",
    "conv_transpose", "cos", "cosh", "cosine_similarity", "count_nonzero", "ctc_beam_search",
    "ctc_loss", "cumprod", "cumsum", "depth_to_space", "depthwise_conv", "digamma", "divide",
    "dropout", "dynamic_partition", "dynamic_stitch", "elu", "ensure", "equal", "erf", "exp",
    "expand_dims", "expm1", "eye", "fake_quantize", "floor", "floor_divide", "fmod", "full",
    "gammainc", "gammaincc", "gammaln", "gather", "gather_nd", "gelu", "greater", "greater_equal",
    "group_norm", "grouped_matmul", "gru", "hard_sigmoid", "hard_swish", "hard_tanh", "hinge_loss",
    "histogram", "huber_loss", "im2col", "invert_permutation", "is_permutation", "isfinite", "isin",
    "isinf", "isnan", "l1_loss", "layer_norm", "leaky_relu", "left_shift", "less", "less_equal",
    "linear_cross_entropy", "linear_recurrence", "linspace", "local_response_norm", "log", "log1p",
    "log_loss", "log_sigmoid", "log_softmax", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logsumexp", "lstm", "matmul", "max", "max_pool", "maximum", "mean", "median",
    "meshgrid", "min", "minimum", "mish", "mod", "mse_loss", "multiply", "negative", "nonzero",
    "normalize", "not_equal", "one_hot", "pad", "percentile", "poisson_loss", "polygamma", "power",
    "prelu", "prod", "quantile", "reciprocal", "reduce_loss", "relu", "relu6", "repeat", "reshape",
    "reverse", "reverse_sequence", "right_shift", "rms_norm", "roll", "rollaxis",
    "rotary_embedding", "round", "rsqrt", "scatter_add", "scatter_max", "scatter_min",
    "scatter_mul", "scatter_nd", "scatter_nd_add", "scatter_nd_update", "scatter_update",
    "searchsorted", "segment_max", "segment_mean", "segment_min", "segment_prod", "segment_softmax",
    "segment_sum", "selective_scan", "selu", "sequence_mask", "sigmoid", "sigmoid_cross_entropy",
    "sign", "silu", "sin", "sinh", "size_at", "slice", "soft_sign", "softmax",
    "softmax_cross_entropy", "softplus", "sort", "space_to_batch", "space_to_depth",
    "sparse_softmax_cross_entropy", "split", "sqrt", "square", "squared_difference", "squeeze",
    "stack", "std", "stop_gradient", "strided_slice", "subtract", "sum", "take_along_axis", "tan",
    "tanh", "tile", "top_k", "transpose", "tri", "tril", "triu", "unique", "unstack", "var",
    "where", "xlogy", "zeta",
]
