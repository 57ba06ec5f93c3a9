"""What the core does about sharding."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding

import jaxops as jo
from tests.case import normal
from tests.helpers import assert_close, mesh_of, value_and_gradient

P = jax.P


def test_explicit_sharding_is_kept_without_a_mesh_in_context():
    rows = NamedSharding(mesh_of(AxisType.Explicit, 2), P("d", None))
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
    mesh = mesh_of(axis_type, 2)
    p = jax.device_put(np.array([[1, 0], [1, 1]], np.int32), NamedSharding(mesh, P("d")))
    batched = jax.vmap(jo.invert_permutation)
    for function in batched, jax.shard_map(batched, in_specs=P("d"), out_specs=P("d")):
        with jax.set_mesh(mesh), pytest.raises(ValueError, match="a repeat"), jo.checked():
            jax.jit(function)(p)
