"""Each rewrite at a size where it is really used, behind arithmetic that XLA fuses."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen
from jax import lax
from jax.extend.core import jaxpr_as_fun

import jaxops as jo
from tests.helpers import assert_same
from tests.rewriting.comparing import assert_near, assert_unchanged, normal, ops_in, reasons_in
from tests.sampling import thorough

ROWS = np.random.default_rng(0).integers(-300, 300, 1024)
IMAGES, MATRIX, HEADS = (4, 32, 32, 16), (512, 512), (2, 512, 8, 8)


def convolve(x, *kernel, groups=1):
    numbers = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, normal(*kernel), (1, 1), "SAME", None, None, numbers, groups)


def normed(x):
    return (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2))) + x[0, 0, 0]


def local_response(x):
    return (
        x
        / (2 + lax.reduce_window(x**2, 0.0, lax.add, (1, 1, 1, 5), (1,) * 4, "SAME") * 0.1) ** 0.75
    )


def head(x):
    labels = np.resize(abs(ROWS), len(x)).astype(np.int32)
    return optax.softmax_cross_entropy_with_integer_labels(
        x @ jnp.tile(x[:512].T / 9, 8), labels
    ).mean()


def states(a, b):
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b))[1]


@jax.custom_jvp
def with_a_rule(x):
    return x.cumsum(0)


with_a_rule.defjvps(lambda tangent, y, x: tangent)

LAYERS = [
    ("conv", IMAGES, lambda x: convolve(x, 3, 3, 1, 16, groups=16)),
    ("conv", IMAGES, lambda x: convolve(x, 3, 3, 4, 16, groups=4)),
    ("conv", (2, 3, 3, 64), lambda x: convolve(x, 3, 3, 64, 64)),
    ("conv, input recomputed", (8, 64, 64, 16), lambda x: convolve(jax.nn.relu6(x), 1, 1, 16, 8)),
    (
        "conv, input recomputed",
        (8, 64, 64, 16),
        lambda x: convolve(jax.nn.silu(x), 3, 3, 4, 8, groups=4),
    ),
    ("normalize", (8, 32, 32, 16), normed),
    ("max_pool", IMAGES, lambda x: linen.max_pool(x, (3, 3), (2, 2), "SAME")),
    ("avg_pool", IMAGES, lambda x: linen.avg_pool(x, (3, 3), (2, 2), "SAME")),
    ("cumsum", MATRIX, lambda x: x.cumsum(0)),
    ("prod", (4096, 64), lambda x: (1 + x / 9).prod(1)),
    ("argmax", MATRIX, lambda x: x.round().argmax(1)),
    ("argsort", MATRIX, lambda x: x.round().argsort(1)),
    ("argsort", (2, 2**14), lambda x: lax.sort((x.round(), x))),
    ("top_k", (4096, 16), lambda x: lax.top_k(x, 2)),
    ("pad", IMAGES, lambda x: jnp.pad(x, ((0, 0), (3, 1), (2, 2), (0, 0)), "reflect")),
    ("repeat", MATRIX, lambda x: x.repeat(3, 1)),
    ("image.resize", IMAGES, lambda x: jax.image.resize(x, (4, 64, 48, 16), "linear")),
    ("image.resize", IMAGES, lambda x: jax.image.resize(x, (4, 64, 96, 16), "nearest")),
    ("scatter_update", (1024, 64), lambda x: x[:256].at[ROWS].set(x)),
    ("scatter_max", (1024, 64), lambda x: (x[:256] + 0.1).at[jnp.asarray(ROWS)].max(x)),
    ("linear_cross_entropy", (1030, 96), head),
    ("mish", MATRIX, jax.nn.mish),
    ("linspace", (2,), lambda x: jnp.linspace(x[0], x[1], 2**20) * np.arange(2**20)),
    ("attention", (4, *HEADS[1:]), lambda x: linen.dot_product_attention(x, x[::-1], x * x)),
    (
        "attention, causal",
        HEADS,
        lambda x: jax.nn.dot_product_attention(x, x[::-1], x * x, is_causal=True),
    ),
    (
        "conv_transpose",
        IMAGES,
        lambda x: lax.conv_transpose(x, normal(4, 3, 16, 5), (2, 2), "SAME"),
    ),
    (
        "conv_transpose",
        IMAGES,
        lambda x: lax.conv_transpose(x, x[:2, :2, :16, :4], (3, 2), "VALID"),
    ),
    ("im2col", IMAGES, lambda x: lax.conv_general_dilated_patches(x, (3, 2), (2, 1), "SAME")),
    ("local_response_norm", IMAGES, local_response),
    ("conv", (8, 16, 16, 64), lambda x: convolve(x, 3, 3, 64, 64)),
    ("attention", (4, *HEADS[1:]), lambda x: jax.nn.dot_product_attention(x, x, x, x[0, :, 0, 0])),
    (
        "grouped_matmul",
        (1024, 64),
        lambda x: lax.ragged_dot(x, x.reshape(16, 64, 64), np.int32(ROWS[:16] % 99)),
    ),
    ("linear_recurrence", (33, 512), lambda x: states(jnp.tanh(x), x)),
    ("random bits", MATRIX, lambda x: x * jax.random.normal(jax.random.key(0), x.shape)),
]


@pytest.mark.parametrize(
    "op, shape, layer",
    [thorough(*row, id=row[0], unless=i == 0) for i, row in enumerate(LAYERS)],
)
def test_at_full_size(op, shape, layer):
    def f(x):
        return layer(x * 1.5 + 0.25)

    assert op in ops_in(f, normal(*shape))
    assert_unchanged(f, normal(*shape), tolerance=1e-4)


@pytest.mark.thorough
@pytest.mark.parametrize("op, shape, layer", LAYERS, ids=[row[0] for row in LAYERS])
def test_under_strict_flags(op, shape, layer):
    """The function itself is traced under the usual ones, so only the rewrite could fail."""
    x = normal(*shape)
    jaxpr = jax.make_jaxpr(layer)(x)

    def f(x):
        return sum(y.astype(float).sum() for y in jaxpr_as_fun(jaxpr)(x))

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert op in ops_in(f, x)
        assert jax.eval_shape(jax.grad(jo.accelerate(f)), x).shape == shape


@pytest.mark.parametrize(
    "reason, layer",
    [
        ("XLA is as quick", lambda x: x[:8].cumsum(0)),
        ("XLA's gradient is quicker", lambda x: x.cumprod(0)),
        ("not on real floats", lambda x: x.astype(int).cumsum(0)),
        ("usual type", lambda x: (1j * x).cumsum(0)),
        ("it is empty", lambda x: lax.cumsum(x[:0], 0)),
        ("several keys", lambda x: lax.sort((x, -x), num_keys=2)),
        ("not stable", lambda x: x.argsort(stable=False)),
        ("more than once", lambda x: jnp.pad(x[:2], ((3, 0), (0, 0)), "symmetric")),
        ("other pixels", lambda x: jax.image.resize(x, (700, 512), "nearest")),
        ("as its author wrote it", with_a_rule),
    ],
)
def test_a_layer_that_is_left_has_a_reason(reason, layer):
    (given,) = reasons_in(layer, normal(*MATRIX))
    assert reason in given and not ops_in(layer, normal(*MATRIX))


def test_a_name_is_not_enough():
    @jax.jit
    def mish(x):
        return x * jnp.tanh(x)

    assert ops_in(mish, normal(*MATRIX)) == set()


ODD = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 1, 1], np.float32)


@pytest.mark.thorough
@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize(
    "layer",
    [
        lambda x: (x.argsort(1), jnp.sort(x, 0), x.argmax(1), x.argmin(1)),
        lambda x: lax.top_k(x, 3),
        lambda x: jax.image.resize(x, (80, 32), "linear"),
        lambda x: x[:8].at[ROWS[:40] % 8].max(x),
        lambda x: x[:8].at[ROWS[:40] % 8].min(x),
        lambda x: linen.max_pool(x, (2,)),
        lambda x: linen.avg_pool(x, (2,)),
        lambda x: x.cumsum(0),
        lambda x: x.prod(1),
        lambda x: jax.nn.dot_product_attention(*normal(2, 40, 1, 32), x[:, None], is_causal=True),
        lambda x: jax.nn.dot_product_attention(
            *normal(2, 40, 1, 32), x[:, None], mask=(x[:, :1] * x[:, 1] > 0.02)[None]
        ),
    ],
)
@pytest.mark.parametrize("odd", [ODD, ODD[2:], ODD[4:]], ids=["nan", "infinite", "zeros"])
def test_odd_values_give_what_they_gave(layer, odd):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((40, 32)) < 0.03, rng.choice(odd, (40, 32)), -abs(normal(40, 32)))
    assert ops_in(layer, x)
    assert_unchanged(layer, x, order=0)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("fill, blind", [(-3e38, 2), (-np.inf, np.nan)])
def test_a_query_that_sees_no_key_gives_what_it_gave(fill, blind):
    def attend(x, value, mask):
        return jax.nn.softmax(jnp.where(mask, x @ x.T, fill)) @ value

    args = normal(2, 4), jnp.array([[1.0], [3.0]]), jnp.array([[True, False], [False, False]])
    assert ops_in(attend, *args) == {"attention"}
    assert_same(jax.jit(jo.accelerate(attend))(*args), np.float32([[1], [blind]]))


@pytest.mark.thorough
@pytest.mark.parametrize("is_scanned", [False, True])
def test_the_memory_rewrites_keep_one_array_for_each_layer(is_scanned):
    def layer(x, weights):
        x = (x - x.mean((0, 1, 2))) * weights[0] + weights[1]
        return lax.conv_general_dilated(
            jax.nn.silu(x),
            weights[None, None],
            (1, 1),
            "SAME",
            None,
            None,
            ("NHWC", "HWIO", "NHWC"),
        ), None

    def loss(weights, x):
        return lax.scan(layer, x, weights, unroll=not is_scanned)[0].var()

    weights, x = normal(8, 16, 16), normal(8, 64, 64, 16)
    step = jax.jit(jax.grad(jo.accelerate(loss))).lower(weights, x).compile()
    assert step.memory_analysis().temp_size_in_bytes < 2 * len(weights) * x.nbytes


@pytest.mark.thorough
def test_a_batch_norm_keeps_its_digits_far_from_zero():
    x, weights = 100 + normal(8, 32, 32, 16), normal(8, 32, 32, 16, seed=1)

    def loss(x):
        return (normed(x) * weights).sum()

    assert ops_in(loss, x) == {"normalize"}
    with jax.enable_x64(True):
        exact = np.asarray(jax.grad(loss)(x.astype(float)))
    ours, theirs = (abs(jax.jit(jax.grad(f))(x) - exact).max() for f in (jo.accelerate(loss), loss))
    assert ours < 2 * theirs


def test_a_tie_in_a_pool_follows_the_ops_rule():
    def gradient(pool):
        return jax.jit(jax.grad(lambda x: pool(x).sum()))(jnp.ones((1, 4, 4, 1)))

    accelerated = jo.accelerate(lambda x: linen.max_pool(x, (2, 2), (2, 2)))
    assert_near(gradient(accelerated), gradient(lambda x: jo.max_pool(x, 2)), 0)


@pytest.mark.thorough
@pytest.mark.parametrize("op, shape, layer", LAYERS[-9:], ids=[row[0] for row in LAYERS[-9:]])
def test_a_value_that_is_not_finite_reaches_what_it_reached(op, shape, layer):
    for value in np.nan, np.inf, 1e30:
        assert_unchanged(layer, normal(*shape).at[(0, 1, 2, 3)[: len(shape)]].set(value), order=0)


def test_a_kernel_that_is_an_argument_is_not_taken_for_the_one_that_copies_patches():
    def f(x, kernel):
        return lax.conv_general_dilated(x, kernel, (1,), "SAME", feature_group_count=4)

    assert ops_in(f, normal(2, 4, 64), jnp.tile(jnp.eye(3), (4, 1))[:, None]) == {"conv"}


@pytest.mark.thorough
def test_a_logit_that_overflows_leaves_no_finite_loss():
    x = normal(1030, 96).at[0, 1].set(1e30)
    assert not np.isfinite([jax.jit(f)(x) for f in (head, jo.accelerate(head))]).any()
