"""Labels that are smoothed, and class numbers that may be ignored."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import fraction, integer
from jaxops.core.checks import Requirement
from jaxops.core.types import Arguments
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import in_range


def smoothed(labels: Array, label_smoothing: float, classes: Any) -> Array:
    if not label_smoothing or classes == 0:
        return labels
    return (1 - label_smoothing) * labels + label_smoothing / classes


def check_the_smoothing(label_smoothing: Any) -> Arguments:
    return dict(label_smoothing=fraction("label_smoothing", label_smoothing))


def counted(x: Any, labels: Any, ignore_index: Any) -> Any:
    """Put zeros in place of the ignored examples, in a NumPy or a JAX array."""
    limits = np.iinfo(labels.dtype)
    if ignore_index is None or not limits.min <= ignore_index <= limits.max:
        return x
    is_ignored = labels == labels.dtype.type(ignore_index)
    xp = np if isinstance(x, np.ndarray) else jnp
    return xp.where(is_ignored[..., *[None] * (x.ndim - labels.ndim)], 0, x)


def classes_exist(
    labels: Array, classes: Any, ignore_index: Any, verdict: Callable[[Array], Array]
) -> Requirement:
    """`verdict` takes a flag for each label, and says which of the op's results are marked."""
    if ignore_index is not None and not -(2**31) < integer("ignore_index", ignore_index) < 2**31:
        raise ValueError(f"ignore_index is {ignore_index}, but must fit int32")
    every: Any = in_range("labels", labels, classes)
    return Requirement(
        every.values,
        lambda labels: verdict(rows.inside(counted(labels, labels, ignore_index), classes)),
        lambda labels: every.fault(counted(labels, labels, ignore_index)),
    )
