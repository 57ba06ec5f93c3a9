"""ND4J's differentiable op layer, on JAX. Examples assume `import jaxops as jo`."""

from jaxops import nd4j, testing
from jaxops.core.checks import Requirement, checked
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op, op
from jaxops.core.registry import get_op, list_ops
from jaxops.ops.blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
from jaxops.ops.copies import repeat, tile
from jaxops.ops.fills import eye, full, meshgrid, tri
from jaxops.ops.gathering import gather, gather_nd, one_hot, where
from jaxops.ops.joining import concatenate, split, stack, unstack
from jaxops.ops.padding import pad
from jaxops.ops.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.permutations import apply_permutation, invert_permutation, is_permutation
from jaxops.ops.ranges import arange, linspace
from jaxops.ops.reordering import reverse, roll, rollaxis, transpose
from jaxops.ops.scattering import (
    scatter_add,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_update,
    segment_sum,
)
from jaxops.ops.scattering_nd import scatter_nd, scatter_nd_add, scatter_nd_update
from jaxops.ops.sequences import reverse_sequence, sequence_mask
from jaxops.ops.shape_queries import size_at
from jaxops.ops.shaping import broadcast_to, expand_dims, reshape, squeeze
from jaxops.ops.slicing import slice, strided_slice
from jaxops.routing import RoutingPlan, combine, dispatch, group_by

__all__ = [
    "NoOpNameFoundError",
    "Op",
    "Requirement",
    "RoutingPlan",
    "apply_permutation",
    "arange",
    "batch_to_space",
    "broadcast_to",
    "checked",
    "combine",
    "concatenate",
    "depth_to_space",
    "dispatch",
    "dynamic_partition",
    "dynamic_stitch",
    "expand_dims",
    "eye",
    "full",
    "gather",
    "gather_nd",
    "get_op",
    "group_by",
    "invert_permutation",
    "is_permutation",
    "linspace",
    "list_ops",
    "meshgrid",
    "nd4j",
    "one_hot",
    "op",
    "pad",
    "repeat",
    "reshape",
    "reverse",
    "reverse_sequence",
    "roll",
    "rollaxis",
    "scatter_add",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd",
    "scatter_nd_add",
    "scatter_nd_update",
    "scatter_update",
    "segment_sum",
    "sequence_mask",
    "size_at",
    "slice",
    "space_to_batch",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "testing",
    "tile",
    "transpose",
    "tri",
    "unstack",
    "where",
]
