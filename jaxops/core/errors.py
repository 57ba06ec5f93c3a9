"""Exceptions, and the wording that error messages share."""

import dataclasses
import traceback
import types
from typing import Any

import jax
import numpy as np

# The packages whose frames lie between an op and the code that called it.
_IN_BETWEEN = {"jaxops", "jax", "jaxlib", "contextlib"}


class NoOpNameFoundError(LookupError):
    """No op has the name that was asked for, or an op has no name in a framework.

    Examples:
        >>> try:
        ...     jo.get_op("nothing")
        ... except jo.NoOpNameFoundError as error:
        ...     print(error)
        no op has the nd4j name 'nothing'...
    """


class NotStaticError(TypeError):
    """A value that decides a shape or a formulation is traced."""


def blame(name: str, error: Exception) -> None:
    """Put `name` in front of the message of `error`, and end it near the user's line."""
    if not str(error).startswith(f"{name}: "):
        error.args = (f"{name}: {error}",)
    shorten_traceback(error)


@dataclasses.dataclass
class blaming:
    """Blame `name` for the bad input that is found inside the block.

    A generator would put its own frames back into the traceback.
    """

    name: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        if isinstance(error, TypeError | ValueError):
            blame(self.name, error)


def calling_line() -> str:
    """Give the innermost line on the stack that is neither JAX's nor ours, as in `model.py:7`."""
    for frame, number in traceback.walk_stack(None):
        if not _is_in_between(frame):
            return f"{frame.f_code.co_filename}:{number}"
    return "an unknown line"


def shorten_traceback(error: BaseException) -> None:
    """Keep only the user's frames, as JAX does, unless `jax_traceback_filtering` is off."""
    if jax.config.values["jax_traceback_filtering"] == "off":
        return
    entries, kept = [error.__traceback__], None
    while entries[-1]:
        entries.append(entries[-1].tb_next)
    for each in filter(None, reversed(entries)):
        if not _is_in_between(each.tb_frame):
            kept = types.TracebackType(kept, each.tb_frame, each.tb_lasti, each.tb_lineno)
    error.__traceback__ = kept
    if error.__cause__:
        shorten_traceback(error.__cause__)


def _is_in_between(frame: types.FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _IN_BETWEEN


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
