"""The ops that have several implementations, on awkward values, beside NumPy or JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

import jaxops as jo
from jaxops.ops.common import extremes
from jaxops.ops.reduce import products
from tests.case import floats, normal
from tests.cases.nn import windows as plain_windows
from tests.cases.reduce import reductions
from tests.helpers import assert_same, pull_back, residual_bytes
from tests.sampling import thorough

pytestmark = pytest.mark.thorough

inf, nan = np.inf, np.nan
AWKWARD = [0, -0.0, 1, 1, -1, inf, -inf, -inf, nan, -nan]


def drawn_from(values, *shape, dtype=np.float32):
    return np.random.default_rng(0).choice(values, shape).astype(dtype)


def derivatives(function, *args):
    """Return the value, the gradient and a second derivative, in fixed random directions."""
    shape = jax.eval_shape(function, *args)
    g, v = normal(*shape.shape, dtype=shape.dtype), [normal(*x.shape, dtype=x.dtype) for x in args]

    def gradient(*args):
        return jax.vjp(function, *args)[1](g)

    return jax.jit(lambda *args: (function(*args), jax.jvp(gradient, args, tuple(v))))(*args)


def assert_close(actual, expected, tolerance=1e-4):
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert a.shape == b.shape
        a, b = np.float64(a), np.float64(b)
        np.testing.assert_allclose(a, b, tolerance, tolerance * np.median(abs(np.nan_to_num(b))))


@pytest.mark.parametrize(
    "shape",
    [
        (6, products.RADIX),
        (6, products.RADIX + 1),
        (4096, 64),
    ],
)
def test_prod_matches_autodiff(shape):
    x = 1 + normal(*shape) / 9
    x[0, 1] = x[1, :2] = 0
    x[2, :2], x[3, 2], x[4, 3] = 1e-30, inf, nan
    ours, theirs = (derivatives(partial(prod, axis=1), x) for prod in (jo.prod, jnp.prod))
    # Autodiff's second derivative multiplies the infinity by a zero or an opposite sign.
    assert_close((ours[0], ours[1][0]), (theirs[0], theirs[1][0]))
    assert_close(ours[1][1][0][:3], theirs[1][1][0][:3])
    np.testing.assert_allclose(ours[1][0][0][2], theirs[1][0][0][2], 1e-4)


@pytest.mark.parametrize("rows", [4, 4096])
@pytest.mark.parametrize("name", ["max", "min"])
def test_extremes_keep_nan_at_any_size(name, rows):
    x = drawn_from([*AWKWARD, *range(200)], rows, 64)
    position = getattr(np, f"arg{name}")(x, 1)
    assert_same(getattr(jo, name)(x, 1), getattr(np, name)(x, 1))
    assert getattr(jo, f"arg{name}")(x, 1).tolist() == position.tolist()
    gradient = jax.jit(jax.grad(lambda x: getattr(jo, name)(x, 1).sum()))(x)
    assert_same(gradient, np.eye(64, dtype=np.float32)[position])


def test_positions_past_what_float32_counts():
    for n in extremes.LONGEST_ROW - 1, extremes.LONGEST_ROW + 2:
        assert jo.argmax(jnp.zeros(n, np.int8).at[-1].set(1)) == n - 1


def test_nan_survives_a_fused_network_layer():
    x = jnp.ones((256, 256)).at[0, 0].set(nan)
    for layer in jo.relu, partial(jo.maximum, y=0), partial(jo.minimum, y=0):
        assert np.isnan(jax.jit(lambda x, layer=layer: jo.sum(layer(jo.matmul(x, x))))(x))
    assert np.isnan(jax.jit(lambda x: jo.sum(jo.max_pool(x[None], 2)))(x))


@pytest.mark.parametrize(
    ("k", "n", "dtype"),
    [
        (3, 4, jnp.bfloat16),
        (4, 4, np.float16),
        (2, 200, np.float32),
        (2, 1000, np.float32),
    ],
)
def test_top_k_at_ties_and_nan(k, n, dtype):
    x = np.full((500, n), -inf, np.float32)
    x[:, -4:] = drawn_from(AWKWARD, 500, 4)
    order = np.lexsort((-np.nan_to_num(x, posinf=9), ~np.isnan(x)))[:, :k]
    g, expected = drawn_from(range(1, 9), 500, k, dtype=dtype), np.zeros(x.shape, dtype)
    np.put_along_axis(expected, order, g, 1)
    values, indices = jo.top_k(x := x.astype(dtype), k)
    assert indices.tolist() == order.tolist()
    assert_same(values, np.take_along_axis(x, order, 1))
    assert_same(pull_back(lambda x: jo.top_k(x, k)[0], x, g), expected)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 9, 32), dict()),
        ((2, 9, 32), dict(exclusive=True, reverse=True)),
        ((1, 8, 32), dict(reverse=True)),
        ((1, 9, 3), dict(exclusive=True)),
    ],
)
def test_scans_are_exact_on_small_whole_numbers(shape, options):
    x = drawn_from([inf, -inf, nan, *[0, 1, -1, 2, 1, 2] * 6], *shape)
    with np.errstate(invalid="ignore"):
        assert_same(jo.cumsum(x, 1, **options), reductions.sums(x, 1, **options))
        assert_same(jo.cumprod(x, 1, **options), reductions.products(x, 1, **options))

    def plain(scan, identity, x):
        x = x[:, ::-1] if options.get("reverse") else x
        x = jnp.roll(x, 1, 1).at[:, 0].set(identity) if options.get("exclusive") else x
        return scan(x, 1)[:, ::-1] if options.get("reverse") else scan(x, 1)

    x = np.nan_to_num(x, posinf=1, neginf=1)
    for ours, *theirs in (jo.cumsum, jnp.cumsum, 0), (jo.cumprod, jnp.cumprod, 1):
        expected = derivatives(partial(plain, *theirs), x)
        assert_close(derivatives(partial(ours, axis=1, **options), x), expected, 1e-3)


def test_a_long_cumsum_stays_accurate():
    x = abs(normal(40_000, 32))
    np.testing.assert_allclose(jo.cumsum(x, 0), x.cumsum(0, np.float64), 1e-5)


def test_half_precision_accumulates_in_float32():
    ones = jnp.ones((3000, 32), jnp.bfloat16)
    assert jo.sum(ones, 0)[0] == jo.cumsum(ones, 0)[-1, 0] == jo.cumsum(ones[:, 0], 0)[-1] == 3008
    assert jo.mean(ones) == jo.avg_pool(ones[None], 3000)[0, 0, 0] == 1
    assert jax.grad(lambda b: jo.bias_add(ones, b).sum())(ones[0])[0] == 3008
    kernel = jax.grad(lambda k: jo.depthwise_conv(ones[None], k).sum())(ones[:1, :, None])
    assert kernel[0, 0, 0] == 3008
    assert jo.prod(jnp.array([300, 300, 0.001], np.float16)) == pytest.approx(90, 1e-3)


@pytest.mark.parametrize(
    ("taps", "n", "dtype"),
    [
        (3, 20, jnp.bfloat16),
        (3, 8192, np.float32),
        (49, 90, np.float32),
        (50, 90, np.float16),
    ],
)
def test_max_pool_gives_the_gradient_to_the_first_winner(taps, n, dtype):
    x = drawn_from(AWKWARD, 1, n, 4)
    x[..., 1], x[..., 2], x[..., 3] = -inf, np.isfinite(x[..., 2]), np.arange(n) // 4
    pool = partial(jo.max_pool, window=taps, strides=2, padding=(2, 1))
    expected = np.zeros_like(x)
    for start in range(-2, n + 2 - taps, 2):
        expected[0, max(start, 0) + x[0, max(start, 0) : start + taps].argmax(0), range(4)] += 1
    y = pool(x.astype(dtype))
    assert_same(y, plain_windows.max_pool(x, taps, 2, padding=(2, 1)).astype(dtype))
    assert_same(pull_back(pool, x.astype(dtype), jnp.ones_like(y)), expected.astype(dtype))


def test_max_pool_keeps_a_byte_for_each_window():
    x = normal(2, 8, 8, 4)
    assert residual_bytes(partial(jo.max_pool, window=2), x) == x.size // 4


@pytest.mark.parametrize("taps", [49, 50])
def test_an_infinity_stays_in_its_own_windows(taps):
    x, kernel = normal(1, 120, 2), normal(taps, 2, 1)
    x[0, 0, 0] = inf

    def grouped(x, kernel):
        numbers = "NWC", "WOI", "NWC"
        return lax.conv_general_dilated(x, kernel, [2], "VALID", None, None, numbers, 2)

    def mean(x):
        return lax.reduce_window(x, 0.0, lax.add, (1, taps, 1), (1, 2, 1), "VALID") / taps

    for ours, theirs, args in [
        (partial(jo.depthwise_conv, strides=2), grouped, (x, kernel)),
        (partial(jo.avg_pool, window=taps, strides=2), mean, (x,)),
    ]:
        assert_close(derivatives(ours, *args), derivatives(theirs, *args))


@pytest.mark.parametrize(
    ("n", "taps", "channels", "outputs"),
    [
        (9, 4, 3, 2),
        (9, 4, 4, 2),
        (90, 25, 4, 33),
        (90, 24, 4, 33),
    ],
)
def test_conv_matches_lax(n, taps, channels, outputs):
    x, kernel = normal(1, n, channels), normal(taps, channels, outputs)
    x[0, 4, 0] = inf
    numbers = "NWC", "WIO", "NWC"
    theirs = partial(lax.conv_general_dilated, window_strides=[1], dimension_numbers=numbers)
    both = (derivatives(partial(f, padding="SAME"), x, kernel) for f in (jo.conv, theirs))
    assert_close(*both, 1e-3)


@settings(max_examples=16)
@given(st.data(), st.integers(1, 3), st.sampled_from(["NHWC", "NCHW"]))
def test_every_geometry(data, rank, layout):
    def each_axis(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * rank))

    window, dilation = each_axis(1, 3 if rank < 3 else 2), each_axis(1, 2)
    padding = data.draw(st.sampled_from(["VALID", "SAME", [(k - 1, 0) for k in window]]))
    options = dict(strides=each_axis(1, 3), padding=padding, layout=layout, dilation=dilation)
    x = normal(2, *each_axis(5, 7), 2)
    x = np.moveaxis(x, -1, 1) if layout == "NCHW" else x
    kernel = normal(*window, 2, 2)
    names = dict(max_pool=window, avg_pool=window, conv=kernel, depthwise_conv=kernel)
    for name, second in names.items():

        def op(x, name=name, second=second):
            return getattr(jo, name)(x, second, **options)

        expected = getattr(plain_windows, name)(x, second, **options)
        g = normal(*expected.shape)
        y, dx = jax.jit(lambda x, op=op, g=g: (op(x), jax.vjp(op, x)[1](g)[0]))(x)
        assert_close(y, expected)
        # Each is linear along rays from the origin, so these two products are equal.
        assert np.vdot(dx, x) == pytest.approx(np.vdot(g, expected), abs=1e-3)


def test_integer_images_pool_and_convolve():
    x = np.arange(-8, 8, dtype=np.int8).reshape(1, 4, 4, 1)
    assert_same(jo.max_pool(x, 3, padding="SAME").ravel(), np.int8([-3, -1, 5, 7]))
    assert_same(jo.avg_pool(x, 4).ravel(), floats([-0.5]))
    for conv in jo.conv, jo.depthwise_conv:
        assert conv(x, np.ones((4, 4, 1, 1), np.int32)).item() == -8


@pytest.mark.parametrize(
    "dtype", [np.float32, *map(thorough, [jnp.bfloat16, np.int32, np.uint32, bool])]
)
@pytest.mark.parametrize("n", [1000, 10_000])
def test_argsort_matches_numpy(n, dtype):
    x = np.random.default_rng(0).integers(0, 2**32, (2, n), np.uint32).view(np.int32)
    if jnp.issubdtype(dtype, jnp.floating):
        x = np.where(x % 2, drawn_from(AWKWARD, 2, n), x / 2**20)
    x = (x > 0 if dtype is bool else x).astype(dtype)
    expected = np.float64(x).argsort(stable=True).astype(np.int32)
    assert_same(jo.argsort(x), expected)
    assert_same(jax.vmap(jo.argsort, 1)(x.T), expected)
