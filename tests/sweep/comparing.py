"""Holding results in a narrow float to those in float64, as far as the inputs decide them."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxops as jo

EPSILON, TINY, HUGE = (
    float(getattr(np.finfo(np.float32), name)) for name in ("eps", "tiny", "max")
)

# Their stated limit: a result has the digits of the largest term in its array, and of their
# arguments only a norm's first may have any size.
NORMS = (
    *(jo.layer_norm, jo.rms_norm, jo.batch_norm, jo.group_norm, jo.normalize, jo.linalg.norm),
    *(jo.linalg.vector_norm, jo.cosine_similarity, jo.clip_by_norm, jo.clip_by_global_norm),
)
SPECIAL = jo.gammaln, jo.digamma, jo.polygamma, jo.zeta, jo.gammainc, jo.gammaincc, jo.betainc
# These have the digits that the matrix's condition leaves them, and no use for a matrix of edges.
OF_MATRICES = tuple(
    getattr(jo.linalg, name)
    for name in """cholesky det eig eigh inv lstsq lu qr slogdet solve solve_triangular sqrtm
    svd""".split()  # noqa: SIM905
)
LAYERS = (
    *(
        jo.reduce_loss,
        jo.l1_loss,
        jo.mse_loss,
        jo.huber_loss,
        jo.hinge_loss,
        jo.poisson_loss,
        jo.sigmoid_cross_entropy,
    ),
    *(*NORMS, jo.attention, jo.lstm, jo.gru, jo.ctc_loss, jo.local_response_norm),
    *(jo.linear_cross_entropy, jo.linear_recurrence, jo.selective_scan, jo.rotary_embedding),
    *(jo.image.rgb_to_hsv, jo.image.hsv_to_rgb, jo.image.crop_and_resize, *SPECIAL, *OF_MATRICES),
)


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def on_floats(function, tree):
    return jax.tree.map(lambda x: function(x) if is_float(x) else x, tree)


def with_derivatives(function):
    """Return a function of arrays, cotangents and tangents, for the results and both modes."""

    def everything(arrays, cotangents, tangents):
        leaves, structure = jax.tree.flatten(arrays)

        def of_floats(*floats):
            left = iter(floats)
            given = [next(left) if is_float(x) else x for x in leaves]
            out = jax.tree.leaves(function(jax.tree.unflatten(structure, given)))
            return list(filter(is_float, out)), out

        floats = list(filter(is_float, leaves))
        ys, pullback, out = jax.vjp(of_floats, *floats, has_aux=True)
        results = dict(value=out)
        if cotangents is not None:
            results["gradient"] = pullback(
                [g.astype(y.dtype) for g, y in zip(cotangents, ys, strict=True)]
            )
        if tangents is not None:  # one at a time, since a sum of them is rounded again
            results["tangent"] = [
                jax.jvp(lambda x, i=i: of_floats(*floats[:i], x, *floats[i + 1 :])[0], [x], [t])[1]
                for i, (x, t) in enumerate(zip(floats, tangents, strict=True))
            ]
        return results

    return everything


def float_results(function, arrays):
    return list(filter(is_float, jax.tree.leaves(jax.eval_shape(function, arrays))))


def in_float64(function, inputs, random, slack=0.0, prefer="plain"):
    """Return the plain results, and how far each moves when float32 rounds the inputs."""

    def moved(x):
        return x + EPSILON * (abs(x) + slack) * random.uniform(-1, 1, x.shape) * np.isfinite(x)

    inputs = on_floats(np.float64, jax.device_get(inputs))
    with jo.prefer(prefer), jax.enable_x64(True), np.errstate(all="ignore"):
        exact = jax.device_get(function(*inputs))
        others = [
            jax.device_get(
                function(
                    *on_floats(lambda x: np.where(np.isfinite(x) & (x != 0), moved(x), x), inputs)
                )
            )
            for _ in range(4)
        ]

        def spread(y, *ys):
            return np.nan_to_num(abs(_real(ys) - _real(y)), posinf=np.inf).max(0)

        return exact, jax.tree.map(spread, exact, *others)


def assert_rounded(actual, exact, doubt, noise=0.0, may_spoil=False, context=""):
    """Each of `actual` is `exact` rounded to its dtype, give or take `doubt` and a few roundings.

    `noise` is for long sums: a share of the typical magnitude that any element may be off by.
    `may_spoil` excuses a result that is not finite.
    """
    places = jax.tree.leaves_with_path(actual)
    wanted, doubts = jax.tree.leaves(exact), jax.tree.leaves(doubt)
    for (place, got), want, margin in zip(places, wanted, doubts, strict=True):
        assert np.shape(got) == np.shape(want)
        with np.errstate(all="ignore"):
            good = _is_rounded(np.asarray(got), _real(want), margin, noise)
            good |= may_spoil & ~np.isfinite(_real(got))
        first = np.unravel_index(np.argmin(good), good.shape) if good.size else ()
        assert good.all(), (
            f"{jax.tree_util.keystr(place)}{list(map(int, first))} is {np.asarray(got)[first]},"
            f" not {np.asarray(want)[first]}; {(~good).sum()} of {good.size} differ. {context}"
        )


def as_one_sum(exact, doubt, term=1):
    """Widen `doubt` to a rounding of each array's largest element, or of a `term` in it.

    The terms of a layer's results cancel, and moving the inputs moves all those terms together.
    """

    def widened(y, margin):
        return margin + EPSILON * np.max(abs(_real(y)), initial=term, where=np.isfinite(y))

    return jax.tree.map(widened, exact, doubt)


def _real(x):
    return np.float64(np.real(x))


def _is_rounded(got, want, doubt, noise):
    got = got.real
    if not is_float(got):
        return (got == want) | (doubt > 0)
    info, got = jnp.finfo(got.dtype), np.float64(got)
    finite = abs(want[np.isfinite(want) & (want != 0)])
    margin = 16 * doubt + 32 * EPSILON * abs(want) + 4 * TINY  # XLA flushes what is smaller
    margin += noise * (TINY * 1e5 + (np.median(finite) if finite.size else 0))
    margin += max(float(info.eps), EPSILON) / 2 * np.maximum(abs(want), float(info.tiny))
    is_close = np.isfinite(want) & (abs(got - want) <= margin)
    may_overflow = abs(want) + margin > float(info.max)
    # As in `jnp`, terms that cancel may overflow first. That gives no finite result.
    cancels = (doubt / EPSILON > HUGE / 16) & ~(doubt < EPSILON * abs(want))
    has_its_sign = ~(np.sign(got) == -np.sign(want)) | (doubt / EPSILON > HUGE)
    return np.where(
        np.isfinite(got),
        is_close | (np.isinf(doubt) & np.isfinite(want)),
        ((may_overflow | ~np.isfinite(want)) & has_its_sign) | cancels,
    )
