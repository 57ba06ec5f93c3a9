"""Holding an op, the library's or your own, to the contract that every op keeps."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.op import Op
from jaxops.core.precision import is_inexact
from jaxops.core.types import Arguments

__all__ = ["check_op"]


def check_op(
    op: Op[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Callable[..., Any],
    order: int = 2,
) -> None:
    """Check an op's value, its derivatives, and its behaviour under `jit` and `vmap`.

    The value is compared with `reference`, and then with `infer`, `jit` and `vmap`. Reverse and
    forward mode are each compared with finite differences in float64, in random directions. The
    gradient in the arguments' own precision is compared with the one in float64.

    Args:
        op: The op to check.
        args: A list of its positional arguments. Keep the values away from kinks and ties.
        kwargs: Its keyword arguments.
        reference: An independent implementation. It gets the same arguments, as NumPy arrays.
        order: The highest derivative to check. Give 0 for a rule that is not a derivative.

    Raises:
        AssertionError: If a check fails. It names the check, and the argument whose derivative is
            wrong.
        TypeError: If `op` is not an op, or `args` is not a list.

    Examples:
        >>> jo.testing.check_op(jo.reverse, [np.eye(3), 1], reference=np.flip)
    """
    if not isinstance(op, Op):
        raise TypeError(f"check_op takes a function that jo.op has decorated, got {op!r}")
    if not isinstance(args, Sequence) or isinstance(args, str | bytes):
        raise TypeError(f"args must be a list of the op's arguments, got {type(args).__name__}")
    bound = inspect.signature(op).bind(*args, **kwargs or {})
    lists = op._definition.parameters.lists
    arrays = {
        name: [*map(jnp.asarray, value)] if name in lists else jnp.asarray(value)
        for name, value in bound.arguments.items()
        if name in op.arrays and value is not None
    }
    attributes = {name: value for name, value in bound.arguments.items() if name not in arrays}

    def function(arrays: Arguments) -> Any:
        return op(**arrays, **attributes)

    out = function(arrays)
    with _checking(op, "the value against the reference"):
        bound.arguments.update(jax.tree.map(np.asarray, arrays))
        _assert_close(out, reference(*bound.args, **bound.kwargs))
    with _checking(op, "infer"):
        specs = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arrays)
        np.testing.assert_equal(_types(op.infer(**specs, **attributes)), _types(out))
    with _checking(op, "jit"):
        _assert_close(jax.jit(function)(arrays), out)
    if arrays:
        with _checking(op, "vmap"):
            # Flipping the rows gives a second example whose values are as valid as the first's.
            flipped = jax.tree.map(lambda x: x[::-1] if x.ndim else x, jax.device_get(arrays))
            batched = jax.jit(jax.vmap(function))(_stack(arrays, flipped))
            _assert_close(batched, _stack(out, function(flipped)))

    smooth = {
        name: value
        for name, value in arrays.items()
        if name in op.differentiable and all(map(is_inexact, jax.tree.leaves(value)))
    }
    if order and smooth and any(map(is_inexact, jax.tree.leaves(jax.eval_shape(function, arrays)))):

        def check(*names: str) -> None:
            def of_some(some: Arguments) -> list[Any]:
                return list(filter(is_inexact, jax.tree.leaves(function(arrays | some))))

            _check_derivatives(op, of_some, jax.device_get({n: smooth[n] for n in names}), order)

        try:
            check(*smooth)
        except AssertionError as error:
            # A wrong derivative across two arguments shows only when both move.
            names = [name for name in smooth if _fails(check, name)] or smooth
            where = f"The derivative for {' and '.join(names)} is wrong."
            raise AssertionError(f"{error}\n{where}") from None


def _fails(check: Callable[[str], None], name: str) -> bool:
    try:
        check(name)
    except AssertionError:
        return True
    return False


def _check_derivatives(
    op: Op[..., Any], function: Callable[[Any], Any], x: Any, order: int
) -> None:
    g = _random_like(jax.eval_shape(function, x))
    gradient = _pullback(function)((x, g))
    with _checking(op, "the gradient's shape and dtype"):
        np.testing.assert_equal(_types(gradient), _types(x))
    with jax.enable_x64(True):
        x = jax.tree.map(lambda a: a.astype(jnp.promote_types(a.dtype, np.float64)), x)
        function = jax.jit(function)
        g = jax.tree.map(lambda a, y: a.astype(y.dtype), g, jax.eval_shape(function, x))
        for level in range(1, order + 1):
            pullback = _pullback(function)
            _check_against_differences(op, function, pullback, x, level)
            if level == 1:
                with _checking(op, "the gradient against the one in float64"):
                    _assert_close(gradient, pullback((x, g)))
            function, x = pullback, (x, _random_like(function(x)))


def _pullback(function: Callable[[Any], Any]) -> Callable[[tuple[Any, Any]], Any]:
    """Return the gradient as a function of the pair of a point and a cotangent."""
    return jax.jit(lambda pair: jax.vjp(function, pair[0])[1](pair[1])[0])


def _check_against_differences(
    op: Op[..., Any], function: Callable[..., Any], pullback: Callable[..., Any], x: Any, level: int
) -> None:
    from jax import test_util  # slow to import

    def vjp(x: Any) -> tuple[Any, Callable[[Any], Any]]:
        return function(x), lambda g: (pullback((x, g)),)

    jvp = jax.jit(lambda primals, tangents: jax.jvp(function, primals, tangents))
    # Relative to the values, or any rule would pass for an op whose values are small.
    tolerances: Any = dict(eps=1e-6, rtol=1e-5, atol=1e-7 * _largest(function(x)))
    with _checking(op, f"reverse mode against finite differences, at order {level}"):
        test_util.check_vjp(function, vjp, (x,), **tolerances)
    with _checking(op, f"forward mode against finite differences, at order {level}"):
        test_util.check_jvp(function, jvp, (x,), **tolerances)


@contextlib.contextmanager
def _checking(op: Op[..., Any], what: str) -> Iterator[None]:
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{op.name} fails the check of {what}: {error}") from None


def _assert_close(actual: Any, expected: Any) -> None:
    """Compare in shape and kind, then exactly or to a few roundings in the dtype of `actual`."""
    actual, expected = jax.tree.leaves(actual), jax.tree.leaves(expected)
    np.testing.assert_equal(len(actual), len(expected), "the number of arrays differs")
    for got, wanted in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        np.testing.assert_equal(got.shape, wanted.shape, "the shapes differ")
        np.testing.assert_equal(_kind(got), _kind(wanted), "the kinds of dtype differ")
        if is_inexact(got):
            rtol = float(jnp.finfo(got.dtype).eps) * (4 if got.itemsize < 4 else 64)
            got, wanted = got.astype(np.complex128), wanted.astype(np.complex128)
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=rtol * _largest(wanted))
        else:
            np.testing.assert_array_equal(got, wanted)


def _kind(x: np.ndarray) -> str:
    kinds = "bool", "integral", "real floating", "complex floating"
    return next(kind for kind in kinds if jnp.isdtype(x.dtype, kind))


def _largest(tree: Any) -> float:
    sizes = [np.abs(np.asarray(x)) for x in jax.tree.leaves(tree)]
    return max(float(size.max(initial=0, where=np.isfinite(size))) for size in sizes)


def _types(tree: Any) -> list[tuple[tuple[int, ...], str]]:
    return [(x.shape, str(x.dtype)) for x in jax.tree.leaves(tree)]


def _stack(*trees: Any) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _random_like(tree: Any) -> Any:
    random = np.random.default_rng(0)
    return jax.tree.map(lambda x: random.normal(size=x.shape).astype(x.dtype), tree)
