"""Where an equation came from: the user's line, and the transforms that it has been through."""

import dis
import functools
import itertools
import os
import site
import sysconfig
from collections.abc import Iterator
from typing import Any

from jaxops.core.compat import JAX_FOLDER
from jaxops.rewriting.compat import Equation

_JAXOPS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


def line_of(equation: Equation) -> str | None:
    """Give the innermost line that is in no installed package, as in `model.py:7`."""
    own = (frame for frame in _frames(equation) if not is_installed(frame.file_name))
    return next(map(_spelled, own), None)


def line_in_a_library(equation: Equation) -> str:
    """Give the innermost line that is not JAX's."""
    others = itertools.filterfalse(_is_in_jax, _frames(equation))
    return next(map(_spelled, others), "an unknown line")


def called_through(equation: Equation) -> list[str]:
    """Name JAX's functions between the caller's line and the equation, outermost first."""
    frames = [*itertools.takewhile(_is_in_jax, _frames(equation))]
    return [frame.function_name.rpartition(".")[2] for frame in reversed(frames)]


def came_through(transform: str, equation: Equation) -> bool:
    """Say whether `"vmap"`, or the `"transpose"` of a gradient, has made the equation."""
    scopes = equation.source_info.name_stack.stack
    return any((type(scope).__name__, scope.name) == ("Transform", transform) for scope in scopes)


def is_called_bare(equation: Equation) -> bool:
    """Say whether the caller's line passed no argument to the function of JAX that it called."""
    for code, offset in zip(*equation.source_info.traceback.raw_frames(), strict=True):
        if not code.co_filename.startswith(JAX_FOLDER):
            *_, call = (each for each in dis.get_instructions(code) if each.offset <= offset)
            return call.opname in ("CALL", "PRECALL") and call.arg == 0
    return False


def is_installed(file: str) -> bool:
    return file.startswith(_installed())


def _frames(equation: Equation) -> Iterator[Any]:
    """Stop where the tracing began: further out is whoever first called a cached function."""
    frames = getattr(equation.source_info.traceback, "frames", ())
    return itertools.takewhile(lambda frame: "trace_to_jaxpr" not in frame.function_name, frames)


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return JAX_FOLDER, _JAXOPS, *(os.path.join(folder, "") for folder in folders)


def _is_in_jax(frame: Any) -> bool:
    return frame.file_name.startswith(JAX_FOLDER)


def _spelled(frame: Any) -> str:
    return f"{frame.file_name}:{frame.line_num}"
