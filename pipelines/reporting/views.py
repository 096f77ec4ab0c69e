"""Square axial, sagittal and coronal views in radiological orientation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from pipelines.geometry.location import body_axes
from pipelines.records.grid import Grid

Vector = NDArray[np.float64]
Orientation = Literal["axial", "sagittal", "coronal"]

SAMPLES = 208
_MARGIN_MM = 12
_LEAST_WIDTH_MM = 70
_IN_PLANE_VOXELS = 1e-3
# The body axes (left, back, up) that run to the right and down, and the names of the left and top edges.
_DIRECTIONS: dict[Orientation, tuple[tuple[int, int, int], tuple[int, int, int], str]] = {
    "axial": ((1, 0, 0), (0, 1, 0), "RA"),
    "sagittal": ((0, 1, 0), (0, 0, -1), "AH"),
    "coronal": ((1, 0, 0), (0, 0, -1), "RH"),
}


@dataclass(frozen=True, eq=False)
class View:
    """A square in patient space. `sides` names its left and top edges."""

    centre_mm: Vector
    right: Vector
    down: Vector
    width_mm: float
    sides: str

    @classmethod
    def of(cls, grid: Grid, orientation: Orientation, centre_mm: ArrayLike, width_mm: float) -> "View":
        """The grid's nearest plane to the point, so that a slice is shown and not a blend of two."""
        *directions, sides = _DIRECTIONS[orientation]
        right, down = np.array(directions) @ body_axes(grid)
        across = np.abs(np.array(grid.axes) @ np.cross(right, down)).argmax()
        index = grid.to_index(centre_mm)
        index[across] = np.rint(index[across])
        return cls(grid.to_patient(index), right, down, width_mm, sides)

    def place(self, points_mm: ArrayLike) -> Vector:
        """Points as fractions of the view's width, from its left and from its top."""
        offsets = np.asarray(points_mm) - self.centre_mm
        return np.asarray(offsets @ np.array([self.right, self.down]).T / self.width_mm + 0.5)

    def sample(
        self, array: NDArray[Any], grid: Grid, *, order: int = 1, outside: float = 0
    ) -> NDArray[np.float32]:
        """The array's values in the view, whichever grid it lies on. `order` is that of the spline."""
        offsets = ((np.arange(SAMPLES) + 0.5) / SAMPLES - 0.5) * self.width_mm
        points = self.centre_mm + offsets[:, None, None] * self.down + offsets[None, :, None] * self.right
        indices, shape = grid.to_index(points), np.array(grid.shape)
        corners = indices[:: SAMPLES - 1, :: SAMPLES - 1].reshape(-1, 3)
        low = np.clip(np.floor(corners.min(axis=0)) - 1, 0, shape - 1).astype(int)
        high = np.clip(np.ceil(corners.max(axis=0)) + 2, low + 1, shape).astype(int)
        # A view that lies in one of the grid's planes needs no interpolation across them.
        plane = np.clip(np.rint(corners[0]), 0, shape - 1).astype(int)
        across = (np.abs(corners - plane) < _IN_PLANE_VOXELS).all(axis=0)
        box = tuple(plane[axis] if across[axis] else slice(low[axis], high[axis]) for axis in range(3))
        near = np.nan_to_num(array[box].astype(np.float32))
        values: NDArray[np.float32] = ndimage.map_coordinates(
            near, np.moveaxis(indices - low, -1, 0)[~across], order=order, mode="nearest"
        )
        values[((indices < -0.51) | (indices > shape - 0.49)).any(axis=-1)] = outside
        return values


def frame_around(grid: Grid, points_mm: Iterable[Vector]) -> tuple[Vector, float]:
    """The centre and width of a cube, along the grid's axes, that holds the points with a margin."""
    axes = body_axes(grid)
    along = np.concatenate(list(points_mm)) @ np.linalg.inv(axes)
    centre_mm = (along.min(axis=0) + along.max(axis=0)) / 2 @ axes
    return centre_mm, max(float(np.ptp(along, axis=0).max()) + 2 * _MARGIN_MM, _LEAST_WIDTH_MM)


def at_level_of(grid: Grid, centre_mm: Vector, point_mm: Vector) -> Vector:
    """The centre, moved up or down to the axial slice of the point."""
    left, back, up = body_axes(grid)
    normal = np.cross(left, back)
    return np.asarray(centre_mm + up * ((point_mm - centre_mm) @ normal) / (up @ normal))


def widest_level(grid: Grid, points_mm: Vector) -> Vector:
    """The centre of the points in the axial slice that holds most of them; the middle one of equals."""
    levels = _axial_levels(grid, points_mm)
    slices, counts = np.unique(levels, return_counts=True)
    widest = slices[counts == counts.max()]
    return np.asarray(points_mm[levels == widest[len(widest) // 2]].mean(axis=0))


def in_wide_slices(grid: Grid, points_mm: Vector) -> Vector:
    """The points in the axial slices that hold at least half as many as the widest slice does."""
    _, slice_of, counts = np.unique(_axial_levels(grid, points_mm), return_inverse=True, return_counts=True)
    return np.asarray(points_mm[2 * counts[slice_of] >= counts.max()])


def _axial_levels(grid: Grid, points_mm: Vector) -> Vector:
    """Each point's axial slice, as a number that rises towards the head."""
    upward = np.array(grid.axes)[:, 2]
    axis = np.abs(upward).argmax()
    return np.asarray(np.rint(grid.to_index(points_mm)[:, axis]) * np.sign(upward[axis]))
