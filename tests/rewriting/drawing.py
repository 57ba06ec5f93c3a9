"""Each function draws a use of a primitive: a function, and the shapes or values of its arrays."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def ints(rng, low, high, count):
    return tuple(map(int, rng.integers(low, high + 1, count)))


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def shape_of(rng, rank, low=1, high=6):
    """One in about twelve has an empty axis."""
    shape = [*ints(rng, low, high, rank)]
    shape[rng.integers(rank)] *= rng.random() > 0.08
    return tuple(shape)


def mostly(rng, usual, low, high, count):
    return ints(rng, low, high, count) if rng.random() < 0.3 else (usual,) * count


def convolution(rng):
    rank, groups = one_of(rng, 1, 2, 2, 3), one_of(rng, 1, 2, 3)
    inputs, outputs = one_of(rng, 1, 1, 2, 5), groups * one_of(rng, 1, 1, 2, 8)
    batch, *image = shape_of(rng, rank + 1, 2, 5)
    window = ints(rng, 1, 2 if rank == 3 else 3, rank)
    numbers = lax.ConvDimensionNumbers(
        *(tuple(map(int, rng.permutation(rank + 2))) for _ in range(3))
    )
    options = dict(
        window_strides=mostly(rng, 1, 1, 3, rank),
        padding=[ints(rng, one_of(rng, -1, 0), 2, 2) for _ in range(rank)],
        lhs_dilation=mostly(rng, 1, 1, 2, rank),
        rhs_dilation=mostly(rng, 1, 1, 2, rank),
        dimension_numbers=numbers,
        feature_group_count=groups,
    )
    x = np.array([batch, inputs * groups, *image])[np.argsort(numbers.lhs_spec)]
    kernel = np.array([outputs, inputs, *window])[np.argsort(numbers.rhs_spec)]
    return lambda x, k: lax.conv_general_dilated(x, k, **options), [(*x,), (*kernel,)]


def convolution_of_a_norm(rng):
    channels, groups = 4, one_of(rng, 1, 4)
    activation = one_of(rng, jax.nn.relu, jax.nn.relu6, jax.nn.silu)
    shape, window = (*shape_of(rng, 3, 3, 6), channels), ints(rng, 1, 3, 2)

    def block(x, scale, bias, kernel):
        x = activation((x - x.mean((0, 1, 2))) * scale + bias)
        numbers = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, numbers, groups)

    return block, [shape, (channels,), (channels,), (*window, channels // groups, 8)]


def pool(rng):
    rank = one_of(rng, 1, 2, 3, 4, 4, 5)
    kind = one_of(rng, "max", "min", "sum", "mean")
    has_window = np.isin(range(rank), rng.integers(rank, size=2))
    window = np.where(has_window, ints(rng, 2, 3, rank), 1).tolist()
    strides = np.where(has_window, ints(rng, 1, 3, rank), 1).tolist()
    padding = [ints(rng, one_of(rng, -1, 0, 0, 0), 1, 2) if has else (0, 0) for has in has_window]
    # JAX has no gradient for the extreme of a dilated window.
    dilation = mostly(rng, 1, 1, 2, rank) if kind in ("sum", "mean") else None

    def pooled(x):
        limits = (-np.inf, np.inf) if x.dtype.kind != "i" else (-(2**31), 2**31 - 1)
        start, combine = dict(max=(limits[0], lax.max), min=(limits[1], lax.min)).get(
            kind, (0, lax.add)
        )
        start = np.array(start, x.dtype)
        y = lax.reduce_window(x, start, combine, window, strides, padding, None, dilation)
        return y / int(np.prod(window)) if kind == "mean" else y

    return pooled, [shape_of(rng, rank, 3, 5)]


def running_sum(rng):
    axis, reverse = one_of(rng, 0, 1, 1, 2), one_of(rng, False, True)
    return lambda x: lax.cumsum(x, axis, reverse), [(*shape_of(rng, 2, 7, 20), 33)]


def product(rng):
    axes = tuple({*ints(rng, 0, 2, 2)})
    return lambda x: jnp.where(abs(x) < 0.05, 0, x).prod(axes), [shape_of(rng, 3, 1, 4)]


def position(rng):
    find, axis = one_of(rng, jnp.argmax, jnp.argmin), one_of(rng, 0, 1, 2, None)
    return lambda x: find(x.round(), axis), [ints(rng, 1, 6, 3)]


def sort(rng):
    axis, descending = one_of(rng, 0, 1, 2), one_of(rng, False, True)
    shape, keys = shape_of(rng, 3), one_of(rng, 1, 1, 1, 2)
    return one_of(
        rng,
        (lambda x: jnp.sort(x, axis, descending=descending), [shape]),
        (lambda x: jnp.argsort(x.round(), axis, descending=descending), [shape]),
        (lambda x, y: lax.sort((x.round(), y), axis, num_keys=keys), [shape, shape]),
    )


def top_k(rng):
    axis, k = one_of(rng, 0, 1, 2), one_of(rng, 0, 1, 1, 2, 2, 3, 3, 4)
    rounded = one_of(rng, lambda x: x, jnp.round, lambda x: abs(x).round())
    return lambda x: lax.top_k(rounded(x), k, axis=axis), [ints(rng, 4, 7, 3)]


def pad(rng):
    mode = one_of(rng, *["reflect", "symmetric"] * 3, "edge", "wrap")
    widths = [ints(rng, 0, one_of(rng, 0, 2, 2, 4), 2) for _ in range(3)]
    return lambda x: jnp.pad(x, widths, mode), [ints(rng, 3, 6, 3)]


def repeat(rng):
    count, axis = one_of(rng, 0, 1, 2, 3, 4), one_of(rng, 0, 2, 2, None)
    return lambda x: jnp.repeat(x, count, axis), [shape_of(rng, 3)]


def resize(rng):
    shape = (2, *ints(rng, 2, 7, 2), 16)
    sides = one_of(rng, ints(rng, 1, 9, 2), np.multiply(shape[1:3], ints(rng, 1, 3, 2)).tolist())
    method, antialias = one_of(rng, "nearest", "bilinear", "linear", "cubic"), rng.random() < 0.5
    return lambda x: jax.image.resize(x, (2, *sides, 16), method, antialias), [shape]


def scatter(rng):
    kind, mode = one_of(rng, "set", "max", "min"), one_of(rng, None, "clip", "drop")
    # JAX 0.10's own derivative is not finite for the extreme at a clipped index.
    bound = 5 if mode == "clip" and kind != "set" else 7
    indices = jnp.asarray(rng.integers(-bound, bound, shape_of(rng, one_of(rng, 1, 2), 2, 5)))
    shapes = [(5, 32), indices, (*indices.shape, 32)]
    return lambda x, i, updates: getattr(x.at[i], kind)(updates, mode=mode), shapes


def mish(rng):
    return lambda x: jax.nn.mish(4 * x), [shape_of(rng, 2)]


def linspace(rng):
    num, endpoint = one_of(rng, 0, 1, 2, 7, 50), rng.random() < 0.5
    return lambda a, b: jnp.linspace(a, b, num, endpoint), [(), ()]


def attention(rng):
    """Some queries see no key. Masks are known, traced or both."""
    batch, heads = ints(rng, 1, 3, 2)
    queries, keys = one_of(rng, (5, 5), (5, 5), (4, 6), (6, 3))
    mask_shape = [n if rng.random() < 0.6 else 1 for n in (batch, heads, queries, keys)]
    mask, is_causal = jnp.asarray(rng.random(mask_shape) < 0.6), rng.random() < 0.5
    style, is_masked = one_of(rng, "flax", "jax", "grouped", "by hand"), rng.random() < 0.6
    copies = 2 if style == "grouped" else 1

    def attend(q, k, v, mask):
        mask, past = mask if is_masked else None, jnp.tri(queries, keys, dtype=bool)[None, None]
        if style == "flax":
            from flax import linen

            mask = linen.combine_masks(mask, past if is_causal else None)
            return linen.dot_product_attention(q, k, v, mask=mask)
        if style == "by hand":
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 2
            scores = jnp.where(past, scores, -jnp.inf) if is_causal else scores
            return jax.nn.softmax(scores) @ v.swapaxes(1, 2)
        mask = mask.repeat(copies, 1) if is_masked and mask.shape[1] > 1 else mask
        return jax.nn.dot_product_attention(q, k, v, mask=mask, is_causal=is_causal)

    return attend, [(batch, queries, heads * copies, 4), *[(batch, keys, heads, 4)] * 2, mask]
