"""Arrays in NumPy's files, and text from any file."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path

import jax.numpy as jnp
import numpy as np

# From a root, or up a folder, on any system; or cut short by a NUL.
_LEADS_OUTSIDE = re.compile(r"^(.:)?[/\\]|(^|[/\\:])\.\.[/\\]|\0")


def printable(text: str) -> str:
    """Escape what a terminal would take as a control code or a new line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def open_npy(path: str | Path) -> np.ndarray:
    """Map a `.npy` file, which trusts no size and unpickles nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.lib.format.open_memmap(path, "r")
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # the header is Python text, whose parser can raise anything
        raise ValueError(
            f"{path}: this is not an array written by numpy.save ({str(error)[:200]})"
        ) from None


def require_safe_members(names: Iterable[str]) -> None:
    for name in names:
        if _LEADS_OUTSIDE.search(name):
            raise ValueError(
                f"the output {name!r} is a path outside the archive; name others with --output"
            )


def is_npz(path: Path) -> bool:
    if path.suffix.lower() == ".npz":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def as_npz(arrays: dict[str, np.ndarray]) -> bytes:
    """`np.savez` would take an output called `file` for its own argument."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, x in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, x.astype(np.float32) if x.dtype == jnp.bfloat16 else x)
    return buffer.getvalue()
