"""The modules that released ops have moved out of. A pickled op is its module and its name."""

import sys
import types
from typing import Any

from jaxops.core.registry import library

_MODULES = """activations arithmetic blocks convolution copies elementary fills gathering joining
    linear logic losses padding partitions permutations plumbing pooling ranges reductions
    reordering scans scattering scattering_nd selection sequences shape_queries shaping slicing"""


class _FormerHome(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        for op in library.ops.values():
            if op.name == name:
                return op
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


for _name in _MODULES.split():
    sys.modules[f"jaxops.ops.{_name}"] = _FormerHome(f"jaxops.ops.{_name}")
