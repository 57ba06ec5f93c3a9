"""The ops that `jaxops.image` exports. Made by `python -m tests.renew`."""

# fmt: off
from jaxops.ops.image.resizing import resize

__all__ = [
    "resize",
]
