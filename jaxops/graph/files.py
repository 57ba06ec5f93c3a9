"""What the readers share: opening a file, and limiting what it may claim."""

import contextlib
import importlib
import io
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxops.core.errors import blaming

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**31
_ALIGNMENT = 64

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
def opening(path: FilePath, expected: str) -> Iterator[io.BufferedReader]:
    """Yield the open file. A `ValueError` from the block names it."""
    with blaming(os.fspath(as_path(path))):
        if any(Path(path).glob("saved_model.pb*")):
            raise ValueError(f"this is a SavedModel; expected {expected}")
        with open(path, "rb") as stream:
            if not (start := stream.peek()):
                raise ValueError(f"the file is empty; expected {expected}")
            for magic, kind in _OTHER_FORMATS.items():
                if start.startswith(magic):
                    raise ValueError(f"this is {kind}; expected {expected}")
            yield stream


@contextlib.contextmanager
def reading(path: FilePath, expected: str) -> Iterator[bytes]:
    with opening(path, expected) as stream:
        yield stream.read()


def aligned_bytes(size: int) -> np.ndarray:
    """Return empty memory that JAX can use on a CPU without copying it."""
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size]


def read_aligned(stream: io.BufferedReader, size: int) -> np.ndarray:
    if stream.readinto((content := aligned_bytes(size)).data) != size:
        raise EOFError
    return content


def hub_stores(folder: Path) -> list[Path]:
    """Return where Hugging Face's cache keeps the files that a folder of a snapshot links to."""
    for snapshots in folder.parents:
        if snapshots.name == "snapshots" and "--" in snapshots.parent.name:
            stores = snapshots.parent / "blobs", snapshots.parent.parent / "blobs"
            return [store for store in stores if _is_hub_store(store)]
    return []


def is_in_hub_cache(file: Path) -> bool:
    return any(map(_is_hub_store, file.parents[:2]))


def _is_hub_store(folder: Path) -> bool:
    """Each repository has one, and all of them may share another."""
    is_own = "--" in folder.parent.name and (folder.parent / "snapshots").is_dir()
    return folder.name == "blobs" and (is_own or (folder / ".huggingface-shared-blobs").exists())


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
