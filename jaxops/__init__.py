"""Ops for JAX with hand-written gradients, which train faster on a CPU and refuse bad input.

`accelerate` puts them into a model that you have, and `load_onnx` opens a saved one. Examples
assume `import jaxops as jo`. In a gradient's formula, `g` is the cotangent of the result.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op
from jaxops.core.prefer import prefer
from jaxops.core.registry import get_op, list_ops, point_to
from jaxops.core.traced_checks import checked, unchecked
from jaxops.ops import exports, pickles  # noqa: F401, it registers
from jaxops.ops.exports import *  # noqa: F403
from jaxops.ops.linalg.einsum import einsum
from jaxops.routing import RoutingPlan, combine, dispatch, group_by

__version__ = "0.3.0"

if TYPE_CHECKING:
    from jaxops import graphdef, image, linalg, nd4j, onnx, random, testing
    from jaxops.graph.model import Graph
    from jaxops.graph.support import UnsupportedOpError
    from jaxops.graphdef.reader import load_graphdef
    from jaxops.nd4j.arrays import read_nd4j_array
    from jaxops.nd4j.samediff import load_samediff
    from jaxops.onnx.reader import load_onnx
    from jaxops.rewriting.transform import accelerate
else:
    # These load on first use, which keeps `import jaxops` quick.
    _HOMES = dict(
        Graph="graph.model",
        UnsupportedOpError="graph.support",
        accelerate="rewriting.transform",
        load_graphdef="graphdef.reader",
        load_onnx="onnx.reader",
        load_samediff="nd4j.samediff",
        read_nd4j_array="nd4j.arrays",
    )

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'jaxops' has no attribute {name!r}{point_to(name)}")
        module = importlib.import_module(f"jaxops.{_HOMES.get(name, name)}")
        return getattr(module, name) if name in _HOMES else module

    def __dir__() -> list[str]:
        return sorted(__all__)


__all__ = [
    "Graph",
    "NoOpNameFoundError",
    "Op",
    "Requirement",
    "RoutingPlan",
    "UnsupportedOpError",
    "accelerate",
    "checked",
    "combine",
    "dispatch",
    "einsum",
    "get_op",
    "graphdef",
    "group_by",
    "image",
    "linalg",
    "list_ops",
    "load_graphdef",
    "load_onnx",
    "load_samediff",
    "nd4j",
    "onnx",
    "op",
    "prefer",
    "random",
    "read_nd4j_array",
    "testing",
    "unchecked",
]
__all__ += exports.__all__
