"""Where a pickle finds one of the library's ops: by its name, as an attribute of this module.

Versions 0.1 and 0.2 pickled an op as its own module and its name. Any of those modules that is gone
is imported as this one.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from jaxops.core.registry import library

_RELEASED_MODULES = """activations arithmetic blocks convolution copies create.fills create.ranges
    elementary fills gathering image.colours image.cropping image.resizing image.suppressing
    index.gathering index.partitions index.permutations index.scattering index.scattering_nd
    index.scattering_products index.segments index.sequences index.sets joining linalg.contracting
    linalg.multiplying linalg.parts linalg.solving linalg.spectra linalg.triangles linear logic
    loss.cross_entropy loss.ctc loss.decoding loss.elementwise loss.weighting losses math.arithmetic
    math.bits math.casting math.clipping math.elementary math.identities math.logic math.rounding
    math.special math.trigonometry nn.activations nn.attention nn.biases nn.convolution nn.dropping
    nn.local_response nn.normalization nn.patches nn.pooling nn.quantizing nn.rectifiers
    nn.recurrent nn.softmaxes padding partitions permutations plumbing pooling random.continuous
    random.discrete ranges reduce.counting reduce.norms reduce.quantiles reduce.reductions
    reduce.scans reduce.selection reduce.sorting reduce.statistics reductions reordering scans
    scattering scattering_nd selection sequences shape.blocks shape.joining shape.padding
    shape.queries shape.reordering shape.repeating shape.reshaping shape.slicing shape_queries
    shaping slicing"""


def __getattr__(name: str) -> Any:
    for op in library.ops.values():
        if op.name == name:
            return op
    raise AttributeError(f"jaxops has no op called {name!r}")


class _ReleasedModules:
    """An importer, which comes last and so is asked only for modules that do not exist."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_released = name in (f"jaxops.ops.{each}" for each in _RELEASED_MODULES.split())
        return ModuleSpec(name, self) if is_released else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__getattr__=__getattr__)


sys.meta_path.append(_ReleasedModules())
