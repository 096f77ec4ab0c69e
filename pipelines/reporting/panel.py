"""One square of a picture: an image with its outlines, marks, labels and scale."""

from collections.abc import Iterable
from copy import copy
from functools import lru_cache
from pathlib import Path

import numpy as np
from matplotlib import colormaps, get_data_path
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.measure import find_contours

from pipelines.geometry.footprint import boundary_mm, lies_in_slices
from pipelines.geometry.location import points_of
from pipelines.records.grid import Grid
from pipelines.records.mark import Mark, Shape
from pipelines.records.region import Kind, Region
from pipelines.records.volume import Volume
from pipelines.reporting.anatomy import SEGMENT_STYLES
from pipelines.reporting.characters import one_line
from pipelines.reporting.views import SAMPLES, Vector, View

Colour = tuple[int, int, int]
Window = tuple[float, float]

# Matplotlib ships this typeface, so no system font is needed.
FONT = Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
BOLD_FONT = FONT.with_stem("DejaVuSans-Bold")
SIDE = 312
WHITE, GREY, BLACK = (255, 255, 255), (176, 176, 176), (0, 0, 0)
# Lines are drawn this many times too large and reduced, because Pillow does not smooth them.
_FINER = 3
_SCALE_BARS_MM = (10, 20, 50, 100, 200)
# Outlines are smoothed by this share of a voxel, which takes off the steps and keeps the size.
_SMOOTHING = 0.55


