"""Ops under pairs of transforms, beside the same function in plain JAX."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify

import jaxops as jo
from tests.case import normal

X = normal(2, 3)


@jo.op
def sin(x):
    return jnp.sin(x)


@sin.backward
def _sin_backward(g, x):
    return g * jnp.cos(x)


def with_ops(x):
    order = jo.invert_permutation(jnp.argsort(x[0]))
    ramp = jo.linspace(x[0, 0], 0.7, jo.size_at(x, 1))
    return jo.rollaxis(sin(jo.reverse(x, 1) * ramp), 1)[order].T * x


def with_jnp(x):
    order = jnp.argsort(jnp.argsort(x[0]))
    ramp = jnp.linspace(x[0, 0], 0.7, x.shape[1])
    return jnp.rollaxis(jnp.sin(jnp.flip(x, 1) * ramp), 1)[order].T * x


# Each maps a function on arrays like X to another such function, so that any two compose.
TRANSFORMS = dict(
    jit=jax.jit,
    grad=lambda f: jax.grad(lambda x: (f(x) ** 2).sum()),
    jvp=lambda f: lambda x: jax.jvp(f, (x,), (x[::-1],))[1],
    linearize=lambda f: lambda x: jax.linearize(f, x)[1](x[::-1]),
    vmap=lambda f: lambda x: jax.vmap(f, 1, 2)(jnp.stack([x, -x], 1)).prod(2),
    checkpoint=jax.checkpoint,
    scan=lambda f: lambda x: lax.scan(lambda x, _: (f(x), None), x, length=2)[0],
    cond=lambda f: lambda x: lax.cond(x.max() > 0, f, jnp.negative, x),
)


def assert_agree(transform):
    ours, theirs = (jax.jit(transform(f))(X) for f in (with_ops, with_jnp))
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5 * abs(theirs).max())


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(TRANSFORMS, repeat=2)))
@pytest.mark.thorough
def test_pairs_of_transforms(outer, inner):
    assert_agree(lambda f: TRANSFORMS[outer](TRANSFORMS[inner](f)))


@pytest.mark.parametrize("transform", [jax.jacfwd, jax.jacrev, jax.hessian])
@pytest.mark.thorough
def test_jacobians(transform):
    assert_agree(transform)


@pytest.mark.parametrize("control", ["scan", "cond", "checkpoint"])
@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.thorough
def test_second_derivatives_through_control_flow(outer, control):
    assert_agree(lambda f: outer(TRANSFORMS["grad"](TRANSFORMS[control](f))))


@pytest.mark.thorough
def test_transforms_without_jit():
    np.testing.assert_allclose(
        jax.hessian(with_ops)(X), jax.jit(jax.hessian(with_jnp))(X), atol=1e-5
    )


@pytest.mark.thorough
def test_export_with_symbolic_shapes_and_its_gradient():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("a, b"), X.dtype)
    restored, grad = jax.export.export(jax.jit(with_ops))(spec).call, TRANSFORMS["grad"]
    np.testing.assert_allclose(grad(restored)(X), jax.jit(grad(with_jnp))(X), atol=1e-5)


def test_a_mixed_derivative_through_a_scan():
    def mixed(f):
        def total(a, xs):
            return lax.scan(lambda carry, x: (a * carry * f(x), None), X, xs)[0].sum()

        return lambda x: jax.jacfwd(jax.grad(total), 1)(2.0, jnp.stack([x, -x]))

    assert_agree(mixed)


def test_vmap_where_one_result_does_not_depend_on_the_batch():
    pair = jo.op(lambda a, b: (2 * a, 3 * b))
    pair.backward(lambda g: (2 * g[0], 3 * g[1]))
    mapped = jax.jit(jax.vmap(pair, (0, None)))
    da, db = jax.grad(lambda a, b: sum(mapped(a, b)).sum(), (0, 1))(jnp.ones(2), 1.0)
    assert (da.tolist(), db) == ([2, 2], 6)


def test_checkify_passes_through():
    assert_agree(
        lambda f: TRANSFORMS["grad"](lambda x: checkify.checkify(f, checkify.float_checks)(x)[1])
    )


def test_the_stated_limits():
    assert checkify.checkify(sin, checkify.all_checks)(np.inf)[0].get() is None
