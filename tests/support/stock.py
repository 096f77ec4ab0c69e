"""The stock tools, used as their manuals say: what our features are compared with, in value and speed."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from radiomics import getImageTypes, imageoperations
from radiomics.featureextractor import RadiomicsFeatureExtractor

from pipelines.features.filters import NOISES, add_noise
from pipelines.features.radiomics import _plan, extract_many
from pipelines.geometry.itk import to_itk

TOLERANCE = 1e-3
# Below this, a value is rounding noise around zero.
ZERO = 1e-7


def stock_radiomics(volume, regions, preset, *, role=""):
    """pyradiomics' values for each region. Filters that it lacks run once, on the whole image."""
    values = volume.values
    if preset.min_max:
        values = (values - values.min()) * np.float32(255 / np.ptp(values))
    image = to_itk(values, volume.grid)
    extractor = RadiomicsFeatureExtractor(
        {
            "setting": preset.setting | preset.by_role.get(role, {}) | {"additionalInfo": False},
            "imageType": {kind: own for kind, own in preset.image_types.items() if kind in getImageTypes()},
            "featureClass": {kind: list(names) for kind, names in preset.classes.items()},
        }
    )
    masks = [to_itk(region.mask, region.grid) for region in regions]
    results = [extractor.execute(image, mask) for mask in masks]
    others = [kind for kind in preset.image_types if kind not in getImageTypes()]
    boxes = [imageoperations.checkMask(image, mask)[0] for mask in masks if others]
    for kind in others:
        if kind in NOISES:
            everything = tuple(slice(0, length) for length in values.shape)
            derived = to_itk(
                add_noise(kind, values, preset.image_types[kind]["seed"], everything), volume.grid
            )
        else:
            derived = getattr(sitk, kind)(image)
        for result, mask, box in zip(results, masks, boxes, strict=True):
            cropped = imageoperations.cropToTumorMask(derived, mask, box)
            result.update(extractor.computeFeatures(*cropped, kind.lower(), **extractor.settings))
    return [{name: float(value) for name, value in result.items()} for result in results]


def our_radiomics(volume, region, preset, *, role=""):
    """Our feature set of one region."""
    return extract_many(volume, [(region, "original")], preset, role=role)[0]


def worst_difference(ours, stock):
    """The largest relative difference and its feature. Both sides must have the same features."""
    assert ours.keys() == stock.keys(), sorted(ours.keys() ^ stock.keys())[:5]
    assert np.isfinite(list(stock.values())).all()
    return max(
        (abs(ours[name] - stock[name]) / max(abs(stock[name]), ZERO / TOLERANCE), name) for name in stock
    )


def stock_resnet(picture, weights):
    """The pooled features from torchvision's ResNet50 in plain eager mode."""
    import torch

    with torch.no_grad():
        return plain_resnet(weights)(torch.from_numpy(picture).repeat(1, 3, 1, 1))[0].numpy()


@cache
def plain_resnet(weights):
    import torch
    import torchvision
    from safetensors.torch import load_file

    network = torchvision.models.resnet50()
    network.load_state_dict(load_file(weights))
    network.fc = torch.nn.Identity()
    return network.eval()


def feature_names(preset):
    """Every feature of the preset, in pyradiomics' order."""
    plan = _plan(preset)
    return tuple(
        f"{image}_{kind}_{name}" for image in plan for kind in plan[image] for name in plan[image][kind]
    )
