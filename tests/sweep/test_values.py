"""Every op's values and derivatives beside float64: in a fused program, and at a dtype's edges.

The inputs are drawn from the op's cases, so a new op needs no line here.
"""

import inspect
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.nn.windows import Windows
from tests.case import Case, normal
from tests.cases import CASES, FIRST_CASES
from tests.gpu.imitating import forcing
from tests.sampling import rotating, sampled
from tests.sweep.comparing import (
    LAYERS,
    NORMS,
    OF_MATRICES,
    SPECIAL,
    as_one_sum,
    assert_rounded,
    float_results,
    in_float64,
    is_float,
    on_floats,
    with_derivatives,
)
from tests.sweep.resizing import grown

TUNED_FROM = 2**16  # elements
TAME = 15  # the largest of the `edges` that a layer is given

# Their stated limit: a probability, or its logarithm, that is out of range counts as 0 or -inf,
# whatever it is then multiplied by.
OF_PROBABILITIES = (
    jo.softmax,
    jo.log_softmax,
    jo.segment_softmax,
    jo.gelu,
    jo.softmax_cross_entropy,
    jo.sparse_softmax_cross_entropy,
    jo.log_loss,
    jo.logsumexp,
)
# Theirs: as in XLA, a term may overflow, and an infinity may meet the padding's zeros.
SUMS_OF_PRODUCTS = (
    jo.matmul,
    jo.grouped_matmul,
    jo.conv,
    jo.conv_transpose,
    jo.depthwise_conv,
    jo.get_op("Einsum", "tensorflow"),
    jo.image.resize,
    jo.dropout,
    jo.normalize,
    jo.linalg.cross,
    jo.col2im,
    jo.im2col,
    jo.bincount,
    jo.histogram,
    jo.image.rgb_to_yiq,
    jo.image.yiq_to_rgb,
    jo.image.rgb_to_yuv,
    jo.image.yuv_to_rgb,
    jo.random.normal,
)


def takes_floats(case):
    leaves = [x for x in jax.tree.leaves(case.split()[1]) if x.size]
    is_real = not any(map(np.iscomplexobj, leaves))
    return is_real and any(map(is_float, leaves)) and case.derivatives


def each_case(one_in, *always):
    return pytest.mark.parametrize("case", sampled([*filter(takes_floats, CASES)], one_in, always))


def on_drawn(case, function, arrays):
    return arrays | on_floats(function, {k: x for k, x in arrays.items() if k not in case.fixed})


def check_fused(case):
    random, function = np.random.default_rng(0), case.split()[0]

    def mean(x):
        return x.mean(tuple(range(x.ndim - 1))) if x.size else x.sum()

    def distinct(x):
        """Return what `produced` takes to distinct values in the range of `x`."""
        values = np.linspace(float(x.min()), float(x.max()), x.size) if x.size else x.ravel()
        values = random.permutation(values).reshape(x.shape)
        if case.op in OF_MATRICES:  # they stay well conditioned
            values = x + values / 100
        return np.float32(values + mean(values) * 3 / 7)

    def produced(x):
        """XLA copies this into each reader, and may contract the product in only some of them."""
        return x - 0.3 * jax.lax.stop_gradient(mean(x))

    def fused(arrays):
        return function(on_drawn(case, produced, arrays))

    def apart(arrays, cotangents):
        """The same, with the op in a program of its own."""
        return alone(on_drawn(case, jax.jit(produced), arrays), cotangents, None)

    arrays, alone = (
        on_drawn(case, distinct, grown(case, TUNED_FROM)),
        jax.jit(with_derivatives(function)),
    )
    cotangents = [np.float32(random.normal(size=y.shape)) for y in float_results(function, arrays)]
    actual = jax.jit(with_derivatives(fused))(arrays, cotangents, None)
    assert_rounded(actual, *in_float64(apart, (arrays, cotangents), random, 0.5), noise=1e-4)


@each_case(0, jo.max_pool)
def test_after_fused_arithmetic_at_a_tuned_size(case):
    check_fused(case)


def edges(dtype):
    """Return the extremes, and sizes whose squares or exponentials leave the range."""
    info = jnp.finfo(dtype)
    largest, smallest = float(info.max), float(info.tiny)
    sizes = [largest, largest * 0.6, smallest, largest**0.75, smallest**0.75, 0, 1, 15, 100]
    with np.errstate(all="ignore"):
        return np.array([*sizes, *np.negative(sizes), np.inf, -np.inf, np.nan]).astype(dtype)


