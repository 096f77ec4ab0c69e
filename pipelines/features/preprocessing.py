"""Normalise, resample and resegment an image and its masks before filtering."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from radiomics import imageoperations
from radiomics.featureextractor import RadiomicsFeatureExtractor

from models.errors import Unusable
from pipelines.features.discretisation import PaddedMask
from pipelines.geometry.box import Box, bounding_box
from pipelines.geometry.itk import grid_of, to_itk
from pipelines.records.grid import Grid
from pipelines.records.volume import Volume

MAX_RESAMPLED_VOXELS = 50_000_000


@dataclass(frozen=True, eq=False)
class Roi:
    """A region's two IBSI masks: `outline` is the morphological one, `region_mask` the intensity one."""

    box: Box
    region_mask: PaddedMask
    outline: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class PreprocessedImage:
    """`targets` maps each mask's index to its region, or to the reason why it has no features."""

    values: NDArray[Any]
    grid: Grid
    targets: dict[int, Roi | Unusable]


def preprocess(
    volume: Volume, masks: Mapping[int, NDArray[np.bool_]], setting: Mapping[str, Any], *, min_max: bool
) -> Iterator[PreprocessedImage]:
    """Yield one image for all masks, or one for each mask if the settings resample or crop around it."""
    values: NDArray[Any] = volume.values
    if min_max:
        low, span = values.min(), np.ptp(values)
        values = (values - low) * np.float32(255 / span if span else 0)
    if setting.get("normalize"):
        values = z_scores(values)
        if (limit := setting.get("removeOutliers")) is not None:
            values.clip(-limit, limit, out=values)
        values *= setting.get("normalizeScale", 1)
    if not (setting.get("resampledPixelSpacing") or setting.get("preCrop")):
        yield PreprocessedImage(
            values, volume.grid, {index: _target(values, mask, setting) for index, mask in masks.items()}
        )
        return
    for index, mask in masks.items():
        try:
            own_values, own_mask, grid = _around(values, mask, volume.grid, setting)
        except Unusable as error:
            yield PreprocessedImage(values, volume.grid, {index: error})
        else:
            yield PreprocessedImage(own_values, grid, {index: _target(own_values, own_mask, setting)})


def z_scores(values: NDArray[Any]) -> NDArray[np.float64]:
    """ITK's `Normalize` to the last bit, without its copies of the image."""
    scores = values.astype(np.float64)
    total, squares, count = scores.sum(), np.vdot(scores, scores), scores.size
    # Sums of whole numbers are exact in any order. Other sums must round as ITK's slower ones do.
    if squares < 2**53 and all((plane == plane.round()).all() for plane in values):
        mean, sigma = total / count, np.sqrt((squares - total * total / count) / (count - 1))
    else:
        statistics = sitk.StatisticsImageFilter()
        statistics.Execute(sitk.GetImageFromArray(values))
        mean, sigma = statistics.GetMean(), statistics.GetSigma()
    scores -= mean
    scores *= np.reciprocal(sigma)
    return scores


def _around(
    values: NDArray[Any], mask: NDArray[np.bool_], grid: Grid, setting: Mapping[str, Any]
) -> tuple[NDArray[Any], NDArray[np.bool_], Grid]:
    box = _checked_box(mask, setting)
    wanted = setting.get("resampledPixelSpacing") or (0, 0, 0)
    zoom = math.prod(old / (new or old) for old, new in zip(grid.spacing_mm, wanted[::-1], strict=True))
    if mask[box].size * zoom > MAX_RESAMPLED_VOXELS:
        raise Unusable(f"Resampling would give over {MAX_RESAMPLED_VOXELS:,} voxels. Use a coarser spacing.")
    options = {"interpolator": "sitkBSpline", "padDistance": 5, **setting, "normalize": False}
    image, labels = RadiomicsFeatureExtractor.loadImage(to_itk(values, grid), to_itk(mask, grid), **options)
    return sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(labels) > 0, grid_of(image)


def _target(values: NDArray[Any], mask: NDArray[np.bool_], setting: Mapping[str, Any]) -> Roi | Unusable:
    try:
        box, kept = _checked_box(mask, setting), mask
        if setting.get("resegmentRange"):
            kept = _resegmented(values, mask, setting)
            # pyradiomics measures the unresegmented shape within this smaller box too.
            box = _checked_box(kept, setting)
    except Unusable as error:
        return error
    return Roi(box, PaddedMask(kept[box]), (kept if setting.get("resegmentShape") else mask)[box])


def _resegmented(
    values: NDArray[Any], mask: NDArray[np.bool_], setting: Mapping[str, Any]
) -> NDArray[np.bool_]:
    image, labels = sitk.GetImageFromArray(values), sitk.GetImageFromArray(mask.astype(np.uint8))
    try:
        return np.asarray(sitk.GetArrayFromImage(imageoperations.resegmentMask(image, labels, **setting)) > 0)
    except ValueError as error:
        raise Unusable("Fewer than two voxels of the region lie in the resegmentation range.") from error


def _checked_box(mask: NDArray[np.bool_], setting: Mapping[str, Any]) -> Box:
    """The box around a mask that is large enough by pyradiomics' rules."""
    box = bounding_box(mask)
    if not mask[box].size:
        raise Unusable("The region has no voxel on these images.")
    dimensions = sum(part.stop - part.start > 1 for part in box)
    if dimensions < setting.get("minimumROIDimensions", 2):
        extent = ("a single voxel", "a single line of voxels", "a single slice")[dimensions]
        raise Unusable(f"The region is {extent}, too small for radiomics.")
    if (count := np.count_nonzero(mask[box])) <= setting.get("minimumROISize", 0):
        raise Unusable(f"The region has {count} voxels; expected more than {setting['minimumROISize']}.")
    return box
