"""A branch or a loop's step, traced once and then run as often as JAX asks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core.compat import eval_context, eval_jaxpr
from jaxops.core.jaxpr_cache import jit_by_jaxpr
from jaxops.core.values import holds_tracer
from jaxops.graph.evaluation import Run
from jaxops.graph.failures import Failures
from jaxops.graph.lists import TensorList
from jaxops.graph.x64 import for_jax

MOST_STEPS = 2**24


class Staged:
    """A function of arrays. It returns the original's results, and which check failed, or 0."""

    def __init__(self, run: Run, function: Callable[..., Any], *arguments: Any) -> None:
        def with_its_failure(*arguments: Any) -> tuple[Any, Any]:
            with run.changed(failures=Failures(run.failures.messages), is_staged=True):
                return traceable(function(*arguments)), run.failures.number

        self._traced, self._types = jax.make_jaxpr(with_its_failure, return_shape=True)(*arguments)
        self.types = self._types[0]

    def __call__(self, *arguments: Any) -> tuple[Any, Any]:
        results = eval_jaxpr(self._traced.jaxpr, self._traced.consts, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self._types), results)

    def counted(self, carried: Sequence[Any]) -> tuple[int, dict[int, Any]] | None:
        """Say how often a step will run, if that hangs only on counters that are known now.

        The step maps `(number, carried)` to `(carried, ..., goes_on)`. Just the part of it that
        decides `goes_on` is run here. The last values of the leaves that it reads come back too.
        """
        jaxpr, leaves = self._traced.jaxpr, jax.tree.leaves(carried)
        number, *variables = jaxpr.invars
        places: list[int] = []
        while True:
            wanted = [*(jaxpr.outvars[k] for k in places), jaxpr.outvars[-2]]
            equations, live = _needed_for(wanted, jaxpr.eqns)
            if places == (places := [k for k, v in enumerate(variables) if v in live]):
                break
        pairs = zip(jaxpr.constvars, self._traced.consts, strict=True)
        constants = [x if v in live else None for v, x in pairs]
        first = [leaves[k] for k in places]
        is_data = [
            x.size > 1 and x.dtype.kind not in "biu" for x in jax.tree.leaves([constants, first])
        ]
        if number in live or any(is_data) or holds_tracer([constants, first]):
            return None
        part = jaxpr.replace(eqns=equations, outvars=wanted)

        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            given = dict(zip(places, state[1], strict=True))
            *own, goes_on = eval_jaxpr(part, constants, None, *map(given.get, range(len(leaves))))
            return state[0] + 1, own, jnp.asarray(goes_on)

        def count_steps(first: list[Any]) -> tuple[Any, ...]:
            start = np.int32(0), first, np.True_
            return lax.while_loop(lambda s: s[2] & (s[0] <= MOST_STEPS), advance, start)

        with eval_context():
            count, last, _ = jit_by_jaxpr(count_steps, first)
        if int(count) > MOST_STEPS:
            raise ValueError(f"the loop runs past the limit of {MOST_STEPS} steps")
        return int(count), dict(zip(places, last, strict=True))


def scan(step: Callable[..., Any], state: Any, xs: Any = None, **options: Any) -> Any:
    """`lax.scan`, which outside `jit` would compile each new closure, and keep every program."""
    return jit_by_jaxpr(functools.partial(lax.scan, step, **options), state, xs)


def traceable(values: Any) -> Any:
    """Return values as JAX's control flow takes them: in its widths, and with lists packed."""

    def is_list(x: Any) -> bool:
        return isinstance(x, TensorList)

    values = jax.tree.map(lambda x: for_jax("a value in it", x), values)
    return jax.tree.map(lambda x: x.packed() if is_list(x) else x, values, is_leaf=is_list)


def types_of(values: Any) -> Any:
    leaves, structure = jax.tree.flatten(values)
    return structure, [(x.shape, x.dtype) for x in leaves]


def _needed_for(wanted: Sequence[Any], equations: Sequence[Any]) -> tuple[list[Any], set[Any]]:
    def variables(atoms: Sequence[Any]) -> set[Any]:
        return {atom for atom in atoms if not hasattr(atom, "val")}

    live, kept = variables(wanted), []
    for equation in reversed(equations):
        if not live.isdisjoint(equation.outvars):
            kept.append(equation)
            live |= variables(equation.invars)
    return kept[::-1], live
