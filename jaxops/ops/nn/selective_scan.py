"""The recurrence of Mamba's layer. Inside, time comes first and the channels last, to vectorise."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.implementation import Implementation, Thresholds
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.blocks import even_size, in_blocks, joined
from jaxops.ops.common.floats import real_floats
from jaxops.ops.nn.linear_recurrence import adjoints, before, states


class _Steps(NamedTuple):
    """Each is `[length, batch, channels or state]`."""

    u: Array
    delta: Array
    b: Array
    c: Array


@op(
    family="nn",
    arrays=("u", "delta", "a", "b", "c", "initial"),
    upcast=True,
    linear="u initial",
)
def selective_scan(
    u: ArrayLike,
    delta: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    *,
    initial: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Run the state-space recurrence of Mamba's layer.

    For each channel, `h[t] = exp(delta[t] * a) * h[t - 1] + delta[t] * u[t] * b[t]`, and `y[t]` is
    `h[t] @ c[t]`. Apply the softplus of `delta`, the skip connection and the gate yourself.

    Args:
        u: `[batch, length, channels]`, the inputs.
        delta: `[batch, length, channels]`, the step sizes. A 0 leaves the state as it is, which
            suits padding.
        a: `[channels, state]`.
        b: `[batch, length, state]`.
        c: `[batch, length, state]`.
        initial: `[batch, channels, state]`, the first state; by default zeros.

    Returns:
        `y, last_state`, in the shapes of `u` and `initial`.

    Gradient:
        All six arrays have one. On a CPU, the states of only a few steps are held at a time.

    Raises:
        ValueError: If the shapes do not match.
        TypeError: If an array is complex.

    Examples:
        >>> ones = jnp.ones((1, 3, 1))
        >>> jo.selective_scan(ones, ones, jnp.log(jnp.array([[0.5]])), ones, ones)[0].ravel()
        Array([1.  , 1.5 , 1.75], dtype=float32)
    """
    return _selective_scan(u, delta, a, b, c, initial)[0]


@selective_scan.forward_pass
def _selective_scan(
    u: Array, delta: Array, a: Array, b: Array, c: Array, initial: Array | None
) -> tuple[tuple[Array, Array], Array]:
    steps, a, initial = _arranged(u, delta, a, b, c, initial)
    y, last, checkpoints = _run(steps, a, initial)
    return (y.swapaxes(0, 1), last.mT), checkpoints


@selective_scan.backward
def _selective_scan_backward(
    g: tuple[Array, Array],
    u: Array,
    delta: Array,
    a: Array,
    b: Array,
    c: Array,
    initial: Array | None,
    residuals: Array,
) -> tuple[Array, ...]:
    steps, a, _ = _arranged(u, delta, a, b, c, initial)
    dsteps, da, dinitial = _pull_back(g[0].swapaxes(0, 1), g[1].mT, steps, a, residuals)
    du, ddelta, db, dc = (d.swapaxes(0, 1) for d in dsteps)
    return du, ddelta, da.T, db, dc, dinitial.mT


def _arranged(u: Any, delta: Any, a: Any, b: Any, c: Any, initial: Any) -> tuple[Any, ...]:
    u, delta, a, b, c, initial = real_floats(u=u, delta=delta, a=a, b=b, c=c, initial=initial)
    start = jnp.zeros_like(u, shape=(u.shape[0], *a.T.shape)) if initial is None else initial.mT
    a = jnp.where(a == -jnp.inf, jnp.finfo(a.dtype).min, a)  # which a `delta` of 0 can undo
    return _Steps(*(x.swapaxes(0, 1) for x in (u, delta, b, c))), a.T, start


def _states(steps: _Steps, a: Array, initial: Array) -> tuple[Array, Array]:
    """Return the decays and the states, as `[length, batch, state, channels]`."""
    decays = jnp.exp(steps.delta[:, :, None] * a)
    drives = (steps.delta * steps.u)[:, :, None] * steps.b[..., None]
    return decays, states(decays, drives, initial, 0, False)


@dispatched("selective_scan")
def _run(steps: _Steps, a: Array, initial: Array) -> tuple[Array, Array, Array]:
    """Return the outputs, the last state, and the state at the start of each chunk."""
    h = _states(steps, a, initial)[1]
    checkpoints, size = initial[None], _steps_in_a_chunk(steps, a)
    if size:
        checkpoints = jnp.concatenate([checkpoints, h[size - 1 : -1 : size]])
    return _summed("tbsc,tbs->tbc", h, steps.c), h[-1] if h.shape[0] != 0 else initial, checkpoints


