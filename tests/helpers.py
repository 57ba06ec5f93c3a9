import contextlib
import pickle
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tests.case import normal

INT32_MARKER = np.iinfo(np.int32).min

shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
dtypes = st.sampled_from(
    [bool, np.int8, np.uint8, np.int32, np.float16, jnp.bfloat16, np.float32, np.complex64]
)


def counting(shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def assert_same(actual, expected):
    """Equal in shape, dtype and every value."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype == jnp.bfloat16:  # NumPy does not see its NaNs as equal
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)


def pull_back(function, x, g):
    return jax.jit(lambda x, g: jax.vjp(function, x)[1](g)[0])(x, g)


def residual_bytes(function, *args):
    pullback = jax.eval_shape(lambda *args: jax.vjp(function, *args)[1], *args)
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(pullback))


def temporary_bytes(function, *args):
    """Return what XLA sets aside for the value and the gradients. The arguments may be types."""
    compiled = value_and_gradient(lambda args: function(*args)).lower(args).compile()
    return compiled.memory_analysis().temp_size_in_bytes


def assert_as_in_float64(ours, theirs, *args, tolerance=1e-4):
    """Compare the results and gradients with autodiff's, which gets float64."""

    def both(function, args):
        results, pullback = jax.vjp(lambda args: jax.tree.leaves(function(*args)), args)
        cotangents = [normal(*y.shape, seed=5).astype(y.dtype) for y in results]
        return results, [g for g in jax.tree.leaves(pullback(cotangents)) if g.dtype != jax.float0]

    actual = jax.jit(partial(both, ours))(args)
    with jax.enable_x64(True):
        wide = jax.tree.map(lambda x: np.float64(x) if x.dtype.kind in "fV" else x, args)
        expected = jax.device_get(jax.jit(partial(both, theirs))(wide))
    for a, b in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert a.shape == b.shape and np.isfinite(b).all()
        np.testing.assert_allclose(np.float64(a), b, tolerance, tolerance * abs(b).max(initial=0))


@contextlib.contextmanager
def compilations():
    """Yield a list that gains an item each time XLA compiles something."""
    events = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def raises_when_run(message):
    """JAX has two types for an error from compiled code: the second call of a function differs."""
    return pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message)


def mesh_of(axis_type, size=4):
    return jax.sharding.Mesh(jax.devices("cpu")[:size], ("d",), axis_types=(axis_type,))


def value_and_gradient(function):
    def both(arrays):
        def loss(arrays):
            out = function(arrays)
            smooth = [y for y in jax.tree.leaves(out) if jnp.issubdtype(y.dtype, jnp.floating)]
            return sum((jnp.sin(y).sum() for y in smooth), 0.0), out

        gradient, out = jax.grad(loss, has_aux=True, allow_int=True)(arrays)
        return out, [g for g in jax.tree.leaves(gradient) if g.dtype != jax.float0]

    return jax.jit(both)


def assert_close(actual, expected):
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(
            a, b, 1e-4, 1e-4 * np.max(np.float64(np.abs(b)), initial=0.1)
        ),
        actual,
        expected,
    )


RELEASES = Path(__file__).with_name("released")


def released_ops():
    """Return the ops that some release has had."""
    return {
        op for path in RELEASES.glob("*.pickle") for op in pickle.loads(path.read_bytes()).values()
    }
