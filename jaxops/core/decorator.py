"""The `op` decorator."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, overload

from jaxops.core import registry
from jaxops.core.definition import Definition
from jaxops.core.op import Op, P, R
from jaxops.core.parameters import Ambiguity, Parameters, require_among

Names: TypeAlias = str | Sequence[str]


def _as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@overload
def op(forward: Callable[P, R], /) -> Op[P, R]: ...


@overload
def op(
    *,
    arrays: Names | None = None,
    differentiable: Names | None = None,
    traceable: Names = (),
    lists: Names = (),
    indices: Names = (),
    staged_by: str | None = None,
    wide: bool = False,
    exact: Names = (),
    ambiguous: Sequence[Ambiguity] = (),
    upcast: bool | Literal["sums"] = False,
    linear: Names = (),
    overflows: bool = True,
    family: str | None = None,
    exported: bool = True,
    namespace: str | None = None,
    nd4j: Names = (),
    tensorflow: Names = (),
    onnx: Names = (),
) -> Callable[[Callable[P, R]], Op[P, R]]: ...


def op(
    forward: Callable[P, R] | None = None,
    /,
    *,
    arrays: Names | None = None,
    differentiable: Names | None = None,
    traceable: Names = (),
    lists: Names = (),
    indices: Names = (),
    staged_by: str | None = None,
    wide: bool = False,
    exact: Names = (),
    ambiguous: Sequence[Ambiguity] = (),
    upcast: bool | Literal["sums"] = False,
    linear: Names = (),
    overflows: bool = True,
    family: str | None = None,
    exported: bool = True,
    namespace: str | None = None,
    nd4j: Names = (),
    tensorflow: Names = (),
    onnx: Names = (),
) -> Any:
    """Make a function an op: a `jax.custom_vjp` that also works in forward mode.

    Use it as `@jo.op` or as `@jo.op(...)`. An option that names parameters takes one name or a list
    of them.

    Args:
        forward: The function, written with `jnp`.
        arrays: The parameters that take arrays; by default, the positional ones with no default.
            The others are static.
        differentiable: The arrays that the backward rule returns gradients for; by default, all but
            the indices.
        traceable: Static parameters that may also be traced, and then arrive as arrays.
        lists: The array parameters that take a list of arrays.
        indices: The array parameters that take integer indices. A NumPy index that is too large for
            32 bits arrives saturated, and so is still out of range.
        staged_by: A flag among the parameters. While it is false, the function runs as plain
            Python, and so answers while tracing.
        wide: Whether the function gets 64-bit NumPy operands and arithmetic, even while
            `jax_enable_x64` is off.
        exact: The arrays whose values the op compares. If float32 would round NumPy data in them,
            and none is a narrower float array, the op works in 64 bits and narrows its results.
        ambiguous: For the library's own ops: the arguments to refuse by position, where another
            library would read them in another way.
        upcast: Whether the function and its rule get float32 in place of narrower floats, `out`
            included. The results are then rounded once, to the dtype that the arrays promote to.
            With `"sums"`, 16-bit arrays arrive as they are, for a function that adds in float32
            itself.
        linear: The arrays that the op is linear in, so that JAX can transpose it. Write `"x y"` for
            both together, as in a sum, or `("x", "y")` for either alone, as in a product. `"xs[i]"`
            is any one array of a list.
        overflows: Whether an integer result can be far larger than the operands. If so, a loaded
            model's traced int64 node works in 64 bits, and checks that its result fits 32.
        family: For the library's own ops: the package that holds the op.
        exported: For the library's own ops: whether it is a public name, or is reached only through
            `get_op`.
        namespace: For the library's own ops: the module that exports it, such as `"linalg"`.
        nd4j: The op's names in ND4J, the main one first. `get_op` finds it by these, and it runs
            a loaded model's nodes of that name.
        tensorflow: The same for TensorFlow.
        onnx: The same for ONNX.

    Returns:
        An `Op`, or a decorator that makes one. Give it its rule with `Op.backward`.

    Raises:
        TypeError: If an option names a parameter that the function lacks.
        ValueError: If another op of yours has one of the foreign names.

    Examples:
        >>> @jo.op
        ... def softplus(x):
        ...     return jnp.logaddexp(x, 0)
        >>> @softplus.backward
        ... def softplus_backward(g, x):
        ...     return g * jax.nn.sigmoid(x)
        >>> float(jax.grad(softplus)(0.0)), float(jax.hessian(softplus)(0.0))
        (0.5, 0.25)
    """

    def declare(forward: Callable[P, R]) -> Op[P, R]:
        array_names = None if arrays is None else _as_tuple(arrays)
        parameters = Parameters(
            forward,
            array_names,
            _as_tuple(traceable),
            _as_tuple(lists),
            _as_tuple(indices),
            _as_tuple(exact),
            ambiguous,
        )
        gradients = tuple(name for name in parameters.arrays if name not in parameters.indices)
        if differentiable is not None:
            gradients = _as_tuple(differentiable)
        groups = tuple(tuple(group.split()) for group in _as_tuple(linear))
        require_among(gradients, parameters.arrays)
        require_among(sum(groups, ()), (*parameters.arrays, *(f"{n}[i]" for n in parameters.lists)))
        definition = Definition(
            forward.__name__,
            forward,
            parameters,
            gradients,
            staged_by,
            wide,
            upcast,
            groups,
            overflows,
            family,
            exported,
            namespace,
        )
        names = dict(nd4j=_as_tuple(nd4j), tensorflow=_as_tuple(tensorflow), onnx=_as_tuple(onnx))
        declared: Op[P, R] = Op(definition, names)
        registry.register(declared)
        return declared

    return declare if forward is None else declare(forward)
