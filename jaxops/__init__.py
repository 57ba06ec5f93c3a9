"""ND4J's differentiable op layer, on JAX. Examples assume `import jaxops as jo`."""

from jaxops import nd4j, testing
from jaxops.core.checks import Requirement, checked
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op, op
from jaxops.core.registry import get_op, list_ops
from jaxops.ops.permutations import invert_permutation
from jaxops.ops.ranges import linspace
from jaxops.ops.reordering import reverse, rollaxis
from jaxops.ops.shape_queries import size_at

__all__ = [
    "NoOpNameFoundError",
    "Op",
    "Requirement",
    "checked",
    "get_op",
    "invert_permutation",
    "linspace",
    "list_ops",
    "nd4j",
    "op",
    "reverse",
    "rollaxis",
    "size_at",
    "testing",
]
