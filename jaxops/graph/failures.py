"""Carrying the checks of traced values to a graph's outputs.

A float output is NaN after a failure. An integer or boolean one raises, even where the bad value
met only floats: `ArgMax` would turn their NaN into class 0.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.checks import Requirement
from jaxops.core.compat import Tracer, current_trace
from jaxops.core.traced_checks import (
    Check,
    Handler,
    depends_on,
    is_default,
    is_discrete,
    unchecked,
)
from jaxops.ops.math.identities import ensure


@dataclasses.dataclass
class Failures:
    """What may have gone wrong so far, in a graph or in one branch or step of it.

    Attributes:
        messages: For the whole call.
        numbers: Each is 0, or counts from 1 to the message of a check that failed.
        postponed: The checks of ops on floats, which only an integer output needs.
    """

    messages: list[str] = dataclasses.field(default_factory=list)
    numbers: list[Any] = dataclasses.field(default_factory=list)
    postponed: list[tuple[Check, Any]] = dataclasses.field(default_factory=list)

    @property
    def number(self) -> Any:
        return functools.reduce(jnp.maximum, self.numbers or [np.int32(0)])

    def add_unless(self, ok: Any, message: str) -> None:
        self.messages.append(message)
        self.add(jnp.where(ok, np.int32(0), np.int32(len(self.messages))))

    def add(self, number: Any) -> None:
        if isinstance(number, Tracer):
            self.numbers.append(number)
        elif number:
            raise ValueError(self.messages[int(number) - 1])

    def handler(self, node: str, is_staged: bool) -> Handler:
        """Take over the checks that one node's ops make."""
        trace = current_trace()

        def handle(check: Check, operands: Any, out: Any) -> Any:
            is_wide = check.wide or jax.enable_x64.value
            check = dataclasses.replace(check, name=f"{node}: {check.name}", wide=is_wide)
            is_own = current_trace() is trace  # or the operands cannot leave a translation's loop
            if is_own and is_staged:  # under vmap it also runs for examples that skip it
                message = f"{check.name}: a value is bad; call inside jo.checked() to see which"
                self.add_unless(check.holds(operands), message)
            elif any(map(is_discrete, jax.tree.leaves(out))):
                return depends_on(check.raise_unless_met(operands), out)
            elif is_own:
                self.postponed.append((check, operands))
            return out

        return handle

    def applied_to(self, outputs: Any) -> Any:
        if self.numbers:
            number = self.number
            with unchecked():
                outputs = jax.tree.map(functools.partial(ensure, number == 0), outputs)
            outputs = _none_failed(tuple(self.messages)).enforce(number, outputs)
        if is_default() and any(map(is_discrete, jax.tree.leaves(outputs))):
            for check, operands in self.postponed:
                outputs = depends_on(check.raise_unless_met(operands), outputs)
        return outputs


@functools.lru_cache(maxsize=64)
def _none_failed(messages: tuple[str, ...]) -> Check:
    def requirement(number: Any) -> Requirement:
        return Requirement((number,), lambda n: n == 0, lambda n: messages[n - 1] if n else None)

    return Check("a check failed", requirement)
