"""Linear algebra."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

import jaxops as jo
from benchmarks.rows import (
    SLOW_SIDES,
    Mode,
    beside_jax,
    normal,
    same_name,
)


def _tame(n: int) -> list[np.ndarray]:
    return [np.eye(n, dtype=np.float32) + normal(n, n) / n]


def _system(n: int) -> list[np.ndarray]:
    return [*_tame(n), normal(n, 8)]


def _spread(n: int) -> list[np.ndarray]:
    return [np.diag(np.linspace(1, 3, n, dtype=np.float32)) + normal(n, n) / n**2]


# What is compared must not depend on the vectors' signs. JAX has no gradient for those of `eig`.
_USES = dict(
    svd=lambda svd, a: (lambda u, s, vh: (s, u * vh.T))(*svd(a)),
    eigh=lambda eigh, a: (lambda values, vectors: (values, vectors**2))(*eigh(a)),
    eig=lambda eig, a: (jnp.linalg.eigvals(a) if eig is jnp.linalg.eig else eig(a)[0]).real,
    lstsq=lambda lstsq, a: lstsq(a[:, ::2], a[:, 1] + 1)[0],
)

ROWS = [
    *beside_jax("`matmul`", jo.matmul, "jnp.matmul", jnp.matmul, lambda n: [normal(n, n)] * 2),
    *beside_jax(
        "`einsum`",
        partial(jo.einsum, "ij,kj->ik"),
        "jnp.einsum",
        partial(jnp.einsum, "ij,kj->ik"),
        lambda n: [normal(n, n)] * 2,
    ),
    *same_name(jnp, "triu tril", 1),
    *same_name(jnp.linalg, "diagonal trace", 1),
    *beside_jax("`diag_embed`", jo.linalg.diag_embed, "jnp.diag", jnp.diag, lambda n: [normal(n)]),
    *same_name(
        jnp.linalg, "cross", 2, inputs=lambda n: [normal(n * n // 3, 3, seed=i) for i in (0, 1)]
    ),
    *same_name(jnp.linalg, "inv det slogdet qr", 1, inputs=_tame, sides=SLOW_SIDES),
    *same_name(jnp.linalg, "cholesky", 1, inputs=_tame, sides=SLOW_SIDES),
    *same_name(jnp.linalg, "solve", 2, inputs=_system, sides=SLOW_SIDES),
    *(
        row
        for name, label, theirs, inputs, mode in [
            (
                "solve_triangular",
                "scipy.linalg.solve_triangular",
                linalg.solve_triangular,
                _system,
                Mode.BOTH,
            ),
            ("lu", "scipy.linalg.lu", linalg.lu, _tame, Mode.BOTH),
            ("sqrtm", "scipy.linalg.sqrtm", lambda a: linalg.sqrtm(a).real, _tame, Mode.FORWARD),
        ]
        for row in beside_jax(
            f"`{name}`", getattr(jo.linalg, name), label, theirs, inputs, mode, sides=SLOW_SIDES
        )
    ),
    *(
        row
        for name, use in _USES.items()
        for row in beside_jax(
            f"`{name}`",
            partial(use, getattr(jo.linalg, name)),
            f"jnp.linalg.{name}",
            partial(use, getattr(jnp.linalg, name)),
            _spread,
            sides=SLOW_SIDES,
        )
    ),
]
