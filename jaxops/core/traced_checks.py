"""What becomes of a bad value that is traced: an error from the compiled code, or only its marker.

NaN spreads, so it is enough for floats. Indexing or a comparison erases the marker of an integer.
"""

import contextlib
import contextvars
import dataclasses
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement, is_valid
from jaxops.core.compat import is_tracing
from jaxops.core.errors import calling_line
from jaxops.core.flags import inside_an_op
from jaxops.core.runtime_errors import raise_unless

# `None`, `_UNCHECKED`, or the mailbox of a `checked` block. `jax.jit` traces again for each.
_mode = jax.make_user_context(None)
_UNCHECKED = "unchecked"

# Callbacks run on XLA's threads, so compiled code has to carry the address of the block that it
# reports to. Each open block rents the lowest free mailbox: blocks that overlap in time never
# share one, and blocks that follow each other reuse the same compiled code.
_faults: dict[int, str | None] = {}
_renting = threading.Lock()


@contextlib.contextmanager
def unchecked() -> Iterator[None]:
    """Compile no error for bad traced values in ops that return integers.

    Use it as a context or a decorator, inside `jit` or around it. The program then holds no host
    callback, so JAX's persistent cache can keep it and a GPU never waits for a check. A bad value
    fills the result with the dtype's lowest value, or its highest if it is unsigned. A boolean
    result shows nothing.

    Examples:
        >>> with jo.unchecked():
        ...     jax.jit(jo.invert_permutation)(jnp.array([1, 1]))
        Array([-2147483648, -2147483648], dtype=int32)
    """
    with _mode(_UNCHECKED):
        yield


@contextlib.contextmanager
def checked() -> Iterator[None]:
    """Raise an error for every bad traced value, where a float result would only be NaN.

    Use it as a context or a decorator, around jitted calls, to find where a NaN came from.
    Functions compile once more inside it, with a host callback for each check.

    Raises:
        ValueError: When the block ends, for the first bad value. It names the line that called the
            op.
        RuntimeError: If it is used inside `jit`.

    Examples:
        >>> with jo.checked():
        ...     _ = jax.jit(jo.gather)(jnp.ones(3), jnp.array([2, 3]))
        Traceback (most recent call last):
        ValueError: gather: indices[1] is 3, but must be from 0 to 2 (called at ...)
    """
    if is_tracing():
        raise RuntimeError("checked() cannot raise from compiled code; put it around the jit call")
    with _renting:
        mailbox = next(number for number in itertools.count() if number not in _faults)
        _faults[mailbox] = None
    try:
        with _mode(mailbox):
            yield
    finally:
        try:
            jax.effects_barrier()
        finally:
            with _renting:
                fault = _faults.pop(mailbox)
    if fault:
        raise ValueError(fault)


def is_default() -> bool:
    return _mode.value is None


def is_checked() -> bool:
    return isinstance(_mode.value, int)


def is_unchecked() -> bool:
    return _mode.value == _UNCHECKED


@dataclasses.dataclass(frozen=True)
class Check:
    """A requirement, as a function of a pytree of operands. Equal checks are traced only once."""

    name: str
    requirement: Callable[[Any], Requirement]
    wide: bool = False

    def holds(self, operands: Any) -> Array:
        return _holds(self, operands)

    def raise_unless_met(self, operands: Any, line: str | None = None) -> Array:
        """Return a flag that is true. Whatever `depends_on` it cannot come from bad values."""
        return _raise_unless_met(self, line or calling_line(), operands)

    def enforce(self, operands: Any, out: Any, line: str | None = None) -> Any:
        """Return `out`, which is marked already, with the error that its dtypes call for."""
        if is_unchecked():
            return out
        if is_checked():
            _report(self, line or calling_line(), operands)
        elif handler := _handler.get():
            return handler(self, operands, out)
        elif any(map(is_discrete, jax.tree.leaves(out))):
            return depends_on(self.raise_unless_met(operands, line), out)
        return out

    @contextlib.contextmanager
    def _on(self, operands: Any) -> Iterator[Requirement]:
        with inside_an_op(), jax.enable_x64(self.wide or jax.enable_x64.value):
            yield self.requirement(jax.tree.map(jnp.asarray, operands))


# Takes a check, its operands and the op's result, and returns that result.
Handler: TypeAlias = Callable[[Check, Any, Any], Any]
_handler = contextvars.ContextVar[Handler | None]("handler", default=None)


@contextlib.contextmanager
def handled_by(handler: Handler | None) -> Iterator[None]:
    """Hand over the checks that ops make by default, to a caller that knows where results go."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def is_discrete(y: Any) -> bool:
    return jnp.issubdtype(y.dtype, jnp.integer) or y.dtype == np.bool_


def depends_on(flag: Array, out: Any) -> Any:
    """Make the integers and booleans in `out` wait for a flag that is true."""
    return jax.tree.map(
        lambda y: jnp.where(flag, y, jnp.zeros_like(y)) if is_discrete(y) else y, out
    )


@jax.jit(static_argnums=0, inline=True)
def _holds(check: Check, operands: Any) -> Array:
    with check._on(operands) as requirement:
        return is_valid(requirement).all()


@jax.jit(static_argnums=(0, 1), inline=True)
def _raise_unless_met(check: Check, line: str, operands: Any) -> Array:
    with check._on(operands) as requirement:
        describe = functools.partial(_message, check.name, line, requirement.fault)
        return raise_unless(is_valid(requirement).all(), requirement.values, describe)


@jax.jit(static_argnums=(0, 1), inline=True)
def _report(check: Check, line: str, operands: Any) -> None:
    with check._on(operands) as requirement:
        report(check.name, requirement, line)


def _message(name: str, line: str, fault: Callable[..., Any], *values: np.ndarray) -> str:
    return f"{name}: {fault(*values) or 'a value is bad'} (called at {line})"


def report(name: str, requirement: Requirement, line: str | None = None) -> None:
    """Inside `checked`, send the traced values to the host, where a fault can be described."""
    if is_checked():
        line = line or calling_line()
        deliver = functools.partial(_deliver, _mode.value, name, line, requirement.fault)
        values = jax.lax.stop_gradient(requirement.values)
        jax.debug.callback(deliver, *_worst_example(is_valid(requirement).all(), *values))


def _deliver(
    mailbox: int, name: str, line: Any, describe: Callable[..., Any], ok: Array, *values: Array
) -> None:
    if not ok and (fault := describe(*map(np.asarray, values))):
        with _renting:
            if mailbox in _faults and _faults[mailbox] is None:
                _faults[mailbox] = f"{name}: {fault} (called at {line})"


@jax.custom_batching.custom_vmap
def _worst_example(ok: Array, *values: Array) -> tuple[Array, ...]:
    """Under `vmap`, pick one failing example: JAX would unroll a callback for each of them."""
    return ok, *values


@_worst_example.def_vmap
def _pick_worst_example(
    size: int, batched: Sequence[bool], ok: Array, *values: Array
) -> tuple[tuple[Array, ...], tuple[bool, ...]]:
    def pick(x: Array) -> Array:
        worst = jnp.arange(size) == (jnp.argmin(ok) if batched[0] and size else 0)
        # A masked sum, since indexing is ambiguous where the batch is sharded explicitly.
        return x.sum(0, x.dtype, where=jnp.expand_dims(worst, range(1, x.ndim)))

    picked = [pick(x) if mapped else x for x, mapped in zip(values, batched[1:], strict=True)]
    return _worst_example(ok.all(), *picked), (False,) * len(batched)
