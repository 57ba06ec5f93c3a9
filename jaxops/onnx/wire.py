"""Reading a model's weights straight from its file, since protobuf would hold them three times.

A message is a run of fields. Each is a tag, and then a number or a length with so many bytes.
"""

import io
from collections.abc import Callable

import numpy as np

from jaxops.graph.files import read_aligned

_NUMBER, _BYTES = 0, 2
_WIDTHS = {1: 8, 5: 4}  # of the other kinds of field
_GRAPH, _INITIALIZER, _RAW_DATA = (field << 3 | _BYTES for field in (7, 5, 9))
_LONGEST = 2**31  # protobuf's own limit
_SMALL = 1024


def split(stream: io.BufferedReader) -> tuple[bytes, dict[int, np.ndarray]]:
    """Return the model less the data of its large initializers, and that data by their positions.

    It raises `EOFError` if the bytes are no message.
    """
    contents, count = dict[int, np.ndarray](), 0

    def raw_data(size: int) -> bytes:
        contents[count] = read_aligned(stream, size)
        return b""

    def initializer(size: int) -> bytes:
        nonlocal count
        rest = _read(stream, size) if size < _SMALL else _fields(stream, size, _RAW_DATA, raw_data)
        count += 1
        return rest

    def graph(size: int) -> bytes:
        return _fields(stream, size, _INITIALIZER, initializer)

    return _fields(stream, None, _GRAPH, graph), contents


def _fields(
    stream: io.BufferedReader, size: int | None, wanted: int, read: Callable[[int], bytes]
) -> bytes:
    """Copy a message of that size, or to the file's end, with `read` for the `wanted` fields."""
    pieces, left = [], _LONGEST if size is None else size
    while stream.peek() if size is None else left:
        tag, head = _number(stream)
        if (kind := tag & 7) not in (_NUMBER, _BYTES, *_WIDTHS):
            raise EOFError
        number, digits = (_WIDTHS[kind], b"") if kind in _WIDTHS else _number(stream)
        length = 0 if kind == _NUMBER else number
        if (left := left - len(head) - len(digits) - length) < 0:
            raise EOFError
        if tag == wanted:
            pieces += [head, _digits(len(content := read(length))), content]
        else:
            pieces += [head, digits, _read(stream, length)]
    return b"".join(pieces)


def _read(stream: io.BufferedReader, size: int) -> bytes:
    if len(content := stream.read(size)) != size:
        raise EOFError
    return content


def _number(stream: io.BufferedReader) -> tuple[int, bytes]:
    """Each byte has seven bits of it, the lowest first, and a flag that another follows."""
    number, digits = 0, b""
    for shift in range(0, 70, 7):
        digits += _read(stream, 1)
        number |= (digits[-1] & 127) << shift
        if digits[-1] < 128:
            return number, digits
    raise EOFError


def _digits(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _digits(number >> 7)
