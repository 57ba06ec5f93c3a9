"""What XLA's own compiler for an H100 makes of the ops. These are counts, so they are tests."""

from functools import partial

import jax
import numpy as np
import pytest
from flax import linen as nn

import jaxops as jo
from benchmarks.gpu import h100, work
from benchmarks.gpu.costs import Cost
from benchmarks.gpu.tables import costs_of
from tests.cases import FIRST_CASES
from tests.helpers import value_and_gradient
from tests.test_devices import NOT_IN_JAX

pytestmark = [pytest.mark.h100, pytest.mark.skipif(not h100.IS_INSTALLED, reason="no h100 extra")]


def each(works):
    rows = [pytest.param(w, dtype, id=f"{w.name}, {dtype}") for w in works for dtype in w.dtypes]
    return pytest.mark.parametrize("row, dtype", rows)


def types(*shapes, dtype=np.float32):
    return [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]


def test_the_counts_of_a_known_program():
    def f(x):
        return jax.lax.scan(lambda x, _: (x @ x, None), 2 * x, length=5)[0]

    size, double = 1024 * 1024 * 4, Cost.of(h100.compiled(lambda x: 2 * x, *types((1024, 1024))))
    assert double == (2 * size, 1, 0, set())
    looped = Cost.of(h100.compiled(f, *types((1024, 1024))))
    assert looped.bytes_moved >= 12 * size and looped.kernels >= 6
    assert looped.product_dtypes == {"f32"}


# To lower `eig`, JAX asks cuSOLVER for its version, and that library is not installed.
@pytest.mark.parametrize(
    "case", [case for case in FIRST_CASES if case.op.name != "eig"], ids=lambda case: case.op.name
)
def test_an_op_and_its_gradient_compile(case):
    function, arrays = case.split()
    compile = partial(h100.compiled, value_and_gradient(function), arrays)
    if "cuda" in NOT_IN_JAX.get(case.op.name, ()):
        with pytest.raises(NotImplementedError, match="not found for platform cuda"):
            compile()
    else:
        assert "ENTRY" in compile().as_text()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32"])
def test_integer_convolutions_compile(dtype):
    def f(x, kernel):
        y = jo.conv(x, kernel, 2, groups=2)
        return jo.conv_transpose(y, kernel, x.shape, 2, groups=2), jo.depthwise_conv(
            x[..., :4], kernel
        )

    arrays = types((2, 9, 9, 8), (3, 3, 4, 6), dtype=dtype)
    assert "__cudnn" not in h100.compiled(f, *arrays).as_text()


@each(work.LAYERS + work.CORE[1:])
def test_a_layer_moves_no_more_than_plain_jax(row, dtype):
    ours, theirs = costs_of(row, dtype)
    assert ours.bytes_moved <= 1.05 * theirs.bytes_moved
    assert ours.product_dtypes <= {dict(float32="f32", bfloat16="bf16")[dtype]} or row in work.CORE


@each(work.MODELS[:2])
def test_a_training_step(row, dtype):
    ours, theirs = costs_of(row, dtype)
    assert ours.bytes_moved <= 1.05 * theirs.bytes_moved
    assert ours.kernels <= 1.1 * theirs.kernels


@each(row for row in work.SEQUENCE_OPS + work.ACCELERATED if "classes" in row.name)
def test_a_head_needs_a_third_of_the_memory(row, dtype):
    ours, theirs = costs_of(row, dtype)
    assert 3 * ours.temporary_bytes <= theirs.temporary_bytes
    assert dtype == "bfloat16" or ours.bytes_moved <= 1.05 * theirs.bytes_moved


@each(work.ACCELERATED[1:])
def test_accelerate_wins_where_it_rewrites(row, dtype):
    ours, theirs = costs_of(row, dtype)
    assert ours.bytes_moved < 0.8 * theirs.bytes_moved and ours.kernels <= theirs.kernels


def test_accelerate_leaves_the_rest_as_it_was():
    def loss(x, kernel, table):
        layouts = "NHWC", "HWIO", "NHWC"
        x = jax.lax.conv_general_dilated(
            nn.relu(x), kernel, (1, 1), "SAME", None, None, layouts, 64
        )
        x = nn.avg_pool(x, (2, 2), (2, 2)).reshape(8, 1024, 4, 16)
        x = jax.nn.dot_product_attention(x, x, x, is_causal=True).reshape(8, 1024, 64)
        return (x @ table).sum(where=jax.random.bernoulli(jax.random.key(0), 0.5, (8, 1024, 256)))

    arrays = types((8, 64, 64, 64), (3, 3, 1, 64), (64, 256))
    assert len({row.op for row in jo.accelerate(loss).explain(*arrays).rows}) >= 5
    ours, theirs = (
        Cost.of(h100.compiled(jax.value_and_grad(f, (0, 1, 2)), *arrays))
        for f in (jo.accelerate(loss), loss)
    )
    assert ours == theirs
