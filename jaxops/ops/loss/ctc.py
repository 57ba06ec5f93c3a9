"""Connectionist temporal classification.

A path spells the labels by going through their places: a blank, the first label, a blank, and on.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe, first_element
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import in_range
from jaxops.ops.common.floats import real_float, rounded_into
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.nn.stable_softmax import log_probabilities, probabilities_or_zeros


@op(
    family="loss",
    indices=("labels", "logit_lengths", "label_lengths"),
    upcast=True,
    nd4j="ctc_loss",
)
def ctc_loss(
    logits: ArrayLike,
    labels: ArrayLike,
    logit_lengths: ArrayLike,
    label_lengths: ArrayLike,
    *,
    blank: Axis = 0,
) -> Array:
    """Return the loss of connectionist temporal classification for each example.

    It is minus the logarithm of the total probability of all the alignments that spell the labels.

    Args:
        logits: `[batch, time, classes]`.
        labels: `[batch, length]` integers.
        logit_lengths: `[batch]`, the number of frames in each example. Later frames are never read.
        label_lengths: `[batch]`, the number of labels in each example. Later labels are never read.
        blank: The class that stands for no label.

    Returns:
        `[batch]`. The loss is infinite if the labels have no alignment.

    Gradient:
        `logits` has one. It is 0 for an example with no alignment.

    Raises:
        ValueError: If the shapes do not match, a label is the blank, or a label or a length is out
            of range. Under `jit`, that example's loss is NaN instead.
        TypeError: If an array is complex, or the labels or the lengths are not integers.

    Examples:
        >>> jo.ctc_loss(jnp.zeros((2, 2, 3)), [[1, 2], [2, 2]], [2, 2], [2, 2])
        Array([2.1972246,       inf], dtype=float32)
    """
    return _ctc_loss(logits, labels, logit_lengths, label_lengths, blank)[0]


@ctc_loss.forward_pass
def _ctc_loss(
    logits: Array, labels: Array, logit_lengths: Array, label_lengths: Array, blank: Any
) -> tuple[Array, Array]:
    _, active, classes, scores = _lattice(logits, labels, logit_lengths, label_lengths, blank)
    start = _only(jnp.zeros_like(label_lengths), scores)
    last, shifts, arriving = _walk(start, scores, classes, active, reverse=False)
    # A last step to the closing blank gathers the paths that end there or on the last label.
    ends = jnp.where(_only(2 * label_lengths.astype(np.int32), scores) == 0, last, -jnp.inf)
    loss = rounded_into(-(shifts.sum(0) + ends.max(1)), 0, np.inf)
    # What is kept leads with the batch, so that it is sharded as the logits are.
    return loss, arriving.clip(_lowest(arriving)).swapaxes(0, 1)


@ctc_loss.backward
def _ctc_loss_backward(
    g: Array,
    logits: Array,
    labels: Array,
    logit_lengths: Array,
    label_lengths: Array,
    blank: int,
    residuals: Array,
) -> Array:
    log_p, active, classes, scores = _lattice(logits, labels, logit_lengths, label_lengths, blank)
    end = _only(2 * label_lengths.astype(np.int32), scores)
    leaving = _walk(end, scores, classes, active, reverse=True)[2]
    arriving = residuals.swapaxes(0, 1)
    is_reached = active & (arriving != _lowest(arriving))
    through = jnp.where(is_reached, arriving + scores + leaving, -jnp.inf)
    shares = with_materialized(probabilities_or_zeros, through)[0]
    by_class = (logits.shape[0], logits.shape[2], logits.shape[1])
    visits = rows.total(shares.transpose(1, 2, 0), classes, by_class, "clip", 1, 1).mT
    is_aligned = (shares.sum(2).T != 0)[..., None]
    return g[:, None, None] * jnp.where(is_aligned, jnp.exp(log_p) - visits, 0)


def _lattice(
    logits: Array, labels: Array, logit_lengths: Array, label_lengths: Array, blank: int
) -> tuple[Array, Array, Array, Array]:
    """Return the log probabilities, the frames that count, each place's class, and its scores.

    The frames and the scores lead with time.
    """
    active = _counted(logits, logit_lengths)[..., None]
    log_p = log_probabilities(jnp.where(active, real_float("logits", logits), 0), (2,))
    own = jnp.where(_counted(labels, label_lengths), rows.positions(labels, 0), blank)
    blanks = jnp.full((own.shape[0], own.shape[1] + 1), blank, own.dtype)
    classes = jnp.hstack([lax.collapse(jnp.stack([blanks[:, 1:], own], 2), 1), blanks[:, :1]])
    scores = rows.take(log_p.mT, classes, "clip", 1, 1).transpose(2, 0, 1)
    exists = jnp.arange(classes.shape[1]) <= 2 * label_lengths.astype(np.int32)[:, None]
    return log_p, active.swapaxes(0, 1), classes, jnp.where(exists, scores, -jnp.inf)


def _only(place: Array, scores: Array) -> Array:
    """Return the log chances of being at `place` for certain."""
    is_there = jnp.arange(scores.shape[2]) == place[:, None]
    return jnp.where(is_there, 0, -jnp.inf).astype(scores.dtype)


def _walk(
    start: Array, scores: Array, classes: Array, active: Array, reverse: bool
) -> tuple[Array, Array, Array]:
    """Return the log chances of reaching each place after the last frame, the shifts taken out of
    them on each frame, and those before each frame. Shifting keeps a long walk's digits."""

    def behind(x: Array, places: int, fill: float) -> Array:
        return padded(x, [(0, 0), (-places, places) if reverse else (places, -places)], fill)

    may_skip = classes != behind(classes, 2, -1)  # a blank, unless it parts two equal labels

    def moved(here: Array) -> Array:
        skipping = jnp.where(may_skip, behind(here, 2, -np.inf), -jnp.inf)
        return _log_of_sum(here, behind(here, 1, -np.inf), skipping)

    def step(here: Array, frame: Any) -> Any:
        (scores, active), arriving = frame, moved(here)
        shift = jnp.where(active, _finite((arriving + scores).max(1, keepdims=True)), 0)
        return jnp.where(active, arriving + scores - shift, here), (shift[:, 0], arriving)

    last, (shifts, arriving) = lax.scan(step, start, (scores, active), reverse=reverse)
    return moved(last), shifts, arriving


