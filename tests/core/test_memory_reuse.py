import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo


def test_inplace_returns_the_result_in_the_donated_buffer():
    x = jnp.arange(6.0)
    address = x.unsafe_buffer_pointer()
    y = jo.reverse.inplace(x)
    assert y.tolist() == [5, 4, 3, 2, 1, 0]
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == address


def test_into_donates_only_z():
    x, z = jnp.arange(6.0).reshape(2, 3), jnp.zeros((3, 2))
    address = z.unsafe_buffer_pointer()
    y = jo.rollaxis.into(z, x, 1)
    assert y.tolist() == x.T.tolist()
    assert z.is_deleted()
    assert y.unsafe_buffer_pointer() == address


def test_into_serves_generators_and_an_operand_as_the_target():
    assert jo.linspace.into(jnp.zeros(3), 0, 1, 3).tolist() == [0, 0.5, 1]
    x = jnp.arange(3)
    assert jo.reverse.into(x, x).tolist() == [2, 1, 0]
    assert x.is_deleted()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: jo.rollaxis.inplace(x, 1), r"int32\[3, 1\], which cannot go into x"),
        (lambda x: jo.reverse.into(x, jnp.ones((1, 3))), r"float32\[1, 3\], .* z, int32\[1, 3\]"),
        (lambda x: jo.reverse.inplace(x, 2), "axis is 2"),
        (jo.invert_permutation.inplace, "a repeat"),
    ],
)
def test_bad_input_loses_nothing(misuse, message):
    x = jnp.array([[2, 0, 0]])
    with pytest.raises(ValueError, match=message):
        misuse(x)
    assert x.tolist() == [[2, 0, 0]]


def test_a_large_bad_permutation_is_not_donated_either():
    p = jnp.zeros(10_000, int)
    with pytest.raises(ValueError, match="a repeat"):
        jo.invert_permutation.inplace(p)
    assert not p.is_deleted()


def test_a_numpy_array_is_left_alone():
    x = np.arange(64, dtype=np.float32)
    assert jo.reverse.inplace(x)[0] == 63
    assert x[0] == 0


def test_under_a_transform_nothing_is_donated_and_the_gradient_flows():
    x = jnp.arange(3.0)
    assert jax.grad(lambda x: jo.reverse.inplace(x)[0])(x).tolist() == [0, 0, 1]
    assert not x.is_deleted()
