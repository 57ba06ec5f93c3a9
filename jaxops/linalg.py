"""The ops that `jaxops.linalg` exports. Made by `python -m tools.renew`."""

# fmt: off
# isort: skip_file
from jaxops.ops.linalg.decompositions import cholesky, lu, qr
from jaxops.ops.linalg.diagonals import cross, diag_embed, diagonal, trace
from jaxops.ops.linalg.solvers import det, inv, lstsq, slogdet, solve, solve_triangular
from jaxops.ops.linalg.spectra import eig, eigh, sqrtm, svd
from jaxops.ops.reduce.norms import norm, vector_norm

__all__ = [
    "cholesky", "cross", "det", "diag_embed", "diagonal", "eig", "eigh", "inv", "lstsq", "lu",
    "norm", "qr", "slogdet", "solve", "solve_triangular", "sqrtm", "svd", "trace", "vector_norm",
]
