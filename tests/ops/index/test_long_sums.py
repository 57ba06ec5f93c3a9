"""Sums by index beside NumPy's in float64, where an index repeats thousands of times."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxops as jo
from tests.helpers import mesh_of

N, ROWS = 40_000, 5000
rng, thorough = np.random.default_rng(0), pytest.mark.thorough
# One long segment lies at every odd place, among short ones.
IDS = np.where(np.arange(N) % 2, 7, rng.integers(0, ROWS, N)).astype(np.int32)
TERMS = np.full((N, 2), [0.05, 0.35], np.float32)
ZEROS = np.zeros((ROWS, 2), np.float32)


def totals(terms, ids=IDS):
    sums, kept = np.zeros((ROWS, *terms.shape[1:]), np.result_type(terms, float)), ids >= 0
    np.add.at(sums, ids[kept], terms[kept])
    return sums


def assert_accurate(actual, expected):
    np.testing.assert_allclose(actual, expected, 2e-6)


def by_gradient(gather):
    return lambda x, ids: jax.vjp(lambda table: gather(table, ids), ZEROS)[1](x)[0]


def by_column(total):
    return jax.vmap(total, (1, None), 1)


SUMS = dict(
    segment_sum=lambda x, ids: jo.segment_sum(x, ids, ROWS),
    gather=by_gradient(jo.gather),
    gather_nd=by_gradient(lambda table, ids: jo.gather_nd(table, ids[:, None])),
    segment_mean=lambda x, ids: jo.segment_mean(x, ids, ROWS) * totals(np.ones((N, 1))),
    scatter_add=lambda x, ids: jo.scatter_add(ZEROS, ids, x),
    large_table=lambda x, ids: jo.scatter_add(np.tile(ZEROS, (2, 1)), ids, x)[:ROWS],
    scatter_sub=lambda x, ids: -jo.get_op("scatter_sub")(ZEROS, ids, x),
    scatter_nd=lambda x, ids: jo.scatter_nd(ids[:, None], x, ZEROS.shape),
    bincount=by_column(lambda x, ids: jo.bincount(ids, x, length=ROWS)),
    histogram=by_column(lambda x, ids: jo.histogram(ids, ROWS, (0, ROWS), weights=x)[0]),
    later_axis=lambda x, ids: jax.vjp(lambda t: jo.gather(t, ids, 1), ZEROS.T)[1](x.T)[0].T,
)


@pytest.mark.parametrize(
    "name", ["segment_sum", *(pytest.param(name, marks=thorough) for name in [*SUMS][1:])]
)
def test_a_long_segment_keeps_its_digits_in_both_modes(name):
    def both(x, ids):
        return jax.jvp(lambda x: SUMS[name](2 * x, ids), [x], [x])

    for found in jax.jit(both)(TERMS, IDS):
        assert_accurate(found, totals(2 * TERMS))


@thorough
@pytest.mark.parametrize("length", [1000, 33_000, 1_100_000])
def test_the_error_does_not_grow_with_the_length(length):
    tenths = np.full(length, 0.1, np.float32)
    assert_accurate(jo.segment_mean(tenths, np.zeros(length, np.int32), 1), tenths[:1])


@thorough
def test_dropped_rows_complex_terms_and_a_nan():
    ids, terms = np.where(np.arange(N) % 3, IDS, -1), TERMS * np.complex64(1 + 2j)
    terms[0], terms[2] = np.nan, np.nan
    assert_accurate(jo.segment_sum(terms, ids, ROWS, out_of_range="zero"), totals(terms, ids))


@thorough
def test_a_few_rows_of_a_large_table():
    def loss(table, ids):
        rows = (jo.gather(table, each, out_of_range="zero") for each in (ids, ids + 1))
        return sum((each**2).sum() for each in rows)

    table, ids = np.full((ROWS * 20, 32), 0.05, np.float32), np.int32([*IDS[:4000], -2])
    compiled = jax.jit(jax.grad(loss)).lower(table, ids).compile()
    uses = sum(np.bincount(each, None, len(table)) for each in (ids[:-1], ids[:-1] + 1))
    assert_accurate(compiled(table, ids), 2 * table * uses[:, None])
    assert compiled.memory_analysis().temp_size_in_bytes < table.nbytes / 2


@thorough
def test_one_crowded_example_under_vmap():
    ids = np.stack([np.arange(N, dtype=np.int32) % ROWS, IDS])
    found = jax.vmap(SUMS["segment_sum"], (None, 0))(TERMS, ids)
    assert_accurate(found, [totals(TERMS, each) for each in ids])


@thorough
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_rows(kind):
    with jax.set_mesh(mesh := mesh_of(kind)):
        arrays = jax.device_put((TERMS, IDS), NamedSharding(mesh, P("d")))
        compiled = jax.jit(SUMS["segment_sum"]).lower(*arrays).compile()
        assert_accurate(compiled(*arrays), totals(TERMS))
    assert "all-gather" not in compiled.as_text()


@thorough
def test_inside_shard_map():
    def total(x, ids):
        return jax.lax.psum(SUMS["segment_sum"](x, ids), "d")

    mapped = jax.shard_map(total, mesh=mesh_of(AxisType.Auto), in_specs=P("d"), out_specs=P())
    assert_accurate(jax.jit(mapped)(TERMS, IDS), totals(TERMS))


@thorough
def test_a_symbolic_number_of_rows():
    (n,) = jax.export.symbolic_shape("n")
    specs = jax.ShapeDtypeStruct((n, 2), np.float32), jax.ShapeDtypeStruct((n,), np.int32)
    exported = jax.export.export(jax.jit(SUMS["segment_sum"]))(*specs)
    assert_accurate(exported.call(TERMS, IDS), totals(TERMS))


@pytest.mark.parametrize("dtype", [np.uint8, pytest.param(np.int16, marks=thorough)])
def test_totals_of_narrow_integers_are_widened(dtype):
    x, first = np.full(3, np.iinfo(dtype).max // 32 * 20, dtype), np.zeros(3, np.int32)

    @jax.jit
    def found(x):
        return (
            *(jo.cumsum(x, 0), jo.cumprod(x[:2], 0)),
            *(jo.segment_sum(x, first, 1), jo.segment_prod(x[:2], first[:2], 1)),
            jo.bincount(first, x),
            jo.col2im(jnp.full((1, 2, 2, 1), x[0]), 3)[0, 1],
        )

    expected = x.cumsum(), x[:2].cumprod(), [x.sum()], [x[:2].prod()], [x.sum()], [x[:2].sum()]
    assert [y.tolist() for y in found(x)] == [list(y) for y in expected]


def test_nd4j_keeps_the_dtype_of_a_total():
    x = np.full(3, 100, np.uint8)
    assert jo.nd4j.call("cumsum", [x], [0, 0, 0]).dtype == np.uint8
    assert jo.nd4j.call("unsorted_segment_sum", [x, np.int32([0, 0, 0])], [1]).dtype == np.uint8
