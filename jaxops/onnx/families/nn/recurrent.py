"""ONNX's recurrent layers. The usual LSTM and GRU are the library's ops, and the rest a scan."""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxops.core.errors import describe
from jaxops.graph.traced_body import scan
from jaxops.onnx.families.nn.activations import hard_sigmoid, thresholded_relu
from jaxops.onnx.translation import translator
from jaxops.ops.math.identities import ensure
from jaxops.ops.nn.activations import sigmoid, soft_sign, softplus, tanh
from jaxops.ops.nn.gru import gru
from jaxops.ops.nn.lstm import lstm
from jaxops.ops.nn.rectifiers import elu, leaky_relu, relu

Activation = Callable[[Array], Array]
State = tuple[Array, ...]  # the output, and then an LSTM's cell

# Each activation, with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[float, ...]]] = dict(
    relu=(relu, ()),
    tanh=(tanh, ()),
    sigmoid=(sigmoid, ()),
    softsign=(soft_sign, ()),
    softplus=(softplus, ()),
    elu=(lambda x, alpha: elu(x, alpha), (1.0,)),
    leakyrelu=(lambda x, alpha: leaky_relu(x, alpha), (0.01,)),
    thresholdedrelu=(thresholded_relu, (1.0,)),
    hardsigmoid=(hard_sigmoid, (0.2, 0.5)),
    affine=(lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    scaledtanh=(lambda x, alpha, beta: alpha * tanh(beta * x), (1.0, 1.0)),
)
_USUAL = dict(RNN=("tanh",), GRU=("sigmoid", "tanh"), LSTM=("sigmoid", "tanh", "tanh"))


def _are_known(names: Any) -> bool:
    return type(names) is tuple and all(str(name).lower() in _ACTIVATIONS for name in names)


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """The alphas and betas go in turn to the activations that take one."""
    supplies, found = dict(alpha=iter(alphas), beta=iter(betas)), []
    for function, defaults in (_ACTIVATIONS[name.lower()] for name in names):
        taken = {key: next(supplies[key], d) for key, d in zip(supplies, defaults, strict=False)}
        found.append(functools.partial(function, **taken) if taken else function)
    return found


class _Layer(NamedTuple):
    """One direction. Its gates run along the last axes: z, r, h in a GRU; i, o, f, c in an LSTM."""

    kernel: Array
    recurrent_kernel: Array
    bias: Array
    recurrent_bias: Array
    peepholes: Array | None
    activations: list[Activation]
    clip: float | None
    is_variant: bool  # an LSTM's `input_forget`, or a GRU's `linear_before_reset`

    def squashed(self, which: int, z: Array) -> Array:
        return self.activations[which](z if self.clip is None else z.clip(-self.clip, self.clip))

    def recurrent(self, h: Array) -> Array:
        return h @ self.recurrent_kernel + self.recurrent_bias

    def reordered(self, gates: Sequence[int]) -> list[Array]:
        """Return the kernels and the biases, with the gates in another order."""
        parts = [jnp.split(each, len(gates), -1) for each in self[:4]]
        return [jnp.concatenate([each[gate] for gate in gates], -1) for each in parts]


def _rnn_step(layer: _Layer, given: Array, h: Array) -> State:
    return (layer.squashed(0, given + layer.recurrent(h)),)


def _gru_step(layer: _Layer, given: Array, h: Array) -> State:
    (z, r, n), (hz, hr, hn) = jnp.split(given, 3, -1), jnp.split(layer.recurrent(h), 3, -1)
    update, reset = layer.squashed(0, z + hz), layer.squashed(0, r + hr)
    kept = reset * hn if layer.is_variant else jnp.split(layer.recurrent(reset * h), 3, -1)[2]
    return ((1 - update) * layer.squashed(1, n + kept) + update * h,)


def _lstm_step(layer: _Layer, given: Array, h: Array, c: Array) -> State:
    i, o, f, g = jnp.split(given + layer.recurrent(h), 4, -1)
    pi, po, pf = (0, 0, 0) if layer.peepholes is None else jnp.split(layer.peepholes, 3)
    admit = layer.squashed(0, i + pi * c)
    keep = 1 - admit if layer.is_variant else layer.squashed(0, f + pf * c)
    c = keep * c + admit * layer.squashed(1, g)
    return layer.squashed(0, o + po * c) * layer.activations[2](c), c


_STEPS: dict[str, Callable[..., State]] = dict(RNN=_rnn_step, GRU=_gru_step, LSTM=_lstm_step)


