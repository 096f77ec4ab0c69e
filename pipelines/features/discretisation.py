"""Discretise a region into grey levels, in a flat array where each neighbour is at a fixed offset."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from radiomics.imageoperations import getBinEdges

from models.errors import Unusable

MAX_GREY_LEVELS = 2048
EPSILON = float(np.spacing(1))
# An index of the 13 directions takes 52 bytes a voxel, which is too much for a whole organ in CT.
_LARGEST_INDEXED_VOXELS = 1 << 21
_DIRECTIONS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


class PaddedMask:
    """A cropped mask with an empty border, so that no offset to a neighbour wraps onto another voxel."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        self.mask = mask
        self.padded = np.pad(mask, 1)
        self.positions = np.flatnonzero(self.padded)
        _, rows, columns = self.padded.shape
        self.strides = (rows * columns, columns, 1)
        self.steps: list[int] = (_DIRECTIONS @ self.strides).tolist()

    @cached_property
    def neighbour_counts(self) -> NDArray[np.uint16]:
        return self.neighbour_sums(self.padded.ravel().astype(np.uint16))

    def neighbour_sums(self, flat: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """For each voxel of the mask, the sum over its 26 neighbours. 27 grey levels sum within 16 bits."""
        sums = flat
        for stride in self.strides:
            sums = sums[: -2 * stride] + sums[stride:-stride] + sums[2 * stride :]
        return (sums - flat[sum(self.strides) : -sum(self.strides)]).take(self.positions - sum(self.strides))

    def lines(self, flat: NDArray[np.uint16]) -> list[NDArray[np.uint16]]:
        """The values in order along each direction. They must be 0 outside the mask, and nowhere else."""
        if flat.size > _LARGEST_INDEXED_VOXELS:
            return [_along(flat, step) for step in self._line_steps]
        return [flat.take(positions) for positions in self._line_positions]

    @cached_property
    def _line_positions(self) -> list[NDArray[np.unsignedinteger]]:
        """Found once for all of a region's images. Position 0 is outside the mask."""
        positions = np.zeros(self.padded.size, dtype=np.min_scalar_type(self.padded.size))
        positions[self.positions] = self.positions
        return [_along(positions, step) for step in self._line_steps]

    @cached_property
    def _line_steps(self) -> list[int]:
        """As in pyradiomics, a direction is left out if no two voxels lie on one line."""
        flat = self.padded.ravel()
        return [
            step
            for direction, step in zip(_DIRECTIONS, self.steps, strict=True)
            if (flat[step:] & flat[:-step]).any() or self._share_a_line(direction)
        ]

    def _share_a_line(self, direction: NDArray[np.int_]) -> bool:
        """Whether two voxels lead back along the direction to the same origin."""
        axis = int(np.argmax(direction))
        if self.mask.shape[axis] == 1:
            return False
        voxels = np.argwhere(self.mask)
        origins = voxels - np.outer(voxels[:, axis], direction)
        return len(set(map(tuple, origins.tolist()))) < len(voxels)


@dataclass(frozen=True, eq=False)
class GreyLevels:
    """One image's discretised grey levels within one region.

    `grey` holds the grey levels that occur. `ranks` numbers each voxel's level among them from 1, and `flat`
    holds those ranks on the padded region_mask, with 0 outside the region.
    """

    region_mask: PaddedMask
    grey: NDArray[np.float64]
    counts: NDArray[np.intp]
    ranks: NDArray[np.intp]
    flat: NDArray[np.uint16]

    @classmethod
    def of(cls, values: NDArray[Any], region_mask: PaddedMask, setting: Mapping[str, Any]) -> "GreyLevels":
        """Bin the region's voxel values, once for all classes, on pyradiomics' own bin edges."""
        extremes = np.array([values.min(), values.max()])
        bins = setting.get("binCount") or float(np.ptp(extremes)) / setting.get("binWidth", 25)
        if bins > MAX_GREY_LEVELS:
            raise Unusable(
                f"The region spans {bins:,.0f} grey levels; expected at most {MAX_GREY_LEVELS:,}. "
                "Use a larger binWidth, or a binCount."
            )
        values = values.astype(np.float64)
        levels = _digitize(values, np.asarray(getBinEdges(extremes, **setting), dtype=np.float64))
        counts = np.bincount(levels)
        grey = np.flatnonzero(counts)
        ranks = np.cumsum(counts > 0, dtype=np.intp)[levels]
        flat = np.zeros(region_mask.padded.size, dtype=np.uint16)
        flat[region_mask.positions] = ranks
        return cls(region_mask, grey.astype(np.float64), counts.take(grey), ranks, flat)

    @cached_property
    def lines(self) -> list[NDArray[np.uint16]]:
        """The ranks in order along each direction, with one 0 between unbroken stretches and at both ends."""
        return self.region_mask.lines(self.flat)


def _along(flat: NDArray[Any], step: int) -> NDArray[Any]:
    """The nonzero values along one direction, line after line, with one 0 around each unbroken stretch."""
    # Written in rows of `step` values, the array has the direction's lines in its columns.
    rows = np.zeros((math.ceil(flat.size / step), step), dtype=flat.dtype)
    rows.ravel()[: flat.size] = flat
    in_order = rows.T.ravel()
    kept = in_order != 0
    kept[1:] |= kept[:-1]
    kept[0] = True
    lines: NDArray[Any] = in_order[kept]
    return lines


def _digitize(values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.intp]:
    """`np.digitize` without its search: a division is right except next to an edge."""
    width = (edges[1] - edges[0]) or 1.0
    levels: NDArray[np.intp] = np.clip(((values - edges[0]) / width).astype(np.intp), 0, len(edges) - 2)
    wrong = (values < edges[levels]) | (values >= edges[levels + 1])
    levels += 1
    levels[wrong] = np.digitize(values[wrong], edges).clip(1)
    return levels


def entropy(probabilities: NDArray[Any]) -> Any:
    """In bits, over the last axis."""
    return -(probabilities * np.log2(probabilities + EPSILON)).sum(axis=-1)
