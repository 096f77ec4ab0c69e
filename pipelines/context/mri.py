"""The images and outlines of a prostate MRI. A missing one raises Unusable with the reason."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from models.errors import Unusable
from pipelines.context.extraction import with_diameter_only
from pipelines.context.once import once
from pipelines.context.segmentation import Segmenters, network_gland, readers_gland
from pipelines.geometry.diffusion_shift import DiffusionShift, find_shift
from pipelines.geometry.footprint import footprint, lies_in_slices
from pipelines.geometry.interpolation import interpolate_mask
from pipelines.geometry.location import GlandShape
from pipelines.geometry.marked_slice import slice_mark
from pipelines.geometry.resampling import moved, resample_mask
from pipelines.imaging.adc import load_adc
from pipelines.imaging.recognise import Recognition, load_high_b, load_t2, recognise
from pipelines.records.grid import Grid
from pipelines.records.lesion import Lesion
from pipelines.records.mark import Mark, Shape
from pipelines.records.region import Kind, Region, SegmentationMethod, Source, StoredRegion
from pipelines.records.result import FeatureSet, SeriesUsed
from pipelines.records.volume import Volume
from pipelines.regions.lesions import make_lesions
from pipelines.regions.marks.placing import StudyImages
from pipelines.regions.marks.sorting import SortedMarks, sort_marks
from pipelines.regions.outlines import Outlines, read_outlines
from pipelines.regions.segmenters.plausible import check_gland

if TYPE_CHECKING:
    from pipelines.context.exam import Exam

ROLE_NAMES = {"t2": "T2", "adc": "ADC"}
ZONES = (Kind.PERIPHERAL_ZONE, Kind.TRANSITION_ZONE)


class AdcStatistics(NamedTuple):
    """The ADC in a region, in µm²/s."""

    mean: float
    median: float
    p10: float
    sd: float


class Mri:
    """Regions lie on `base`. The order of preference is reader, site segmenter, built-in network."""

    def __init__(self, exam: "Exam") -> None:
        self._exam = exam

    def require_prostate(self) -> None:
        if not any(series.modality == "MR" for series in self._exam.study.series):
            raise Unusable("The study holds no MR images.")
        if self.recognition.anatomy == "prostate":
            return
        with suppress(Unusable):
            if self.outlines.gland or self.outlines.gland_problem:
                return
        if self.recognition.anatomy == "other":
            raise Unusable("The study's headers name another part of the body than the prostate.")
        if self._segmented_gland is None:
            raise Unusable("The study's headers do not name the prostate, and none was found in its images.")

    @cached_property
    def recognition(self) -> Recognition:
        recognition = recognise(self._exam.study, self._exam.settings.series)
        self._exam.decisions += recognition.decisions
        return recognition

    @property
    def series(self) -> tuple[SeriesUsed, ...]:
        return self.recognition.series_used

    @once
    def t2(self) -> Volume:
        return load_t2(self.recognition)

    @once
    def base(self) -> Volume:
        """The T2; or the ADC, in a study that has no T2 at all, not even a faulty one."""
        if self.recognition.adc and not self.recognition.t2_choice.reasons and not self._has_damage:
            return replace(load_adc(self.recognition, None), notes=())
        return self.t2

    @once
    def adc(self) -> Volume:
        """In µm²/s, and moved by `diffusion_shift`."""
        return self._aligned(self._scanned_adc)

    @once
    def high_b(self) -> Volume:
        """The scanner's high-b image, or else one computed at b = 1400. It moves with the ADC."""
        return self._aligned(load_high_b(self.recognition))

    @cached_property
    def diffusion_shift(self) -> DiffusionShift | None:
        """What puts the diffusion images on the T2 in the gland; None if they stay where they are."""
        with suppress(Unusable):
            return find_shift(self.t2, self._scanned_adc, self.gland)
        return None

    def volume(self, role: str) -> Volume:
        return self.t2 if role == "t2" else self.high_b if role == "high_b" else self.adc

    @property
    def readable_roles(self) -> tuple[str, ...]:
        roles = []
        for role in ROLE_NAMES:
            with suppress(Unusable):
                self.volume(role)
                roles.append(role)
        return tuple(roles)

    @once
    def outlines(self) -> Outlines:
        exam = self._exam
        outlines = read_outlines(
            exam.series,
            self.base,
            exam.settings.regions,
            own=exam.inputs.own_regions,
            segment_again=self._network_gland,
        )
        exam.decisions += outlines.decisions
        return outlines

    @once
    def gland(self) -> Region:
        if gland := readers_gland(self.outlines, self._exam.clinical):
            return gland
        if self._segmented_gland is None:
            raise Unusable(
                f"No prostate was found in {self.series[0].label}. Send an outline if there is one."
            )
        check_gland(self._segmented_gland)
        return self._segmented_gland

    @cached_property
    def shape(self) -> GlandShape | None:
        """The gland with its zones, by which places are named; None without an outline of the gland."""
        zones: list[Region] = []
        with suppress(Unusable):
            zones += (zone for kind in ZONES for zone in self.regions(kind))
        with suppress(Unusable):
            return GlandShape(self.in_place(self.gland), [self.in_place(zone) for zone in zones])
        return None

    @once
    def marks(self) -> SortedMarks:
        """The readers' marks, sorted, where they lie on the T2. Those on a PET or a CT are not the MRI's."""
        exam = self._exam
        others = {series.uid for series in exam.study.series if series.modality in ("PT", "CT")}
        marks = [one for one in exam.marks.standing if not (one.image and one.image.series_uid in others)]
        gland = self.in_place(self.gland) if marks and self.shape else None
        return sort_marks(map(self._placed, marks), gland, exam.settings.regions)

    @once
    def readers_lesions(self) -> tuple[Lesion, ...]:
        """The lesions that readers outlined or marked, largest first."""
        return self._lesions(self.outlines.lesions, self.marks.lesions)

    @once
    def lesions(self) -> tuple[Lesion, ...]:
        """The readers' lesions, or else those of the site's network. Largest first."""
        return self.readers_lesions or self._lesions(self._from_site(Kind.LESION), ())

    @cached_property
    def segmenters(self) -> Segmenters:
        tables = {name: one for name, one in self._exam.settings.segmenters.items() if one.is_for_mri}
        return Segmenters(self._exam.cache, tables, self._segmenter_input)

    def regions(self, kind: Kind) -> tuple[Region, ...]:
        return tuple(self.outlines.of(kind)) or self._from_site(kind)

    def on(self, role: str, region: Region, *, name: str | None = None) -> Region:
        """Resample the region to a sequence's grid, and optionally rename it for the models."""
        name = name or region.name
        grid = self._grid_as_seen(role, self._drawn_on(region.source))
        if region.grid != grid:
            region = interpolate_mask(self.outlines.as_drawn.get(region, region), grid)
        return replace(region, name=name, grid=self.volume(role).grid)

    def in_place(self, region: Region) -> Region:
        """The region where it lies on the T2. One that was drawn on the diffusion images moves with them."""
        shift = self._shift_of(self._drawn_on(region.source))
        return replace(region, grid=moved(region.grid, shift.correction_mm)) if shift else region

    def was_moved(self, lesion: Lesion) -> bool:
        """Whether the lesion's outline, or one of its marks, moved with the diffusion images."""
        if lesion.region:
            return bool(self._shift_of(self._drawn_on(lesion.source)))
        return any(mark.image and self._shift_of([mark.image.series_uid]) for mark in lesion.marks)

    def under(self, role: str, mark: Mark, *, drawn_on: Collection[str] = (), name: str = "mark") -> Region:
        """A mark's area on a sequence's nearest slice. `drawn_on` serves a mark made from an outline."""
        grid = self._grid_as_seen(role, drawn_on)
        return replace(footprint(mark, grid, name=name), grid=self.volume(role).grid)

    def adc_statistics(self, region: Region) -> AdcStatistics:
        values = self.adc.values[self.on("adc", region).mask]
        if not np.isfinite(values).all():
            raise Unusable("The ADC map has no value in part of the outline.")
        return AdcStatistics(
            mean=float(values.mean(dtype=np.float64)),
            median=float(np.median(values)),
            p10=float(np.percentile(values, 10)),
            sd=float(values.std(dtype=np.float64)),
        )

    def adc_marks(self, lesion: Lesion) -> list[Mark]:
        """A lesion's marks in the order in which they serve for its ADC.

        A drawn area comes before rulers. Then the ADC map comes first, and the other diffusion images next,
        because they share its distortion.
        """
        adc = self.recognition.adc
        return sorted(
            (mark for mark in lesion.marks if mark.diameter_mm),
            key=lambda mark: (
                not lies_in_slices(mark, self.base.grid),
                mark.shape in (Shape.RULER, Shape.CROSSED_RULERS),
                not (adc and mark.image and mark.image.series_uid == adc.uid),
                not (mark.image and mark.image.series_uid in self.recognition.diffusion_uids),
            ),
        )

    def lesion_adc(self, lesion: Lesion) -> AdcStatistics:
        """The ADC within a lesion's outline, or else within its mark on the nearest slice."""
        if lesion.region:
            return self.adc_statistics(lesion.region)
        mark, *_ = self.adc_marks(lesion) or lesion.marks
        return self.adc_statistics(self.under("adc", mark))

    def request_features(
        self,
        extractor: str,
        role: str,
        regions: Mapping[str, Region],
        *,
        slices: Mapping[str, Lesion] | None = None,
        robust: bool = False,
    ) -> None:
        """Ask for features of one sequence. A region that the sequence does not cover gets none.

        Each lesion in `slices` is measured on its marked slice, where its only shape feature is its diameter.
        """
        if regions or slices:
            compute = partial(self._features, extractor, role, regions, slices or {}, robust)
            self._exam.features.request(extractor, compute)

    def _features(
        self,
        extractor: str,
        role: str,
        regions: Mapping[str, Region],
        slices: Mapping[str, Lesion],
        robust: bool,
    ) -> tuple[FeatureSet, ...]:
        resampled, seconds, diameters_mm = [], [], {}
        for name, region in regions.items():
            with suppress(Unusable):
                resampled.append(self.on(role, region, name=name))
                seconds.append(self._second_reader(role, region))
        for name, lesion in slices.items():
            with suppress(Unusable):
                mark, drawn_on = slice_mark(lesion, self.base.grid), self._drawn_on(lesion.source)
                resampled.append(self.under(role, mark, drawn_on=drawn_on, name=name))
                diameters_mm[name] = mark.diameter_mm
        found = self._exam.features.of(
            extractor, self.volume(role), resampled, role=role, robust=robust, second_readers=seconds
        )
        return tuple(
            with_diameter_only(one, size_mm) if (size_mm := diameters_mm.get(one.region)) else one
            for one in found
        )

    @once
    def _scanned_adc(self) -> Volume:
        """The ADC where the scanner put it. The unit is checked in the gland, where there is one."""
        try:
            gland = self.gland
        except Unusable:
            return load_adc(self.recognition, None)
        return load_adc(self.recognition, gland)

    def _aligned(self, diffusion: Volume) -> Volume:
        if (shift := self.diffusion_shift) is None:
            return diffusion
        grid = moved(diffusion.grid, shift.correction_mm)
        return replace(diffusion, grid=grid, notes=(*diffusion.notes, str(shift)))

    def _drawn_on(self, source: Source) -> Collection[str]:
        """The series that a region was made on. Only the gland's segmenter sees diffusion before it moves."""
        name, adc = self.segmenters.name_for(Kind.GLAND), self.recognition.adc
        if source.maker is SegmentationMethod.NETWORK and name and adc:
            on_diffusion = self._exam.settings.segmenters[name].inputs[0] != "t2"
            with suppress(Unusable):
                if on_diffusion and any(one.source == source for one in self.segmenters.regions(Kind.GLAND)):
                    return [adc.uid]
        return self.outlines.drawn_on.get(source, ())

    def _grid_as_seen(self, role: str, drawn_on: Collection[str]) -> Grid:
        """A sequence's grid as seen from a drawing. One on the diffusion images has moved with them."""
        grid, shift = self.volume(role).grid, self._shift_of(drawn_on)
        return moved(grid, np.negative(shift.correction_mm)) if shift else grid

    def _shift_of(self, drawn_on: Collection[str]) -> DiffusionShift | None:
        on_diffusion = drawn_on and self.recognition.diffusion_uids.issuperset(drawn_on)
        return self.diffusion_shift if on_diffusion else None

    def _placed(self, mark: Mark) -> Mark:
        """The mark where it lies on the T2, with the name of its sequence."""
        if mark.image is None:
            return mark
        sequence, shift = self._sequence_of(mark.image.series_uid), self._shift_of([mark.image.series_uid])
        points = mark.points + (shift.correction_mm if shift else 0)
        return mark.model_copy(update={"points_mm": tuple(map(tuple, points.tolist())), "sequence": sequence})

    def _sequence_of(self, uid: str) -> str:
        """A series by its role, or else by its name. The source of a fitted map is not that map."""
        found = self.recognition
        roles = {"T2": found.t2_choice, "ADC map": found.adc_choice, "high-b image": found.high_b_choice}
        for name, choice in roles.items():
            if choice.series and choice.series.uid == uid and not choice.fitted:
                return f"the {name}"
        return next(f'the series "{one.name}"' for one in self._exam.study.series if one.uid == uid)

    def _lesions(self, outlines: Sequence[Region], places: Sequence[tuple[Mark, ...]]) -> tuple[Lesion, ...]:
        if not outlines and not places:
            return ()
        images, base = StudyImages(self._exam.study.series), self.base

        def with_image(lesion: Lesion) -> Lesion:
            at = round(base.grid.to_index(lesion.centre_mm)[0])
            if lesion.image or not 0 <= at < len(base.frames):
                return lesion
            return replace(lesion, image=images.reference(base.frames[at]))

        lesions = make_lesions(outlines, places, self.shape, self._exam.settings.regions, self.in_place)
        return tuple(map(with_image, lesions))

    @property
    def _has_damage(self) -> bool:
        return any(one.damage for series in self._exam.study.series for one in series.instances)

    def _second_reader(self, role: str, region: Region) -> Region | None:
        second = self.outlines.second_reader(region)
        with suppress(Unusable):
            return second and self.on(role, second)
        return None

    @once
    def _segmented_gland(self) -> Region | None:
        if self.segmenters.name_for(Kind.GLAND):
            return next(iter(self._from_site(Kind.GLAND)), None)
        return network_gland(self._exam.cache, self.t2)

    def _network_gland(self) -> tuple[StoredRegion, ...]:
        with suppress(Unusable):
            if gland := network_gland(self._exam.cache, self.t2):
                return (StoredRegion.of(gland, self.t2),)
        return ()

    def _segmenter_input(self, role: str, finds_gland: bool) -> Volume:
        """Diffusion is checked and aligned within the gland, so a gland's segmenter gets it as acquired."""
        if role == "t2" or not finds_gland:
            return self.volume(role)
        gland = self.outlines.gland
        return load_adc(self.recognition, gland) if role == "adc" else load_high_b(self.recognition)

    def _from_site(self, kind: Kind) -> tuple[Region, ...]:
        return tuple(resample_mask(region, self.base.grid) for region in self.segmenters.regions(kind))
