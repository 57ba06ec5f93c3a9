"""Telling from its values that a table was worked out, and not learned."""

import itertools
from collections.abc import Mapping

import numpy as np

_CLOSE = 0.02  # bfloat16 keeps little more


def is_table(x: np.ndarray) -> bool:
    return x.size > 0 and sum(n > 1 for n in x.shape) > 1


def is_uniform(x: np.ndarray) -> bool:
    return not x.size or bool(np.all(x == x.flat[0]))


def hides(x: np.ndarray) -> bool:
    """Say whether adding it takes some scores out of a softmax."""
    hidden = x <= -100
    if is_table(x) and np.any(x <= -1e4):
        return True
    return bool(hidden.any() and np.all(hidden | (x == 0)))


def is_zeros_and_ones(x: np.ndarray) -> bool:
    return bool(np.all((x == 0) | (x == 1))) and not is_uniform(x)


def is_grid(x: np.ndarray) -> bool:
    """Coordinates and distances are whole numbers, or those halved a few times."""
    if not is_table(x) or x.size < 16 or is_uniform(x):
        return False
    steps = _last_rows(x) * 256
    return bool(np.all(steps == np.round(steps))) and not is_uniform(steps)


def is_geometric(x: np.ndarray) -> bool:
    """Frequencies, and the slopes of a bias for distance, fall by a fixed ratio."""
    if is_table(x) or x.size < 4 or x.dtype.kind == "c" or not np.all((x > 0) & (x <= 1)):
        return False
    steps = np.diff(np.log(x.ravel().astype(np.float64)))
    return bool(steps[0] < -_CLOSE and np.allclose(steps, steps[0], 1e-3))


def is_sinusoidal(x: np.ndarray) -> bool:
    """Say whether each row has sines beside their cosines, or each column is a wave."""
    if not is_table(x):
        return False
    rows = _last_rows(x)
    if not 0.5 < abs(rows).max() <= 1 or np.all(rows == rows[0]):
        return False
    if np.allclose(np.mean(rows**2, 1), 0.5, atol=_CLOSE / 8):
        return True
    # Along a wave, the sum of a value's neighbours is a fixed multiple of it.
    middle, around = rows[1:-1], rows[:-2] + rows[2:]
    multiple = np.sum(middle * around, 0) / np.maximum(np.sum(middle**2, 0), 1e-30)
    turns = np.any(multiple < 2 - _CLOSE)  # a straight line has 2
    return len(rows) > 3 and bool(turns) and np.allclose(around, multiple * middle, atol=_CLOSE / 2)


def sines_and_cosines(arrays: Mapping[str, np.ndarray]) -> set[str]:
    """Return the pairs of tables whose squares have the same sum everywhere."""
    squares: dict[tuple[int, ...], dict[str, np.ndarray]] = {}
    for name, x in arrays.items():
        if is_table(x) and np.ptp(square := _last_rows(x) ** 2) > 0.25:
            squares.setdefault(x.shape, {})[name] = square
    pairs = (
        pair for alike in squares.values() for pair in itertools.combinations(alike.items(), 2)
    )
    return {name for (a, x), (b, y) in pairs if np.ptp(x + y) < _CLOSE for name in (a, b)}


def _last_rows(x: np.ndarray) -> np.ndarray:
    """A few suffice, and the first ones may be zeros that stand for padding."""
    x = x.squeeze()
    count = min(x.size // x.shape[-1], 16)
    rows = x.flat[x.size - count * x.shape[-1] :].real.reshape(count, -1).astype(np.float64)
    rows = np.nan_to_num(rows).clip(-1e30, 1e30)
    return rows[min(2, max(count - 4, 0)) :]
