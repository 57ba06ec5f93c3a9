"""Adding and removing a margin, given as a pair of widths for each axis."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from jax import Array, lax


def padded(x: Array, widths: Iterable[tuple[Any, Any]], fill: Any = 0) -> Array:
    """A negative width removes elements."""
    return lax.pad(x, np.array(fill, x.dtype), [(before, after, 0) for before, after in widths])


def cropped(x: Array, widths: Iterable[tuple[Any, Any]]) -> Array:
    """Undo `padded`, which is also its transpose."""
    return padded(x, [(-before, -after) for before, after in widths])
