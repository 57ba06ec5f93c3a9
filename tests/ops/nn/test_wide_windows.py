"""Wide paddings, windows and dilations, many groups, and the precision of the tuned products."""

import tracemalloc

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.case import normal
from tests.helpers import assert_close

thorough = pytest.mark.thorough


def by_taps(x, kernel, g, stride, padding, dilation, groups):
    """Return a convolution and its two gradients, in float64."""
    wide = np.pad(np.float64(x), [(0, 0), *padding, (0, 0)])
    wide, g = (a.reshape(*a.shape[:-1], groups, -1) for a in (wide, np.float64(g)))
    kernel = np.float64(kernel).reshape(*kernel.shape[:-1], groups, -1)
    y, dwide, dkernel = map(np.zeros_like, (g, wide, kernel))
    for tap in np.ndindex(kernel.shape[:-3]):
        axes = zip(tap, g.shape[1:], strict=False)
        seen = (
            slice(None),
            *(slice(t * dilation, t * dilation + n * stride, stride) for t, n in axes),
        )
        y += np.einsum("...gi,igo->...go", wide[seen], kernel[tap])
        dwide[seen] += np.einsum("...go,igo->...gi", g, kernel[tap])
        dkernel[tap] = np.einsum(
            "pgi,pgo->igo", *(a.reshape(-1, *a.shape[-2:]) for a in (wide[seen], g))
        )
    inside = [
        slice(before, before + n) for (before, _), n in zip(padding, x.shape[1:], strict=False)
    ]
    return [a.reshape(*a.shape[:-2], -1) for a in (y, dwide[:, *inside], dkernel)]


@pytest.mark.parametrize(
    ("padding", "stride", "dilation", "groups"),
    [
        ([(5, 0), (3, 0)], 1, 1, 1),
        *(
            pytest.param(*each, marks=thorough)
            for each in [
                ([(0, 4), (0, 4)], 1, 1, 1),
                ([(4, 0), (0, 6)], 2, 1, 2),
                ([(2, 0), (2, 0)], 3, 1, 1),
                ([(7, 0)], 1, 2, 1),
                ([(4, 0), (4, 0)], 1, 1, 12),
                ([(3, 0), (0, 0), (1, 4)], 1, 1, 1),
                ([(1, 1)], 1, 1, 67),
                ([(1, 1), (0, 3)], 2, 1, 72),
            ]
        ),
    ],
)
def test_a_convolution_and_its_transposes(padding, stride, dilation, groups):
    rank = len(padding)
    x, kernel = normal(2, *[11] * rank, 4 * groups), normal(*[3] * rank, 4, 5 * groups)
    options = dict(strides=stride, padding=padding, dilation=dilation, groups=groups)
    g = normal(*jo.conv.infer(x, kernel, **options).shape)

    @jax.jit
    def everything(x, kernel, g):
        y, pull = jax.vjp(lambda x, kernel: jo.conv(x, kernel, **options), x, kernel)
        return [y, *pull(g), jo.conv_transpose(g, kernel, x.shape, **options)]

    expected = by_taps(x, kernel, g, stride, padding, dilation, groups)
    assert_close(everything(x, kernel, g), [*expected, expected[1]])


@pytest.mark.parametrize(("window", "groups"), [(1, 1), (5, 1), (3, 2)])
def test_every_product_has_the_precision(window, groups):
    def loss(x, kernel):
        return (jo.conv(x, kernel, groups=groups, precision="highest") ** 2).sum()

    arrays = normal(8, 12, 12, 4 * groups), normal(window, window, 4, 8)
    lines = jax.jit(jax.grad(loss, (0, 1))).lower(*arrays).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line or "lo.convolution" in line]
    assert len(products) >= 3 and all("HIGHEST" in line for line in products)


@thorough
def test_the_kernels_gradient_takes_memory_in_proportion_to_the_groups():
    x, kernel = normal(1, 6, 6, 3000), normal(3, 3, 3, 3000)
    gradient = jax.grad(lambda kernel, x: (jo.conv(x, kernel, groups=1000) ** 2).sum())
    used = jax.jit(gradient).lower(kernel, x).compile().memory_analysis().temp_size_in_bytes
    assert used < 8 * (x.nbytes + kernel.nbytes)


@pytest.mark.parametrize("pool", [jo.max_pool, jo.avg_pool])
@pytest.mark.parametrize(
    ("image", "window", "dilation"), [((9000,), 9000, 1), ((3001, 3001), 2, 3000)]
)
@pytest.mark.thorough
def test_tracing_a_pool_makes_no_large_table(pool, image, window, dilation):
    gradient = jax.grad(lambda x: pool(x, window, 1, padding="SAME", dilation=dilation).sum())
    tracemalloc.start()
    try:
        jax.eval_shape(gradient, jax.ShapeDtypeStruct((1, *image, 1), np.float32))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_transposed_convolution_of_integers(layout):
    random, order = np.random.default_rng(0), ["NHWC".index(axis) for axis in layout]
    x, kernel = (random.integers(-9, 9, shape, np.int32) for shape in [(2, 4, 3, 6), (3, 2, 2, 6)])

    def convolved(images):
        numbers = layout, "HWIO", layout
        options = (2, 3), [(1, 0), (2, 1)], None, (1, 2), numbers, 2
        return jax.lax.conv_general_dilated(images, np.float32(kernel), *options)

    x, images = x.transpose(order), np.zeros((2, 9, 7, 4), np.float32).transpose(order)
    (expected,) = jax.linear_transpose(convolved, images)(np.float32(x))
    options = dict(padding=[(1, 0), (2, 1)], layout=layout, dilation=(1, 2), groups=2)
    found = jo.conv_transpose(x, kernel, images.shape, (2, 3), **options)
    assert found.dtype == np.int32 and found.tolist() == expected.tolist()
