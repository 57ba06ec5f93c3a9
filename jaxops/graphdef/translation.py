"""Matching a TensorFlow node with the function that runs it."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np

from jaxops.core.registry import F, find_op, translating
from jaxops.graph.nodes import Translation
from jaxops.graph.support import missing_op
from jaxops.graphdef.decoding import ForeignType, NodeDef

# These repeat what the inputs show, or only tune a kernel.
_IGNORED = {
    "N",
    "use_cudnn_on_gpu",
    "use_locking",
    "validate_indices",
    "grad_a",
    "grad_b",
    "grad_x",
    "grad_y",
}

_translations: dict[str, Callable[..., Any]] = {}


def translates(*ops: str) -> Callable[[F], F]:
    """Register a function that runs the TensorFlow `ops`.

    It takes the node's inputs by position, and its attributes as keyword-only parameters, with
    lists as tuples. It returns an array or a list of them. A node with an attribute that the
    function does not take, other than a dtype, or with a value outside a `Literal` annotation, is
    unsupported. A function with a keyword-only parameter `op` gets the name of the node's op.

    >>> @jo.graphdef.translates("Softshrink")
    ... def softshrink(x, *, margin=0.5):
    ...     return jo.relu(x - margin) - jo.relu(-x - margin)
    """
    return translating(_translations, ops)


def translate(node: NodeDef) -> Translation:
    if function := _translations.get(node.op):
        return _bind(node, function, _attributes_of(function))
    if op := find_op(node.op, "tensorflow"):
        return _bind(node, op, {})
    return Translation(None, (missing_op(node.op), *_foreign_types(node)))


@functools.cache
def _attributes_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters
    return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def _bind(
    node: NodeDef, function: Callable[..., Any], taken: dict[str, inspect.Parameter]
) -> Translation:
    given, missing = node.attributes | dict(op=node.op), _foreign_types(node)
    for name, value in node.attributes.items():
        if name in taken:
            if not _allows(taken[name].annotation, value):
                missing.append(f"{node.op} with {name}={value!r}")
        elif name not in _IGNORED and not _is_types(value, name):
            missing.append(f"{node.op} with the attribute {name}")
    absent = [name for name, p in taken.items() if p.default is p.empty and name not in given]
    missing += [f"{node.op} without the attribute {name}" for name in absent]
    options = {name: given[name] for name in taken if name in given}
    return Translation(functools.partial(function, **options), tuple(missing))


def _allows(annotation: Any, value: Any) -> bool:
    """A `Literal` lists the supported values, and `Annotated` may carry a test for them."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return all(test(value) for test in arguments[1:] if callable(test))
    return origin is not Literal or (not isinstance(value, np.ndarray) and value in arguments)


def _is_types(value: Any, name: str) -> bool:
    items = value if type(value) is tuple else (value,)
    return all(isinstance(each, np.dtype | ForeignType) for each in items) and bool(
        items or name[:1] == "T"
    )


def _foreign_types(node: NodeDef) -> list[str]:
    return [f"the dtype {v}" for v in node.attributes.values() if isinstance(v, ForeignType)][:1]
