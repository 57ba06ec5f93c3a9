"""A loaded ONNX model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxops.core.errors import blaming
from jaxops.core.registry import suggest
from jaxops.graph import weights
from jaxops.graph.files import Budget
from jaxops.graph.model import Graph
from jaxops.graph.nodes import TensorType
from jaxops.graph.parameters import Parameter
from jaxops.graph.tensors import TensorInfo
from jaxops.graph.uses import Flow
from jaxops.onnx.builder import Builder
from jaxops.onnx.decoding import Tensors, declared_type
from jaxops.onnx.export_losses import losses_in
from jaxops.onnx.heads import dense_layer, replace_head
from jaxops.onnx.parameters import PARTS, notes_of
from jaxops.onnx.pytorch_notes import Export, module_of
from jaxops.onnx.state_dict import originals_in
from jaxops.onnx.writer import Skeleton


class OnnxGraph(Graph):
    """A `Graph` from `load_onnx`, which can also take a new head.

    Attributes:
        lost_in_export: What the exporter destroyed of the weights, and the option that keeps it.
    """

    _writer: Skeleton

    def __init__(
        self,
        source: str,
        model: Any,
        contents: dict[str, np.ndarray],
        trainable: weights.Trainable,
        max_bytes: int,
        originals: Mapping[str, Parameter] | None = None,
    ) -> None:
        tensors = Tensors(Path(source), Budget(max_bytes), contents)
        built, export = Builder(model, tensors), Export(model.graph)
        nodes, initializers = built.nodes, {tensor.name for tensor in model.graph.initializer}
        if originals is None:
            originals = originals_in(model, export, weights.stored_floats(nodes))
        notes = notes_of(model, export)._replace(originals=originals)
        choice = weights.chosen(
            trainable, nodes, Flow(nodes, PARTS), notes, lambda node: node.name not in initializers
        )
        is_wanted = trainable if callable(trainable) else weights.if_any
        self.lost_in_export = [*losses_in(model.graph, export, choice, is_wanted)]
        super().__init__(
            source,
            nodes,
            built.names,
            trainable=choice,
            writer=Skeleton(model.SerializeToString()),
            max_bytes=max_bytes,
            data_files=tensors.files,
            outputs=[value.name for value in model.graph.output],
        )

    def with_head(
        self, tensor: str, size: int, key: jax.Array | None = None, *, name: str = "head"
    ) -> "OnnxGraph":
        """Return the model cut at a tensor, with a dense layer on that tensor's last axis.

        This graph stays as it was.

        Args:
            tensor: A name from `graph.tensors`.
            size: The number of outputs, such as classes.
            key: A JAX random key, to draw the weight as PyTorch's `Linear` does. Without one, the
                weight starts at zero.
            name: The prefix of the new parameters' names.

        Returns:
            A graph whose one output is `"logits"`. Its `params` are those of this graph that the
            tensor needs, with `head.weight`, which is `[size, features]`, and `head.bias`.

        Raises:
            ValueError: If no tensor has that name, or the tensor cannot take a dense layer.
        """
        with blaming(self._source):
            if tensor not in self.tensors:
                raise ValueError(
                    f"no tensor is called {tensor!r}{suggest(str(tensor), self._names)}"
                )
            layer = dense_layer(name, tensor, info := self.tensors[tensor], size, key)
            model = self._writer.parsed()
            kept = replace_head(model, tensor, info, layer)
            params = {
                name: x
                for name, x in self.params.items()
                if any(self._nodes[i].name in kept for i, _ in self._stored.places_of(name))
            }
            arrays = self._stored.arrays_with({name: np.asarray(x) for name, x in params.items()})
            contents = {name: x for name, x in arrays.items() if name in kept} | layer
            originals = {
                name: original._replace(copies=copies)
                for name, original in self._stored.originals.items()
                if (copies := tuple(copy for copy in original.copies if copy.name in kept))
            }
            trainable = [*params, *layer]
            graph = OnnxGraph(self._source, model, contents, trainable, self._max_bytes, originals)
        graph.params |= {name: x.copy() for name, x in params.items()}  # either may be donated
        graph._data_files = self._data_files
        return graph

    def _declared(self) -> dict[str, TensorInfo]:
        graph = self._writer.parsed().graph
        types = {value.name: declared_type(value) for value in [*graph.value_info, *graph.output]}
        return {
            name: TensorInfo("", *types.get(name, TensorType(None, None)), module_of(node) or "")
            for node in graph.node
            for name in node.output
        }
