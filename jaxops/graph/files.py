"""What the readers share: opening a file, limiting what it may claim, and replacing it."""

import contextlib
import importlib
import math
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxops.core.errors import blaming

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**31

_OTHER_FORMATS = {
    b"version https://git-lfs": "a Git LFS pointer (`git lfs pull` fetches the real file)",
    b"PK\x03\x04": "a zip archive, such as a DL4J MultiLayerNetwork, a Keras model or an SDZ",
    b"SDNB": "an SDNB container",
    b"\x89HDF": "an HDF5 file, such as a Keras model",
    b"\x93NUMPY": "a NumPy array",
    b"\x08\x01\x12": "a SavedModel",
    b"saved_model_schema_version": "a SavedModel",
}


def as_path(path: FilePath) -> FilePath:
    """Refuse a file's contents, which an error would otherwise print as its name."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, got {type(path).__name__}")
    return path


@contextlib.contextmanager
def reading(path: FilePath, expected: str) -> Iterator[bytes]:
    """Yield the file's bytes. A `ValueError` from the block names the file."""
    with blaming(os.fspath(as_path(path))):
        if any(Path(path).glob("saved_model.pb*")):
            raise ValueError(f"this is a SavedModel; expected {expected}")
        data = Path(path).read_bytes()
        if not data:
            raise ValueError(f"the file is empty; expected {expected}")
        for magic, kind in _OTHER_FORMATS.items():
            if data.startswith(magic):
                raise ValueError(f"this is {kind}; expected {expected}")
        yield data


def replace_with(contents: Mapping[Path, Iterable[Any]]) -> None:
    """Write files in turn, each from its pieces. One that is there stays until the new is whole."""
    for path, pieces in contents.items():
        draft = path.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as stream:
                stream.writelines(pieces)
                stream.flush()
                os.fsync(stream.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, str(path)) from None
        finally:
            draft.unlink(missing_ok=True)


def unreadable(read_as: str, expected: str) -> ValueError:
    """Return the error for bytes that do not parse, which may be a sound file of another kind."""
    return ValueError(
        f"read as {read_as}; so it is in another format, is damaged or ends early;"
        f" expected {expected}"
    )


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}: install jaxops with the extra [{extra}]"
        ) from error


class Budget:
    """The bytes that a file's tensors may take between them."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = self._left = max_bytes

    def spend(self, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        if len(shape) > 64 or min(shape, default=0) < 0:
            raise ValueError(f"{list(shape[:65])} is not a shape")
        size = math.prod(shape) * dtype.itemsize
        self._left -= size
        if self._left < 0:
            raise ValueError(
                f"{dtype.name}{list(shape)} declares {size} bytes, which takes the file past the"
                f" limit of {self.max_bytes}; raise max_bytes to read it"
            )
