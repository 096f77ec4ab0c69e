"""Shape features on pyradiomics' own mesh, without its comparison of every vertex with every other."""

import itertools
import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from radiomics import cShape
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from pipelines.records.grid import Triple

_DIRECT_POINTS = 1000
_CORNERS = list(itertools.product((0, 1), repeat=3))
_CUBES = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype(bool).reshape(256, 2, 2, 2)


def shape_3d_features(mask: NDArray[np.bool_], spacing_mm: Triple) -> dict[str, float]:
    """pyradiomics' 14 three-dimensional shape features."""
    padded = np.pad(mask, 1)
    area, volume = _mesh(padded, spacing_mm)
    in_slice, in_row, in_column, in_space = _diameters(padded, spacing_mm)
    points = np.argwhere(mask) * spacing_mm
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(points.T, bias=True)).clip(0))
    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": in_row,
        "Maximum2DDiameterRow": in_column,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum3DDiameter": in_space,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "Sphericity": (36 * math.pi * volume**2) ** (1 / 3) / area,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume if volume else math.nan,
        "VoxelVolume": len(points) * math.prod(spacing_mm),
    }


def _mesh(padded: NDArray[np.bool_], spacing_mm: Triple) -> tuple[float, float]:
    """Area and volume, as sums over the cubes of eight voxels that the surface passes through."""
    slices, rows, columns = np.subtract(padded.shape, 1)
    patterns = np.zeros((slices, rows, columns), dtype=np.uint8)
    for bit, (z, y, x) in enumerate(_CORNERS):
        patterns |= padded[z : z + slices, y : y + rows, x : x + columns].view(np.uint8) << bit
    crossed = (patterns != 0) & (patterns != 255)
    found, (at_origin, per_step) = patterns[crossed], _cube_volumes()
    volume = at_origin[found].sum() + (per_step[found] * np.argwhere(crossed)).sum()
    return float(_cube_areas(spacing_mm)[found].sum()), float(volume) * math.prod(spacing_mm)


@lru_cache(maxsize=16)
def _cube_areas(spacing_mm: Triple) -> NDArray[np.float64]:
    return np.array([cShape.calculate_coefficients(cube, np.array(spacing_mm))[0] for cube in _CUBES])


@cache
def _cube_volumes() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """What each pattern adds to the signed volume at the origin, and how that grows along each axis."""

    def volume(block: NDArray[np.bool_]) -> float:
        return float(cShape.calculate_coefficients(np.ascontiguousarray(block), np.ones(3))[1])

    def growth(cube: NDArray[np.bool_], axis: int) -> float:
        return volume(cube.take([0, 0, 1], axis)) - volume(cube.take([0, 0], axis)) - volume(cube)

    per_step = [[growth(cube, axis) for axis in range(3)] for cube in _CUBES]
    return np.array([volume(cube) for cube in _CUBES]), np.array(per_step)


def _diameters(padded: NDArray[np.bool_], spacing_mm: Triple) -> list[float]:
    """The longest chord within a plane across each axis, then in space.

    A vertex lies halfway between a voxel inside and one outside. One that has others on both sides of it
    along a line cannot end a longest chord.
    """
    halves = np.concatenate(
        [2 * np.argwhere(np.diff(padded, axis=axis)) + np.eye(3, dtype=int)[axis] for axis in range(3)]
    )
    outermost = np.array([_outermost(halves, axis) for axis in range(3)])
    points = halves * np.divide(spacing_mm, 2)
    diameters = []
    for axis in range(3):
        ends = np.flatnonzero(np.delete(outermost, axis, axis=0).all(axis=0))
        ends = ends[np.argsort(halves[ends, axis])]
        in_order = points[ends]
        cuts = np.flatnonzero(np.diff(halves[ends, axis], prepend=-1, append=-1)).tolist()
        diameters.append(max(_longest_chord(in_order[a:b]) for a, b in itertools.pairwise(cuts)))
    return [*diameters, _longest_chord(points[outermost.all(axis=0)])]


def _outermost(halves: NDArray[np.intp], axis: int) -> NDArray[np.bool_]:
    """Which vertices are the first or the last on their line along the axis."""
    place, one, other = halves[:, axis], halves[:, axis - 1], halves[:, axis - 2]
    lines = one * (other.max() + 1) + other
    first, last = np.full(lines.max() + 1, place.max()), np.zeros(lines.max() + 1, dtype=np.intp)
    np.minimum.at(first, lines, place)
    np.maximum.at(last, lines, place)
    outermost: NDArray[np.bool_] = (place == first[lines]) | (place == last[lines])
    return outermost


def _longest_chord(points: NDArray[np.float64]) -> float:
    if len(points) > _DIRECT_POINTS:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    return float(cdist(points, points).max(initial=0))
