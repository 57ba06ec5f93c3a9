"""A dense layer and its cross-entropy, in many spellings."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.nn import log_softmax, logsumexp, one_hot

import jaxops as jo
from tests.rewriting.comparing import (
    assert_near,
    assert_unchanged,
    derivatives,
    normal,
    ops_in,
    reasons_in,
)
from tests.sampling import rotating, thorough

pytestmark = pytest.mark.usefixtures("at_any_size")

# Equal lengths, so that only the labels can tell the axes apart.
X, KERNEL, BIAS, WEIGHTS = normal(4, 4, 4), normal(4, 4, seed=1), normal(4), normal(4, 4, seed=2)
LABELS = jnp.asarray(np.random.default_rng(0).integers(0, 4, (4, 4)), np.int32)
ROWS = np.arange(4)
by_optax = optax.softmax_cross_entropy_with_integer_labels


def picked(x, labels):
    return jnp.take_along_axis(x, labels[..., None], -1).squeeze(-1)


def less_the_label(logits, labels):
    return logsumexp(logits, -1) - picked(logits, labels)


def each_sequence(x, w, b, y, m):
    return jax.vmap(lambda x, y: by_optax(jax.vmap(lambda x: w @ x + b)(x), y).mean())(x, y).mean()


HEADS = dict(
    masked_mean=lambda x, w, b, y, m: (by_optax(x @ w + b, y) * (m > 0)).sum() / (m > 0).sum(),
    mean_where=lambda x, w, b, y, m: by_optax(x @ w, y).mean(where=m > 0),
    selected=lambda x, w, b, y, m: jnp.where(y < 0, 0.5, less_the_label(b + x @ w.T, y)).sum(),
    learned_weights=lambda x, w, b, y, m: (m.T * -picked(log_softmax(x @ w), y)).sum(1).mean(),
    one_hot=lambda x, w, b, y, m: -(one_hot(y, 4) * log_softmax(x @ w)).sum() / 16,
    optax_one_hot=lambda x, w, b, y, m: (
        optax.softmax_cross_entropy(x @ w, one_hot(y, 4)) * m
    ).sum(),
    shifted=lambda x, w, b, y, m: by_optax((x @ w)[:, :-1].reshape(-1, 4), y[:, 1:].ravel()).mean(),
    temperature=lambda x, w, b, y, m: by_optax((x @ w + b) / 0.7, y.T).mean(),
    softcap=lambda x, w, b, y, m: by_optax(3 * jnp.tanh(x @ w / 2), y).mean(),
    each_sequence=each_sequence,
    indexed=lambda x, w, b, y, m: -log_softmax(x[0] @ w + b)[jnp.arange(4), y[1]].mean(),
    indexed_twice=lambda x, w, b, y, m: (m * log_softmax(x @ w)[ROWS[:, None], ROWS, y]).sum(),
)


@pytest.mark.parametrize("name", HEADS)
def test_a_spelling_is_found(name):
    assert ops_in(HEADS[name], X, KERNEL, BIAS, LABELS, WEIGHTS) == {"linear_cross_entropy"}


@pytest.mark.parametrize("name", [thorough(name) for name in HEADS])
def test_it_gives_what_it_gave(name):
    """Also for labels out of range, and for a NaN in a row that has no weight."""
    f, args = HEADS[name], [X, KERNEL, BIAS, LABELS, WEIGHTS.at[1, 1].set(0)]
    ours, theirs = (jax.jit(lambda *xs, f=f: derivatives(f, xs, 1)) for f in (jo.accelerate(f), f))
    for labels in LABELS, LABELS - 2:
        assert_near(ours(*args[:3], labels, args[4]), theirs(*args[:3], labels, args[4]), 2e-5)
    for i, spoilt in [
        (3, LABELS.at[1, 1].set(-100)),
        (3, LABELS.at[2, 1].set(4)),
        (0, X.at[1, 1, 0].set(np.nan)),
        (2, BIAS.at[3].set(-np.inf)),
    ]:
        given = [*args[:i], spoilt, *args[i + 1 :]]
        assert_near(ours(*given)[0], theirs(*given)[0], 2e-5)


@rotating(2)
def test_second_derivatives_through_the_weights():
    assert_unchanged(HEADS["learned_weights"], X, KERNEL, BIAS, LABELS, WEIGHTS, order=2)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, w, y: (by_optax(x @ w, y) ** 2).sum(),
        lambda x, w, y: ((losses := by_optax(x @ w, y)) * losses).sum(),
        lambda x, w, y: (1 / by_optax(x @ w, y)).sum(),
        lambda x, w, y: -picked(log_softmax(x @ w, 1), y).sum(),
        lambda x, w, y: by_optax(x @ w, y, 1).sum(),
        lambda x, w, y: (logsumexp(x @ w, -1) - picked(x @ w.T, y)).sum(),
        lambda x, w, y: (one_hot(y, 4, axis=1) * log_softmax(x @ w)).sum(),
        lambda x, w, y: ((one_hot(y, 4) * log_softmax(x @ w)).sum(0) * w).sum(),
        lambda x, w, y: jnp.take_along_axis(
            log_softmax(x @ w), y[..., None], -1, mode="clip"
        ).sum(),
        lambda x, w, y: by_optax((x @ w).reshape(8, 8), y.ravel()[:8]).sum(),
        lambda x, w, y: log_softmax(x @ w)[ROWS, ROWS[:, None], y].sum(),
        lambda x, w, y: log_softmax(x[0] @ w)[y[0], ROWS].sum(),
        lambda x, w, y: log_softmax(x[0] @ w)[ROWS[::-1], y[0]].sum(),
    ],
)
def test_another_formula_is_left(f):
    assert not ops_in(f, X, KERNEL, LABELS)


def test_logits_that_are_read_elsewhere_are_not_found_twice():
    def f(x, w, y):
        return by_optax(logits := x @ w, y).mean(), logits.max()

    assert reasons_in(f, X, KERNEL, LABELS) == {"a value from its middle is used elsewhere"}


@pytest.mark.thorough
def test_an_index_out_of_range_is_clamped_and_has_no_gradient():
    """JAX's own forward mode disagrees with its reverse mode there."""
    f, args = HEADS["indexed_twice"], (X, KERNEL, BIAS, LABELS * 4 - 6, WEIGHTS)
    ours, theirs = (jax.value_and_grad(each, (0, 1, 4))(*args) for each in (jo.accelerate(f), f))
    assert_near(ours, theirs, 2e-5)


def test_a_label_that_is_an_index_is_still_checked():
    f = jo.accelerate(HEADS["indexed"], check_indices=True)
    with pytest.raises(ValueError, match="an index is 4"):
        f(X, KERNEL, BIAS, LABELS.at[1, 1].set(4), WEIGHTS)
