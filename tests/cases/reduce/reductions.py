from functools import partial

import jax.numpy as jnp
import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal

x, shown = normal(4, 3, 2), np.array([[1, 0], [0, 0], [1, 1]], bool)


def running(function, identity):
    def reference(x, axis, exclusive=False, reverse=False):
        rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        totals = [
            function(rows[: i + 1 - exclusive], 0, initial=identity) for i in range(len(rows))
        ]
        return np.moveaxis(np.array(totals[:: -1 if reverse else 1]), 0, axis)

    return reference


def top_k(x, k):
    order = np.argsort(-x, kind="stable")[..., :k]
    return np.take_along_axis(x, order, -1), order


sums, products = running(np.sum, 0), running(np.prod, 1)

CASES = [
    Case(jo.sum, np.sum, x, (1, -1)),
    Case(jo.mean, np.mean, x, 1, keepdims=True),
    Case(jo.prod, np.prod, x, 1),
    Case(jo.prod, np.prod, normal(3, 2, 3), (0, 2), keepdims=True),
    Case(jo.max, np.max, x, (1, 2)),
    Case(jo.min, np.min, x, -1, keepdims=True),
    Case(jo.min, np.min, normal(3, 2, dtype=jnp.bfloat16)),
    Case(jo.all, np.all, x > -1, 1),
    Case(jo.any, np.any, x > 1, (1, 2), keepdims=True),
    Case(jo.sum, np.sum, x, 1, where=shown),
    Case(jo.mean, np.mean, x, (0, 1), where=shown),
    Case(jo.prod, np.prod, x, 1, where=shown),
    Case(jo.max, partial(np.max, initial=-np.inf), x, 1, where=shown),
    Case(jo.min, partial(np.min, initial=np.inf), x, (0, 1), where=shown),
    Case(jo.all, np.all, x > 0, 2, where=shown),
    Case(jo.any, np.any, x > 0, 2, where=shown),
    Case(jo.argmax, np.argmax, x, 1),
    Case(jo.argmin, np.argmin, x, -1, keepdims=True),
    Case(jo.argmin, np.argmin, x),
    Case(jo.cumsum, sums, x, 1),
    Case(jo.cumsum, sums, x, 0, exclusive=True, reverse=True),
    Case(jo.cumprod, products, x, 1, exclusive=True),
    Case(jo.cumprod, products, normal(4), -1, reverse=True),
    Case(jo.top_k, top_k, normal(4, 5), 2),
    Case(jo.top_k, top_k, normal(2, 6), 5),
    Case(jo.sort, np.sort, x, 1),
    Case(jo.argsort, lambda x, axis: x.argsort(axis, stable=True), x.round(), 1),
]

REFUSALS = [
    Refusal(jo.sum, ValueError, r"axis\[1\] is 3", x, (0, 3)),
    Refusal(jo.sum, TypeError, "where must hold booleans", x, where=x),
    Refusal(jo.mean, ValueError, "does not broadcast", x[0, 0], where=shown),
    Refusal(jo.max, TypeError, "complex64 has no order", x.astype(np.complex64)),
    Refusal(jo.argmax, ValueError, "an empty axis", normal(2, 0), 1),
    Refusal(jo.cumsum, TypeError, "axis must be an integer, got None", x, None),
    Refusal(jo.sort, TypeError, "complex64 has no order", x.astype(np.complex64)),
    Refusal(jo.argsort, ValueError, "axis is 3", x, 3),
    Refusal(jo.top_k, ValueError, "cannot pick 3", x, 3),
    Refusal(jo.top_k, ValueError, "k must be at least 0", x, -1),
]
