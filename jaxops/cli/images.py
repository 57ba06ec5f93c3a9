"""Images for the demo: arrays of height x width x channels, with values from 0 to 1."""

from pathlib import Path

import numpy as np

from jaxops.cli.files import open_npy

MOST_VALUES = 2**26  # 20 megapixels in colour


def rings() -> np.ndarray:
    """Draw the built-in image: coloured rings, off centre so that a mirror image shows."""
    y, x = np.mgrid[:96, :128]
    radius = np.hypot(y - 40, x - 48)[..., None]
    glow = np.exp(-((radius / 70) ** 2)) * (1 + np.cos(radius / 4.5 + np.array([0, 0.5, 1]))) / 2
    return glow.astype(np.float32)


def load(path: Path) -> np.ndarray:
    stored = open_npy(path)
    if stored.ndim not in (2, 3) or not stored.size or stored.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} holds {stored.dtype}{list(stored.shape)}; an image is real numbers, in the"
            " shape [height, width] or [height, width, channels]"
        )
    if stored.size > MOST_VALUES:
        raise ValueError(f"{path} holds {stored.size:,} values; the demo takes {MOST_VALUES:,}")
    image = np.atleast_3d(np.array(stored, np.float64))
    if not np.isfinite(image).all():
        raise ValueError(f"{path} holds NaN or infinite values")
    return ((image - image.min()) / (np.ptp(image) or 1)).astype(np.float32)


def sketch(image: np.ndarray, height: int = 12, width: int = 32) -> list[str]:
    """Draw an image in characters."""
    shades = np.array(list(" .:-=+*#%@"))
    rows, columns = np.arange(height) + 0.5, np.arange(width) + 0.5
    cells = np.ix_(
        (rows * image.shape[0] / height).astype(int), (columns * image.shape[1] / width).astype(int)
    )
    levels = image[cells].mean(-1).clip(0, 1) * (len(shades) - 1)
    return ["".join(row) for row in shades[levels.round().astype(int)]]
