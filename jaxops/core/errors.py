"""Exceptions, and the wording that error messages share."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np

# The packages whose frames lie between an op and the code that called it.
_IN_BETWEEN = {"jaxops", "jax", "jaxlib", "contextlib"}


class NoOpNameFoundError(LookupError):
    """An op has no name in a framework, or no op has the name asked for."""


class NotStaticError(TypeError):
    """A value that decides a shape or a formulation is traced."""


def blame(name: str, error: Exception) -> None:
    """Put `name` in front of the message of `error`, keeping its type and traceback."""
    if not str(error).startswith(f"{name}: "):
        error.args = (f"{name}: {error}",)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Blame `name` for the bad input that is found inside the block."""
    try:
        yield
    except (TypeError, ValueError) as error:
        blame(name, error)
        raise


def calling_line() -> str:
    """Give the innermost line on the stack that is neither JAX's nor ours, as in `model.py:7`."""
    for frame, number in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _IN_BETWEEN:
            return f"{frame.f_code.co_filename}:{number}"
    return "an unknown line"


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
