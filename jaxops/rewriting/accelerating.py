"""`accelerate` itself: it traces a function once, and from then on runs the plan for its jaxpr."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

import jax
import jax.numpy as jnp

from jaxops.rewriting import nnx
from jaxops.rewriting.arguments import Parted, is_traceable
from jaxops.rewriting.explaining import Explanation, explained
from jaxops.rewriting.walk import Plan, Walk

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Accelerated(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation: ...


def accelerate(f: Callable[P, R], *, check_indices: bool = False) -> Accelerated[P, R]:
    """Return `f` with jaxops' ops in the place of the layers that they run faster on a CPU.

    Put it inside `jax.grad`. Values and derivatives stay those of `f`, to rounding, and on a GPU
    or TPU so does the computation. `f` is traced as by `jax.jit`, with every argument that is not
    an array held fixed. With `check_indices`, a plain `x[i]` out of range is a bad value, as it is
    for `gather`.

    The result's `explain` takes the same arguments, and says what is rewritten and what is left.

    >>> def loss(x):
    ...     return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (2, 2), (2, 2), "VALID").sum()
    >>> x = jnp.ones((64, 64))
    >>> jax.jit(jax.grad(jo.accelerate(loss)))(x).sum()
    Array(1024., dtype=float32)
    >>> jo.accelerate(loss).explain(x)
    Line  Times  Was                                 On a CPU
    ...   1      reduce_window_max: float32[64, 64]  max_pool
    """
    if not callable(f):
        raise TypeError(f"accelerate: takes a function, got {type(f).__name__}")
    plain = _Planner(f, check_indices)
    # For NNX, `f` is an argument too: it may be a module, which a call changes.
    lifted = _Planner(nnx.on_pure(lambda f, args, kwargs: f(*args, **kwargs)), check_indices)

    @functools.wraps(f, updated=())
    def accelerated(*args: Any, **kwargs: Any) -> Any:
        if nnx.objects_in((f, args, kwargs)):
            return nnx.with_pure(lifted.call, f, args, kwargs, updates=True)
        return plain.call(*args, **kwargs)

    def explain(*args: Any, **kwargs: Any) -> Explanation:
        """Say what is rewritten for such arguments, and why the other layers are left."""
        if nnx.objects_in((f, args, kwargs)):
            return nnx.with_pure(lifted.explain, f, args, kwargs, updates=False)
        return plain.explain(*args, **kwargs)

    accelerated.explain = explain  # type: ignore[attr-defined]
    return cast(Accelerated[P, R], accelerated)


@jax.tree_util.register_static
@dataclasses.dataclass(eq=False)
class _Memo:
    """A result of the traced function, so that the plan lives as long as JAX keeps the trace."""

    plan: Plan | None = None


class _Planner:
    def __init__(self, f: Callable[..., Any], check_indices: bool) -> None:
        @functools.wraps(f, updated=())
        def on_arrays(*args: Parted, **kwargs: Parted) -> tuple[Parted, _Memo]:
            out = f(*map(Parted.whole, args), **{k: v.whole() for k, v in kwargs.items()})
            return Parted.of(out, lambda leaf: isinstance(leaf, jax.Array)), _Memo()

        self._trace = jax.make_jaxpr(on_arrays, return_shape=True)
        self._check_indices = check_indices

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        plan, arrays, out = self._planned(args, kwargs)
        # A constant or an argument may come straight back, and not yet be one of JAX's arrays.
        results = [y if isinstance(y, jax.Array) else jnp.asarray(y) for y in plan.run(*arrays)]
        return Parted(out.rest, results).whole()

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        return explained(self._planned(args, kwargs)[0])

    def _planned(self, args: Any, kwargs: Any) -> tuple[Plan, list[Any], Parted]:
        args = [Parted.of(value, is_traceable) for value in args]
        kwargs = {name: Parted.of(value, is_traceable) for name, value in kwargs.items()}
        jaxpr, (out, memo) = self._trace(*args, **kwargs)
        memo.plan = memo.plan or Walk(self._check_indices).plan(jaxpr)
        return memo.plan, jax.tree.leaves((args, kwargs)), out
