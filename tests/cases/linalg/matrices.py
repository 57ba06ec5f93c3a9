import jax
import numpy as np
import scipy.linalg

import jaxops as jo
from tests.case import Case, Refusal, normal

linalg = jo.linalg
x, b = normal(4, 2, 3), normal(4, 3, 2, seed=2)
# Far from singular, with values that are far apart, and pivots that need a swap.
spread = normal(4, 3, 3) / 5 + np.diag(np.float32([1, 2.5, 4]))
square, definite = spread[:, [1, 0, 2]], spread @ spread.mT
tall, turning = square[..., :2], spread + np.float32([[0, -2, 0], [2, 0, 0], [0, 0, 0]])


def each(function):
    def on_a_batch(*arrays, **options):
        results = [function(*one, **options) for one in zip(*arrays, strict=True)]
        return jax.tree.map(lambda *ys: np.stack(ys), *results)

    return on_a_batch


def symmetrized(function):
    return lambda a: function((a + a.mT) / 2)


def lstsq(a, b):
    x, _, rank, values = np.linalg.lstsq(a, b)
    return x, ((a @ x - b) ** 2).sum(0), rank, values


def eig(a):
    values, vectors = np.linalg.eig(a)
    return values, vectors / np.sign(
        np.take_along_axis(vectors, abs(vectors).argmax(1)[:, None], 1)
    )


def diag_embed(x, offset):
    return np.stack([np.diag(row, offset) for row in x])


CASES = [
    Case(jo.triu, np.triu, x, 1),
    Case(jo.tril, np.tril, x),
    Case(linalg.diagonal, np.linalg.diagonal, x, offset=1),
    Case(linalg.diag_embed, diag_embed, x[:, 0], offset=-1),
    Case(linalg.trace, np.linalg.trace, tall, offset=-1),
    Case(linalg.cross, np.linalg.cross, x, normal(3)),
    Case(linalg.solve, np.linalg.solve, square, b),
    Case(linalg.solve, np.linalg.solve, (square + 1j * spread).astype(np.complex64), normal(3)),
    Case(linalg.solve_triangular, each(scipy.linalg.solve_triangular), spread, b, lower=True),
    Case(linalg.lstsq, each(lstsq), tall, b),
    Case(linalg.inv, np.linalg.inv, square),
    Case(linalg.det, np.linalg.det, square),
    Case(linalg.slogdet, np.linalg.slogdet, square),
    Case(linalg.cholesky, symmetrized(np.linalg.cholesky), definite),
    Case(linalg.lu, each(scipy.linalg.lu), tall),
    Case(linalg.lu, each(scipy.linalg.lu), square[:, :2], derivatives=1),
    Case(linalg.qr, np.linalg.qr, tall),
    Case(linalg.qr, np.linalg.qr, square[:, :2], derivatives=1),
    Case(linalg.svd, np.linalg.svd, tall, False),
    Case(linalg.svd, np.linalg.svd, tall.mT, False, derivatives=1),
    Case(linalg.svd, np.linalg.svd, square, compute_uv=False, derivatives=1),
    Case(linalg.eigh, symmetrized(np.linalg.eigh), definite),
    Case(linalg.eig, eig, turning, derivatives=1),
    Case(linalg.sqrtm, each(lambda a: scipy.linalg.sqrtm(a).real), turning, derivatives=1),
]

REFUSALS = [
    Refusal(jo.triu, ValueError, "takes matrices", normal(3)),
    Refusal(linalg.cross, ValueError, "vectors of 3", tall, tall),
    Refusal(linalg.solve, ValueError, "needs the rows of a", square, x),
    Refusal(linalg.det, ValueError, "takes square matrices", tall),
    Refusal(linalg.cholesky, TypeError, "must be real", square + 1j),
    Refusal(linalg.qr, ValueError, "mode must be one of", tall, "raw"),
]
