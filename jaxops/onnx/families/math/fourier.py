"""ONNX's Fourier transforms. A last axis holds the real part and, if there is one, the other."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, number_of_results, one_axis
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.values import scalar
from jaxops.onnx.translation import defined, dtype_of, translator
from jaxops.ops.index.gather import gather
from jaxops.ops.math.casting import in_dtype

_SHORT_FRAME = 64

defined("BlackmanWindow", "HammingWindow", "HannWindow")


def _as_numbers(x: Array) -> Array:
    if x.ndim < 2 or x.shape[-1] not in (1, 2):
        raise ValueError(f"takes signals whose last axis has 1 or 2 parts, got {describe(x)}")
    x = upcast(jnp.asarray(x))
    return lax.complex(x[..., 0], x[..., 1]) if x.shape[-1] == 2 else x[..., 0]


def _spectrum(signal: Array, n: int, axis: int, onesided: int) -> Array:
    if onesided and not jnp.iscomplexobj(signal):
        return jnp.fft.rfft(signal, n, axis)
    y = jnp.fft.fft(signal, n, axis)
    return lax.slice_in_dim(y, 0, n // 2 + 1, axis=axis) if onesided else y


def _as_parts(y: Array, like: Array) -> Array:
    return in_dtype(jnp.stack([y.real, y.imag] if jnp.iscomplexobj(y) else [y], -1), like.dtype)


@translator.entry("DFT")
def _dft(
    x: Array,
    length: Array | None = None,
    axis_input: Array | None = None,
    *,
    opset: int,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Array:
    """The discrete Fourier transform or its inverse, by `jnp.fft`."""
    if opset >= 20:
        axis = -2 if axis_input is None else scalar("axis", axis_input)
    signal, axis = _as_numbers(x), one_axis(axis, x.ndim)
    own = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    n = own if length is None else scalar("dft_length", length)
    if not inverse:
        return _as_parts(_spectrum(signal, n, axis, onesided), x)
    return _as_parts((jnp.fft.irfft if onesided else jnp.fft.ifft)(signal, n, axis), x)


@translator.entry("STFT")
def _stft(
    x: Array,
    step: Array,
    window: Array | None = None,
    length: Array | None = None,
    *,
    onesided: int = 1,
) -> Array:
    """The Fourier transform of each whole frame."""
    signal, hop = _as_numbers(x[..., None] if x.ndim == 2 else x), scalar("frame_step", step)
    own = signal.shape[1] if window is None else len(window)
    n = own if length is None else scalar("frame_length", length)
    if hop < 1 or not 0 < n <= signal.shape[1]:
        raise ValueError(f"cannot cut frames of {n}, {hop} apart, from {describe(x)}")
    starts = jnp.arange(0, signal.shape[1] - n + 1, hop)
    frames = gather(signal, starts[:, None] + jnp.arange(n), 1, out_of_range="clip")
    frames = frames if window is None else frames * window
    if n > _SHORT_FRAME:
        return _as_parts(_spectrum(frames, n, 2, onesided), x)
    # On a constant frame an FFT cancels to exactly 0, and onnxruntime's does not. Vocoders count on
    # that: they take a phase as atan(imaginary / real).
    turns = np.outer(range(n), range(n // 2 + 1 if onesided else n)) / n
    basis = np.exp(-2j * np.pi * turns).astype(np.result_type(frames.dtype, np.complex64))
    return _as_parts(jnp.matmul(frames.astype(basis.dtype), basis, precision="highest"), x)


@translator.entry("MelWeightMatrix")
def _mel_weights(
    bands: Array, length: Array, rate: Array, low: Array, high: Array, *, output_datatype: int = 1
) -> Array:
    """A triangle over the spectrum's bins for each band, evenly spaced on the mel scale."""
    corners = number_of_results("num_mel_bins", scalar("num_mel_bins", bands)) + 2
    n = count("dft_length", scalar("dft_length", length))
    ends = np.log1p(np.array([scalar("the edge", edge) for edge in (low, high)]) / 700)
    hertz = 700 * np.expm1(np.linspace(ends[0], ends[1], corners, endpoint=False))
    bins = np.float32((n + 1) * hertz // scalar("sample_rate", rate))
    left, peak, right = (np.asarray(bins)[i : corners - 2 + i] for i in range(3))
    at = jnp.arange(n // 2 + 1, dtype=np.float32)[:, None]
    slopes = jnp.where(at < peak, np.maximum(peak - left, 1), np.maximum(right - peak, 1))
    return in_dtype(jnp.maximum(1 - abs(at - peak) / slopes, 0), dtype_of(output_datatype))
