"""A branch or a loop's step, traced once and then run as often as JAX asks."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core.compat import dce_jaxpr, eval_context, eval_jaxpr, jaxpr_and_consts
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

        traced, self._types = jax.make_jaxpr(with_its_failure, return_shape=True)(*arguments)
        self._jaxpr, self._consts = jaxpr_and_consts(traced)
        self.types = self._types[0]

    def __call__(self, *arguments: Any) -> tuple[Any, Any]:
        results = eval_jaxpr(self._jaxpr, self._consts, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self._types), results)

    def counted(self, carried: Sequence[Any]) -> tuple[int, dict[int, Any]] | None:
        """Say how often a step will run, if that hangs only on counters that are known now.

        The step maps `(number, carried)` to `(carried, ..., goes_on)`. Just the part of it that
        decides `goes_on` is run here. The last values of the leaves that it reads come back too.
        """
        jaxpr, leaves = self._jaxpr, jax.tree.leaves(carried)
        jaxpr = jaxpr.replace(  # an effect, such as a check's, has no part in the counting
            constvars=[],
            invars=[*jaxpr.constvars, *jaxpr.invars],
            eqns=[each.replace(effects=frozenset()) for each in jaxpr.eqns],
        )
        number, goes_on, places = len(self._consts), len(jaxpr.outvars) - 2, list[int]()
        while True:
            wanted = [k in (*places, goes_on) for k in range(len(jaxpr.outvars))]
            part, is_read = dce_jaxpr(jaxpr, wanted)
            if places == (places := np.flatnonzero(is_read[number + 1 :]).tolist()):
                break
        constants = [*itertools.compress(self._consts, is_read)]
        first = [leaves[k] for k in places]
        is_data = [
            x.size > 1 and x.dtype.kind not in "biu" for x in jax.tree.leaves([constants, first])
        ]
        if is_read[number] or any(is_data) or holds_tracer([constants, first]):
            return None

        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            *own, goes_on = eval_jaxpr(part, (), *constants, *state[1])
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