def _log_of_sum(*logs: Array) -> Array:
    """Every derivative is finite where all are `-inf`."""
    top = _finite(functools.reduce(jnp.maximum, logs))
    total = functools.reduce(jnp.add, (jnp.exp(each - top) for each in logs))
    return jnp.where(total == 0, -jnp.inf, top + jnp.log(jnp.where(total == 0, 1, total)))


def _lowest(x: Array) -> Any:
    """What is kept in place of `-inf`, which `jax.debug_infs` would take for a fault."""
    return jnp.finfo(x.dtype).min


def _finite(top: Array) -> Array:
    return lax.stop_gradient(jnp.where(top == -jnp.inf, 0, top))


def _counted(x: Any, lengths: Any) -> Any:
    return (np if isinstance(x, np.ndarray) else jnp).arange(x.shape[1]) < lengths[:, None]


@ctc_loss.prepare
def _match_the_shapes(
    logits: Spec, labels: Spec, logit_lengths: Spec, label_lengths: Spec, blank: Any
) -> Arguments:
    batches = {logits.shape[:1], labels.shape[:1], logit_lengths.shape, label_lengths.shape}
    if (logits.ndim, labels.ndim, len(batches)) != (3, 2, 1):
        given = ", ".join(map(describe, (logits, labels, logit_lengths, label_lengths)))
        raise ValueError(
            "takes logits of [batch, time, classes], labels of [batch, length] and two lengths of"
            f" [batch]; got {given}"
        )
    if not -logits.shape[2] <= integer("blank", blank) < logits.shape[2]:
        raise ValueError(f"blank is {blank}, but there are {logits.shape[2]} classes")
    return dict(blank=blank + logits.shape[2] * (blank < 0))


@ctc_loss.requires
def _labels_and_lengths_fit(
    logits: Array, labels: Array, logit_lengths: Array, label_lengths: Array, blank: int
) -> Requirement:
    _, frames, classes = logits.shape
    ranges: Any = (
        in_range("logit_lengths", logit_lengths, frames + 1),
        in_range("label_lengths", label_lengths, labels.shape[1] + 1),
        in_range("labels", labels, classes),
    )

    def holds(logit_lengths: Array, label_lengths: Array, labels: Array) -> Array:
        is_class = rows.inside(labels, classes) & (rows.positions(labels, 0) != blank)
        ok = (is_class | ~_counted(labels, label_lengths)).all(1)
        ok &= rows.inside(logit_lengths, frames + 1) & rows.inside(
            label_lengths, labels.shape[1] + 1
        )
        return ok[:, None, None]

    def fault(logit_lengths: np.ndarray, label_lengths: np.ndarray, labels: Any) -> str | None:
        counts = _counted(labels, label_lengths)
        is_blank = first_element("labels", labels, counts & (labels == blank))
        return (
            ranges[0].fault(logit_lengths)
            or ranges[1].fault(label_lengths)
            or ranges[2].fault(np.where(counts, labels, 0))
            or (is_blank and f"{is_blank}, which is the blank")
        )

    return Requirement(tuple(each.values[0] for each in ranges), holds, fault)


@ctc_loss.examples
def _no_labels(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, ...]:
    batch = np.zeros(shape[0], np.int32)
    return np.ones(shape, dtype), batch[:, None], batch + shape[1], batch
