"""One MRI as later studies see it: its stored outlines and measurements, without its images."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.errors import Unusable
from pipelines.clinical.psa import psa_density
from pipelines.geometry.diameters import longest_diameter_mm
from pipelines.geometry.location import points_of
from pipelines.geometry.registration import centre_mm
from pipelines.geometry.resampling import cropped
from pipelines.learning.case import Case
from pipelines.records.lesion import StoredLesion
from pipelines.records.region import Kind, Region, SegmentationMethod, StoredRegion
from pipelines.records.result import SeriesUsed
from pipelines.regions.lesions import READERS_MARK

#: The pipeline whose result stores a study's timepoint.
PIPELINE_NAME = "surveillance"


def lesion_key(number: int) -> str:
    """The region name of a lesion's features. Lesions count from 1, largest first."""
    return f"lesion {number}"


def lesion_title(name: str) -> str:
    return name if name.casefold().startswith(("lesion", READERS_MARK.casefold())) else f"Lesion ({name})"


def adc_key(key: str) -> str:
    return f"median ADC of {key}"


@dataclass(frozen=True, eq=False)
class Outline:
    """The gland or one lesion on one day. `stored` is its region; a marked lesion has only its record.

    `lesion` is absent for the gland, and in results that were stored before lesions had records.
    """

    key: str
    stored: StoredRegion | StoredLesion
    median_adc: float | None = None
    lesion: StoredLesion | None = None

    @property
    def marked(self) -> bool:
        return isinstance(self.stored, StoredLesion)

    @property
    def stored_region(self) -> StoredRegion:
        if isinstance(self.stored, StoredLesion):
            raise Unusable("A mark gives no volume.")
        return self.stored

    @cached_property
    def region(self) -> Region:
        return cropped(self.stored_region.unpack())

    @cached_property
    def centre_mm(self) -> NDArray[np.float64]:
        return np.array(self.lesion.centre_mm) if self.lesion else centre_mm(self.region)

    @cached_property
    def reach_mm(self) -> float:
        """A distance from the centre beyond which the region has no part of a voxel."""
        farthest_mm = np.linalg.norm(points_of(self.region) - self.centre_mm, axis=1).max()
        return float(farthest_mm) + sum(self.region.grid.spacing_mm)

    @cached_property
    def diameter_mm(self) -> float | None:
        """An arrow gives none."""
        return self.lesion.diameter_mm if self.lesion else longest_diameter_mm(self.region)

    @property
    def marked_on(self) -> str:
        """The axial sequence, or else the plane, in which a marked lesion's diameter was drawn."""
        assert self.lesion
        mark = self.lesion.marks[0]
        planes = ("a sagittal", "a coronal", "an axial")
        plane = planes[int(np.abs(mark.normal).argmax())] if mark.normal else "a"
        if plane == "an axial" and mark.sequence:
            return mark.sequence
        return f"{plane} {'series' if mark.image else 'reformat'}"

    @property
    def title(self) -> str:
        return lesion_title(self.stored.name)

    def is_same_drawing(self, other: "Outline") -> bool:
        """True if one object holds both, as when two studies share a frame of reference."""
        source = self.stored.source.sop_instance_uid
        return bool(source) and source == other.stored.source.sop_instance_uid


@dataclass(frozen=True, eq=False)
class Timepoint:
    case: Case
    gland: Outline | None
    lesions: tuple[Outline, ...]

    @classmethod
    def of(cls, case: Case) -> "Timepoint":
        own = [
            one for one in case.result.regions if one.source.maker is not SegmentationMethod.CARRIED_FORWARD
        ]
        regions = [one for one in own if one.kind is Kind.LESION]
        records: Sequence[StoredLesion | None] = case.result.lesions or [None] * len(regions)
        lesions = []
        for number, record in enumerate(records, start=1):
            stored = record if record and record.source.maker is SegmentationMethod.MARK else regions.pop(0)
            key = lesion_key(number)
            lesions.append(Outline(key, stored, case.result.model_inputs.get(adc_key(key)), record))
        gland = next((Outline("gland", one) for one in own if one.kind is Kind.GLAND), None)
        return cls(case, gland, tuple(lesions))

    @property
    def outlines(self) -> tuple[Outline, ...]:
        return (self.gland, *self.lesions) if self.gland else self.lesions

    @property
    def date(self) -> datetime.date:
        return self.case.clinical.scan_date

    @property
    def series(self) -> Mapping[str, SeriesUsed]:
        return {series.role: series for series in self.case.result.series}

    def require_gland(self) -> Outline:
        if self.gland is None:
            raise Unusable(f"The scan of {self.date} has no outline of the gland.")
        return self.gland

    def psa_density(self) -> float:
        try:
            psa = self.case.clinical.exact("psa")
        except Unusable as error:
            raise Unusable(f"For the scan of {self.date}: {error}") from error
        return psa_density(psa, self.require_gland().region)
