"""The 2,048 pooled features of an ImageNet ResNet50, with the DRBN paper's preprocessing."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray
from pydantic import JsonValue
from safetensors.torch import load_file
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pipelines.features import weights
from pipelines.geometry.itk import to_itk
from pipelines.records.region import Region
from pipelines.records.result import FeatureSet, hash_settings
from pipelines.records.volume import Volume
from pipelines.settings import FeatureSettings
from pipelines.settings.device import best_device, full_precision

NAME = "resnet50"
FEATURE_NAMES = tuple(f"resnet50_{index:04d}" for index in range(2048))
SIDE_PIXELS = 224
MIN_SIDE_MM = 20.0
SETTINGS: dict[str, JsonValue] = {
    "name": NAME,
    "weights": weights.REPOSITORY,
    "sha256": weights.SHA256,
    "slice": "largest cross-section",
    "crop": f"square around the outline, at least {MIN_SIDE_MM:g} mm",
    "grey": "minimum to maximum of the crop, 8 bits",
    "resize": f"linear, {SIDE_PIXELS} pixels",
    "mean": 0.5,
    "standard_deviation": 0.5,
}
FINGERPRINT = hash_settings(SETTINGS)
_BLOCKS_PER_LAYER = (3, 4, 6, 3)

Network = dict[str, tuple[torch.Tensor, torch.Tensor]]


def extract_many(
    volume: Volume, outlines: Sequence[tuple[Region, str]], settings: FeatureSettings, *, role: str
) -> tuple[FeatureSet, ...]:
    """Extract a feature set for each pair of region and outline name, from its largest cross-section."""
    network = load_network(weights.weights_file(settings))
    seen: dict[bytes, dict[str, float]] = {}
    sets = []
    for region, outline in outlines:
        values, problem = {}, "The region has no voxel on these images."
        if region.mask.any():
            picture = network_input(volume, region)
            problem = "The image has values that are not finite numbers."
            if np.isfinite(picture).all():
                key = picture.tobytes()
                values = seen[key] = seen.get(key) or _pooled(network, picture)
        sets.append(
            FeatureSet(
                region=region.name,
                role=role,
                series_uid=volume.series_uid,
                extractor=NAME,
                settings=SETTINGS,
                values=values,
                outline=outline,
                undefined={} if values else dict.fromkeys(FEATURE_NAMES, problem),
            )
        )
    return tuple(sets)


def network_input(volume: Volume, region: Region) -> NDArray[np.float32]:
    """The picture that the network sees in each of its three channels, from -1 to 1."""
    if region.grid != volume.grid:
        raise ValueError(f"Region {region.name} is not on the grid of its images.")
    # As a radiologist sees it, whichever way round the file stores its rows, columns and slices.
    image, labels = (
        sitk.DICOMOrient(to_itk(array, volume.grid), "LPS") for array in (volume.values, region.mask)
    )
    mask = sitk.GetArrayViewFromImage(labels)
    index = int(np.count_nonzero(mask, axis=(1, 2)).argmax())
    pixels, spacing_mm = np.argwhere(mask[index]), np.array(image.GetSpacing()[1::-1])
    first, stop = pixels.min(axis=0), pixels.max(axis=0) + 1
    size = np.round(max(*(stop - first) * spacing_mm, MIN_SIDE_MM) / spacing_mm).astype(int)
    rows, columns = (
        np.arange(side) + start for side, start in zip(size, (first + stop - size) // 2, strict=True)
    )
    crop = sitk.GetArrayViewFromImage(image)[index].take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    grey = np.round((crop - crop.min()) / (np.ptp(crop) or 1) * 255).astype(np.float32)
    resized = functional.interpolate(torch.from_numpy(grey)[None, None], size=SIDE_PIXELS, mode="bilinear")
    return ((resized[0, 0] / 255 - 0.5) / 0.5).numpy()


def _pooled(network: Network, picture: NDArray[np.float32]) -> dict[str, float]:
    with full_precision():
        batch = torch.from_numpy(picture).expand(1, 3, -1, -1).to(best_device())
        pooled = _forward(network, batch.contiguous(memory_format=torch.channels_last))
    return dict(zip(FEATURE_NAMES, pooled[0].tolist(), strict=True))


def _forward(network: Network, x: torch.Tensor) -> torch.Tensor:
    """torchvision's ResNet50 up to its average pool. Importing torchvision itself would take 2 s."""

    def convolve(name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        kernel, bias = network[name]
        return functional.conv2d(x, kernel, bias, stride, padding=kernel.shape[-1] // 2)

    x = functional.max_pool2d(convolve("conv1", x, 2).relu_(), 3, stride=2, padding=1)
    for layer, blocks in enumerate(_BLOCKS_PER_LAYER, start=1):
        for block in range(blocks):
            name, stride = f"layer{layer}.{block}", 2 if layer > 1 and block == 0 else 1
            shortcut = x if block else convolve(f"{name}.downsample.0", x, stride)
            x = convolve(f"{name}.conv1", x).relu_()
            x = convolve(f"{name}.conv2", x, stride).relu_()
            x = convolve(f"{name}.conv3", x).add_(shortcut).relu_()
    return functional.adaptive_avg_pool2d(x, 1).flatten(1)


@lru_cache(maxsize=1)
def load_network(path: Path) -> Network:
    """Each convolution's kernel and bias, with the batch norm that follows it folded in."""
    stored, network = load_file(path), {}
    for name in (key.removesuffix(".weight") for key, tensor in stored.items() if tensor.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        mean, variance, scale, shift = (
            stored[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        kernel, bias = fuse_conv_bn_weights(
            stored[f"{name}.weight"], None, mean, variance, 1e-5, scale, shift
        )
        network[name] = kernel.to(best_device(), memory_format=torch.channels_last), bias.to(best_device())
    return network
