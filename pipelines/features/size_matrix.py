"""The run-length (GLRLM), size-zone (GLSZM) and dependence (GLDM) matrices, which share their formulas."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

from models.errors import Unusable
from pipelines.features.discretisation import GreyLevels, entropy


@dataclass(frozen=True)
class SizeMatrix:
    """One kind of matrix, given by the words that pyradiomics builds its feature names from."""

    small: str
    large: str
    size: str
    unit: str
    #: The GLDM's names leave the unit out of the two grey-level emphases.
    grey_unit: str

    def features_of_items(
        self, levels: GreyLevels, ranks: NDArray[np.intp], sizes: NDArray[np.intp]
    ) -> dict[str, float]:
        """Build the matrix from each zone's or voxel's grey-level rank and size, and compute its features."""
        occurs = np.bincount(sizes) > 0
        rows, columns = len(levels.grey), np.count_nonzero(occurs)
        cells = (ranks - 1) * columns + (np.cumsum(occurs) - 1)[sizes]
        matrix = np.bincount(cells, minlength=rows * columns).reshape(1, rows, columns).astype(np.float64)
        return self.features(matrix, levels.grey, np.flatnonzero(occurs).astype(np.float64))

    def features(
        self, counts: NDArray[np.float64], grey: NDArray[np.float64], size: NDArray[np.float64]
    ) -> dict[str, float]:
        """Compute each feature of `counts[direction, grey level, size]`, averaged over the directions."""
        total = counts.sum(axis=(1, 2))
        p = counts / total[:, None, None]
        p_grey, p_size = p.sum(axis=2), p.sum(axis=1)
        high, large = grey**2, size**2
        low, small = 1 / high, 1 / large
        grey_spread, size_spread = (p_grey**2).sum(axis=1), (p_size**2).sum(axis=1)
        values = {
            f"{self.small}Emphasis": p_size @ small,
            f"{self.large}Emphasis": p_size @ large,
            f"LowGrayLevel{self.grey_unit}Emphasis": p_grey @ low,
            f"HighGrayLevel{self.grey_unit}Emphasis": p_grey @ high,
            f"{self.small}LowGrayLevelEmphasis": p @ small @ low,
            f"{self.small}HighGrayLevelEmphasis": p @ small @ high,
            f"{self.large}LowGrayLevelEmphasis": p @ large @ low,
            f"{self.large}HighGrayLevelEmphasis": p @ large @ high,
            "GrayLevelNonUniformity": grey_spread * total,
            "GrayLevelNonUniformityNormalized": grey_spread,
            f"{self.size}NonUniformity": size_spread * total,
            f"{self.size}NonUniformityNormalized": size_spread,
            f"{self.unit}Percentage": 1 / (p_size @ size),
            "GrayLevelVariance": (p_grey * (grey - (p_grey @ grey)[:, None]) ** 2).sum(axis=1),
            f"{self.unit}Variance": (p_size * (size - (p_size @ size)[:, None]) ** 2).sum(axis=1),
            f"{self.unit}Entropy": entropy(p.reshape(len(p), -1)),
        }
        return dict(zip(values, np.mean(list(values.values()), axis=1), strict=True))


_GLRLM = SizeMatrix(small="ShortRun", large="LongRun", size="RunLength", unit="Run", grey_unit="Run")


def glrlm_features(levels: GreyLevels) -> dict[str, float]:
    """pyradiomics' 16 GLRLM features, averaged over the directions."""
    if not levels.lines:
        raise Unusable("No two voxels of the region lie on one line.")
    side, longest = len(levels.grey) + 1, max(levels.region_mask.mask.shape)
    # counts[direction, length - 1, rank]. Most runs are single voxels, so only the others are searched for.
    counts = np.empty((len(levels.lines), longest, side))
    for line, cells in zip(levels.lines, counts.reshape(len(counts), -1), strict=True):
        equal = line[1:] == line[:-1]
        ends = np.flatnonzero(equal[1:] != equal[:-1])
        before, last = ends[::2], ends[1::2]
        cells[:] = np.bincount((last - before) * side + line.take(last), minlength=cells.size)
    longest = np.flatnonzero(counts.any(axis=(0, 2))).max(initial=0) + 1
    runs, lengths = counts[:, :longest, 1:].transpose(0, 2, 1), np.arange(1.0, longest + 1)
    runs[:, :, 0] = levels.counts - runs @ lengths
    return _GLRLM.features(runs, levels.grey, lengths)


_GLSZM = SizeMatrix(small="SmallArea", large="LargeArea", size="SizeZone", unit="Zone", grey_unit="Zone")


def glszm_features(levels: GreyLevels) -> dict[str, float]:
    """pyradiomics' 16 GLSZM features."""
    unpadded = levels.flat.reshape(levels.region_mask.padded.shape)[1:-1, 1:-1, 1:-1]
    zones = label(unpadded, connectivity=3)[levels.region_mask.mask]
    sizes = np.bincount(zones)
    ranks = np.zeros(len(sizes), dtype=np.intp)
    ranks[zones] = levels.ranks
    return _GLSZM.features_of_items(levels, ranks[1:], sizes[1:])


_GLDM = SizeMatrix("SmallDependence", "LargeDependence", size="Dependence", unit="Dependence", grey_unit="")


def gldm_features(levels: GreyLevels) -> dict[str, float]:
    """pyradiomics' 14 GLDM features, and two more that it has deprecated."""
    sizes = np.ones(levels.flat.size, dtype=np.uint8)
    for step in levels.region_mask.steps:
        equal = (levels.flat[:-step] == levels.flat[step:]).view(np.uint8)
        sizes[:-step] += equal
        sizes[step:] += equal
    in_region = sizes.take(levels.region_mask.positions).astype(np.intp)
    return _GLDM.features_of_items(levels, levels.ranks, in_region)
