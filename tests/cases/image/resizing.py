import jax
import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal


def resize(x, size, method="linear", antialias=True):
    """JAX's weights, with no product by those that are 0."""
    for axis, n in enumerate(size, x.ndim - 1 - len(size)):
        with jax.enable_x64(True):
            matrix = jax.image.resize(np.eye(x.shape[axis]), (n, x.shape[axis]), method, antialias)
        rows = np.moveaxis(x, axis, -1)
        x = np.stack([rows[..., abs(w) > 1e-9] @ w[abs(w) > 1e-9] for w in np.array(matrix)], axis)
    return x


def by_corners(x, size, align):
    near = 1 - abs(np.linspace(0, x.shape[1] - 1, *size)[:, None] - np.arange(x.shape[1]))
    return np.stack([np.moveaxis(x, 1, -1)[..., w > 1e-9] @ w[w > 1e-9] for w in near], 1)


x = normal(4, 3, 5, 2)

CASES = [
    Case(jo.image.resize, resize, x, (7, 2)),
    Case(jo.image.resize, resize, x, (2, 6), method="nearest"),
    Case(jo.image.resize, resize, x, (4, 3), method="cubic", antialias=False),
    Case(jo.image.resize, resize, normal(1, 19, 1), (2,), method="cubic"),
    Case(jo.image.resize, resize, normal(1, 7, 1), (9,), method="lanczos3"),
    Case(jo.image.resize, by_corners, normal(1, 4, 1), (6,), align="corners"),
]

REFUSALS = [
    Refusal(jo.image.resize, ValueError, "method must be one of", x, (2, 2), method="best"),
    Refusal(jo.image.resize, ValueError, "an axis of 3 to 0", x, (0, 2)),
    Refusal(jo.image.resize, ValueError, "size is", x, (1,) * 5),
]
