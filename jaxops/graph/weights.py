"""Choosing the stored arrays that become `params`."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import jax.numpy as jnp

from jaxops.graph.nodes import Node

Trainable: TypeAlias = bool | str | Iterable[str] | Callable[[str], bool]


def stored_floats(nodes: Iterable[Node]) -> dict[str, Node]:
    return {
        node.name: node
        for node in nodes
        if node.value is not None and jnp.issubdtype(node.value.dtype, jnp.inexact)
    }


def chosen(trainable: Trainable, floats: Mapping[str, Node], weights: Iterable[str]) -> list[str]:
    """`True` means the `weights`, and a function is asked about each of the `floats`."""
    if isinstance(trainable, bool):
        return list(weights) if trainable else []
    if callable(trainable):
        return [name for name in floats if trainable(name)]
    return [trainable] if isinstance(trainable, str) else list(trainable)
