"""Describing a graph's tensors. A shape that the file does not declare is found by tracing."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.core.flags import usual_promotion
from jaxops.core.traced_checks import unchecked
from jaxops.graph.evaluation import Run
from jaxops.graph.nodes import Node, Tensor, TensorType, needed
from jaxops.graph.schedule import Planner

# Each free size of the inputs takes these in turn. A table of positions may hold only the small
# ones, and a strided layer tells only the large ones apart.
_SIZES = 2, 3, 64, 96


class TensorInfo(NamedTuple):
    """What makes a tensor, and its type as far as it can be told.

    Attributes:
        module: The part of the author's model that made it, if the file says.
    """

    op: str = ""
    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[Any] | None = None
    module: str = ""

    def __repr__(self) -> str:
        declared = TensorType(self.shape, self.dtype) if self.dtype else "of an unknown type"
        return f"{self.op}, {declared}" + f", in {self.module}" * bool(self.module)


def described(
    nodes: Sequence[Node],
    names: Mapping[str, Tensor],
    declared: Mapping[str, TensorInfo],
    max_bytes: int,
) -> dict[str, TensorInfo]:
    found = {}
    for name, (i, position) in names.items():
        own, info = nodes[i].type, declared.get(name, TensorInfo())
        if not position and own.shape is not None:
            info = info._replace(shape=own.shape)
        found[name] = info._replace(op=nodes[i].op, dtype=info.dtype or _dtype(own, position))
    if unknown := {name: names[name] for name, info in found.items() if info.shape is None}:
        inputs = (node.type.shape for node in nodes if not node.translate)
        is_fixed = not any(None in shape for shape in inputs if shape)
        sizes = _SIZES[:1] if is_fixed else _SIZES
        traces = [_traced(nodes, [*unknown.values()], size, max_bytes) for size in sizes]
        for name, tensor in unknown.items():
            if seen := [trace[tensor] for trace in traces if tensor in trace]:
                shape = _shared([each.shape for each in seen], is_fixed)
                dtype = found[name].dtype or seen[0].dtype
                found[name] = found[name]._replace(shape=shape, dtype=dtype)
    return found


def _dtype(declared: TensorType, position: int) -> Any:
    return None if position else declared.dtype


def _shared(shapes: list[Any], is_fixed: bool) -> tuple[int | None, ...] | None:
    if len(set(map(len, shapes))) > 1:
        return None
    is_telling = is_fixed or len(shapes) > 1
    return tuple(
        n[0] if is_telling and len(set(n)) == 1 else None for n in zip(*shapes, strict=True)
    )


def _traced(
    nodes: Sequence[Node], wanted: list[Tensor], size: int, max_bytes: int
) -> dict[Tensor, TensorType]:
    """Run node by node on arrays with no values, and pass over whatever cannot run."""
    order, types = needed(nodes, wanted), dict[Tensor, TensorType]()
    read = {*wanted, *(tensor for i in order for tensor in nodes[i].reads)}
    results: dict[int, list[Tensor]] = {}
    for tensor in read:
        results.setdefault(tensor.node, []).append(tensor)
    known, blank = dict[Tensor, Any](), dict[Tensor, Any]()
    for i in order:
        value, (shape, dtype) = nodes[i].value, nodes[i].type
        if value is not None and (value.dtype.kind in "biu" or value.size <= 8):  # may be sizes
            known[Tensor(i)] = value
        elif not nodes[i].translate and shape is not None and dtype is not None:
            blank[Tensor(i)] = jax.ShapeDtypeStruct(
                [size if n is None else n for n in shape], dtype
            )

    def run(arrays: list[Any]) -> None:
        values = known | dict(zip(blank, arrays, strict=True))
        for i in order:
            if nodes[i].translate and all(tensor in values for tensor in nodes[i].reads):
                own = results.get(i, [])
                with contextlib.suppress(NotImplementedError, TypeError, ValueError):
                    plan = Planner(nodes, values).plan(own)
                    if not any(step.translation.missing for step in plan.steps):
                        made = Run(nodes, values, max_bytes, None, jax.random.key(0))
                        values.update(zip(own, made.evaluate(plan, {}), strict=True))
        types.update(
            {t: TensorType(y.shape, y.dtype) for t, y in values.items() if hasattr(y, "dtype")}
        )

    with jax.enable_x64(True), usual_promotion(), unchecked():
        jax.eval_shape(run, [*blank.values()])
    return types
