"""The pictures of a prostate MRI: the gland in three planes, and each lesion on T2, ADC and high-b."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from models.errors import Unusable
from pipelines.context.exam import Exam
from pipelines.context.mri import ROLE_NAMES
from pipelines.geometry.location import points_of
from pipelines.geometry.resampling import covered_fraction
from pipelines.imaging.adc import is_routine_note
from pipelines.imaging.recognise import load_t2_in
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Finding, Group, Picture, Tile
from pipelines.records.lesion import Lesion
from pipelines.records.region import Region, SegmentationMethod
from pipelines.records.volume import Volume
from pipelines.regions.marks.placing import StudyImages
from pipelines.reporting.panel import Panel
from pipelines.reporting.pictures import (
    MAX_LESION_PICTURES,
    ORIENTATIONS,
    gland_diagram,
    image_numbers,
    row_of,
    tile_of,
)
from pipelines.reporting.views import Vector, View, at_level_of, frame_around, in_wide_slices, widest_level

# One fixed window, in µm²/s, so that the same grey is the same ADC in every study.
ADC_WINDOW = (400.0, 2200.0)
_OUTLINED_BY = {
    SegmentationMethod.READER: "by a reader",
    SegmentationMethod.NETWORK: "by a network; check the outline",
}


def add_pictures(exam: Exam, builder: ResultBuilder) -> None:
    """Add the study's picture, and one for each of the largest lesions or else one of mid-gland."""
    pictures = _Pictures(exam, builder)
    groups = [group for group in builder.groups if group.lesion]
    if pictures.gland or groups:
        builder.add_picture("Prostate", pictures.of_study)
    for number, group in enumerate(groups[:MAX_LESION_PICTURES], start=1):
        builder.add_picture(group.title, partial(pictures.of_lesion, number, group))
    if pictures.gland and not groups and "adc" in exam.mri.readable_roles:
        builder.add_picture("Mid-gland", pictures.of_mid_gland)


