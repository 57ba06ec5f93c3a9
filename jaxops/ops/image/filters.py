"""Which old pixels each new one is made of, along one axis. The tables are made on the host."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Method: TypeAlias = Literal[
    "nearest", "linear", "cubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchell"
]
Alignment: TypeAlias = Literal["centers", "corners", "origins"]
Taps: TypeAlias = tuple[np.ndarray, np.ndarray]  # sources and weights, a row for each new pixel


def keys_cubic(d: Any, a: float = -0.5, xp: Any = np) -> Any:
    """Return the weights at the distances `d`. `a` is their slope at a distance of 1."""
    near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2
    return xp.where(d < 1, near, xp.where(d < 2, far, 0))


def _mitchell(d: np.ndarray) -> np.ndarray:
    return np.where(d < 1, (21 * d - 36) * d * d + 16, (8 - 7 * d) * (d - 2) ** 2) / 18


def _lanczos(radius: int, d: np.ndarray) -> np.ndarray:
    return np.where(d % 1 == 0, d == 0, np.sinc(d) * np.sinc(d / radius))


# The radius of each filter, and its weight at a distance inside that.
FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = dict(
    linear=(1, lambda d: 1 - d),
    cubic=(2, keys_cubic),
    lanczos3=(3, functools.partial(_lanczos, 3)),
    lanczos5=(5, functools.partial(_lanczos, 5)),
    gaussian=(1.5, lambda d: np.exp(-2 * d * d)),
    mitchell=(2, _mitchell),
)


class Filter(NamedTuple):
    """A function of the old and the new length that gives the taps."""

    method: str
    antialias: bool
    align: str

    def __call__(self, old: int, new: int) -> Taps:
        # In whole units, of which a pixel has `pixel`, so that a weight of 0 is exactly that.
        is_by_corners = self.align == "corners" and new > 1
        step, pixel = (2 * old - 2, 2 * new - 2) if is_by_corners else (2 * old, 2 * new)
        starts = np.arange(new)[:, None] * step
        centres = starts + (old - new) * (self.align == "centers")
        if self.method == "nearest":
            return (centres + pixel // 2 * (self.align != "origins")) // pixel, np.ones((new, 1))
        if self.method == "area":
            step = max(step, 1)
            sources = starts // pixel + np.arange(-(-step // pixel) + 1)
            ends = np.clip([sources * pixel, (sources + 1) * pixel], starts, starts + step)
            return sources.clip(0, old - 1), (ends[1] - ends[0]) / step
        (radius, weight), width = FILTERS[self.method], max(step * self.antialias, pixel)
        reach = int(radius * width)
        sources = (centres - reach) // pixel + 1 + np.arange(-(-2 * reach // pixel))
        distances = abs(sources * pixel - centres) / width
        weights = weight(distances) * ((distances < radius) & (sources >= 0) & (sources < old))
        return sources, weights / weights.sum(1, keepdims=True)


def transposed(taps: Taps, old: int) -> Taps:
    """Turn the table round, so that the gradient is a gather too."""
    sources, weights = taps
    new, tap = np.nonzero(weights)
    order = sources[new, tap].argsort(kind="stable")
    new, tap = new[order], tap[order]
    row = sources[new, tap]
    column = np.arange(len(row)) - row.searchsorted(row)
    shape = old, column.max() + 1
    readers, shares = np.zeros(shape, int), np.zeros(shape)
    readers[row, column], shares[row, column] = new, weights[new, tap]
    return readers, shares
