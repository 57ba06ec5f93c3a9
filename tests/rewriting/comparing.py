"""Holding `accelerate(f)` to `f`."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxops as jo
from jaxops.rewriting.explanation import NO_REWRITE, XLAS_PRODUCT


def normal(*shape, dtype=np.float32, seed=0):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), dtype)


def ops_in(f, *args):
    return {row.op for row in jo.accelerate(f).explain(*args).rows if row.op}


def reasons_in(f, *args):
    """Return those for layers, and not for steps that are only costly."""
    reasons = {row.reason for row in jo.accelerate(f).explain(*args).rows}
    return reasons - {None, NO_REWRITE, XLAS_PRODUCT}


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def assert_near(actual, expected, tolerance):
    """Relative to each array's largest element. NaN and infinities must be in the same places."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert jax.typeof(ours) == jax.typeof(theirs)
        exact, (ours, theirs) = not is_float(ours), np.array([ours, theirs]).astype(complex).real
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-3)
        np.testing.assert_allclose(ours, theirs, 0, 0 if exact else tolerance * largest)


def derivatives(f, args, order):
    """The value; from order 1, both modes; at order 2, a Hessian's product with a vector."""
    moving = [i for i, x in enumerate(args) if is_float(x)]

    def floats(*changed):
        given = dict(enumerate(args)) | dict(zip(moving, changed, strict=True))
        return [y for y in jax.tree.leaves(f(*given.values())) if is_float(y)]

    def gradient(*xs):
        ys, pullback = jax.vjp(floats, *xs)
        return pullback([normal(*y.shape, dtype=y.dtype, seed=1) * (1 + y / 8) for y in ys])

    xs = [args[i] for i in moving]
    tangents = [normal(*x.shape, dtype=x.dtype, seed=2) for x in xs]
    found = [f(*args)]
    if order and moving:
        found.append(jax.jvp(floats, xs, tangents)[1])
        found.append(jax.jvp(gradient, xs, tangents) if order == 2 else gradient(*xs))
    return found


def assert_unchanged(f, *args, order=1, tolerance=2e-5):
    def results(f):
        return jax.jit(lambda *args: derivatives(f, args, order))(*args)

    assert_near(results(jo.accelerate(f)), results(f), tolerance)
