"""Layers, ops and models at the sizes that a GPU meets, each beside plain JAX."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from jax import Array, lax

import jaxops as jo
from benchmarks import layers, sequences
from benchmarks.measuring import with_backward
from benchmarks.models import designs, training
from benchmarks.rows import integers, near_one, normal, permutations, size

DTYPES = "float32", "bfloat16"


class Input(NamedTuple):
    """An array that is made only if the work is run."""

    shape: Sequence[int]
    make: Callable[..., np.ndarray] = normal
    dtype: Any = None  # by default, the floats that the work is done in


class Work(NamedTuple):
    """Each function gives the results and the gradients. `inputs` holds `Input`s or arrays."""

    name: str
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    inputs: Callable[[], Sequence[Any]]
    dtypes: Sequence[str] = DTYPES
    has_its_gradient: bool = False
    same_result: bool = True  # false where the random bits or the trees differ

    def programs(self, dtype: str) -> list[tuple[Callable[..., Any], Sequence[Any]]]:
        """Return ours and theirs, each with the types of its arguments."""
        types = self._each(dtype, lambda x, own: jax.ShapeDtypeStruct(x.shape, own))
        if self.has_its_gradient:
            return [(self.ours, types), (self.theirs, types)]
        return [with_backward(function, types)[:2] for function in (self.ours, self.theirs)]

    def arrays(self, dtype: str) -> list[Any]:
        def array(x: Any, own: Any) -> np.ndarray:
            return (x.make(*x.shape) if isinstance(x, Input) else x).astype(own)

        return self._each(dtype, array)

    def _each(self, dtype: str, function: Callable[[Any, Any], Any]) -> list[Any]:
        def of_a_leaf(x: Any) -> Any:
            is_float = x.dtype is None or np.dtype(x.dtype) == np.float32
            return function(x, jnp.dtype(dtype if is_float else x.dtype))

        return jax.tree.map(of_a_leaf, [*self.inputs()], is_leaf=lambda x: isinstance(x, Input))


def _work(name: str, ours: Any, theirs: Any, *inputs: Any, **options: Any) -> Work:
    """A tuple is the shape of an array of floats. The first shape goes into the name."""
    given = [x if isinstance(x, Input) else Input(x) for x in inputs]
    name = f"{name}, {size(*given[0].shape)}" if given[0].shape else name
    return Work(name, ours, theirs, lambda: given, **options)


def _indices(below: int, *shape: int) -> Input:
    return Input(shape, partial(integers, below), np.int32)


def _kernel(*shape: int) -> Input:
    return Input(shape, lambda *shape: normal(*shape, seed=1) / 32)


def _flax_norm(kind: Any, x: Array, *weights: Array, **options: Any) -> Array:
    norm = kind(epsilon=1e-5, **options)
    variables = dict(params=dict(zip(("scale", "bias"), weights, strict=False)))
    return norm.apply(variables, x, mutable="batch_stats")[0]


def _flax_batch_norm(x: Array, scale: Array, bias: Array) -> Any:
    state = dict(mean=jnp.zeros(len(scale)), var=jnp.ones(len(scale)))
    variables = dict(params=dict(scale=scale, bias=bias), batch_stats=state)
    return nn.BatchNorm(False, epsilon=1e-5).apply(variables, x, mutable="batch_stats")[0]


def _norm(name: str, ours: Any, theirs: Any, *shape: int) -> Work:
    weights = [Input(shape[-1:], near_one), shape[-1:]][: 1 if name == "rms_norm" else 2]
    return _work(f"`{name}`", ours, theirs, shape, *weights)


def _conv(kind: str, groups: int, stride: int = 1) -> Work:
    def theirs(x: Array, kernel: Array) -> Array:
        layouts = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(
            x, kernel, [stride] * 2, "SAME", None, None, layouts, groups
        )

    ours = partial(jo.conv, strides=stride, padding="SAME", groups=groups)
    return _work(f"`conv` 3x3, {kind}", ours, theirs, _IMAGES, _kernel(3, 3, 128 // groups, 128))


def _pool(op: Any, window: int, padding: str, **options: Any) -> Work:
    return _work(
        f"`{op.name}` {window}x{window}, stride 2" + ", padded" * (padding == "SAME"),
        partial(op, window=window, strides=2, padding=padding, **options),
        lambda x: getattr(nn, op.name)(x, (window, window), (2, 2), padding),
        _IMAGES,
    )


def _attention(kind: str, ours: Any, theirs: Any, *more: Any) -> Work:
    heads = [Input((8, 1024, 16, 64), partial(normal, seed=seed)) for seed in range(3)]
    return _work(f"`attention`{kind}", ours, theirs, *heads, *more)


def _of_one_hot(loss: Any, logits: Array, labels: Array) -> Array:
    return loss(logits, jax.nn.one_hot(labels, logits.shape[1], dtype=logits.dtype))


def _recurrent(op: Any, gates: int, theirs: Any) -> Work:
    weights = (_kernel(*rows, gates * 1024) for rows in ([512], [1024], []))
    return _work(f"`{op.name}`, to 1,024", lambda *xs: op(*xs)[0], theirs, (64, 128, 512), *weights)


_IMAGES, _TOKENS, _LOGITS = (64, 56, 56, 128), (8, 1024, 1024), (8192, 4096)
_in_jax = jax.nn.dot_product_attention

LAYERS = [
    _attention("", jo.attention, _in_jax),
    _attention(", causal", partial(jo.attention, is_causal=True), partial(_in_jax, is_causal=True)),
    _attention(
        ", a learned bias",
        lambda q, k, v, bias: jo.attention(q, k, v, bias=bias),
        _in_jax,
        (1, 16, 1024, 1024),
    ),
    _attention(
        ", padded keys",
        lambda q, k, v, mask: jo.attention(q, k, v, mask=mask),
        lambda q, k, v, mask: _in_jax(q, k, v, mask=mask),
        Input((8, 1, 1, 1024), partial(integers, 8), bool),
    ),
    _work("`softmax`", jo.softmax, jax.nn.softmax, _LOGITS),
    _work("`log_softmax`", jo.log_softmax, jax.nn.log_softmax, _LOGITS),
    _work(
        "`softmax_cross_entropy`",
        partial(_of_one_hot, jo.softmax_cross_entropy),
        partial(_of_one_hot, optax.softmax_cross_entropy),
        _LOGITS,
        _indices(4096, 8192),
    ),
    _work(
        "`sparse_softmax_cross_entropy`",
        jo.sparse_softmax_cross_entropy,
        optax.softmax_cross_entropy_with_integer_labels,
        (8192, 32_000),
        _indices(32_000, 8192),
    ),
    _norm("layer_norm", jo.layer_norm, partial(_flax_norm, nn.LayerNorm), *_TOKENS),
    _norm("rms_norm", jo.rms_norm, partial(_flax_norm, nn.RMSNorm), *_TOKENS),
    _norm("batch_norm", lambda *arrays: jo.batch_norm(*arrays)[0], _flax_batch_norm, *_IMAGES),
    _norm(
        "group_norm",
        lambda x, *weights: jo.group_norm(x, 32, *weights),
        partial(_flax_norm, nn.GroupNorm),
        *_IMAGES,
    ),
    _pool(jo.avg_pool, 3, "SAME", count_padding=True),
    _pool(jo.avg_pool, 2, "VALID"),
    _pool(jo.max_pool, 3, "SAME"),
    _pool(jo.max_pool, 2, "VALID"),
    _conv("dense", 1),
    _conv("dense, stride 2", 1, 2),
    _conv("depthwise", 128),
    _work("`matmul`", jo.matmul, jnp.matmul, _TOKENS, _kernel(1024, 4096)),
    _work("`gelu`", jo.gelu, partial(jax.nn.gelu, approximate=False), _LOGITS),
    _work("`silu`", jo.silu, jax.nn.silu, _LOGITS),
    _work("`relu`", jo.relu, jax.nn.relu, _LOGITS),
    _work(
        "`dropout`",
        lambda x, key: jo.dropout(key, x, 0.1),
        layers.dropout_by_bernoulli,
        _TOKENS,
        Input((2,), partial(integers, 9), np.uint32),
        same_result=False,
    ),
    _recurrent(jo.lstm, 4, layers.scanned_lstm),
    _recurrent(jo.gru, 3, layers.scanned_gru),
]

_N = 2**24
CORE = [
    _work(
        "`invert_permutation`",
        jo.invert_permutation,
        jnp.argsort,
        Input((_N,), permutations, np.int32),
        dtypes=DTYPES[:1],
        has_its_gradient=True,
    ),
    _work("`reverse`", partial(jo.reverse, axis=2), partial(jnp.flip, axis=2), _TOKENS),
    _work("`rollaxis`", partial(jo.rollaxis, axis=2), partial(jnp.rollaxis, axis=2), _TOKENS),
    _work(
        f"`linspace`, {size(_N)}",
        partial(jo.linspace, num=_N),
        partial(jnp.linspace, num=_N),
        Input((), lambda: np.float32(-2.5)),
        Input((), lambda: np.float32(7)),
    ),
    _work("`size_at`", lambda x: x / jo.size_at(x, 1), lambda x: x / jnp.size(x, 1), _TOKENS),
]


_HEAD = (8192, 1024), _kernel(1024, 128_000), _indices(128_000, 8192)
_STEPS = 8, 2048, 1024
SEQUENCE_OPS = [
    _work(
        "`gather` of embeddings",
        jo.gather,
        lambda x, i: x[i],
        (32_000, 1024),
        _indices(32_000, 8192),
    ),
    _work(
        "`linear_cross_entropy`, 128,000 classes",
        jo.linear_cross_entropy,
        sequences.by_optax,
        *_HEAD,
    ),
    _work(
        "`grouped_matmul`, 16 groups",
        jo.grouped_matmul,
        lax.ragged_dot,
        (16_384, 1024),
        _kernel(16, 1024, 2048),
        Input((16,), lambda n: np.full(n, 1024), np.int32),
    ),
    _work(
        "`linear_recurrence`",
        partial(jo.linear_recurrence, axis=1),
        sequences.associative,
        _kernel(*_STEPS),
        _STEPS,
    ),
    _work(
        "`selective_scan`, 16 states",
        lambda *arrays: jo.selective_scan(*arrays)[0],
        sequences.mamba,
        _STEPS,
        Input(_STEPS, lambda *shape: near_one(*shape) / 10),
        Input((1024, 16), lambda *shape: -near_one(*shape)),
        *[(*_STEPS[:2], 16)] * 2,
    ),
    _work("`rotary_embedding`", jo.rotary_embedding, sequences.rotated, (8, 2048, 16, 64)),
]


def _model(name: str, design: Callable[[], list[Any]]) -> Work:
    def step(library: str, weights: Any, key: Array, *batch: Array) -> Any:
        statistics = jax.tree.map(lambda x: np.zeros(x.shape, np.float32), weights)
        state = training.module_of(library).arranged(weights), designs.statistics(statistics), key
        return training.step(library, design.__name__, state, batch)

    def inputs() -> list[Any]:
        weights, *batch = design()
        return [weights, np.zeros(2, np.uint32), *batch]

    return Work(
        name,
        partial(step, "jaxops"),
        partial(step, "Flax"),
        inputs,
        has_its_gradient=True,
        same_result=False,
    )


MODELS = [
    _model("GPT, 4 blocks of width 256, 4 x 512", designs.gpt),
    _model("ResNet-18, 8 x 96 x 96", designs.resnet),
    _model("MobileNetV2, 8 x 96 x 96", designs.mobilenet),
]


def _accelerated(name: str, function: Any, *inputs: Any, **options: Any) -> Work:
    return _work(name, jo.accelerate(function), function, *inputs, **options)


def _flax_recurrent(name: str, cell: Any) -> Work:
    net, x = nn.RNN(cell(1024)), Input((64, 128, 512))
    types = jax.eval_shape(net.init, jax.random.key(0), jax.ShapeDtypeStruct(x.shape, np.float32))
    inputs = [jax.tree.map(lambda each: _kernel(*each.shape), types), x]
    name = f"Flax's {name}, to 1,024, {size(*x.shape)}"
    return Work(name, jo.accelerate(net.apply), net.apply, lambda: inputs, DTYPES[:1])


ACCELERATED = [
    _accelerated("Optax's loss, 128,000 classes", sequences.by_optax, *_HEAD, dtypes=DTYPES[:1]),
    _flax_recurrent("LSTM", nn.OptimizedLSTMCell),
    _flax_recurrent("GRU", nn.GRUCell),
    _accelerated(
        "Flax's `max_pool` 3x3", lambda x: nn.max_pool(x, (3, 3), (2, 2), "SAME"), _IMAGES
    ),
]

SECTIONS = {
    "Layers": LAYERS,
    "The five core ops": CORE,
    "Embeddings and sequence ops": SEQUENCE_OPS,
    "Unchanged code, with `accelerate`": ACCELERATED,
    "A training step, beside Flax": MODELS,
}
