"""Finding the likeliest labels for the logits that `ctc_loss` trains."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common.bounds import in_range
from jaxops.ops.common.extremes import top_indices
from jaxops.ops.common.floats import real_float, rounded_into
from jaxops.ops.nn.stable_softmax import log_probabilities


class _Beam(NamedTuple):
    """Prefixes, each with the log of its chance of ending in a blank, and in its last label."""

    labels: Array
    lengths: Array
    closed: Array
    open: Array


@op(
    family="loss",
    indices="logit_lengths",
    differentiable=(),
    upcast=True,
    overflows=False,
    nd4j="ctc_beam",
)
def ctc_beam_search(
    logits: ArrayLike, logit_lengths: ArrayLike, *, blank: Axis = 0, width: int = 25
) -> tuple[Array, Array, Array]:
    """Find the likeliest label sequences for logits that `ctc_loss` has trained.

    Args:
        logits: `[batch, time, classes]`.
        logit_lengths: `[batch]`, the number of frames in each example. Later frames are never read.
        blank: The class that stands for no label.
        width: How many sequences to keep, from 1 to 1,024.

    Returns:
        The sequences `[batch, width, time]`, likeliest first and padded with zeros, their lengths
        `[batch, width]`, and their log-probabilities `[batch, width]`. A spare sequence is empty,
        and has a log-probability of `-inf`.

    Gradient:
        None.

    Raises:
        ValueError: If the shapes do not match, or a length, `blank` or `width` is out of range.
            Traced values are checked too.
        TypeError: If an array is complex, or the lengths are not integers.

    Examples:
        >>> labels, lengths, _ = jo.ctc_beam_search(9 * jnp.eye(3)[None, [2, 2, 0, 2]], [4])
        >>> labels[0, 0, : lengths[0, 0]]
        Array([2, 2], dtype=int32)
    """
    scores = log_probabilities(real_float("logits", logits), (2,))

    def search(scores: Array, length: Array) -> tuple[Array, Array, Array]:
        def step(beam: _Beam, frame: tuple[Array, Array]) -> tuple[_Beam, None]:
            ahead = _advanced(beam, frame[1], jnp.arange(scores.shape[1])[cast(int, blank)])
            return jax.tree.map(lambda a, b: jnp.where(frame[0] < length, a, b), ahead, beam), None

        never = jnp.full_like(scores, -jnp.inf, shape=width)
        empty = jnp.zeros_like(scores, int, (width, scores.shape[0]))
        start = _Beam(empty, empty.sum(1), never.at[0].set(0), never)
        beam = lax.scan(step, start, (jnp.arange(scores.shape[0]), scores))[0]
        total = jnp.logaddexp(beam.closed, beam.open)
        is_spare = total == -jnp.inf
        return (
            jnp.where(is_spare[:, None], 0, beam.labels),
            jnp.where(is_spare, 0, beam.lengths),
            rounded_into(total, -np.inf, 0),
        )

    return jax.vmap(search)(scores, logit_lengths)


def _advanced(beam: _Beam, scores: Array, blank: Array) -> _Beam:
    """Each prefix stays or gains a label. One that gains its way into another is added to that."""
    width = len(beam.labels)
    classes = jnp.arange(scores.shape[0])
    places = jnp.arange(beam.labels.shape[1])
    total = jnp.logaddexp(beam.closed, beam.open)
    is_end = places == beam.lengths[:, None] - 1
    is_last = ((beam.labels * is_end).sum(1)[:, None] == classes) & (beam.lengths > 0)[:, None]
    longer = jnp.where(is_last, beam.closed[:, None], total[:, None]) + scores
    longer = jnp.where(classes == blank, -jnp.inf, longer)

    is_parent = (jnp.where(is_end, 0, beam.labels)[:, None] == beam.labels).all(2)
    is_parent &= (beam.lengths[:, None] == beam.lengths + 1) & (total > -jnp.inf)[:, None]
    joins = is_parent[:, :, None] & is_last[:, None]
    repeated = beam.open + jnp.where(is_last, scores, -jnp.inf).max(1)
    still_open = jnp.logaddexp(repeated, jnp.where(joins, longer, -jnp.inf).max((1, 2)))
    longer = jnp.where(joins.any(0), -jnp.inf, longer).ravel()

    closed = jnp.concatenate([total + scores[blank], jnp.full_like(longer, -jnp.inf)])
    open = jnp.concatenate([still_open, longer])
    chances = jnp.logaddexp(closed, open)
    best = top_indices(chances, width)
    grows, (parent, label) = best >= width, jnp.divmod(best - width, jnp.asarray(scores.shape[0]))
    source = jnp.where(grows, parent, best)
    is_new = grows[:, None] & (places == beam.lengths[source, None])
    labels = jnp.where(is_new, label[:, None], beam.labels[source])
    return _Beam(labels, beam.lengths[source] + grows, closed[best], open[best])


@ctc_beam_search.prepare
def _match_the_lengths(logits: Spec, logit_lengths: Spec, blank: Any, width: Any) -> Arguments:
    if logits.ndim != 3 or logit_lengths.shape != logits.shape[:1]:
        raise ValueError(
            f"takes [batch, time, classes] and a length for each example, got {describe(logits)}"
            f" and {describe(logit_lengths)}"
        )
    if not 1 <= integer("width", width) <= 1024:
        raise ValueError(f"width must be from 1 to 1024, got {width}")
    if type(n := logits.shape[2]) is int and not -n <= integer("blank", blank) < n:
        raise ValueError(f"blank is {blank}, but there are {n} classes")
    return {}


@ctc_beam_search.requires
def _lengths_fit(logits: Array, logit_lengths: Array) -> Requirement | None:
    return in_range("logit_lengths", logit_lengths, np.shape(logits)[1] + 1)


@ctc_beam_search.examples
def _every_frame(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.zeros(shape, dtype), np.full(shape[0], shape[1], np.int32)]
