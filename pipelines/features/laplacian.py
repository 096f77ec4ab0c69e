"""ITK's Laplacian of Gaussian for one box of an image.

The recursive filter reaches across the whole image, so a crop changes its values. It is linear, though: each
pass is a matrix, of which only the rows that land in the box are needed.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.errors import Unusable
from pipelines.geometry.box import Box
from pipelines.records.grid import Triple

_NEGLIGIBLE = 1e-15
_DECAYED_SIGMAS = 32
# Two passes run on one slab of the image at a time, which stays in the processor's cache.
_SLAB_VOXELS = 800_000
# The two damped waves by which ITK, after Deriche, approximates a Gaussian and its second derivative.
# SimpleITK hands out its own answer to an impulse only in float32, which is too coarse to reproduce it.
_WAVES = ((0.6681, 1.3932), (2.0787, 1.3732))
_AMPLITUDES = {0: ((1.3530, 1.8151), (-0.3531, 0.0902)), 2: ((-1.3563, 5.2318), (0.3446, -2.2355))}


def laplacian_of_gaussian(
    values: NDArray[Any], spacing_mm: Triple, sigma_mm: float, box: Box
) -> NDArray[Any]:
    """What `LaplacianRecursiveGaussian`, normalised across scale, gives in the box when run on everything."""
    needed = np.maximum(np.ceil(sigma_mm / np.array(spacing_mm)) + 1, 4)
    if (values.shape < needed).any():
        raise Unusable(f"The image is too small for a Laplacian of Gaussian of {sigma_mm:g} mm.")
    rows = [
        [_matrix(length, spacing, sigma_mm, order)[part] for order in (0, 2)]
        for length, spacing, part in zip(values.shape, spacing_mm, box, strict=True)
    ]
    reach = tuple(_reach(np.vstack(pair)) for pair in rows)
    passes = [
        [_Pass(axis, matrix[:, felt], part.start - felt.start, sigma_mm / spacing) for matrix in rows[axis]]
        for axis, (felt, part, spacing) in enumerate(zip(reach, box, spacing_mm, strict=True))
    ]
    source = values[reach].astype(np.float64, copy=False)
    total = np.zeros([part.stop - part.start for part in box], dtype=np.float32)
    # ITK's order of passes, and its rounding to float32 after each, so that no voxel changes its bin.
    for order in ((2, 1, 0), (1, 2, 0), (0, 2, 1)):
        first, second, third = (passes[axis][axis == order[0]] for axis in order)
        count = min(math.ceil(source.size / _SLAB_VOXELS), source.shape[third.axis])
        slabs = [second(first(slab)) for slab in np.array_split(source, count, third.axis)]
        term = third(np.concatenate(slabs, third.axis))
        total = (total + term * (1 / spacing_mm[first.axis] ** 2)).astype(np.float32)
    return total


class _Pass:
    """The rows of one pass's matrix that land in the box. `start` is the first of the box's own columns.

    On either side of the box, every column is a sum of the two damped waves' sines and cosines. Four weighted
    sums of the voxels on that side therefore stand for all of them.
    """

    def __init__(self, axis: int, rows: NDArray[np.float64], start: int, sigma: float) -> None:
        self.axis, self.rows, self.start, self.stop = axis, rows, start, start + len(rows)
        x = np.arange(len(rows)) / sigma
        waves = [wave(rate * x) * np.exp(-decay * x) for rate, decay in _WAVES for wave in (np.cos, np.sin)]
        basis = np.linalg.qr(np.transpose(waves)).Q
        self.before, self.after = basis.T @ rows[:, : self.start], basis[::-1].T @ rows[:, self.stop :]
        self.shortened = np.hstack([basis, rows[:, self.start : self.stop], basis[::-1]])

    def __call__(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Filter along the axis, and round to float32."""
        lines, matrix = values.swapaxes(self.axis, 1), self.rows
        if self.shortened.size < matrix.size:
            before, inside, after = np.split(lines, [self.start, self.stop], axis=1)
            lines = np.concatenate([self.before @ before, inside, self.after @ after], axis=1)
            matrix = self.shortened
        return (matrix @ lines).astype(np.float32).astype(np.float64).swapaxes(self.axis, 1)


def _reach(rows: NDArray[np.float64]) -> slice:
    weight = np.abs(rows).max(axis=0)
    felt = np.flatnonzero(weight > _NEGLIGIBLE * weight.max())
    return slice(felt[0], felt[-1] + 1)


@lru_cache(maxsize=64)
def _matrix(length: int, spacing_mm: float, sigma_mm: float, order: int) -> NDArray[np.float64]:
    """One pass of ITK's recursive Gaussian as a matrix; beyond its ends an image repeats its edge voxels."""
    sigma = sigma_mm / spacing_mm
    reach = length + math.ceil(_DECAYED_SIGMAS * sigma)
    offsets = np.arange(-reach, reach + 1)
    kernel = _deriche(np.abs(offsets) / sigma, 0)
    kernel /= kernel.sum()
    if order == 2:
        second = _deriche(np.abs(offsets) / sigma, 2)
        second -= second.sum() * kernel
        kernel = second * (2 * sigma_mm**2 / (second @ offsets**2))
    voxels = np.arange(length)
    matrix: NDArray[np.float64] = kernel[reach + voxels - voxels[:, None]]
    tail = np.cumsum(kernel)[reach - voxels]
    matrix[:, 0], matrix[:, -1] = tail, tail[::-1]
    return matrix


def _deriche(x: NDArray[np.float64], order: int) -> NDArray[np.float64]:
    terms = [
        (a * np.cos(frequency * x) + b * np.sin(frequency * x)) * np.exp(-decay * x)
        for (a, b), (frequency, decay) in zip(_AMPLITUDES[order], _WAVES, strict=True)
    ]
    return np.asarray(terms[0] + terms[1])
