"""Calls that PyTorch, Flax or Optax would read in another way are refused, with both spellings."""

import inspect

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.case import normal

x, images = normal(3, 2, 2), normal(1, 4, 4, 2)

REFUSED = [
    (
        lambda: jo.conv(images, normal(1, 3, 2, 2), padding=[0, 1]),
        r"\(0, 0\), \(1, 1\).*\(0, 1\), ",
    ),
    (lambda: jo.max_pool(images, 3, padding=(1, 0)), "two readings"),
    (lambda: jo.im2col(images, 3, padding=np.array([1, 0])), "two readings"),
    (lambda: jo.layer_norm(x, 2), "scale=.*axis="),
    (lambda: jax.jit(jo.layer_norm)(x, 2), "scale=.*axis="),
    (lambda: jo.rms_norm(x, (2, 2)), "scale=.*axis="),
    (lambda: jo.group_norm(x, 1, 2), "scale="),
    (lambda: jo.normalize(x, 2.0, -1), "variance=.*vector_norm"),
    (lambda: jo.local_response_norm(images, 5), "radius=.*size // 2"),
    (lambda: jo.huber_loss(x, x, 2), "weights=.*delta="),
    (lambda: jax.jit(jo.huber_loss)(x, x, 0.3), "weights=.*delta="),
    (lambda: jo.mse_loss(x, x, False), "weights=.*reduction="),
    (lambda: jo.poisson_loss(x, x, False), "weights=.*log_input"),
    (lambda: jo.image.resize(images[0], 8), r"\[8, 8\].*\[8\]"),
    (lambda: jo.gelu(x, approximate="tanh"), "True or False"),
    (lambda: jo.sum(x, keepdims=2), "True or False"),
    (lambda: jo.attention(x, x, x, is_causal="no"), "True or False"),
]


@pytest.mark.parametrize(("call", "pattern"), REFUSED)
def test_it_is_refused(call, pattern):
    with pytest.raises((TypeError, ValueError), match=pattern):
        call()


def test_a_call_with_one_reading_is_taken():
    for call in [
        lambda: jo.avg_pool(images, 3, padding=(1, 1)),
        lambda: jo.avg_pool(images, 3, padding=[(0, 1)]),
        lambda: jo.avg_pool(x, 2, padding=(1, 0)),
        lambda: jo.layer_norm(x, scale=2),
        lambda: jo.layer_norm(x, [1, 3], 0.5),
        lambda: jo.huber_loss(x, x, weights=2),
        lambda: jo.huber_loss(x, x, 2, delta=3),
        lambda: jo.local_response_norm(images, radius=5),
        lambda: jo.image.resize(images, 8),
        lambda: jo.sum(x, keepdims=1),
        lambda: jo.sum(x, keepdims=np.True_),
    ]:
        jax.eval_shape(call)


def test_every_flag_is_annotated_so_that_it_is_checked():
    for op in jo.list_ops():
        for p in inspect.signature(op.__wrapped__).parameters.values() if op.family else ():
            has_its_own_check = (op, p.name) == (jo.attention, "is_causal")  # it takes "end" too
            assert type(p.default) is not bool or p.annotation is bool or has_its_own_check, (op, p)
