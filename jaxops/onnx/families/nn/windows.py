"""Where ONNX's windows lie, as the options of `conv` and `max_pool`."""

from typing import Any, Literal

from jaxops.core.attributes import integers
from jaxops.onnx.operands import Ints

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
Pairs = list[tuple[int, int]]


def per_axis(name: str, values: Ints, rank: int, default: int = 1) -> Ints:
    if len(values) not in (0, rank):
        raise ValueError(f"{name} must have {rank} numbers, got {list(values)}")
    return integers(name, values, least=default) or (default,) * rank


def extents(window: Ints, dilations: Ints) -> list[int]:
    spacing = per_axis("dilations", dilations, len(window))
    return [(k - 1) * d + 1 for k, d in zip(window, spacing, strict=True)]


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """Share out an axis's padding. The odd one goes at the end only for `SAME_UPPER`."""
    before = (max(total, 0) + (auto_pad != "SAME_UPPER")) // 2
    return before, total - before


def paired(pads: Ints, rank: int) -> Pairs:
    widths = per_axis("pads", pads, 2 * rank, 0)
    return list(zip(widths[:rank], widths[rank:], strict=True))


def placed(
    image: Ints, window: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str = "NOTSET"
) -> dict[str, Any]:
    if len(window) != (rank := len(image)):
        raise ValueError(f"a window of {list(window)} does not slide over images of {list(image)}")
    if rank > 3:
        raise NotImplementedError(f"windows over {rank} axes")
    strides, padding = per_axis("strides", strides, rank), paired(pads, rank)
    if auto_pad.startswith("SAME"):
        axes = zip(image, extents(window, dilations), strides, strict=True)
        padding = [halves(max(span - 1 - (n - 1) % step, 0), auto_pad) for n, span, step in axes]
    dilation = per_axis("dilations", dilations, rank)
    return dict(strides=strides, padding=padding, dilation=dilation, layout="NCHW")
