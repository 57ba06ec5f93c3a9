"""The calls on which the layers are compared with Flax, Optax, `jax.nn` and PyTorch."""

import jax
import numpy as np

import jaxops as jo
from tests.case import Call, ints, normal
from tests.sweep.comparing import is_float

x, scale, bias = normal(2, 5, 4, 6), normal(6), normal(6, seed=1)
query, key, value = normal(2, 5, 4, 3), normal(2, 5, 2, 3), normal(2, 5, 2, 3, seed=1)
mask = np.array([[1, 0, 1, 1, 0]] * 4 + [[0, 0, 0, 1, 1]], bool)
steps, h, lengths = normal(3, 5, 4), normal(3, 2), ints([5, 1, 3])
line = np.arange(-7, 8, dtype=np.float32) * 0.9 + 0.2

ACTIVATIONS = """relu6 leaky_relu elu selu hard_tanh hard_sigmoid hard_swish soft_sign softplus
    log_sigmoid silu mish""".split()  # noqa: SIM905

CALLS = {
    **{name: Call(getattr(jo, name), line) for name in ACTIVATIONS},
    "gelu": Call(jo.gelu, line),
    "gelu, approximate": Call(jo.gelu, line, approximate=True),
    "layer_norm": Call(jo.layer_norm, x, scale, bias),
    "rms_norm": Call(jo.rms_norm, x, scale),
    "group_norm": Call(jo.group_norm, x, 2, scale, bias),
    "batch_norm": Call(jo.batch_norm, x, scale, bias),
    "normalize": Call(jo.normalize, x, normal(6, seed=2), 1 + scale**2, scale, bias),
    "attention, causal": Call(jo.attention, query, key, value, is_causal=True),
    "attention, masked": Call(jo.attention, query, key, value, mask=mask, bias=normal(4, 5, 5)),
    "conv": Call(jo.conv, x, normal(3, 3, 2, 9), 2, padding=1, groups=3),
    **{
        f"lstm{', reversed' * reverse}": Call(
            jo.lstm,
            steps,
            normal(4, 8),
            normal(2, 8),
            normal(8),
            state=[h, -h],
            lengths=lengths,
            reverse=reverse,
        )
        for reverse in (False, True)
    },
    "gru": Call(
        jo.gru,
        steps,
        normal(4, 6),
        normal(2, 6),
        normal(6),
        normal(6, seed=1),
        state=h,
        lengths=lengths,
    ),
    "ctc_loss": Call(
        jo.ctc_loss, steps, ints([[1, 1, 3], [2, 1, 1], [3, 2, 1]]), lengths, ints([3, 1, 2])
    ),
    "ignore_index": Call(
        jo.sparse_softmax_cross_entropy, steps[0], ints([0, -100, 3, 1, -100]), ignore_index=-100
    ),
    "label_smoothing": Call(jo.softmax_cross_entropy, steps[0], abs(steps[1]), label_smoothing=0.1),
    "linear_cross_entropy": Call(
        jo.linear_cross_entropy,
        *(steps[0], normal(4, 6), ints([0, -100, 5, 1, -100]), bias),
        ignore_index=-100,
        label_smoothing=0.1,
    ),
    "grouped_matmul": Call(jo.grouped_matmul, steps[0], normal(3, 4, 2), ints([2, 0, 3])),
    "take_along_axis": Call(jo.take_along_axis, steps, ints([[[3, 0, 0]] * 5]), 2),
    "softmax": Call(jo.softmax, normal(5, 5), where=mask),
    "einsum": Call(jo.get_op("Einsum", "tensorflow"), [steps, normal(4, 2), h], "btf,fh,bh->tb"),
    "sort": Call(jo.sort, steps, 1),
    "resize": Call(jo.image.resize, x, (8, 3)),
    "resize, cubic": Call(jo.image.resize, x, (3, 9), method="cubic"),
}


def cotangents(results):
    return [normal(*y.shape, seed=3) for y in results]


def results_and_gradients(function, arrays):
    """Return flat lists, the gradients in the order of the arrays' names."""
    ys, pullback = jax.vjp(lambda arrays: jax.tree.leaves(function(arrays)), arrays)
    return ys, list(filter(is_float, jax.tree.leaves(pullback(cotangents(ys)))))
