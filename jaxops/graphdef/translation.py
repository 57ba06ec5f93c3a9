"""Matching a TensorFlow node with the function that runs it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxops.graph.nodes import Translation
from jaxops.graph.translator import F, Translator
from jaxops.graphdef.decoding import ForeignType, NodeDef

# These repeat what the inputs show, or only tune a kernel.
_IGNORED = {
    "N", "use_cudnn_on_gpu", "use_locking", "validate_indices", "grad_a", "grad_b", "grad_x",
    "grad_y", "output_shapes", "parallel_iterations", "config", "config_proto", "executor_type",
    "clear_after_read", "identical_element_shapes", "tensor_array_name",
}  # fmt: skip


def _is_moot(name: str, value: Any) -> bool:
    items = value if type(value) is tuple else (value,)
    are_types = all(isinstance(each, np.dtype | ForeignType) for each in items)
    return name in _IGNORED or (are_types and bool(items or name[:1] == "T"))


translator = Translator("tensorflow", _is_moot)


def translates(*ops: str) -> Callable[[F], F]:
    """Add a TensorFlow op to the reader, or replace the library's translation of it.

    Your function takes the node's inputs by position. It takes the attributes as keyword-only
    parameters, with lists as tuples, and returns an array or a list of them. A node is unsupported
    if it has an attribute that the function does not take, other than a dtype, or a value outside a
    `Literal` annotation. A keyword-only parameter called `op` gets the op's name.

    Args:
        *ops: The names of the ops.

    Returns:
        A decorator for the function.

    Raises:
        ValueError: If another function of yours has one of the names.

    Examples:
        >>> @jo.graphdef.translates("Softshrink")
        ... def softshrink(x, *, margin=0.5):
        ...     return jo.relu(x - margin) - jo.relu(-x - margin)
    """
    return translator.users_entry(*ops)


def translate(node: NodeDef, is_unordered: bool = False) -> Translation:
    """`is_unordered` says that its results are read by names whose order is not known."""
    translation = translator.bound(node.op, node.attributes)
    lists = ("variant", "resource") if node.op == "Identity" else ()
    foreign = [v for v in node.attributes.values() if isinstance(v, ForeignType) and v not in lists]
    if (
        is_unordered
        and translation.run
        and translator.find(node.op) is not translator.library.get(node.op)
    ):
        translation = translation._replace(run=functools.partial(_one_result, translation.run))
    missing = (*translation.missing, *(f"the dtype {name}" for name in foreign[:1]))
    return translation._replace(missing=missing, is_seeded=translation.draws)


def _one_result(run: Callable[..., Any], /, *inputs: Any, **subgraphs: Any) -> Any:
    if isinstance(results := run(*inputs, **subgraphs), list | tuple) and len(results) > 1:
        raise NotImplementedError("the order of its results, which a function reads by name")
    return results
