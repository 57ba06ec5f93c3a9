"""A NaN or an infinity in attention reaches only what sees it."""

import jax
import numpy as np
import pytest
from scipy import special

import jaxops as jo
from tests.case import normal

thorough = pytest.mark.thorough


def by_numpy(query, key, value, g, shown):
    """Return the result and the three gradients, for one head."""
    query, key, value, g = (np.float64(x[:, 0]) for x in (query, key, value, g))
    scale = query.shape[1] ** -0.5
    weights = special.softmax(np.where(shown, scale * query @ key.T, -np.inf), 1)
    dweights = g @ value.T
    dscores = scale * weights * (dweights - (weights * dweights).sum(1, keepdims=True))
    return weights @ value, dscores @ key, dscores.T @ query, weights.T @ g


@pytest.mark.parametrize(
    ("n", "how"),
    [
        (6, "mask"),
        *(pytest.param(6, how, marks=thorough) for how in ("bias", "is_causal", "segment_ids")),
        *(
            pytest.param(300, how, marks=thorough)
            for how in ("mask", "bias", "is_causal", "segment_ids")
        ),
    ],
)
@pytest.mark.thorough
def test_the_first_half_does_not_see_the_second(n, how):
    is_late = np.arange(n) >= n // 2
    shown = np.tri(n, dtype=bool) if how == "is_causal" else is_late[:, None] == is_late
    option = dict(
        mask=shown, bias=np.where(shown, 0, -np.inf), is_causal=True, segment_ids=is_late * 1
    )[how]
    clean = [normal(n, 1, 4, seed=seed) for seed in range(4)]

    @jax.jit
    def everything(query, key, value, g):
        y, pull = jax.vjp(lambda *xs: jo.attention(*xs, **{how: option}), query, 2 * key / 2, value)
        return y, *pull(g)

    for spoilt in range(3):
        for bad in np.nan, np.inf:
            arrays = [x.copy() for x in clean]
            arrays[spoilt][-2, 0, 1] = arrays[3][-2, 0, 1] = bad
            found = everything(*arrays)
            # Under a causal mask, the early keys are seen by the late queries.
            checked = 2 if how == "is_causal" else 4
            for y, expected in zip(found[:checked], by_numpy(*clean, shown), strict=False):
                np.testing.assert_allclose(y[~is_late, 0], expected[~is_late], 1e-4, 1e-5)
            assert bad == np.inf or np.isnan(found[0][-2]).any()


@thorough
def test_forward_mode_and_a_batch():
    query, key, value, tangent = (normal(2, 4, 1, 3, seed=seed) for seed in range(4))

    def pushed(attend, value):
        return jax.jvp(lambda q: attend(q, key, value, is_causal=True)[:, :3], [query], [tangent])

    def by_example(*arrays, **options):
        return jax.vmap(lambda *arrays: jo.attention(*arrays, **options))(*arrays)

    expected = pushed(jax.nn.dot_product_attention, value.copy())
    value[1, 3] = np.nan
    np.testing.assert_allclose(pushed(by_example, value), expected, 1e-4, 1e-5)
