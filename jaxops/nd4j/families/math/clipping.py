"""ND4J's encodings of the ops that bound values."""

from jax import Array

from jaxops.nd4j.convention import number_for, synonyms
from jaxops.nd4j.encoding import Rest, encoded, reduced_axes
from jaxops.ops.common.axes import number_along
from jaxops.ops.index.gather import where
from jaxops.ops.math.clipping import clip, clip_by_global_norm, clip_by_norm
from jaxops.ops.math.rounding import floor


@encoded("clipbyvalue")
def _clip(
    x: Array,
    low: Array | None = None,
    high: Array | None = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Array:
    if any(bound is None and number is None for bound, number in ((low, min), (high, max))):
        raise TypeError("needs both bounds, as inputs or as targs")
    return clip(
        x, number_for(x, min if low is None else low), number_for(x, max if high is None else high)
    )


@encoded("clipbynorm", "clipbyavgnorm")
def _clip_by_norm(
    x: Array,
    norm: Array | None = None,
    over: Array | None = None,
    *,
    op: str,
    axes: Rest,
    max_norm: float | None = None,
) -> Array:
    """`clipbyavgnorm` bounds the norm over the number of elements."""
    axes, bound = reduced_axes(x, over, axes), number_for(x, max_norm if norm is None else norm)
    return clip_by_norm(x, bound * number_along(x, axes) if op == "clipbyavgnorm" else bound, axes)


@encoded("clip_by_global_norm")
def _clip_by_global_norm(*arrays: Array, max_norm: float) -> list[Array]:
    """The norm comes last."""
    clipped, norm = clip_by_global_norm(arrays, max_norm)
    return [*clipped, norm]


@encoded("setrange")
def _set_range(x: Array, *, low: float, high: float) -> Array:
    """No clip: outside the range, `floor(x * (high - low)) + low`, or 0 for the range 0 to 1."""
    outside = floor(0 * x if (low, high) == (0, 1) else x * (high - low)) + low
    return where((x >= low) & (x <= high), x, outside)


@encoded("stabilize")
def _stabilize(x: Array, *, least: float, cutoff: float, k: float) -> Array:
    """Clips `x` so that `abs(k * x)` is at most `abs(cutoff)`."""
    return clip(x, -abs(cutoff / k), abs(cutoff / k))


synonyms(clipbyvalue="ClipByValue")
