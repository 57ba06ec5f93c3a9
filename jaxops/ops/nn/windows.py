"""Windows that slide over the spatial axes of a batch of images, for pooling and convolution."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, get_args

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import countable, integers, option, pairs
from jaxops.core.compat import max_dim
from jaxops.core.types import Ints, Shape
from jaxops.ops.common.fusion import barrier_on_a_cpu, materialize_if_large
from jaxops.ops.common.pad_and_crop import cropped, padded
from jaxops.ops.common.rows import row_numbers

Layout: TypeAlias = Literal["NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"]
Padding: TypeAlias = Literal["VALID", "SAME"] | Ints | Sequence[Ints]

WIDEST_PADDING = 2**16


def channel_axis(layout: str, rank: int) -> int:
    """`"NHWC"` and `"NCHW"` serve at any rank; the other layouts only at their own."""
    own = [name for name in get_args(Layout) if len(name) in (4, rank)]
    return 1 if option("layout", layout, *own)[1] == "C" else rank - 1


@dataclasses.dataclass(frozen=True)
class Windows:
    """Each field has an entry for every axis of the input. A tap is one position in the window."""

    shape: Shape
    size: Shape
    strides: Shape
    dilation: Shape
    padding: tuple[tuple[int, int], ...]
    channel_axis: int

    @classmethod
    def over(
        cls, shape: Shape, size: Any, strides: Any, padding: Any, dilation: Any, layout: str
    ) -> "Windows":
        rank = len(shape) - 2
        if not 1 <= rank <= 3:
            raise ValueError(f"takes a batch, channels and 1 to 3 spatial axes, got {list(shape)}")
        channels = channel_axis(layout, len(shape))

        def on_every_axis(spatial: tuple[Any, ...], other: Any) -> tuple[Any, ...]:
            return (other, other, *spatial) if channels == 1 else (other, *spatial, other)

        def counts(name: str, value: Any) -> Shape:
            if len(values := integers(name, value, least=1)) not in (1, rank):
                raise ValueError(f"{name} must be one number or {rank}, got {list(values)}")
            return on_every_axis(values * (rank // len(values)), 1)

        size, strides = counts("window", size), counts("strides", strides)
        windows = cls(shape, size, strides, counts("dilation", dilation), (), channels)
        if not isinstance(padding, str):
            margins = pairs("padding", padding, rank)
            if rank == 2 and margins[0] == padding and padding[0] != padding[1]:
                a, b = padding
                raise ValueError(
                    f"a padding of {padding} has two readings. For {a} along the height and {b}"
                    f" along the width, write {[(a, a), (b, b)]}; for {a} before and {b} after on"
                    f" both axes, write {[padding] * 2}"
                )
        else:
            image, extent, steps = map(windows.spatial, (shape, windows.extent, strides))
            kind = option("padding", padding, "VALID", "SAME")
            margins = tuple(
                (_size(a), _size(b)) for a, b in lax.padtype_to_pads(image, extent, steps, kind)
            )
        if any(type(n) is int and n > WIDEST_PADDING for pair in margins for n in pair):
            raise ValueError(f"the padding, {list(margins)}, is wider than {WIDEST_PADDING}")
        windows = dataclasses.replace(windows, padding=on_every_axis(margins, (0, 0)))
        if not windows.is_static:
            return windows
        lengths = [n + sum(pair) for n, pair in zip(shape, windows.padding, strict=True)]
        countable(*windows.spatial(lengths))
        # A stride past the end places no further window, and `spread` would tabulate all of it.
        steps = tuple(map(min, windows.spatial(strides), windows.spatial(lengths)))
        strides = on_every_axis(tuple(max(step, 1) for step in steps), 1)
        windows = dataclasses.replace(windows, strides=strides)
        if 0 in windows.spatial(windows.count):
            raise ValueError(
                f"a window that spans {list(windows.spatial(windows.extent))} does not fit"
                f" {list(shape)}, read as {layout} and padded by {list(margins)}"
            )
        return windows

    def spatial(self, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(values[2:] if self.channel_axis == 1 else values[1:-1])

    @property
    def extent(self) -> Shape:
        return tuple((k - 1) * d + 1 for k, d in zip(self.size, self.dilation, strict=True))

    @property
    def count(self) -> Shape:
        """The number of windows along each axis."""
        axes = zip(self.shape, self.padding, self.extent, self.strides, strict=True)
        return tuple(max_dim((n + sum(pair) - span) // step + 1, 0) for n, pair, span, step in axes)

    @property
    def covered(self) -> Shape:
        """The length from the start of the first window to the end of the last."""
        axes = zip(self.count, self.strides, self.extent, strict=True)
        return tuple((n - 1) * stride + extent for n, stride, extent in axes)

    @property
    def margins(self) -> list[tuple[Any, Any]]:
        """The padding that the windows reach, which is negative where they stop short."""
        axes = zip(self.shape, self.padding, self.covered, strict=True)
        return [(before, covered - before - n) for n, (before, _), covered in axes]

    @property
    def num_taps(self) -> int:
        return math.prod(self.size)

    @property
    def is_static(self) -> bool:
        """Whether the images and the window have no symbolic size from `jax.export`."""
        return all(type(n) is int for n in (*self.spatial(self.shape), *self.size))

    @property
    def padded_axes(self) -> list[int]:
        return [axis for axis, pair in enumerate(self.padding) if pair != (0, 0)]

    def with_channels(self, channels: int) -> "Windows":
        shape = list(self.shape)
        shape[self.channel_axis] = channels
        return dataclasses.replace(self, shape=tuple(shape))

    def channels_last(self) -> "Windows":
        fields = self.shape, self.size, self.strides, self.dilation, self.padding
        moved: list[Any] = [(f[0], *self.spatial(f), f[self.channel_axis]) for f in fields]
        shape, size, strides, dilation, padding = moved
        return Windows(shape, size, strides, dilation, padding, len(shape) - 1)

    def taps_inside(self) -> dict[int, tuple[Any, Any]]:
        """For each padded axis, each window's first tap that sees the input, and how many do."""
        found, xp = {}, np if self.is_static else jnp
        for axis in self.padded_axes:
            starts = xp.arange(self.count[axis]) * self.strides[axis] - self.padding[axis][0]
            starts = xp.expand_dims(starts, [a for a in range(len(self.shape)) if a != axis])
            first, stop = (
                xp.clip(-((starts - edge) // self.dilation[axis]), 0, self.size[axis])
                for edge in (0, self.shape[axis])
            )
            found[axis] = first, stop - first
        return found

    @property
    def all_see_the_input(self) -> bool:
        return all(number.all() for _, number in self.taps_inside().values())

    def reduce(self, x: Any, identity: Any, function: Callable[..., Any]) -> Any:
        return lax.reduce_window(
            x, identity, function, self.size, self.strides, self.padding, None, self.dilation
        )

    def taps(self, x: Array, fill: Any) -> Iterator[Array]:
        """Yield what each tap sees in all the windows, in row-major order."""
        x = _padded(x, fill, self.padding)
        for tap in np.ndindex(self.size):
            start = [i * d for i, d in zip(tap, self.dilation, strict=True)]
            axes = zip(start, self.count, self.strides, strict=True)
            yield lax.slice(x, start, [a + (n - 1) * s + 1 for a, n, s in axes], self.strides)

    def map_taps(self, function: Callable[[Array], Array], x: Array) -> Array:
        """Stack `function` of what each tap sees. A loop needs memory for only one at a time."""
        x, zeros = _padded(x, 0, self.padding), [0] * x.ndim
        span = [(n - 1) * stride + 1 for n, stride in zip(self.count, self.strides, strict=True)]

        def at(tap: Array) -> Array:
            place = zip(jnp.unravel_index(tap, self.size), self.size, self.dilation, strict=True)
            start = [i * d if k > 1 else np.zeros((), tap.dtype) for i, k, d in place]
            box = lax.dynamic_slice(x, start, span, allow_negative_indices=False)
            return function(lax.slice(box, zeros, span, self.strides))

        return lax.map(at, jnp.arange(self.num_taps))

    def patches(self, x: Array) -> Array:
        """Return each window's contents as a vector. Takes channels last, undilated in width."""
        x = _padded(x, 0, self.padding)
        starts, run = self._row_starts(x), self.size[-2] * x.shape[-1]
        by_row = lax.GatherDimensionNumbers((1,), (), (0,))
        rows = materialize_if_large(
            lambda: lax.gather(x.ravel(), starts, by_row, (run,), mode="clip"),
            jnp.broadcast_to(starts, (len(starts), run)),  # the size that counts is the result's
        )
        return rows.reshape(*self.count[:-1], -1)

    def from_patches(self, patches: Array) -> Array:
        """Add each patch onto its window: the transpose of `patches`."""
        x = jnp.pad(jnp.zeros_like(patches, shape=self.shape), self.padding)
        starts, by_row = self._row_starts(x), lax.ScatterDimensionNumbers((1,), (), (0,))
        rows = patches.reshape(len(starts), -1)
        x = lax.scatter_add(x.ravel(), starts, rows, by_row, mode="clip").reshape(x.shape)
        return cropped(x, self.padding)

    def _row_starts(self, x: Array) -> Array:
        """Return where each row of each window starts in the flattened, padded `x`, as a column."""
        corners = [jnp.arange(n) * s for n, s in zip(self.count, self.strides, strict=True)][:-1]
        offsets = [np.arange(n) * d for n, d in zip(self.size, self.dilation, strict=True)][:-1]
        corner, offset = (row_numbers(each, x.shape[:-1]) for each in (corners, offsets))
        rows = offset[..., 0].ravel()
        return materialize_if_large(lambda: (corner[..., None] + rows) * x.shape[-1], x).reshape(
            -1, 1
        )

    def spread_along(self, g: Array, axis: int) -> Array:
        """Add each window's value onto its taps along one axis, without unrolling the window."""
        reach, (before, _) = self.extent[axis] - 1, self.padding[axis]
        after = self.shape[axis] + before - (g.shape[axis] - 1) * self.strides[axis] - 1
        margins = [(0, 0, 0)] * g.ndim
        margins[axis] = (reach - before, after, self.strides[axis] - 1)
        size, dilation = [1] * g.ndim, [1] * g.ndim
        size[axis], dilation[axis] = self.size[axis], self.dilation[axis]
        zero = np.zeros((), g.dtype)
        spaced = lax.pad(g, zero, margins)
        return lax.reduce_window(spaced, zero, lax.add, size, None, "VALID", None, dilation)

    def spread(self, term: Callable[..., Array], *values: Array) -> Array:
        """Sum `term(tap, *values)` for each window onto its taps: the transpose of `taps`.

        The input is viewed as blocks of one stride, and a block gets a term from each window that
        overlaps it. `tap` holds, for each place in a block, its tap in that window, or -1.
        """
        reach = [(extent - 1) // s for extent, s in zip(self.extent, self.strides, strict=True)]
        axes = zip(self.shape, self.padding, self.strides, strict=True)
        blocks = [-(-(before + n) // s) for n, (before, _), s in axes]
        margins = [(r, b - n) for r, b, n in zip(reach, blocks, self.count, strict=True)]
        values = tuple(_padded(value, 0, margins) for value in values)
        by_block = [n for size in blocks for n in (size, 1)]

        terms = []
        for by_axis in itertools.product(
            *map(_taps_by_block, self.size, self.dilation, self.strides)
        ):
            back, taps = zip(*by_axis, strict=True)
            tap = np.zeros((), int)
            for along, n in zip(taps, self.size, strict=True):
                tap = np.where((tap[..., None] < 0) | (along < 0), -1, tap[..., None] * n + along)
            start = [r - q for r, q in zip(reach, back, strict=True)]
            stop = [a + n for a, n in zip(start, blocks, strict=True)]
            seen = [lax.slice(value, start, stop).reshape(by_block) for value in values]
            terms.append(term(np.expand_dims(tap, tuple(range(0, 2 * tap.ndim, 2))), *seen))
        total = functools.reduce(jnp.add, terms)
        total = jnp.broadcast_to(
            total, [n for pair in zip(blocks, self.strides, strict=True) for n in pair]
        )
        total = total.reshape([b * s for b, s in zip(blocks, self.strides, strict=True)])
        start = [before for before, _ in self.padding]
        return lax.slice(total, start, [a + n for a, n in zip(start, self.shape, strict=True)])


def _taps_by_block(size: int, dilation: int, stride: int) -> list[tuple[int, np.ndarray]]:
    """Along one axis: each block that holds a tap, and the tap at each of its places, or -1."""
    blocks: dict[int, np.ndarray] = {}
    for tap in range(size):
        block, place = divmod(tap * dilation, stride)
        blocks.setdefault(block, np.full(stride, -1))[place] = tap
    return list(blocks.items())


def _size(n: Any) -> Any:
    return int(n) if isinstance(n, np.integer) else n


def _padded(x: Array, fill: Any, margins: Sequence[tuple[int, int]]) -> Array:
    if not any(map(any, margins)):
        return x
    # Fused into each tap, a pad would stop vectorisation.
    return barrier_on_a_cpu(padded(x, margins, fill))