def _scanned(
    op: str, layer: _Layer, x: Array, state: State, lengths: Any, reverse: bool
) -> tuple[Array, State]:
    """Past its length, a sequence gives zeros and keeps its state."""
    if lengths is not None:
        is_sound = (lengths >= 0) & (lengths <= x.shape[1])
        x = ensure(is_sound, x, message="a length must be from 0 to the number of steps")
    ends = jnp.full(len(x), x.shape[1]) if lengths is None else lengths
    active = (jnp.arange(x.shape[1])[:, None] < ends)[..., None]

    def step(state: State, item: tuple[Array, Array]) -> tuple[State, Array]:
        given, is_active = item
        new = _STEPS[op](layer, given, *state)
        kept = tuple(jnp.where(is_active, *pair) for pair in zip(new, state, strict=True))
        return kept, jnp.where(is_active, new[0], 0)

    given = jnp.where(active, x.swapaxes(0, 1), 0) @ layer.kernel + layer.bias
    last, ys = scan(step, state, (given, active), reverse=reverse)
    return ys.swapaxes(0, 1), last


def _one_direction(
    op: str, layer: _Layer, x: Array, state: State, lengths: Any, reverse: bool
) -> tuple[Array, State]:
    """`x` and the outputs have the batch first."""
    usual = layer.activations == _activations(_USUAL[op], (), ()) and layer.clip is None
    options: Any = dict(lengths=lengths, reverse=reverse)
    if usual and op == "LSTM" and not layer.is_variant and layer.peepholes is None:
        kernel, recurrent, bias, more = layer.reordered((0, 2, 3, 1))
        ys, (c, h) = lstm(x, kernel, recurrent, bias + more, state=state[::-1], **options)
        return ys, (h, c)
    if usual and op == "GRU" and layer.is_variant:
        ys, h = gru(x, *layer.reordered((1, 0, 2)), state=state[0], **options)
        return ys, (h,)
    return _scanned(op, layer, x, state, lengths, reverse)


@translator.entry("RNN", "GRU", "LSTM")
def _recurrent(
    x: Array,
    kernels: Array,
    recurrent_kernels: Array,
    biases: Array | None = None,
    lengths: Array | None = None,
    first_h: Array | None = None,
    first_c: Array | None = None,
    peepholes: Array | None = None,
    *,
    op: str,
    activations: Annotated[tuple[str, ...], _are_known] = (),
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: Literal[0, 1] = 0,
    linear_before_reset: int = 0,
) -> list[Array]:
    """`lstm` or `gru` where the node is one of those, and otherwise a scan."""
    reversals = dict(forward=[False], reverse=[True], bidirectional=[False, True])[direction]
    ways, gates, hidden = recurrent_kernels.shape
    each = len(_USUAL[op])
    functions = _activations(activations or _USUAL[op] * ways, activation_alpha, activation_beta)
    if ways != len(reversals) or hidden_size not in (None, hidden) or len(functions) < each * ways:
        raise ValueError(f"the attributes do not fit R, which is {describe(recurrent_kernels)}")

    def batch_first(x: Array) -> Array:
        return jnp.asarray(x) if layout else jnp.swapaxes(x, 0, 1)

    x = batch_first(x)
    firsts = [
        jnp.zeros((x.shape[0], ways, hidden), x.dtype) if given is None else batch_first(given)
        for given in (first_h, first_c)[: 2 if op == "LSTM" else 1]
    ]
    biases = jnp.zeros((ways, 2 * gates), x.dtype) if biases is None else biases
    runs = []
    for way, reverse in enumerate(reversals):
        layer = _Layer(
            kernels[way].T,
            recurrent_kernels[way].T,
            biases[way, :gates],
            biases[way, gates:],
            None if peepholes is None else peepholes[way],
            functions[way * each : (way + 1) * each],
            clip,
            bool(input_forget or linear_before_reset),
        )
        state = tuple(first[:, way] for first in firsts)
        ys, last = _one_direction(op, layer, x, state, lengths, reverse)
        if lengths is not None or not x.shape[1]:  # as in onnxruntime, no steps end in zeros
            is_empty = True if lengths is None else (lengths == 0)[:, None]
            last = tuple(jnp.where(is_empty, 0, each) for each in last)
        runs.append((ys, *last))
    ys, *lasts = (jnp.stack(both, -2) for both in zip(*runs, strict=True))
    return [ys if layout else ys.transpose(1, 2, 0, 3), *map(batch_first, lasts)]
