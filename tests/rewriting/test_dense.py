"""Dense layers on several leading axes, whose kernel's gradient `matmul` takes as one product."""

import jax.numpy as jnp
import pytest

import jaxops as jo
from jaxops.core.compat import CPU_PRODUCT_OVER_AXES_IS_SLOW
from tests.rewriting.comparing import assert_unchanged, normal, ops_in


@pytest.mark.parametrize(
    ("subscripts", "op"),
    [
        ("abi,io->abo", "matmul"),
        ("abi,hio->abho", "matmul"),
        ("abhi,iho->abo", "matmul"),
        ("ai,io->ao", None),
        ("abi,aio->abo", None),
    ],
)
def test_a_layout(subscripts, op):
    def f(x, kernel):
        return jnp.einsum(subscripts, x, kernel)

    x, kernel = (normal(*[3] * len(s), seed=len(s)) for s in subscripts.split("->")[0].split(","))
    with jo.prefer(matmul="flat"):
        assert ops_in(f, x, kernel) == {op} - {None}
        assert_unchanged(f, x, kernel)


def test_only_a_large_one_is_rewritten_and_only_where_xla_is_slow():
    assert not ops_in(jnp.matmul, normal(8, 16, 64), normal(64, 64))
    found = ops_in(jnp.matmul, normal(8, 128, 256), normal(256, 256))
    assert found == ({"matmul"} if CPU_PRODUCT_OVER_AXES_IS_SLOW else set())
