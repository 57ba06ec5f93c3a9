"""The object that the `op` decorator returns."""

import dataclasses
import functools
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxops.core.call import Reuse, call
from jaxops.core.choices import recorded, with_gradient
from jaxops.core.compat import default_platform
from jaxops.core.definition import Definition, Hook, known_framework
from jaxops.core.dispatcher import names_for
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.gradients import RESIDUALS, RESULT
from jaxops.core.implementation import PLAIN, Thresholds
from jaxops.core.types import Arguments, Shape
from jaxops.core.values import as_array

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Op(Generic[P, R]):
    """A function that `jo.op` has declared, as every op of the library is.

    Call it as you would the function. Its members describe it, reuse memory, or declare its parts.

    Examples:
        >>> isinstance(jo.matmul, jo.Op), jo.matmul.arrays
        (True, ('a', 'b'))
    """

    __name__: str
    __qualname__: str

    def __init__(self, definition: Definition, names: dict[str, tuple[str, ...]]) -> None:
        functools.update_wrapper(self, definition.forward)
        if definition.family:  # `help` would spell each type alias out, over several lines
            self.__signature__ = without_types(definition.parameters.signature)
        self._definition = definition
        self._names = names
        self._examples: Callable[[Shape, np.dtype[Any]], Sequence[Any]] = self._any_values

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return call(self._definition, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Op[P, R]":
        return self  # being a descriptor is what makes help() and editors see a function

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self.family:  # by name, so that its module is free to move
            return pkgutil.resolve_name, (f"jaxops.ops.pickles:{self.name}",)
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    # Describing

    @property
    def name(self) -> str:
        """The op's Python name."""
        return self._definition.name

    @property
    def arrays(self) -> tuple[str, ...]:
        """The parameters that take arrays."""
        return self._definition.parameters.arrays

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The parameters that have a gradient."""
        return self._definition.differentiable

    @property
    def linear(self) -> tuple[tuple[str, ...], ...]:
        """Each group of parameters that the op is linear in."""
        return self._definition.linear

    @property
    def overflows(self) -> bool:
        """Whether an integer result can be far larger than the operands."""
        return self._definition.overflows

    @property
    def family(self) -> str | None:
        """The family of one of the library's ops, such as `"index"`."""
        return self._definition.family

    @property
    def exported(self) -> bool:
        """Whether one of the library's ops is a name in `jaxops`, or reached only by `get_op`."""
        return self._definition.exported

    @property
    def namespace(self) -> str | None:
        """The module of `jaxops` that exports the op, such as `"image"`, unless `jaxops` does."""
        return self._definition.namespace

    @property
    def implementations(self) -> tuple[str, ...]:
        """The names that `jaxops.prefer` takes for this op, `"plain"` first."""
        return names_for(self.name) if self.family else (PLAIN,)

    def implementations_for(self, *specs: Any, **attributes: Any) -> tuple[str, ...]:
        """Return the implementations that a call and its gradient use on the default backend.

        Args:
            *specs: The op's arguments. Any array may be a `jax.ShapeDtypeStruct`, as nothing is
                computed.
            **attributes: Its keyword arguments.
        """
        function, abstract = self._on_specs(specs, attributes)
        found = recorded(with_gradient(function), abstract, platform=default_platform()).choices
        names = {each.name for each, ops, _ in found if each and self.name in ops}
        return tuple(sorted(names)) or (PLAIN,)

    def names_in(self, framework: str) -> tuple[str, ...]:
        """Return every name of the op in `"nd4j"`, `"tensorflow"` or `"onnx"`."""
        return self._names[known_framework(framework)]

    def name_in(self, framework: str) -> str:
        """Return the op's main name in a framework, or raise `NoOpNameFoundError`."""
        if names := self.names_in(framework):
            return names[0]
        raise NoOpNameFoundError(f"{self.name} has no {framework} name")

    def infer(self, *specs: Any, **attributes: Any) -> Any:
        """Return the shape and dtype of the result, without computing it.

        Args:
            *specs: The op's arguments. Any array may be a `jax.ShapeDtypeStruct`.
            **attributes: Its keyword arguments.

        Returns:
            A `jax.ShapeDtypeStruct` for each result.

        Examples:
            >>> jo.rollaxis.infer(jax.ShapeDtypeStruct((8, 32, 3), jnp.bfloat16), axis=2)
            ShapeDtypeStruct(shape=(3, 8, 32), dtype=bfloat16)
        """
        (function, abstract), results = self._on_specs(specs, attributes), []
        # Read the types in there: eval_shape would narrow an int64 answered at trace time.
        jax.eval_shape(lambda xs: results.append(jax.tree.map(_spec_of, function(xs))), abstract)
        return results[0]

    def _on_specs(
        self, specs: tuple[Any, ...], attributes: Arguments
    ) -> tuple[Callable[[Arguments], Any], Arguments]:
        """Return the call as a function of the arguments that need no values, and those."""
        parameters = self._definition.parameters
        arguments = dict(parameters.bind(specs, attributes))
        # An op that measures its operands needs their values, where it was given them.
        computed = () if self._definition.measure else parameters.arrays
        abstract = {
            name: value
            for name, value in arguments.items()
            if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in jax.tree.leaves(value))
            or (name in computed and isinstance(value, Array | np.ndarray))
        }
        return lambda abstract: call(self._definition, (), arguments | abstract), abstract

    def example_inputs(
        self, shape: int | Sequence[int], dtype: DTypeLike = np.float32
    ) -> tuple[Any, ...]:
        """Return valid array arguments, the main one of the given shape and dtype."""
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        return jax.tree.map(jnp.asarray, tuple(self._examples(shape, np.dtype(dtype))))

    def _any_values(self, shape: Shape, dtype: np.dtype[Any]) -> list[Any]:
        parameters, random = self._definition.parameters, np.random.default_rng(0)
        required = [name for name in parameters.arrays if name not in parameters.defaults]

        def example(name: str) -> np.ndarray:
            if name in parameters.indices:
                return np.zeros(shape, np.int32)
            return random.uniform(1, 4, shape).astype(dtype)

        return [[example(n), example(n)] if n in parameters.lists else example(n) for n in required]

    # Reusing memory

    def inplace(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the op and donate its first array, which is dead afterwards, to the result."""
        if not self.arrays or self.arrays[0] in self._definition.parameters.lists:
            raise TypeError(f"{self.name} has no one array that it could overwrite; use .into")
        return call(self._definition, args, kwargs, Reuse(self.arrays[0]))

    def into(self, z: Array, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the op and donate `z`, which is dead afterwards, to the result."""
        return call(self._definition, args, kwargs, Reuse("z", as_array("z", z)))

    # Declaring. See docs/writing-an-op.md.

    def backward(self, rule: F) -> F:
        """Declare the backward rule.

        It takes the result's cotangent, then by name any of the op's parameters, what the op
        `saves`, the `residuals` of its `forward_pass`, or `out` for the result. It returns a
        gradient for each differentiable operand. Only the arrays whose values it reads are kept.
        """
        kept = [*dict(self._definition.saves), *[RESIDUALS] * bool(self._definition.forward_pass)]
        return self._declare("backward", rule, RESULT, *kept, skip=1)

    def forward_pass(self, function: F) -> F:
        """Declare a function to run under differentiation, which returns `(result, residuals)`.

        The rule then has what was found on the way to the result, such as a loop's states.
        """
        return self._declare("forward_pass", function)

    def saves(self, **summaries: Callable[..., Any]) -> None:
        """Name functions of the parameters and `out` that the forward pass runs for the rule.

        The rule can then keep something small, such as a mask, in place of the operands.
        """
        offered = (*self._definition.parameters.names, RESULT)
        hooks = tuple((name, Hook(function, offered)) for name, function in summaries.items())
        self._definition = dataclasses.replace(self._definition, saves=hooks)

    def prepare(self, function: F) -> F:
        """Declare a step that returns a dict of attributes to replace, before tracing.

        It sees each operand as a `jax.ShapeDtypeStruct`, and its answer is remembered. A NumPy
        array in the answer arrives traced, so that its values share one compilation.
        """
        return self._declare("prepare", function)

    def measure(self, function: F) -> F:
        """Declare a step that reads the operands' values and returns a dict of sizes to fill in."""
        return self._declare("measure", function)

    def requires(self, function: F) -> F:
        """Declare a function that returns a `Requirement` on the operands' values, or `None`.

        Which of the two must depend only on types and attributes: it is first asked with a
        `jax.ShapeDtypeStruct` for each operand.
        """
        return self._declare("requires", function)

    def index_range(self, function: F) -> F:
        """Declare a function that gives the `IndexRange` of each result that holds indices."""
        return self._declare("index_range", function)

    def overwrite(self, forward: F) -> F:
        """Declare a forward function for `inplace` to use in place of the usual one."""
        return self._declare("overwrite", forward)

    def beats_jax(
        self, thresholds: Thresholds, platforms: tuple[str, ...] = ("cpu",)
    ) -> Callable[[F], F]:
        """Declare where one of the library's ops beats autodiff, whatever its implementation.

        `accelerate` then uses it. The function takes the op's parameters and the thresholds.
        """

        def declare(function: F) -> F:
            hook = Hook(function, (*self._definition.parameters.names, *vars(thresholds)))
            declared = hook, thresholds, platforms
            self._definition = dataclasses.replace(self._definition, beats_jax=declared)
            return function

        return declare

    def examples(self, function: F) -> F:
        """Declare the function of `shape` and `dtype` behind `example_inputs`."""
        self._examples = function
        return function

    def _declare(self, part: str, function: F, *extra: str, skip: int = 0) -> F:
        hook: Any = Hook(function, (*self._definition.parameters.names, *extra), skip)
        # A new definition is a new cache key, so code compiled for the old one is not reused.
        self._definition = dataclasses.replace(self._definition, **{part: hook})
        return function


def without_types(signature: inspect.Signature) -> inspect.Signature:
    return inspect.Signature([p.replace(annotation=p.empty) for p in signature.parameters.values()])


def _spec_of(result: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(getattr(result, "shape", ()), getattr(result, "dtype", np.int64))
