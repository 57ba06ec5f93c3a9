"""ND4J's native ops, channels first. The arrays stay in Java, and each op reuses its outputs.

Work for which this ND4J has no correct gradient is left out.
"""

import timeit
from typing import Any

import jpype
import numpy as np

from benchmarks.peers.jvm import custom_op, java, nd4j, to_nd4j, to_numpy
from benchmarks.peers.work import LENET


def _with_bp(name: str, *iargs: int) -> Any:
    return lambda *x, g: [custom_op(name, x, iargs), custom_op(f"{name}_bp", [*x, g], iargs)]


def _pool(name: str, k: int) -> Any:
    return _with_bp(name, k, k, 2, 2, 0, 0, 1, 1, 0, 0, 0)


_WORK = dict(
    invert=lambda p, g: [custom_op("invert_permutation", [p])],
    reverse=lambda x, g: [custom_op("reverse", [x], [2])],
    rollaxis=lambda x, g: [custom_op("permute", [x], [2, 0, 1])],
    linspace=lambda a, b, g: [custom_op("lin_space", [a, b, to_nd4j(1_000_000)])],
    size_at=lambda x, g: [custom_op("size_at", [x], [0])],
    max_pool_2=_pool("maxpool2d", 2),
    max_pool_3=_pool("maxpool2d", 3),
    avg_pool=_pool("avgpool2d", 3),
    depthwise=_with_bp("depthwise_conv2d", 3, 3, 1, 1, 0, 0, 1, 1, 1, 0),
    prod=_with_bp("reduce_prod", 1),
    cumsum=_with_bp("cumsum", 0, 0, 0),
    reverse_sequence=lambda x, n, g: [
        custom_op("reverse_sequence", [y, n], [1, 0]) for y in (x, g)
    ],
)


def crossing_seconds() -> float:
    """Return what one call from Python into Java costs."""
    return min(timeit.repeat(nd4j().getExecutioner, number=100)) / 100


def prepare(work: str, inputs: list[Any], cotangent: Any) -> Any:
    if work in ("inference", "gradients"):
        return _lenet(work, inputs[1])
    if work not in _WORK:
        return None

    def moved(x: np.ndarray, source: int, target: int) -> np.ndarray:
        is_image = x.ndim == 4 and len(x) == len(inputs[0])
        return np.moveaxis(x, source, target) if is_image else x

    arrays = [to_nd4j(moved(x, 3, 1)) for x in inputs]
    ops = _WORK[work](*arrays, g=None if cotangent is None else to_nd4j(moved(cotangent, 3, 1)))
    execute = nd4j().getExecutioner().execAndReturn

    def results(_: Any) -> list[np.ndarray]:
        return [moved(to_numpy(y), 1, 3) for op in ops for y in op.outputArguments()]

    return lambda: [execute(op) for op in ops] and None, results, len(ops) * crossing_seconds()


def _lenet(work: str, feeds: dict[str, Any]) -> Any:
    sd = java("autodiff.samediff.SameDiff").load(jpype.JClass("java.io.File")(str(LENET)), False)
    fed = jpype.JClass("java.util.HashMap")({name: to_nd4j(x) for name, x in feeds.items()})
    names = (
        ["out"]
        if work == "inference"
        else sorted(v.name() for v in sd.variables() if v.getVariableType().name() == "VARIABLE")
    )
    method = sd.output if work == "inference" else sd.calculateGradients
    return (
        lambda: method(fed, *names),
        lambda y: [to_numpy(y[name]) for name in names],
        crossing_seconds(),
    )
