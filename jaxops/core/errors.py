"""Exceptions, and the wording that error messages share."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np


class NoOpNameFoundError(LookupError):
    """An op has no name in a framework, or no op has the name asked for."""


class NotStaticError(TypeError):
    """A value that decides a shape or a formulation is traced."""


def blame(name: str, error: Exception) -> None:
    """Put `name` in front of the message of `error`, keeping its type and traceback."""
    error.args = (f"{name}: {error}",)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Blame `name` for the bad input that is found inside the block."""
    try:
        yield
    except (TypeError, ValueError) as error:
        blame(name, error)
        raise


def describe(x: Any) -> str:
    """Give an array's type, as in `float32[2, 3]`."""
    return f"{x.dtype}{list(x.shape)}"


def first_element(name: str, values: np.ndarray, where: np.ndarray) -> str | None:
    """Describe the first of `values` that `where` marks, as in `p[1, 2] is 7`."""
    if not where.any():
        return None
    position = np.unravel_index(np.argmax(where), where.shape)
    subscript = f"[{', '.join(map(str, position))}]" if position else ""
    return f"{name}{subscript} is {values[position]!s}"
