"""pyradiomics' stationary wavelet bands for one box of an image."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray

from pipelines.geometry.box import Box


def wavelet_bands(values: NDArray[Any], box: Box, setting: Mapping[str, Any]) -> Iterator[NDArray[Any]]:
    """Yield the detail bands of each level in pyradiomics' order, and then the last approximation."""
    wavelet, skipped = pywt.Wavelet(setting.get("wavelet", "coif1")), setting.get("start_level", 0)
    levels = skipped + setting.get("level", 1)
    margin = levels * (wavelet.dec_len // 2)
    axes = [2, 1, 0]
    if setting.get("force2D"):
        axes.remove(setting.get("force2Ddimension", 0))
    wraps, indices, within = [], [], []
    for part, length in zip(box, values.shape, strict=True):
        # The transform is periodic, and pyradiomics first lengthens an odd axis with its first voxel.
        wraps.append(part.start < margin or part.stop + margin > length)
        start, stop = (0, length + length % 2) if wraps[-1] else (part.start - margin, part.stop + margin)
        indices.append(np.arange(start, stop) % length)
        within.append(slice(part.start - start, part.stop - start))
    approximation = values[np.ix_(*indices)]
    for level in range(levels):
        bands = [approximation]
        for axis in axes:
            bands = [half for band in bands for half in _split(band, wavelet, axis, wraps=wraps[axis])]
        approximation, *details = bands
        if level >= skipped:
            yield from (band[tuple(within)] for band in details)
    yield approximation[tuple(within)]


def _split(values: NDArray[Any], wavelet: pywt.Wavelet, axis: int, *, wraps: bool) -> list[NDArray[Any]]:
    """The low and the high band along one axis.

    PyWavelets is slow on short lines. Unless the box needs their ends, they are joined into one long line.
    """
    if wraps:
        return list(pywt.swt(values, wavelet, level=1, axis=axis)[0])
    lines = np.moveaxis(values, axis, -1)
    joined = np.zeros(lines.size + lines.size % 2, dtype=lines.dtype)
    joined[: lines.size].reshape(lines.shape)[:] = lines
    (halves,) = pywt.swt(joined, wavelet, level=1)
    return [np.moveaxis(half[: lines.size].reshape(lines.shape), -1, axis) for half in halves]
