"""Writing a file without putting the one that is there at risk."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxops.graph.files import is_in_hub_cache


def is_stream(path: Path) -> bool:
    """A pipe or a device is written into, since it holds nothing to keep."""
    return path.is_fifo() or path.is_char_device()


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def require_replaceable(path: Path) -> None:
    """A rename asks only the folder, so this asks the file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return
    if is_stream(path):
        return
    if not stat.S_ISREG(status.st_mode):
        code = errno.EISDIR if path.is_dir() else errno.EINVAL
        raise OSError(code, "Not a regular file", str(path))
    if not status.st_mode & 0o222:  # even for root
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    os.close(os.open(path, os.O_WRONLY))
    if status.st_nlink > 1:
        fact = "has hard links, which would keep the old contents"
    elif is_in_hub_cache(real(path)):
        fact = "lies in Hugging Face's cache, which knows it by its contents"
    else:
        return
    raise PermissionError(errno.EPERM, f"The file {fact}; choose another name", str(path))


def replace_with(path: Path, pieces: Iterable[Any], like: Path | None = None) -> None:
    """Write a file from its pieces. One that is there stays until the new one is whole.

    A link is followed. The file gets the owner and permissions of `like`, or keeps its own.
    """
    require_replaceable(path)
    try:
        if is_stream(path):
            with path.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _by_a_draft(real(path), pieces, like or path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def _by_a_draft(path: Path, pieces: Iterable[Any], like: Path) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    mode = 0o600 if like.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if like.exists():
                _copy_permissions(like, draft)
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(source: Path, draft: Path) -> None:
    status = source.stat()
    for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
        with contextlib.suppress(OSError):  # only root can give a file away
            os.chown(draft, owner, status.st_gid)
    shutil.copystat(source, draft)  # with any access control list
    if draft.stat().st_gid != status.st_gid:  # another group gets only what everybody has
        draft.chmod(status.st_mode & (0o707 | (status.st_mode & 0o7) << 3))
    os.utime(draft)
