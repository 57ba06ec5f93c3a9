"""Every op's first case on a mesh of CPU devices, beside the same on one device."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding

import jaxops as jo
from tests.case import normal
from tests.cases import FIRST_CASES

P = jax.P


def mesh_of(axis_type):
    return Mesh(jax.devices("cpu")[:2], ("d",), axis_types=(axis_type,))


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
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-5), actual, expected)


@pytest.mark.parametrize("case", FIRST_CASES, ids=lambda case: case.op.name)
def test_explicit_sharding(case):
    function, arrays = case.split()
    expected = value_and_gradient(function)(arrays)
    mesh = mesh_of(AxisType.Explicit)

    def shard(x):
        return jax.device_put(x, NamedSharding(mesh, P("d") if np.shape(x)[:1] == (4,) else P()))

    with jax.set_mesh(mesh):
        assert_close(value_and_gradient(function)(jax.tree.map(shard, arrays)), expected)


def test_explicit_sharding_is_kept_without_a_mesh_in_context():
    rows = NamedSharding(mesh_of(AxisType.Explicit), P("d", None))
    p = jax.device_put(np.array([[1, 2, 0], [2, 0, 1]], np.int32), rows)
    for y in jo.reverse(p, 1), jax.jit(lambda p: jo.invert_permutation(p, 1))(p):
        assert y.sharding.is_equivalent_to(rows, 2)
    assert y.tolist() == [[2, 0, 1], [1, 2, 0]]


def test_shard_map_sums_the_gradient_of_a_replicated_operand():
    def local(start, stop):
        return jo.reverse(jo.linspace(start, stop, 3), 0)

    mapped = jax.shard_map(
        local, mesh=mesh_of(AxisType.Auto), in_specs=(P(), P("d")), out_specs=P(None, "d")
    )
    arrays = normal(), normal(4)
    assert_close(*(value_and_gradient(lambda a, f=f: f(*a))(arrays) for f in (mapped, local)))
    assert_close(*(jax.jit(jax.jacfwd(f))(*arrays) for f in (mapped, local)))


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_checked_on_a_sharded_batch(axis_type):
    mesh = mesh_of(axis_type)
    p = jax.device_put(np.array([[1, 0], [1, 1]], np.int32), NamedSharding(mesh, P("d")))
    batched = jax.vmap(jo.invert_permutation)
    for function in batched, jax.shard_map(batched, in_specs=P("d"), out_specs=P("d")):
        with jax.set_mesh(mesh), pytest.raises(ValueError, match="a repeat"), jo.checked():
            jax.jit(function)(p)
