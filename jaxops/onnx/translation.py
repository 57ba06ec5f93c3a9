"""Matching an ONNX node with the function that runs it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.graph.evaluation import Body
from jaxops.graph.nodes import Subgraph, Translation
from jaxops.graph.translator import F, Translator
from jaxops.onnx.layouts import between_convolutions

NEWEST_OPSET = 29

DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128",
    16: "bfloat16",
}  # fmt: skip
DTYPE_ATTRIBUTES = "to", "dtype", "output_dtype", "output_datatype", "output_type"

translator = Translator("onnx")
DEFINED: set[str] = set()


class Operator(NamedTuple):
    """A node, less its wiring.

    Attributes:
        present: For each place among its inputs, whether the node fills it.
        definition: The function that spells the op out, in the file or in ONNX itself.
        faults: What was found to be unsupported while it was read.
        gives_images: It is a convolution or a pool, or works on what one gave.
    """

    op: str
    opset: int
    attributes: Mapping[str, Any]
    present: tuple[bool, ...]
    results: int
    definition: Subgraph | None
    faults: tuple[str, ...]
    gives_images: bool

    def in_their_places(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the inputs that are there, with `None` for each that is absent."""
        left = iter(inputs)
        return [next(left) if is_filled else None for is_filled in self.present]


def translates(*ops: str) -> Callable[[F], F]:
    """Add an ONNX op to the reader, or replace the library's translation of it.

    Your function takes the node's inputs by position, with `None` for an absent one. It takes the
    attributes as keyword-only parameters, with lists as tuples, and returns an array or a list of
    them. A node is unsupported if it has an attribute that the function does not take, or a value
    outside a `Literal` annotation. Keyword-only parameters called `op`, `opset` and `results` get
    the op's name, its domain's version and the node's number of outputs.

    Args:
        *ops: The names of the ops. Outside the default domain, a name starts with the domain.

    Returns:
        A decorator for the function.

    Raises:
        ValueError: If another function of yours has one of the names.

    Examples:
        >>> @jo.onnx.translates("com.example.Snake")
        ... def snake(x, *, alpha=1.0):
        ...     return x + jo.sin(alpha * x) ** 2 / alpha
    """
    return translator.users_entry(*ops)


def dtype_of(code: int) -> np.dtype[Any]:
    if code not in DTYPES:
        raise NotImplementedError(f"ONNX's dtype number {code}")
    return jnp.dtype(DTYPES[code])


def defined(*ops: str) -> None:
    """Enter ops that run as the `onnx` package spells them out, in simpler ones."""
    DEFINED.update(ops)
    translator.entry(*ops)(by_definition)


def by_definition(*inputs: Any, definition: Body) -> list[Any]:
    """The simpler ops that ONNX defines it by."""
    return definition(*inputs)


def translate(node: Operator) -> Translation:
    entry = translator.find(node.op)
    is_ours = entry is translator.library.get(node.op)
    if is_ours and node.definition:
        return Translation(by_definition, node.faults, calls=("definition",))
    if entry is by_definition:
        return Translation(None, node.faults or (f"{node.op} in a form that ONNX does not define",))
    facts = dict(opset=node.opset, results=node.results, gives_images=node.gives_images)
    translation = translator.bound(node.op, node.attributes, **facts)
    if not (function := translation.run):
        return translation
    keys = int(translation.draws)

    def run(*inputs: Any, **subgraphs: Body) -> Any:
        return function(*inputs[:keys], *node.in_their_places(inputs[keys:]), **subgraphs)

    if not is_ours:
        return translation._replace(run=run)
    quick = between_convolutions(node.op, run) if node.gives_images else run
    return translation._replace(run=quick, missing=(*translation.missing, *node.faults))