def check_edges(case, dtype, draws, is_finite=False):
    random, function, arrays = np.random.default_rng(0), case.split()[0], grown(case, 0)
    everything = jax.jit(with_derivatives(function))
    arguments = inspect.signature(case.op).bind(*case.args, **case.kwargs)
    main = case.op.arrays[0]
    is_layer = case.op in LAYERS or len(arrays.get("operands", ())) > 2

    def reference(arrays, *directions):
        results = everything(arrays, *directions)
        if not _is_finite(arrays):
            return results  # the references have other conventions at infinity
        arguments.arguments.update(arrays)
        value = case.reference(*arguments.args, **arguments.kwargs)
        return results | dict(value=jax.tree.leaves(value))

    def drawn(values, share, x):
        chosen = random.random(x.shape) < share
        return np.where(chosen, random.choice(values, x.shape), np.asarray(x).astype(dtype))

    def direction(x, scale):
        return (scale * random.uniform(0.5, 2, x.shape) * random.choice([-1, 1], x.shape)).astype(
            dtype
        )

    results = float_results(function, on_floats(lambda x: x.astype(dtype), arrays))
    floats = list(filter(is_float, jax.tree.leaves(arrays)))
    for draw in range(draws):
        has_ties, values = draw % 4 == 0, edges(dtype)
        if has_ties:
            values, share = np.array([0, -0.0, 1, 2]).astype(dtype), 1
        else:
            values, share = (
                values[np.isfinite(values) | (draw % 4 == 1 and not is_finite)],
                random.choice([0.2, 0.8]),
            )
        scale = 1 if has_ties else float(jnp.finfo(dtype).max) ** random.choice([-0.5, 0, 0.5])
        given = on_floats(partial(drawn, values, share), arrays)
        if case.op in OF_PROBABILITIES:
            scale = 1
            scores = np.where(abs(np.float32(given[main])) > 1e38, dtype(-np.inf), given[main])
            given = on_floats(lambda x: x.astype(dtype), arrays) | {main: scores}
        if is_layer:
            tame = on_floats(partial(drawn, values[abs(np.float32(values)) <= TAME], share), arrays)
            given, scale = tame | ({main: given[main]} if case.op in NORMS else {}), 1
        if case.op in OF_MATRICES:
            factor = float(jnp.finfo(dtype).max) ** random.uniform(-0.1, 0.1)
            given = on_floats(lambda x, factor=factor: (x * factor).astype(dtype), arrays)
        for name in case.positive:
            given[name] = np.where(np.float32(given[name]) > 0, given[name], dtype(1))
        given |= on_floats(lambda x: x.astype(dtype), {name: arrays[name] for name in case.fixed})
        inputs = given, *([direction(x, scale) for x in each] for each in (results, floats))
        # XLA's own depthwise convolution spreads a NaN to other channels, so it is no reference.
        spreads = case.op is jo.depthwise_conv and not _is_finite(given)
        exact, doubt = in_float64(reference, inputs, random, prefer=None if spreads else "plain")
        if has_ties:  # moving the inputs would break them, and so excuse any answer
            doubt = jax.tree.map(lambda d: np.minimum(d, 1e-6), doubt)
        if case.op is jo.attention:  # its terms have a key, a value and the scale in them
            doubt = as_one_sum(exact, doubt, TAME**2 * max(1, abs(float(given.get("scale", 1)))))
        elif case.op in SPECIAL:  # theirs have the arguments themselves
            doubt = as_one_sum(exact, doubt, TAME)
        elif is_layer:
            doubt = as_one_sum(exact, doubt)
        given_text = f"Given {inputs}"
        is_extreme = not all((abs(np.float32(x)) < 1e18).all() for x in jax.tree.leaves(inputs))
        may_spoil = case.op in SUMS_OF_PRODUCTS and is_extreme
        assert_rounded(everything(*inputs), exact, doubt, 0, may_spoil, given_text)
        modes = [_is_finite(exact[mode]) for mode in ("gradient", "tangent")]
        assert modes[0] == modes[1], f"One mode alone is finite. {given_text}"


def _is_finite(tree):
    return all(np.isfinite(x).all() for x in jax.tree.leaves(tree))


@each_case(0, jo.log, jo.linspace)
def test_at_the_edges_of_float32(case):
    check_edges(case, np.float32, draws=60)


@pytest.mark.parametrize(
    ("case", "dtype"),
    [
        pytest.param(*each.values, dtype, id=f"{each.id}-{dtype.__name__}", marks=each.marks)
        for dtype in (np.float16, jnp.bfloat16, jnp.float8_e4m3fn)
        for each in sampled([*filter(takes_floats, FIRST_CASES)], in_ci=10)
    ],
)
def test_at_the_edges_of_a_narrow_float(case, dtype):
    check_edges(case, dtype, draws=24)


@rotating(3)
@pytest.mark.parametrize(
    ("case", "name"),
    [
        pytest.param(case, name, id=f"{case.op.name}-{name}")
        for case in filter(takes_floats, CASES)
        for name in case.op.implementations[1:]
    ],
)
def test_each_implementation_at_the_edges(case, name):
    with forcing(name):
        # This one is XLA's, whose NaN reaches other channels in float64 than in float32.
        is_finite = (case.op, name) == (jo.depthwise_conv, "vectorized")
        check_edges(case, np.float32, draws=24, is_finite=is_finite)


def test_a_rule_that_compares_with_its_result_fails():
    def taps(x):
        return [*Windows.over(x.shape, 3, 2, 1, 1, "NHWC").taps(x, -np.inf)]

    @jo.op
    def pool(x):
        return reduce(jnp.maximum, taps(x))

    pool.saves(
        won=lambda x, out: materialize_if_large(lambda: jnp.stack([t == out for t in taps(x)]), x)
    )

    @pool.backward
    def _where_a_tap_is_the_result(g, x, won):
        return jax.vjp(taps, x)[1](list(jnp.where(won, g, 0)))[0]

    with pytest.raises(AssertionError, match="gradient"):
        check_fused(Case(pool, None, normal(4, 4, 4, 2)))


def test_a_product_that_leaves_the_range_fails():
    @jo.op
    def prod(x):
        return x[0] * x[1] * x[2]

    @prod.backward
    def _the_others(g, x):
        return g * (jnp.roll(x, 1, 0) * jnp.roll(x, 2, 0))

    with pytest.raises(AssertionError, match=r"is -?(inf|0\.0), not"):
        check_edges(Case(prod, partial(np.prod, axis=0), normal(3, 4)), np.float32, draws=60)
