"""Writing a SameDiff file back. Its weights keep their places, so no other byte changes."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.graph.replacing import replace_with
from jaxops.nd4j.arrays import as_buffer
from jaxops.nd4j.flatgraph import Layout


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """A file less its arrays: the bytes around them, and how each was laid out."""

    gaps: list[bytes]
    layouts: dict[str, Layout]

    @classmethod
    def of(cls, data: bytes, layouts: Mapping[str, Layout]) -> "Skeleton":
        ordered = dict(sorted(layouts.items(), key=lambda item: item[1].span.start))
        starts = [0, *(layout.span.stop for layout in ordered.values())]
        stops = [*(layout.span.start for layout in ordered.values()), len(data)]
        if any(start > stop for start, stop in zip(starts, stops, strict=True)):
            raise ValueError("two variables share their bytes")
        return cls([data[a:b] for a, b in zip(starts, stops, strict=True)], ordered)

    def write(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        def pieces() -> Iterator[Any]:
            for gap, (name, layout) in zip(self.gaps, self.layouts.items(), strict=False):
                yield gap
                yield as_buffer(arrays[name], layout.info, len(layout.span), layout.big_endian)
            yield self.gaps[-1]

        replace_with(path, pieces())
