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

    Args:
        arrays: The parameters that take arrays; by default, the positional ones with no default.
            The others are static attributes.
        differentiable: The arrays that the backward rule returns gradients for; by default all
            but the indices.
        traceable: Attributes that may also be traced, and then arrive as arrays.
        lists: The array parameters that take a list of arrays.
        indices: The array parameters that take integer indices. A host index too large for 32 bits
            arrives saturated, and so still out of range.
        staged_by: A flag among the parameters. While it is false, the function runs as plain
            Python and so answers at trace time.
        wide: Give the function 64-bit host operands and arithmetic even while JAX has them off.
        exact: The arrays whose values the op compares. If float32 would round host data in them,
            and none is a narrower float array, the op works in 64 bits and narrows its results.
        ambiguous: For the library's own ops: the arguments to refuse by position, where another
            library would read them otherwise.
        upcast: Give the function and its rule float32 in place of narrower floats, `out` included,
            and round the results once, to the dtype that the arrays promote to. With `"sums"`,
            16-bit operands arrive as they are, for a function that adds in float32 itself.
        linear: The arrays that the op is linear in, so that JAX can transpose it: `"x y"` for both
            together, as in a sum, or `("x", "y")` for either alone, as in a product. `"xs[i]"` is
            any one array of a list.
        overflows: Whether an integer result can be far larger than the operands. If so, a graph's
            traced int64 node works in 64 bits and checks that its result fits 32.
        family, exported, namespace: For the library's own ops: where one is filed, and whether it
            is a name in `jaxops`, or in a namespace there, or is reached only through `get_op`.
        nd4j, tensorflow, onnx: The op's names there, the main one first, for `get_op`.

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
