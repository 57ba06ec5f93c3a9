"""Why an op can be slower than plain JAX, for the rows of the benchmark in which it is."""

import re

SLOWER = 0.9  # the ratio below which a row gives its reason

_CHECK = "It checks its indices"
_REASONS = {
    "gather gather_nd take_along_axis apply_permutation one_hot reverse_sequence": _CHECK,
    """invert_permutation sequence_mask searchsorted nonzero argwhere unique left_shift right_shift
    top-2 random.bernoulli random.categorical random.binomial random.poisson""": (
        "It checks its values, and can raise an error from compiled code"
    ),
    """scatter_add scatter_sub scatter_nd scatter_nd_add scatter_nd_sub segment_sum segment_mean
    segment_softmax bincount""": (
        "It looks for indices that repeat often, and adds their terms so that no digits are lost"
    ),
    "scatter_mul scatter_div": (
        "Its gradient allows repeated indices, which JAX's refuses, and no product overflows"
    ),
    "prod cumprod segment_prod det": "No partial product overflows or underflows",
    "cumsum": "No partial sum overflows, and the error does not grow with the length",
    "sum mean trace": "No partial sum overflows",
    "layer_norm group_norm var std": (
        "The variance is accurate far from zero, and no square overflows"
    ),
    "rms_norm norm vector_norm cosine_similarity clip_by_norm clip_by_global_norm": (
        "No square overflows or underflows"
    ),
    "log_softmax softmax softmax_cross_entropy sparse_softmax_cross_entropy logsumexp": (
        "A second sum keeps it accurate where one probability is near 1"
    ),
    "tanh sigmoid": "A second exponential keeps the gradient accurate where the result rounds to 1",
    "silu gelu": "It is accurate far below zero, and keeps only its input for the gradient",
    "divide power exp expm1 erf rsqrt atan atan2 sinh cosh xlogy": (
        "The gradient is right where the slope alone would overflow or underflow"
    ),
    "log_loss l1_loss huber_loss poisson_loss reduce_loss": (
        "A weight of 0 hides an infinite term, and the sum does not overflow"
    ),
    "max min top_k": "A NaN always wins, and the first of a tie gets the gradient",
    "image.resize": "A NaN reaches only its neighbours",
    "sqrtm": "It checks that the root is real",
    "eig": "It also finds the vectors, which its rival leaves out",
    "digamma polygamma": "It is accurate near and below zero, and at high orders",
    "random.truncated_normal": "An interval far out in a tail keeps its spread",
}
_BY_OP = {op: reason for ops, reason in _REASONS.items() for op in ops.split()}


def bought_by(work: str) -> str:
    """Return the reason for the op that a row's title names, if there is one."""
    name = re.search(r"`([\w.]+)`", work)
    reason = _BY_OP.get(name[1] if name else work.split()[0], "")
    return "" if reason == _CHECK and '"clip"' in work else reason
