"""Radiomic features, with pyradiomics' names and values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from models.errors import Unusable
from pipelines.features.classes import (
    SHAPE_CLASSES,
    RoiImage,
    default_features,
    feature_batches,
    image_features,
    shape_features,
)
from pipelines.features.filters import apply_filter, image_names
from pipelines.features.preprocessing import PreprocessedImage, Roi, preprocess
from pipelines.features.presets import Preset
from pipelines.geometry.box import bounding_box
from pipelines.records.region import Region
from pipelines.records.result import FeatureSet
from pipelines.records.volume import Volume

# A region arrives as a mask on the image's own grid, so the settings for finding it do not apply.
_MASK_SETTINGS = ("label", "label_channel", "correctMask", "geometryTolerance")
_THREAD_POOLS = ThreadpoolController()

_Plan = dict[str, dict[str, list[str]]]
"""The wanted features, by image and class."""


def extract_many(
    volume: Volume, outlines: Sequence[tuple[Region, str]], preset: Preset, *, role: str
) -> tuple[FeatureSet, ...]:
    """Extract a feature set for each pair of region and outline name. Each image is filtered once."""
    for region, _ in outlines:
        if region.grid != volume.grid:
            raise ValueError(f"Region {region.name} is not on the grid of its images.")
    masks = [region.mask for region, _ in outlines]
    boxes = [bounding_box(mask) for mask in masks]
    contents = [(box, mask[box].tobytes()) for mask, box in zip(masks, boxes, strict=True)]
    first_equal = [contents.index(content) for content in contents]
    results = {index: _Results() for index in first_equal}
    plan, setting = _plan(preset), preset.setting | preset.by_role.get(role, {})
    # A feature that comes out as NaN is recorded as undefined, so NumPy's warning adds nothing.
    # The matrices are small, so a second BLAS thread would spend more time waiting than it saves.
    with np.errstate(all="ignore"), _THREAD_POOLS.limit(limits=1, user_api="blas"):
        for prepared in preprocess(
            volume, {i: masks[i] for i in results}, _usable(setting), min_max=preset.min_max
        ):
            _measure(prepared, plan, preset, _usable(setting), results)
    names = [f"{image}_{kind}_{name}" for image in plan for kind in plan[image] for name in plan[image][kind]]
    return tuple(
        FeatureSet(
            region=region.name,
            role=role,
            series_uid=volume.series_uid,
            extractor=preset.name,
            settings=preset.settings,
            values={name: results[source].values[name] for name in names if name in results[source].values},
            outline=outline,
            undefined=results[source].undefined,
        )
        for (region, outline), source in zip(outlines, first_equal, strict=True)
    )


@dataclass
class _Results:
    """One region's features so far. Each has a finite value, or the reason why it has none."""

    values: dict[str, float] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)

    def fill(self, image: str, kind: str, names: list[str], compute: Callable[[], dict[str, float]]) -> None:
        try:
            found = compute()
        except Unusable as error:
            self.refuse(image, {kind: names}, error)
            return
        for name in names:
            if math.isfinite(value := found.get(name, math.nan)):
                self.values[f"{image}_{kind}_{name}"] = float(value)
            else:
                self.undefined[f"{image}_{kind}_{name}"] = "The formula has no value for this region."

    def refuse(self, image: str, classes: Mapping[str, list[str]], error: Unusable) -> None:
        self.undefined |= {f"{image}_{kind}_{name}": str(error) for kind in classes for name in classes[kind]}


def _usable(setting: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in setting.items() if key not in _MASK_SETTINGS and value is not None}


def _plan(preset: Preset) -> _Plan:
    classes = {kind: list(names or default_features(kind)) for kind, names in preset.classes.items()}
    shapes = {kind: classes.pop(kind) for kind in SHAPE_CLASSES if kind in classes}
    plan = {"original": shapes} if shapes else {}
    for image_type, custom in preset.image_types.items():
        for image in image_names(image_type, preset.setting | custom):
            plan.setdefault(image, {}).update(classes)
    return plan


def _measure(
    prepared: PreprocessedImage,
    plan: _Plan,
    preset: Preset,
    setting: dict[str, Any],
    results: Mapping[int, _Results],
) -> None:
    shapes = {kind: names for kind, names in plan.get("original", {}).items() if kind in SHAPE_CLASSES}
    targets: list[tuple[Roi, _Results]] = []
    for index, target in prepared.targets.items():
        if isinstance(target, Unusable):
            for image, classes in plan.items():
                results[index].refuse(image, classes, target)
            continue
        targets.append((target, results[index]))
        for kind, names in shapes.items():
            compute = partial(shape_features, kind, names, target.outline, prepared.grid, setting)
            results[index].fill("original", kind, names, compute)
    rest = {image: {kind: plan[image][kind] for kind in plan[image] if kind not in shapes} for image in plan}
    rest = {image: classes for image, classes in rest.items() if classes}
    for image_type, custom in preset.image_types.items():
        own = _usable(setting | custom)
        if targets and not rest.keys().isdisjoint(image_names(image_type, own)):
            _measure_images(prepared, image_type, own, rest, targets)


def _measure_images(
    prepared: PreprocessedImage,
    image_type: str,
    setting: dict[str, Any],
    plan: _Plan,
    targets: list[tuple[Roi, _Results]],
) -> None:
    """Filter the box around all regions once, and measure each region in it."""
    sides = zip(*(target.box for target, _ in targets), strict=True)
    box = tuple(slice(min(part.start for part in side), max(part.stop for part in side)) for side in sides)
    for image, values in apply_filter(image_type, prepared.values, prepared.grid, box, setting):
        for target, result in targets:
            if isinstance(values, Unusable):
                result.refuse(image, plan.get(image, {}), values)
                continue
            own = [slice(a.start - b.start, a.stop - b.start) for a, b in zip(target.box, box, strict=True)]
            sample = RoiImage(values[tuple(own)], target.region_mask, prepared.grid, setting)
            for kind, names in plan.get(image, {}).items():
                for batch in feature_batches(kind, names):
                    result.fill(image, kind, batch, partial(image_features, kind, batch, sample))
