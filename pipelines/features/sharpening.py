"""ITK's Laplacian sharpening for one box of an image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.geometry.box import Box
from pipelines.records.grid import Triple


def sharpen(values: NDArray[Any], spacing_mm: Triple, box: Box) -> NDArray[np.float32]:
    """What `LaplacianSharpening` gives in the box when run on the whole float32 image.

    The Laplacian is scaled to the image's range and subtracted. ITK also restores the image's mean, which
    only undoes its own shift: the Laplacian sums to zero when the edge voxels repeat.
    """
    padded, laplacian = np.pad(values, 1, mode="edge"), np.empty(values.shape)
    across, down, right = 1 / np.square(spacing_mm)
    for index in range(len(values)):
        before, plane, after = padded[index : index + 3].astype(np.float64)
        twice = 2 * plane[1:-1, 1:-1]
        laplacian[index] = (
            across * (before[1:-1, 1:-1] + after[1:-1, 1:-1] - twice)
            + down * (plane[:-2, 1:-1] + plane[2:, 1:-1] - twice)
            + right * (plane[1:-1, :-2] + plane[1:-1, 2:] - twice)
        )
    low, high = float(values.min()), float(values.max())
    sharpened = values[box] - laplacian[box] * ((high - low) / np.ptp(laplacian))
    return np.asarray(sharpened.clip(low, high), dtype=np.float32)
