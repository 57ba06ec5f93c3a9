"""The jitted functions behind an op."""

import enum
import functools
from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core import choices
from jaxops.core.checks import Requirement, is_valid
from jaxops.core.definition import Definition, Hook
from jaxops.core.dispatcher import Preferences
from jaxops.core.errors import describe
from jaxops.core.gradients import apply_with_rule
from jaxops.core.implementation import PLAIN, Thresholds
from jaxops.core.traced_checks import Check, handled_by
from jaxops.core.types import Arguments


class Guard(enum.IntEnum):
    """What the compiled code does about the op's requirement."""

    NOTHING = enum.auto()  # there is none, or it was verified on the host
    FLAG = enum.auto()  # return the verdict beside the result
    POISON = enum.auto()


class Program:
    """An op with its attributes settled. It holds the jitted functions, so they compile once."""

    def __init__(self, definition: Definition, operands: tuple[str, ...], attributes: Arguments):
        self.definition, self.operands, self.attributes = definition, operands, attributes
        self.call = functools.cache(self._call)
        self.call_into = functools.cache(self._call_into)
        self.check = Check(definition.name, self.requirement, definition.wide)

    def requirement(self, operands: Arguments) -> Requirement:
        return cast(Hook, self.definition.requires)(self.attributes | operands)

    def _call(self, guard: Guard) -> Callable[..., Any]:
        """Return the op as a function of its operands."""

        def run(*operands: Any) -> Any:
            return self._stage(guard, dict(zip(self.operands, operands, strict=True)))

        return self._jit(run)

    def _call_into(
        self, guard: Guard, name: str, shared: tuple[str, ...], donate: bool
    ) -> Callable[..., Any]:
        """Return the op as a function of a buffer, which is the operands `shared`, and the rest."""

        def run(buffer: Array, others: Arguments) -> Array:
            out = self._stage(guard, others | dict.fromkeys(shared, buffer), bool(shared))
            if not isinstance(out, Array):
                raise TypeError(f"the result is several arrays, which cannot go into {name}")
            buffer = jnp.asarray(buffer)
            if (out.shape, out.dtype) != (buffer.shape, buffer.dtype):
                raise ValueError(
                    f"the result is {describe(out)}, which cannot go into {name},"
                    f" {describe(buffer)}"
                )
            return out

        return self._jit(run, donate_argnums=0 if donate else (), keep_unused=True)

    def _jit(self, run: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        run.__name__ = run.__qualname__ = self.definition.name
        # A bare custom_vjp is traced on every call, at 25 times the cost of dispatching a jit.
        return jax.jit(run, inline=True, **options)

    def _stage(self, guard: Guard, operands: Arguments, overwrite: bool = False) -> Any:
        definition = self.definition

        def forward(arguments: Arguments) -> Any:
            if overwrite and definition.overwrite:
                return definition.overwrite(arguments)
            return definition.forward(**arguments)

        with definition.flags():
            operands = jax.tree.map(jnp.asarray, operands)  # under disable_jit nothing else would
        if choices.is_recording() and definition.beats_jax:
            self._record_the_rule(operands, *definition.beats_jax)
        with handled_by(None):  # this trace is kept, and serves other callers too
            marks = guard is Guard.POISON
            out = apply_with_rule(definition, forward, operands, self.attributes, marks)
        if guard is not Guard.FLAG:
            return out
        with definition.flags():
            return out, is_valid(self.requirement(operands)).all()

    def _record_the_rule(
        self, operands: Arguments, beats_jax: Hook, sizes: Thresholds, platforms: tuple[str, ...]
    ) -> None:
        is_plain = (self.definition.preferences or Preferences()).name == PLAIN
        if choices.platform() in platforms and not is_plain:
            gains = beats_jax(self.attributes | operands | vars(sizes))
            choices.record(None, [self.definition.name], gains)
