"""Finding a batch norm's moving mean and variance, which a frozen graph stores like weights.

Unfused, it is `x * k + (offset - mean * k)` or `(x - mean) * k + offset`, where `k` is
`rsqrt(variance + epsilon)`, perhaps times a scale.
"""

import collections
from collections.abc import Iterator, Sequence

from jaxops.graph.nodes import Node, Tensor

_KEEPING = {"Identity", "Cast", "Reshape", "ExpandDims", "Neg", "StopGradient", "Enter", "Switch"}
_SUMS = {"Add", "AddV2"}


def moving_statistics(nodes: Sequence[Node]) -> set[str]:
    return {nodes[i].name for i in _Search(nodes).places() if not nodes[i].is_made}


class _Search:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes, self._sources = nodes, dict[int, int]()
        self._passed: dict[int, Tensor] = {}  # to each function's argument, by its first caller
        for node in nodes:
            for inner in node.subgraphs.values() if not node.is_made else ():
                given = node.inputs[len(node.inputs) - len(inner.arguments) :]
                self._passed |= {a.node: t for a, t in zip(inner.arguments, given, strict=False)}
        self._readers = collections.defaultdict[int, list[tuple[int, Tensor]]](list)
        for i, node in enumerate(nodes):
            for k, tensor in enumerate(node.inputs) if node.op in ("Mul", "RealDiv") else ():
                self._readers[self._source(tensor)] += [(i, t) for t in node.inputs[1 - k : 2 - k]]

    def places(self) -> Iterator[int]:
        for i, node in enumerate(self._nodes):
            if node.op.startswith("FusedBatchNorm"):
                yield from self._stored(node.inputs[3:])
            elif node.op in ("Rsqrt", "Sqrt") and node.inputs:
                total = self._nodes[self._source(node.inputs[0])]
                if total.op in _SUMS and len(terms := self._stored(total.inputs)) == 2:
                    yield from (j for j in terms if self._nodes[j].type.shape)
                    yield from self._means(i)

    def _means(self, root: int) -> Iterator[int]:
        scaled = [i for i, other in self._readers[root] if self._stored([other])]
        for factor in root, *scaled:
            others = [other for _, other in self._readers[factor]]
            if data := [other for other in others if not self._stored([other])]:
                centred = (self._nodes[self._source(x)] for x in data)
                subtracted = [t for x in centred if x.op == "Sub" for t in x.inputs[1:]]
                yield from self._stored(others) or self._stored(subtracted)
                return

    def _stored(self, tensors: Sequence[Tensor]) -> list[int]:
        return [i for i in map(self._source, tensors) if self._nodes[i].value is not None]

    def _source(self, tensor: Tensor) -> int:
        """Follow a tensor back through what changes only its shape, dtype or sign."""
        path, i = dict[int, None](), tensor.node
        while i not in self._sources and i not in path:
            path[i], node = None, self._nodes[i]
            if i in self._passed:
                i = self._passed[i].node
            elif node.inputs and (node.passes_on or node.op in _KEEPING):
                i = node.inputs[0].node
        self._sources |= dict.fromkeys(path, source := self._sources.get(i, i))
        return source
