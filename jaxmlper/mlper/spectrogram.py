"""Time series as the paper's pairs of grey images, and back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from _jaxquake.files import staged
from jaxmlper.arrays import Requirement, as_floats, enforce, finite, is_traced

POINTS, WINDOW, HOP = 400, 8, 2
BLACK_DB, WHITE_DB = -380.0, 40.0
_HANN = np.hanning(WINDOW)
_DECADES = (WHITE_DB - BLACK_DB) / 20
_BLACK, _WHITE = 10 ** (BLACK_DB / 20), 10 ** (WHITE_DB / 20)
_EXACT = jax.lax.Precision.HIGHEST


@dataclass(frozen=True)
class Spectrogram:
    """A short-time Fourier transform, with an 8-point symmetric Hann window and an overlap of 6.

    Images are `[..., frequency, frame, 2]`, in [0, 1]: the magnitude from −380 to +40 dB re 1 m/s²,
    then the phase from −π to π. Both directions are differentiable.

    Args:
        points: Of the DFT. The paper has 400. As a frame has 8 samples, 8 already loses nothing.

    >>> Spectrogram().images(np.ones(6000)).shape
    (201, 2997, 2)
    """

    points: int = POINTS

    def __post_init__(self) -> None:
        if not (isinstance(self.points, int) and self.points >= WINDOW and self.points % 2 == 0):
            raise ValueError(f"points must be even and at least {WINDOW}, got {self.points!r}")

    def shape(self, samples: int) -> tuple[int, int]:
        """Frequencies and frames."""
        if samples < WINDOW or samples % HOP:
            raise ValueError(
                f"a signal needs an even number of samples, at least {WINDOW}, but has {samples}"
            )
        return self.points // 2 + 1, (samples - WINDOW) // HOP + 1

    def _basis(self) -> np.ndarray:
        """The DFT of a frame, `[real or imaginary, frequency, sample]`."""
        transform = np.fft.rfft(np.eye(WINDOW), self.points, axis=0)
        return np.stack([transform.real, transform.imag])

    def images(self, signal: Any, quantise: bool = False) -> Array:
        """Transform `[..., samples]` in m/s².

        With `quantise`, pixels are rounded to 8 bits, and gradients pass straight through that.
        A magnitude past white is an error, or NaN when traced. It takes 28 m/s² or more.
        """
        signal = as_floats(signal, "the signal")
        enforce([finite("the signal", signal)])
        self.shape(signal.shape[-1] if signal.ndim else 0)
        pixels, largest = self._pixels(signal, bool(quantise))
        if not is_traced(largest):
            _refuse_past_white(largest)
        return pixels

    @partial(jax.jit, static_argnums=(0, 2))
    def _pixels(self, signal: Array, quantise: bool) -> tuple[Array, Array]:
        """The images, and the largest magnitude in them."""
        _, frames = self.shape(signal.shape[-1])
        framed = jnp.stack([signal[..., i : i + HOP * frames : HOP] for i in range(WINDOW)], -2)
        basis = (self._basis() * _HANN).astype(signal.dtype)
        real, imaginary = (jnp.matmul(part, framed, precision=_EXACT) for part in basis)

        # Squares of the faintest values would underflow, and zero has no derivative.
        size = jax.lax.stop_gradient(jnp.maximum(abs(real), abs(imaginary)))
        black = size < _BLACK
        size = jnp.where(black, _BLACK, size)
        real, imaginary = jnp.where(black, 1, real / size), jnp.where(black, 0, imaginary / size)
        magnitude = size * jnp.sqrt(real**2 + imaginary**2)
        level = jnp.where(magnitude > _WHITE, jnp.nan, 1 + jnp.log10(magnitude / _WHITE) / _DECADES)
        # The sign of a zero would otherwise choose between black and white.
        phase = jnp.where((imaginary == 0) & (real < 0), np.pi, jnp.arctan2(imaginary, real))
        pixels = jnp.clip(jnp.stack([level, 0.5 + phase / (2 * np.pi)], axis=-1), 0, 1)
        return rounded(pixels) if quantise else pixels, jnp.max(magnitude, initial=0)

    def signal(self, images: Any) -> Array:
        """The signal whose transform is nearest to the images, by least squares.

        The window is zero at its ends, so the first and the last sample come back as zero.
        """
        images = as_floats(images, "images")
        bins = self.points // 2 + 1
        if images.ndim < 3 or images.shape[-3::2] != (bins, 2):
            raise ValueError(f"images must have shape [..., {bins}, frames, 2], not {images.shape}")
        _require_pixels(images)
        return self._inverse(images)

    @partial(jax.jit, static_argnums=0)
    def _inverse(self, images: Array) -> Array:
        bins = self.points // 2 + 1
        magnitude = _WHITE * 10 ** (_DECADES * (images[..., 0] - 1))
        phase = 2 * np.pi * (images[..., 1] - 0.5)
        twins = np.r_[1, np.full(bins - 2, 2), 1][:, None] / self.points
        cosines, sines = (self._basis() * twins * _HANN).astype(images.dtype).mT
        framed = jnp.matmul(cosines, magnitude * jnp.cos(phase), precision=_EXACT)
        framed += jnp.matmul(sines, magnitude * jnp.sin(phase), precision=_EXACT)
        starts = np.arange(HOP * (images.shape[-2] - 1) + 1) % HOP == 0
        weight = np.convolve(starts, _HANN**2)
        return _overlap_add(framed) / np.where(weight > 0, weight, 1).astype(images.dtype)


def _overlap_add(framed: Any) -> Array:
    """Sum `[..., sample in frame, frame]` into `[..., sample]`."""
    lead, zero = [(0, 0, 0)] * (framed.ndim - 2), jnp.zeros((), jnp.result_type(framed))
    rows = [
        jax.lax.pad(framed[..., i, :], zero, [*lead, (i, WINDOW - 1 - i, HOP - 1)])
        for i in range(WINDOW)
    ]
    return sum(rows[1:], rows[0])


def _require_pixels(pixels: Any) -> None:
    enforce([Requirement("a pixel", pixels, (pixels >= 0) & (pixels <= 1), "be from 0 to 1")])


def _refuse_past_white(magnitude: Any) -> None:
    wording = f"be at most {_WHITE:g}, the images' +40 dB (is the signal in m/s²?)"
    enforce([Requirement("the spectrogram's magnitude", magnitude, magnitude <= _WHITE, wording)])


def refuse_unfit(signals: np.ndarray, labels: Sequence[str]) -> None:
    """Raise unless every row is too small to pass white, at any frequency."""
    size = np.abs(signals)
    for row in np.flatnonzero(size.max(-1) * _HANN.sum() >= _WHITE).tolist():
        if np.convolve(size[row], _HANN, "valid")[::HOP].max() >= _WHITE:
            raise ValueError(
                f"{labels[row]} reaches {size[row].max():.3g} m/s², past the +40 dB that the "
                "spectrograms can hold: check the units, or scale the record down"
            )


def rounded(pixels: Array) -> Array:
    return jax.lax.stop_gradient(jnp.round(255 * pixels) / 255) + (
        pixels - jax.lax.stop_gradient(pixels)
    )


def write_png(images: Any, stem: str | os.PathLike[str]) -> list[Path]:
    """Save one signal's images as `STEM-magnitude.png` and `STEM-phase.png`, in 8-bit grey.

    Zero frequency is the bottom row.
    """
    from PIL import Image

    pixels = np.asarray(images)
    if pixels.ndim != 3 or pixels.shape[-1] != 2:
        raise ValueError(f"expected one signal's images, [frequency, frame, 2], not {pixels.shape}")
    _require_pixels(pixels)
    paths = [Path(f"{os.fspath(stem)}-{name}.png") for name in ("magnitude", "phase")]
    for path, image in zip(paths, np.moveaxis(pixels[::-1], -1, 0), strict=True):
        with staged(path) as unfinished:
            Image.fromarray(np.round(255 * image).astype(np.uint8)).save(unfinished)
    return paths
