"""Filtered images for one box, with the values that filtering the whole image would give there."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.random import RandomState
from numpy.typing import NDArray
from radiomics import imageoperations

from models.errors import Unusable
from pipelines.features.laplacian import laplacian_of_gaussian
from pipelines.features.sharpening import sharpen
from pipelines.features.wavelet import wavelet_bands
from pipelines.geometry.box import Box
from pipelines.geometry.itk import to_itk
from pipelines.records.grid import Grid

Filtered = Iterator[tuple[str, NDArray[Any] | Unusable]]
_Reach = int | tuple[int, int, int]
"""A distance in voxels, for all axes or for each."""

_EVERYWHERE = 1 << 30
# SimpleITK's filters of the same names with their default parameters, and how many voxels each reaches.
_ITK_FILTERS: dict[str, tuple[Callable[[sitk.Image], sitk.Image], _Reach]] = {
    "BoxMean": (sitk.BoxMean, 2),
    "BinomialBlur": (sitk.BinomialBlur, 2),
    "CurvatureFlow": (sitk.CurvatureFlow, 5),
    "BoxSigma": (sitk.BoxSigma, 2),
    "Normalize": (sitk.Normalize, _EVERYWHERE),
    "DiscreteGaussian": (sitk.DiscreteGaussian, 32),
    "Mean": (sitk.Mean, 1),
    "RecursiveGaussian": (sitk.RecursiveGaussian, (0, 0, _EVERYWHERE)),
}


# The two-stage paper's noise filters. ITK's own give other noise on another number of threads. These have its
# default distributions, drawn slice by slice from the one NumPy generator whose stream never changes.
NOISES: dict[str, Callable[[NDArray[Any], RandomState], NDArray[Any]]] = {
    "AdditiveGaussianNoise": lambda plane, random: plane + random.standard_normal(plane.shape),
    "SpeckleNoise": lambda plane, random: plane * random.standard_exponential(plane.shape),
    "ShotNoise": lambda plane, random: random.poisson(plane.clip(0)).astype(np.float64),
}


def add_noise(kind: str, values: NDArray[Any], seed: int, box: Box) -> NDArray[Any]:
    """Return the noisy image within the box. A voxel's noise does not depend on the box."""
    slices, rows, columns = box
    indices = range(slices.start, slices.stop)
    noisy = (NOISES[kind](values[index, : rows.stop], RandomState([seed, index])) for index in indices)
    return np.array([plane[rows, columns] for plane in noisy])


def image_names(kind: str, setting: Mapping[str, Any]) -> list[str]:
    """The names that pyradiomics gives the images of one image type."""
    if kind == "LoG":
        return [f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D" for sigma in setting["sigma"]]
    if kind == "Wavelet":
        low, *bands = (
            "".join(band) for band in itertools.product("LH", repeat=2 if setting.get("force2D") else 3)
        )
        prefixes = ["wavelet", *(f"wavelet{level}" for level in range(2, setting.get("level", 1) + 1))]
        return [*(f"{prefix}-{band}" for prefix in prefixes for band in bands), f"{prefixes[-1]}-{low}"]
    return ["lbp-2D" if kind == "LBP2D" else kind.lower()]


def apply_filter(
    kind: str, values: NDArray[Any], grid: Grid, box: Box, setting: Mapping[str, Any]
) -> Filtered:
    """Yield each image of one image type within the box, or the reason why it cannot be made."""
    names = image_names(kind, setting)
    if kind == "Original":
        yield names[0], values[box]
    elif kind == "LoG":
        for name, sigma in zip(names, setting["sigma"], strict=True):
            try:
                yield name, laplacian_of_gaussian(values, grid.spacing_mm, sigma, box)
            except Unusable as error:
                yield name, error
    elif kind == "Wavelet":
        yield from zip(names, wavelet_bands(values, box, setting), strict=True)
    elif kind == "LaplacianSharpening":
        yield names[0], sharpen(values, grid.spacing_mm, box)
    elif kind in NOISES:
        yield names[0], add_noise(kind, values, setting["seed"], box)
    else:
        around, within = _with_margin(box, _reach(kind), values.shape)
        image = to_itk(values[around], grid)
        if kind in _ITK_FILTERS:
            try:
                yield names[0], sitk.GetArrayFromImage(_ITK_FILTERS[kind][0](image))[within].copy()
            except RuntimeError:
                yield names[0], Unusable(f"The image is too small for the {kind} filter.")
        else:
            for result, name, _ in getattr(imageoperations, f"get{kind}Image")(image, None, **setting):
                yield name, sitk.GetArrayViewFromImage(result)[within].copy()


def _reach(kind: str) -> _Reach:
    if kind in _ITK_FILTERS:
        return _ITK_FILTERS[kind][1]
    return 1 if kind == "Gradient" else _EVERYWHERE


def _with_margin(box: Box, reach: _Reach, shape: tuple[int, ...]) -> tuple[Box, Box]:
    """The part of the image that a filter reads, and where the box lies in that part."""
    around, within = [], []
    for part, length, margin in zip(box, shape, np.broadcast_to(reach, 3).tolist(), strict=True):
        start = max(part.start - margin, 0)
        around.append(slice(start, min(part.stop + margin, length)))
        within.append(slice(part.start - start, part.stop - start))
    return tuple(around), tuple(within)
