"""Cutting an ONNX model at a tensor, and putting a dense layer there."""

import operator
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.graph.tensors import TensorInfo
from jaxops.onnx.decoding import graphs_in, onnx_module

OUTPUT = "logits"


def dense_layer(
    name: str, tensor: str, info: TensorInfo, size: int, key: jax.Array | None
) -> dict[str, np.ndarray]:
    features = info.shape[-1] if info.shape else None
    if not features or info.dtype is None or not jnp.issubdtype(info.dtype, jnp.floating):
        raise ValueError(
            f"a head needs floats with a last axis of a fixed size, but {tensor!r} is {info}"
        )
    if operator.index(size) < 1:
        raise ValueError(f"a head needs a size of 1 or more, got {size}")
    shape, bound = (size, features), features**-0.5
    weight = np.zeros(shape) if key is None else jax.random.uniform(key, shape, None, -bound, bound)
    layer = {f"{name}.weight": weight, f"{name}.bias": np.zeros(size)}
    return {name: np.asarray(x).astype(info.dtype) for name, x in layer.items()}


def replace_head(
    model: Any, tensor: str, info: TensorInfo, layer: Mapping[str, np.ndarray]
) -> set[str]:
    """Return the names of the tensors that stay. The layer's values are left out of the message."""
    helper, graph, ((weight, kernel), (bias, _)) = onnx_module("helper"), model.graph, layer.items()
    kept = _cut(graph, tensor)
    transposed, product = f"{weight}.T", f"{weight}.product"
    if taken := kept & {weight, bias, transposed, product, OUTPUT}:
        raise ValueError(f"the model already has a tensor called {min(taken)!r} before the cut")
    code = helper.np_dtype_to_tensor_dtype(kernel.dtype)
    for name, x in layer.items():
        graph.initializer.add(name=name, dims=x.shape, data_type=code)
    graph.node.extend(
        [
            helper.make_node("Transpose", [weight], [transposed], perm=[1, 0]),
            helper.make_node("MatMul", [tensor, transposed], [product]),
            helper.make_node("Add", [product, bias], [OUTPUT]),
        ]
    )
    shape = [*(info.shape or ())[:-1], len(kernel)]
    graph.output.append(helper.make_tensor_value_info(OUTPUT, code, shape))
    if model.ir_version < 4:  # which wants each initializer among the inputs too
        graph.input.extend(
            helper.make_tensor_value_info(n, code, x.shape) for n, x in layer.items()
        )
    return kept


def _cut(graph: Any, tensor: str) -> set[str]:
    """Remove the outputs, and all that the tensor does not need. Return the names that stay."""
    makers = {name: node for node in graph.node for name in node.output if name}
    kept, pending = set[str](), [tensor]
    while pending:
        if (name := pending.pop()) and name not in kept:
            kept.add(name)
            if node := makers.get(name):
                inner = [g for a in node.attribute if a.HasField("g") for g in graphs_in(a.g)]
                pending += [*node.input, *node.output]
                pending += [read for g in inner for each in g.node for read in each.input]
                pending += [value.name for g in inner for value in g.output]
    graph.value_info.extend(graph.output)
    graph.ClearField("output")
    _keep(graph.node, [not kept.isdisjoint(node.output) for node in graph.node])
    _keep(graph.sparse_initializer, [s.values.name in kept for s in graph.sparse_initializer])
    for field in graph.initializer, graph.input, graph.value_info:
        _keep(field, [each.name in kept for each in field])
    return kept


def _keep(field: Any, flags: list[bool]) -> None:
    for i in reversed(range(len(flags))):
        if not flags[i]:
            del field[i]
