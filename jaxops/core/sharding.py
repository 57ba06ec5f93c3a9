"""Letting forward functions and rules be written as if there were one device."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import AbstractMesh, PartitionSpec


def on_one_device(x: jax.Array) -> bool:
    return jax.typeof(x).sharding.mesh.size <= 1


def vary_together(operands: Any) -> Any:
    """Inside `shard_map`, make every operand vary over the same mesh axes.

    The cast transposes to the `psum` that a replicated operand's gradient needs, and that no
    hand-written rule contains.
    """

    def varying(x: jax.Array) -> frozenset[str]:
        return jax.typeof(x).manual_axis_type.varying

    def cast(x: jax.Array) -> jax.Array:
        missing = tuple(sorted(axes - varying(x)))
        return jax.lax.pcast(x, missing, to="varying") if missing else x

    axes = frozenset[str]().union(*map(varying, jax.tree.leaves(operands)))
    return jax.tree.map(cast, operands)


def call_sharded(function: Callable[..., Any], *args: Any, like: Any = None) -> Any:
    """Call `function`, leaving to the compiler whatever explicit sharding finds ambiguous.

    The results are sharded as the abstract values `like` are. Without those, JAX's own rules
    decide if they can, and otherwise each result follows the argument that it most resembles.
    """
    avals = [jax.typeof(x) for x in jax.tree.leaves(args)]
    mesh = _explicit_mesh(avals + jax.tree.leaves(like))
    if mesh is None:
        return function(*args)

    def automatic(out_sharding: Any) -> Callable[..., Any]:
        return jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=out_sharding)

    with jax.sharding.use_abstract_mesh(mesh):
        if like is not None:
            return automatic(jax.tree.map(lambda aval: aval.sharding.spec, like))(*args)
        try:
            return function(*args)
        except Exception:  # JAX has no public type for these; a true error is raised again below
            results = jax.eval_shape(automatic(PartitionSpec()), *args)
        return automatic(jax.tree.map(lambda y: _closest_spec(y.shape, avals), results))(*args)


def _explicit_mesh(avals: list[Any]) -> AbstractMesh | None:
    return next((a.sharding.mesh for a in avals if a.sharding.mesh.explicit_axes), None)


def _closest_spec(shape: tuple[int, ...], avals: list[Any]) -> PartitionSpec:
    """Shard each axis as an argument shards an axis of the same position and size."""
    specs = [
        [
            names if size == other else None
            for size, other, names in zip(shape, aval.shape, aval.sharding.spec, strict=False)
        ]
        for aval in avals
    ]
    return PartitionSpec(*max(specs, key=lambda spec: sum(map(bool, spec))))
