import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxops as jo
from tests.helpers import assert_same, counting, dtypes, shapes


@given(shapes.filter(len), dtypes, st.data())
def test_size_at_is_an_int64(shape, dtype, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_same(jo.size_at(np.zeros(shape, dtype), axis), np.int64(shape[axis]))


def test_size_at_is_a_shape_inside_jit():
    assert jax.jit(lambda x: x.reshape(jo.size_at(x, 1), -1))(counting((2, 3))).shape == (3, 2)


def test_a_symbolic_size_passes_through():
    def sizes(x):
        assert jax.export.is_symbolic_dim(jo.size_at(x, 0))
        return jnp.full(jo.size_at(x, 0), jo.size_at(x, 0, as_array=True))

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    assert jax.export.export(jax.jit(sizes))(spec).call(counting(3)).tolist() == [3, 3, 3]


@pytest.mark.parametrize("as_array", [False, True])
def test_the_gradient_of_size_at_is_zeros(as_array):
    x = counting((2, 3))
    assert isinstance(jo.size_at(x, 1, as_array=as_array), jax.Array) == as_array
    assert_same(jax.grad(lambda x: 1.0 * jo.size_at(x, 1, as_array=as_array))(x), 0 * x)


def test_a_size_beyond_int32_is_kept_or_refused():
    x = jax.ShapeDtypeStruct((2**31,), np.int8)
    assert jo.size_at(np.broadcast_to(np.int8(0), x.shape), 0) == 2**31
    with pytest.raises(ValueError, match="the size is 2147483648, which does not fit int32"):
        jo.size_at.infer(x, 0, as_array=True)
