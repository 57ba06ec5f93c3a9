"""What `where` leaves out of a reduction touches nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats, normal
from tests.helpers import assert_close
from tests.sampling import thorough

THEIRS = {name: getattr(jnp, name) for name in ("mean", "sum", "prod", "max", "min", "var", "std")}
THEIRS["logsumexp"] = jax.nn.logsumexp
SHOWN = np.array([[0, 1, 0, 1, 1, 0], [0] * 6], bool)


@pytest.mark.parametrize("name", [thorough(name, unless=name == "mean") for name in THEIRS])
def test_hidden_nan_and_a_row_with_nothing_shown(name):
    x = np.where(SHOWN, normal(2, 6), floats([np.nan, 0, np.inf, 0, 0, -3e38]))

    @jax.jit
    def everything(x):
        def reduced(x):
            return getattr(jo, name)(x, 1, where=SHOWN)

        return *jax.jvp(reduced, [x], [x]), jax.vjp(reduced, x)[1](floats([1, np.nan]))[0]

    y, tangent, gradient = everything(x)
    value, expected = jax.value_and_grad(THEIRS[name])(x[SHOWN])
    assert_close((y[0], tangent[0], gradient[SHOWN]), (value, expected @ x[SHOWN], expected))
    assert not gradient[~SHOWN].any()
    empty = dict(sum=0, prod=1, max=-np.inf, min=np.inf, logsumexp=-np.inf).get(name, np.nan)
    np.testing.assert_equal(float(y[1]), empty)


@pytest.mark.thorough
def test_a_hidden_element_wins_no_tie():
    gradient = jax.grad(jo.max)(floats([5, -np.inf, -np.inf]), where=np.array([False, True, True]))
    assert gradient.tolist() == [0, 1, 0]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "x, std", [([0, 3000, 3001], 0.5), ([0, -1e30, 1e30], 1e30), ([9, 0.1, 0.1], 0)]
)
def test_a_spread_keeps_its_digits_and_range(x, std):
    np.testing.assert_allclose(jo.std(floats(x), where=np.array([False, True, True])), std, 1e-6)