@dispatched("selective_scan")
def _pull_back(
    dy: Array, dlast: Array, steps: _Steps, a: Array, checkpoints: Array
) -> tuple[_Steps, Array, Array]:
    """The states are found again, since they are far larger than all that they come from."""
    (u, delta, b, c), (decays, h) = steps, _states(steps, a, checkpoints[0])
    is_last = lax.broadcasted_iota(np.int32, h.shape, 0) == h.shape[0] - 1
    dh = adjoints(decays, dy[:, :, None] * c[..., None] + jnp.where(is_last, dlast, 0), 0, False)
    dexponents = dh * (decays * before(h, checkpoints[0], 0, False))
    ddrives = _summed("tbsc,tbs->tbc", dh, b)
    dsteps = _Steps(
        ddrives * delta,
        ddrives * u + (dexponents * a).sum(2),
        _summed("tbsc,tbc->tbs", dh, delta * u),
        _summed("tbsc,tbc->tbs", h, dy),
    )
    dinitial = decays[0] * dh[0] if h.shape[0] != 0 else dlast
    return dsteps, (dexponents * delta[:, :, None]).sum((0, 1)), dinitial


def _summed(subscripts: str, h: Array, x: Array) -> Array:
    return jnp.einsum(subscripts, h, x, precision="highest")  # too thin to gain from less


_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    chunk=2**18,  # elements of its states
    fewest_steps=16,  # in a chunk, since one state of each is kept for the gradient
)


def _steps_in_a_chunk(steps: _Steps, a: Array) -> int | None:
    """Cut the length evenly. It is `None` for what cannot be cut."""
    length, width = steps.u.shape[0], steps.u.shape[1] * a.size
    if not all(type(n) is int and n for n in (length, width)):
        return None
    return even_size(length, max(_SIZES.fewest_steps, _SIZES.chunk // width))


chunked = Implementation(
    "chunked",
    "Holds the states of only a few steps at a time, in both passes.",
    is_faster=lambda call: _steps_in_a_chunk(call.steps, call.a) != len(call.steps.u),
    thresholds=_SIZES,
    samples=[
        Sample(
            "selective_scan",
            normal(2, length, 128),
            normal(2, length, 128, mean=0.5, std=0.1),
            normal(128, 16, mean=-1, std=0.2),
            *[normal(2, length, 16)] * 2,
            initial=normal(2, 128, 16),
        )
        for length in (32, 301)
    ],
)


@_run.implement(chunked)
def _run_in_chunks(steps: _Steps, a: Array, initial: Array) -> tuple[Array, Array, Array]:
    def one_chunk(start: Array, chunk: _Steps) -> Any:
        y, last, _ = _run.plain(chunk, a, start)
        return last, (y, start)

    last, (y, checkpoints) = lax.scan(one_chunk, initial, _cut(steps, steps, a))
    return _joined(y, steps), last, checkpoints


@_pull_back.implement(chunked)
def _pull_back_in_chunks(
    dy: Array, dlast: Array, steps: _Steps, a: Array, checkpoints: Array
) -> tuple[_Steps, Array, Array]:
    def one_chunk(carry: tuple[Array, Array], item: Any) -> Any:
        (dlast, total), (dy, chunk, start) = carry, item
        dchunk, da, dstart = _pull_back.plain(dy, dlast, chunk, a, start[None])
        return (dstart, total + da), dchunk

    items = *_cut((dy, steps), steps, a), checkpoints
    (dinitial, da), dsteps = lax.scan(one_chunk, (dlast, jnp.zeros_like(a)), items, reverse=True)
    return _joined(dsteps, steps), da, dinitial


def _cut(tree: Any, steps: _Steps, a: Array) -> Any:
    """Fill the last chunk with steps of zeros, which leave the state as it is."""
    size: Any = _steps_in_a_chunk(steps, a)
    return jax.tree.map(lambda x: in_blocks(x, size), tree)


def _joined(tree: Any, steps: _Steps) -> Any:
    return jax.tree.map(lambda x: joined(x, len(steps.u)), tree)


@selective_scan.prepare
def _match_the_shapes(u: Spec, delta: Spec, a: Spec, b: Spec, c: Spec, initial: Any) -> Arguments:
    if u.ndim != 3:
        raise ValueError(f"u is {describe(u)}, but must be [batch, length, channels]")
    batch, length, channels = u.shape
    if a.ndim != 2 or a.shape[0] != channels:
        raise ValueError(
            f"a is {describe(a)}, but must be [channels, state], for u of {describe(u)}"
        )
    for name, x, shape in [
        ("delta", delta, u.shape),
        ("b", b, (batch, length, a.shape[1])),
        ("c", c, (batch, length, a.shape[1])),
        ("initial", initial, (batch, *a.shape)),
    ]:
        if x is not None and x.shape != shape:
            raise ValueError(
                f"{name} is {describe(x)}, but must have shape {list(shape)}, for u of"
                f" {describe(u)} and a of {describe(a)}"
            )
    return {}


@selective_scan.examples
def _two_states(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    u, b = np.ones(shape, dtype), np.ones((*shape[:2], 2), dtype)
    return [u, u, -np.ones((shape[2], 2), dtype), b, b]