@lru_cache
def font(size: int, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(BOLD_FONT if bold else FONT, size)


def shortened(text: str, typeface: ImageFont.FreeTypeFont, width: float) -> str:
    """The text on one line, ending in an ellipsis if it would be wider."""
    whole = shown = one_line(text, 512)
    while whole and typeface.getlength(shown) > width:
        whole = whole[:-1]
        shown = f"{whole.rstrip()}…"
    return shown


def draw_lines(image: Image.Image, lines: Iterable[Vector], colour: Colour, width: float) -> None:
    """Draw smooth lines through points that are given in pixels."""
    ink = Image.new("L", (_FINER * image.width, _FINER * image.height))
    for line in lines:
        ImageDraw.Draw(ink).line((line * _FINER).ravel().tolist(), 255, round(width * _FINER), "curve")
    image.paste(colour, mask=ink.reduce(_FINER))


def contours(mask: NDArray[np.float32], blur: Iterable[float]) -> list[Vector]:
    """The edges of a sampled mask, as fractions of its width and height. `blur` is in samples."""
    if mask.max() < 0.5:
        return []
    smooth = ndimage.gaussian_filter(mask, tuple(blur))
    # Smoothing must not make a small region vanish.
    found = find_contours(np.pad(smooth, 1), min(0.5, 0.6 * float(smooth.max())))
    return [(contour[:, ::-1] - 0.5) / mask.shape[::-1] for contour in found]


def outline_in(view: View, region: Region) -> list[Vector]:
    """The region's edges where the view cuts it, as fractions of the view's width."""
    grid, normal = region.grid, np.cross(view.right, view.down)
    reach_mm = np.abs(np.array(grid.axes) @ normal) @ grid.spacing_mm
    if not region.mask.any() or np.abs((points_of(region) - view.centre_mm) @ normal).min() > reach_mm:
        return []
    voxel_mm = np.abs(np.array([view.down, view.right]) @ np.array(grid.axes).T) @ grid.spacing_mm
    blur = _SMOOTHING * np.maximum(voxel_mm, 1.2) * SAMPLES / view.width_mm
    return contours(view.sample(region.mask, grid), blur)


class Panel:
    """A square image under construction. `levels` run from 0 for black to 1 for white.

    A `light` panel has a white ground, as a PET does, and is labelled in black.
    """

    def __init__(self, levels: NDArray[np.float32], view: View, *, light: bool = False) -> None:
        self.view, self._light = view, light
        self.image = _to_image(levels).convert("RGB")

    @classmethod
    def of(cls, volume: Volume, view: View, window: Window | None = None, *, headroom: float = 1) -> "Panel":
        """The volume in the view. With no window, the view's values set one, whose top `headroom` raises."""
        values = view.sample(volume.values, volume.grid, order=3, outside=np.nan)
        if window is None:
            known = values[np.isfinite(values)]
            low, high = np.percentile(known, (0.5, 99.8)) if known.size else (0, 1)
            window = float(low), float(headroom * high if high > low else low + 1)
        light = window[0] > window[1]
        # Black is uptake on a light panel, so what lies beyond the images is white there.
        levels = np.nan_to_num((values - window[0]) / (window[1] - window[0]), nan=float(light))
        return cls(levels, view, light=light)

    @classmethod
    def absent(cls, name: str, view: View) -> "Panel":
        """A dark square in place of a sequence that cannot be shown."""
        panel = cls(np.full((1, 1), 0.08, np.float32), view)
        panel.write((SIDE / 2, SIDE / 2), f"No {name}", "mm", GREY, size=17)
        return panel

    def moved_to(self, view: View) -> "Panel":
        """A copy of the image, on which to draw what lies in a parallel view."""
        panel = copy(self)
        panel.view, panel.image = view, self.image.copy()
        return panel

    def fuse(self, volume: Volume, top: float) -> None:
        """Lay the volume over the image in colour, from 0 to `top`, with a colour bar."""
        levels = _to_image(self.view.sample(volume.values, volume.grid, order=3) / top)
        self.image.paste(_heat(levels), mask=levels.point(lambda level: min(3 * level, 215)))
        self.image.paste(_heat(Image.linear_gradient("L").rotate(90).resize((84, 7))), (SIDE - 92, 9))
        self.write((SIDE - 8, 32), f"SUV 0–{top:g}", "rs")

    def outline(self, regions: Iterable[Region]) -> None:
        for region in regions:
            self.draw(outline_in(self.view, region), region.kind)

    def mark(self, mark: Mark, grid: Grid) -> None:
        """Draw a mark as the reader did. One from another plane is shown as an arrow to its centre."""
        if mark.shape is Shape.ARROW or not lies_in_slices(mark, grid):
            head = self.view.place(mark.centre_mm)
            inward = np.where(head > 0.5, 0.01, -0.01)
            strokes = [
                head + inward * np.array(ends) for ends in ([(0, 0), (9, 9)], [(3, 0), (0, 0), (0, 3)])
            ]
        elif mark.shape in (Shape.RULER, Shape.CROSSED_RULERS):
            strokes = list(self.view.place(mark.points).reshape(-1, 2, 2))
        else:
            boundary = self.view.place(boundary_mm(mark))
            strokes = [np.vstack([boundary, boundary[:1]])]
        self.draw(strokes, Kind.LESION)

    def draw(self, lines: list[Vector], kind: Kind) -> None:
        """Draw lines, given as fractions of the width, in the colour of a kind of region."""
        if lines:
            draw_lines(self.image, (line * SIDE for line in lines), SEGMENT_STYLES[kind].colour, 1.7)

    def label(self, name: str, detail: str = "", *, scale: bool = False) -> None:
        """Add the panel's name, where to find the image, the sides of the patient and, if asked, a scale."""
        self.write((8, 22), name, "ls", size=17, bold=True)
        self.write((8, SIDE - 8), detail, "ls")
        self.write((7, SIDE / 2), self.view.sides[0], "lm")
        self.write((SIDE / 2, 8), self.view.sides[1], "mt")
        if scale:
            bar_mm = max((mm for mm in _SCALE_BARS_MM if mm < self.view.width_mm / 4), default=10)
            end = SIDE - 9
            start = end - SIDE * bar_mm / self.view.width_mm
            ImageDraw.Draw(self.image).rectangle((start - 1, end - 4, end, end), WHITE, "black")
            self.write((end, end - 9), f"{bar_mm} mm", "rs")

    def write(
        self,
        at: tuple[float, float],
        text: str,
        anchor: str,
        colour: Colour = WHITE,
        *,
        size: int = 14,
        bold: bool = False,
    ) -> None:
        typeface = font(size, bold=bold)
        text = shortened(text, typeface, SIDE - 16)
        ink, rim = (BLACK, WHITE) if self._light else (colour, BLACK)
        ImageDraw.Draw(self.image).text(at, text, ink, typeface, anchor, stroke_width=2, stroke_fill=rim)


def _to_image(levels: NDArray[np.float32]) -> Image.Image:
    grey = (np.nan_to_num(levels).clip(0, 1) * 255).round().astype(np.uint8)
    return Image.fromarray(grey).resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def _heat(levels: Image.Image) -> Image.Image:
    return Image.fromarray(colormaps["inferno"](np.asarray(levels), bytes=True)).convert("RGB")
