"""A graph's tensors by name, and the way of its weights out of the nodes and back into a file."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxops.core.errors import describe, first_element
from jaxops.core.registry import suggest
from jaxops.core.values import as_array, holds_tracer
from jaxops.graph.nodes import Node, Tensor
from jaxops.graph.parameters import as_stored, on_the_device
from jaxops.graph.weights import Choice


class Stored:
    """Knows which nodes hold each weight.

    Attributes:
        required: The name in `params` of each tensor whose node no longer holds its array.
    """

    def __init__(self, nodes: list[Node], names: Mapping[str, Tensor], trainable: Choice) -> None:
        self._nodes, self._names, self.originals = nodes, names, trainable.originals
        self._trainable = {name: self.places_of(name) for name in trainable.names}
        self.required = {
            tensor: name
            for name, tensors in self._trainable.items()
            if name not in trainable.optional
            for tensor in tensors
        }
        self._not_finite: dict[int, Any] = {}  # what `to_be_saved` compares with

    def take_params(self) -> dict[str, Any]:
        """Move the weights out of the nodes one by one, so that none is held twice for long."""
        params = {}
        for name, tensors in self._trainable.items():
            params[name] = on_the_device(self._stored(name))
            for tensor in filter(self.required.__contains__, tensors):
                self._release(tensor.node)
        return params

    def find(self, name: str) -> Tensor:
        if name in self._names:
            return self._names[name]
        base, _, position = str(name).rpartition(":")
        if base in self._names and position.isdecimal():
            tensor = Tensor(self._names[base].node, int(position))
            if not tensor.position or self._nodes[tensor.node].translate:
                return tensor
        if name in self.originals:
            stored = ", ".join(repr(copy.name) for copy in self.originals[name].copies)
            raise ValueError(f"{name!r} is a weight, which the graph reads as {stored}")
        raise ValueError(f"no tensor is called {name!r}{suggest(str(name), self._names)}")

    def places_of(self, name: str) -> list[Tensor]:
        if original := self.originals.get(name):
            return [self._names[copy.name] for copy in original.copies]
        return [self.find(name)]

    def _stored(self, name: str) -> np.ndarray:
        node = self._nodes[self.places_of(name)[0].node]
        if node.value is None:
            raise ValueError(f"{node} stores no array, so it cannot be trained")
        return self.originals[name].found_in(node.value) if name in self.originals else node.value

    def _release(self, i: int) -> None:
        value = np.asarray(self._nodes[i].value)
        with np.errstate(all="ignore"):  # a sum needs no array of flags
            if not np.isfinite(value.sum()) and not np.isfinite(value).all():
                self._not_finite[i] = value
        self._nodes[i] = dataclasses.replace(self._nodes[i], value=None)

    def arrays_with(self, params: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the stored arrays, by their names in the file."""
        arrays = {n.name: n.value for n in self._nodes if n.value is not None and not n.is_made}
        given = as_stored(params, self.originals)
        return arrays | {self._nodes[self.find(name).node].name: x for name, x in given.items()}

    def require_params(self, missing: Iterable[Tensor]) -> None:
        for tensor in missing:
            raise ValueError(f"params lacks {self.required[tensor]!r}; start from graph.params")

    def to_be_saved(self, name: str, value: Any) -> np.ndarray:
        original = self.originals.get(name)
        place = self.places_of(name)[0] if original or name in self._trainable else None
        place = place or self._names.get(name)
        if not place or (place not in self.required and self._nodes[place.node].value is None):
            raise ValueError(
                f"{name!r} is not in graph.params{suggest(str(name), self._trainable)}"
            )
        if holds_tracer(value):
            raise TypeError(f"{name!r} is traced; save outside jit and grad")
        node, x = self._nodes[place.node], np.asarray(as_array(name, value))
        if (x.shape, x.dtype) != (declared := original.type if original else node.type):
            raise ValueError(f"{name!r} is {describe(x)}, but the model stores {declared}")
        if (is_new := ~np.isfinite(x)).any():
            if (old := self._not_finite.get(place.node, node.value)) is not None:
                old = original.found_in(old) if original else old
                is_new &= (x != old) & ~(np.isnan(x) & np.isnan(old))
            if found := first_element(repr(name), x, is_new):
                raise ValueError(f"{found}, which it was not in the file; nothing was saved")
        return x
