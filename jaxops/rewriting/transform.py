"""`accelerate` itself: each call is traced, and its rewritten jaxpr runs in its place."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, overload

import jax
import numpy as np

from jaxops.core.compat import is_eager
from jaxops.core.errors import blaming, shorten_traceback
from jaxops.core.primitive import replaced
from jaxops.core.traced_checks import checked, is_default
from jaxops.core.types import Arguments
from jaxops.core.values import without_wrapping
from jaxops.rewriting import keras, modules, nnx
from jaxops.rewriting.compat import jit_like
from jaxops.rewriting.explanation import Explanation, explained
from jaxops.rewriting.tracing import TracedCall
from jaxops.rewriting.walk import Walk

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Accelerated(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation: ...


@overload
def accelerate(f: Callable[P, R], *, check_indices: bool = False) -> Accelerated[P, R]: ...


@overload
def accelerate(*, check_indices: bool = False) -> Callable[[Callable[P, R]], Accelerated[P, R]]: ...


def accelerate(f: Any = None, *, check_indices: bool = False) -> Any:
    """Return `f`, with its slow layers replaced by jaxops' ops.

    It gains most inside `jax.grad`, and on a CPU. On a GPU it rewrites only recurrent layers, max
    pools and a large loss, and on a TPU nothing. Each call runs the Python of `f` again, so it sees
    the current weights and settings; put `jax.jit` around it to trace only once.

    Args:
        f: Any JAX function, or a module of Equinox, NNX or Keras. Without it, you get a decorator.
        check_indices: Whether a plain `x[i]` in `f` refuses an index that is out of range, as
            `gather` does. JAX would clamp it.

    Returns:
        A function with the same arguments and results, or a module with the same weights. Its
        `explain` method takes those arguments too, and returns an `Explanation` of what is
        rewritten.

    Gradient:
        Derivatives are those of `f`, to rounding. At ties and NaN they follow the ops' own rules.

    Raises:
        TypeError: If `f` cannot be called, or branches in Python on an array that it computes.

    Examples:
        >>> def loss(x):
        ...     return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (2, 2), (2, 2), "VALID").sum()
        >>> x = jnp.ones((64, 64))
        >>> jax.jit(jax.grad(jo.accelerate(loss)))(x).sum()
        Array(1024., dtype=float32)
        >>> jo.accelerate(loss).explain(x)
        Cost  Line  Times  Was                                 On a CPU
        80%   ...   1      reduce_window_max: float32[64, 64]  max_pool
        The other 20% is in small steps, which are left.
    """
    if f is None:
        return functools.partial(accelerate, check_indices=check_indices)
    if not callable(f):
        raise TypeError(f"accelerate: takes a function, got {type(f).__name__}")
    transform = _TRANSFORMS[bool(check_indices)]
    if modules.is_module(f):
        return modules.with_accelerated_call(f, transform.of_function)
    if jax.tree_util.treedef_is_leaf(jax.tree.structure(f)):
        return transform.of_function(f)
    with_leaves: Any = jax.tree_util.Partial(transform, f)  # JAX must still see its arrays
    with_leaves.explain = functools.partial(transform.explain, f)
    return with_leaves


@dataclasses.dataclass(frozen=True)
class _Transform:
    walk: Walk

    def of_function(self, f: Callable[..., Any]) -> Any:
        @functools.wraps(f, updated=())
        def accelerated(*args: Any, **kwargs: Any) -> Any:
            try:
                return self(f, *args, **kwargs)
            except (TypeError, ValueError) as error:
                shorten_traceback(error)
                raise

        members = dict[str, Any](explain=functools.partial(self.explain, f))
        if isinstance(f, jax.stages.Wrapped) and hasattr(f, "eval_shape"):
            jitted = jit_like(f, accelerated)
            members |= {name: getattr(jitted, name) for name in ("lower", "trace", "eval_shape")}
        vars(accelerated).update(members)
        return accelerated

    def __call__(self, f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if nnx.objects_in((f, args, kwargs)):  # `f` may be a module too, which a call changes
            return nnx.with_pure(functools.partial(self._call, _on_nnx), f, args, kwargs)
        return self._call(f, *args, **kwargs)

    def explain(self, f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
        """Say what is rewritten for such arguments, and why the other layers are left."""
        if nnx.objects_in((f, args, kwargs)):
            explain = functools.partial(self._explain, _on_nnx)
            return nnx.with_pure(explain, f, args, kwargs, updates=False)
        return self._explain(f, *args, **kwargs)

    def _call(self, f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        def rewritten(call: Callable[[], Any]) -> Any:
            traced = TracedCall(call)
            try:
                outputs = self.walk.rewritten(traced.jaxpr).run()
            except BaseException:  # an interrupted step must not cost the model its weights
                traced.undo()
                raise
            return traced.finish(outputs)

        with self._checking(args, kwargs):
            return keras.keeping_masks(rewritten, functools.partial(f, *args, **kwargs))

    def _checking(self, args: Any, kwargs: Arguments) -> contextlib.AbstractContextManager[None]:
        """An eager call raises for a bad index, even one inside a loop or an inner `jit`."""
        if not self.walk.checks_indices:
            return contextlib.nullcontext()
        with blaming("accelerate"):
            for place, leaf in jax.tree.leaves_with_path(dict(args=args) | kwargs):
                if isinstance(leaf, np.ndarray | np.generic):  # JAX would cut an index to 32 bits
                    name = place[0].key + jax.tree_util.keystr(place[1:])
                    without_wrapping(name, np.asarray(leaf))
        return checked() if is_eager() and is_default() else contextlib.nullcontext()

    def _explain(self, f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
        leaves, structure = jax.tree.flatten((args, kwargs))
        arrays = [i for i, leaf in enumerate(leaves) if _is_traced_by_jit(leaf)]

        def call(*tracers: Any) -> Any:
            args, kwargs = jax.tree.unflatten(structure, replaced(leaves, arrays, tracers))
            return f(*args, **kwargs)

        traced = TracedCall(call, *(leaves[i] for i in arrays))
        traced.undo()
        traced.raise_its_error()
        return explained(dataclasses.replace(self.walk, explains=True).rewritten(traced.jaxpr))


_TRANSFORMS = {flag: _Transform(Walk(checks_indices=flag)) for flag in (False, True)}
_on_nnx = nnx.on_pure(lambda f, args, kwargs: f(*args, **kwargs))


def _is_traced_by_jit(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return leaf.dtype.kind in "biufc" or jax.dtypes.issubdtype(leaf.dtype, np.floating)
    return isinstance(leaf, jax.Array | jax.Ref | jax.ShapeDtypeStruct)
