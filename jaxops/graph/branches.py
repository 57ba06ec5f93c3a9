"""Conditionals. Only the branch that is taken runs, so the others touch no gradient."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core.errors import NotStaticError
from jaxops.graph import lists
from jaxops.graph.evaluation import Body, known
from jaxops.graph.traced_body import Staged, types_of


def truth(condition: Any) -> Any:
    """Return one number as a boolean, which is NumPy's if it is known."""
    if condition.size != 1:
        raise ValueError(f"a condition must be one value, got the shape {list(condition.shape)}")
    if (value := known(condition)) is None:
        return condition.reshape(()) != 0
    return np.asarray(value).reshape(()) != 0


def either(condition: Any, *arguments: Any, then_branch: Body, else_branch: Body) -> list[Any]:
    """The results of one of two branches."""
    return one_of(truth(condition).astype(np.int32), [else_branch, then_branch], arguments)


def one_of(index: Any, branches: Sequence[Body], arguments: Sequence[Any]) -> list[Any]:
    """Run the branch at `index`, or the last if there is none there."""
    last, run = len(branches) - 1, branches[0].run
    if (value := known(index)) is not None:
        return branches[int(value) if 0 <= int(value) <= last else last](*arguments)
    staged = [Staged(run, functools.partial(branch, *arguments)) for branch in branches]

    def alike(branch: Staged) -> Callable[[], tuple[list[Any], Any]]:
        def function() -> tuple[list[Any], Any]:
            results, failure = branch()
            return functools.reduce(
                lists.settled, (each.types for each in staged), results
            ), failure

        return function

    if len({len(branch.types) for branch in staged}) > 1:
        raise ValueError("its branches differ in their number of results")
    functions = [*map(alike, staged)]
    first, *others = (types_of(jax.eval_shape(function)) for function in functions)
    if any(other != first for other in others):
        raise NotStaticError("its branches give different shapes or dtypes")
    results, failure = lax.switch(jnp.where(index < 0, last, index), functions)
    run.failures.add(failure)
    return results