class _Pictures:
    """The numbers on a picture are the builder's own findings, so they cannot differ from the report's."""

    def __init__(self, exam: Exam, builder: ResultBuilder) -> None:
        self._exam, self._mri, self._images = exam, exam.mri, StudyImages(exam.study.series)
        self._findings = {one.name: one for group in builder.groups for one in group.findings}
        self._psa = next((used for used in builder.values_used if used.label == "PSA"), None)
        self._base_name = ROLE_NAMES[exam.mri.series[0].role]
        self.gland = exam.mri.gland if "gland_volume" in self._findings else None
        self._lesions: Sequence[Lesion] = (
            exam.mri.lesions if any(one.lesion for one in builder.groups) else ()
        )

    def of_study(self) -> Picture:
        base, gland = self._mri.base, self.gland
        regions = list(filter(None, (gland, *(lesion.region for lesion in self._lesions))))
        centre_mm, width_mm = self._frame(None if gland else self._lesions[0])
        panels = []
        for orientation in ORIENTATIONS:
            volume = base if orientation == "axial" else self._acquired(orientation) or base
            panels.append(panel := Panel.of(volume, View.of(volume.grid, orientation, centre_mm, width_mm)))
            panel.outline(map(self._mri.in_place, regions))
            where = image_numbers(self._images, volume, panel.view)
            panel.label(orientation.capitalize(), where, scale=orientation == "axial")
        by = _OUTLINED_BY.get(gland.source.maker, "") if gland else ""
        return Picture(
            title="Prostate",
            subtitle=f"outlined on the axial {self._base_name} {by}".strip() if gland else "not outlined",
            png=row_of(panels),
            series_uid=base.series_uid,
            tiles=self._gland_tiles(),
            of_study=True,
        )

    def of_lesion(self, number: int, group: Group) -> Picture:
        assert group.lesion
        lesion, grid = self._lesions[number - 1], self._mri.base.grid
        place_mm = np.array(lesion.centre_mm)
        if lesion.region:
            place_mm = widest_level(grid, points_of(self._mri.in_place(lesion.region)))
        centre_mm, width_mm = self._frame(lesion)
        panels = self._sequences(at_level_of(grid, centre_mm, place_mm), width_mm, lesion)
        diagram = b""
        if self.gland and lesion.location:
            gland = self._mri.in_place(self.gland)
            diagram = gland_diagram(gland, np.array(lesion.centre_mm), lesion.location.level)
        return Picture(
            title=group.title,
            subtitle=str(lesion.location or ""),
            png=row_of(panels),
            series_uid=self._mri.base.series_uid,
            tiles=self._lesion_tiles(f"lesion_{number}", lesion),
            diagram=diagram,
            caveats=(*filter(None, [group.caveat]), *self._adc_caveats()),
            tracking_uid=group.lesion.tracking_uid,
        )

    def of_mid_gland(self) -> Picture:
        mean = self._findings.get("gland_mean_adc")
        return Picture(
            title="Mid-gland",
            subtitle="no lesion was measured, which does not rule one out",
            png=row_of(self._sequences(*self._frame(None), None)),
            series_uid=self._mri.adc.series_uid,
            tiles=(tile_of(mean, detail="Whole gland"),) if mean else (),
            caveats=self._adc_caveats(),
        )

    def _frame(self, lesion: Lesion | None) -> tuple[Vector, float]:
        points = [points_of(self.gland)] if self.gland else []
        if lesion:
            points.append(points_of(lesion.region) if lesion.region else lesion.marks[0].points)
        return frame_around(self._mri.base.grid, points)

    def _acquired(self, orientation: str) -> Volume | None:
        """The scanner's own T2 in that plane, if it covers the gland."""
        volume = load_t2_in(orientation, self._exam.study, self._mri.base, self._exam.settings.series)
        return volume if volume and self.gland and covered_fraction(self.gland, volume.grid) > 0.5 else None

    def _sequences(self, centre_mm: Vector, width_mm: float, lesion: Lesion | None) -> list[Panel]:
        """T2, ADC and high-b at one level. Each shows the lesion where it is measured on that sequence."""
        panels: list[Panel] = []
        for role, name in (*ROLE_NAMES.items(), ("high_b", "high-b image")):
            view = View.of(self._mri.base.grid, "axial", centre_mm, width_mm)
            try:
                volume = self._mri.volume(role)
                frames = volume.grid.frame_of_reference_uid, self._mri.base.grid.frame_of_reference_uid
                if all(frames) and frames[0] != frames[1]:
                    raise Unusable("It cannot be placed beside the T2.")
            except Unusable:
                panels.append(Panel.absent(f"usable {name}", view))
                continue
            area = self._area(role, lesion) if lesion else None
            level_mm = centre_mm
            if area and role != "t2":
                # The nearest slice of all may hold only the edge of what was measured.
                points = in_wide_slices(volume.grid, points_of(area))
                nearest = np.abs((points - centre_mm) @ np.cross(view.right, view.down)).argmin()
                level_mm = at_level_of(volume.grid, centre_mm, points[nearest])
            view = View.of(volume.grid, "axial", level_mm, width_mm)
            # On a high-b image the lesion is the brightest thing, and must not be burnt out.
            window, headroom = ADC_WINDOW if role == "adc" else None, 1.15 if role == "high_b" else 1
            panels.append(panel := Panel.of(volume, view, window, headroom=headroom))
            if area:
                panel.outline([area])
            elif lesion and lesion.marks:
                panel.mark(lesion.marks[0], volume.grid)
            panel.label(
                ROLE_NAMES.get(role, "High b"), self._where(volume, view, role), scale=len(panels) == 1
            )
        return panels

    def _area(self, role: str, lesion: Lesion) -> Region | None:
        """The pixels of a sequence that stand for the lesion. On T2, a mark is shown as it was drawn."""
        with suppress(Unusable):
            if lesion.region:
                return self._mri.on(role, lesion.region)
            if role != "t2" and (marks := self._mri.adc_marks(lesion)):
                return self._mri.under(role, marks[0])
        return None

    def _where(self, volume: Volume, view: View, role: str) -> str:
        recognition = self._mri.recognition
        choice = {"adc": recognition.adc_choice, "high_b": recognition.high_b_choice}.get(role)
        return "Computed here" if choice and choice.fitted else image_numbers(self._images, volume, view)

    def _gland_tiles(self) -> tuple[Tile, ...]:
        found, tiles = self._findings, []
        if self.gland:
            sizes = " × ".join(str(found[f"gland_{side}"].value) for side in ("width", "depth", "length"))
            tiles.append(tile_of(found["gland_volume"], detail=f"{sizes} mm"))
        if self._psa and (density := found.get("psa_density")):
            value, detail = f"{density.value:.3f}", f"PSA {self._psa.text}"
            tiles.append(Tile(label=density.label, value=value, unit=density.unit, detail=detail))
        return tuple(tiles)

    def _lesion_tiles(self, name: str, lesion: Lesion) -> tuple[Tile, ...]:
        def find(key: str) -> Finding | None:
            return self._findings.get(f"{name}_{key}")

        tiles = []
        if size := find("longest_diameter"):
            if volume := find("volume"):
                detail = f"Volume {volume.value} mL"
            else:
                detail = f"Short axis {short.value} mm" if (short := find("short_axis")) else "Reader's mark"
            tiles.append(tile_of(size, detail=detail))
        if adc := find("median_adc"):
            tiles.append(tile_of(adc, detail="Whole outline" if lesion.region else "On one slice"))
        if category := find("pirads"):
            tiles.append(tile_of(category, label="PI-RADS", detail="Reader's"))
        return tuple(tiles)

    def _adc_caveats(self) -> tuple[str, ...]:
        with suppress(Unusable):
            shift = self._mri.diffusion_shift
            notes = (note for note in self._mri.adc.notes if not is_routine_note(note) and note != str(shift))
            moved = (
                [f"The diffusion images were moved {shift.distance_mm:.1f} mm to match the T2."]
                if shift
                else []
            )
            return (*notes, *moved)
        return ()
