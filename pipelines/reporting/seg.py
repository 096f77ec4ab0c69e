"""The regions of one series as a binary Segmentation, frame for frame on the source images.

highdicom's writer is not used. It refuses source images that lack a type 2 attribute or have a malformed date
or sex, and it needs every segment on every slice at once: 0.5 GB for 30 lesions on 90 slices of 384 × 384.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import highdicom
import numpy as np
from highdicom.color import CIELabColor
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.pixels.utils import pack_bits
from pydicom.sr.coding import Code
from pydicom.uid import SegmentationStorage
from pydicom.valuerep import DS

from pipelines.imaging.planes import Plane
from pipelines.records.objects import ReportObject
from pipelines.records.region import SegmentationMethod, StoredRegion
from pipelines.regions.own_output import Stamp, frames_checksum
from pipelines.reporting.anatomy import SEGMENT_STYLES
from pipelines.reporting.characters import one_line, truncate
from pipelines.reporting.concepts import private_code, private_scheme
from pipelines.reporting.document import SOFTWARE, SOFTWARE_VERSION, UNVERIFIED, Document
from pipelines.reporting.header import ReportVersion, new_uid
from pipelines.reporting.references import dataset_of, instance_item, series_items
from pipelines.reporting.sources import OutlinedSeries

_FAMILIES = {
    SegmentationMethod.NETWORK: Code("123110", "DCM", "Artificial Intelligence"),
    SegmentationMethod.THRESHOLD: Code("123105", "DCM", "Histogram Analysis"),
    SegmentationMethod.CARRIED_FORWARD: private_code(
        "CARRIED_FORWARD", "Carried forward from an earlier study"
    ),
}
_DIMENSIONS = (
    ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
    ("ImagePositionPatient", "PlanePositionSequence"),
)


@dataclass(frozen=True)
class Segment:
    """Where a region was written."""

    region: StoredRegion
    seg: ReportObject
    number: int


def write_seg(
    report: ReportVersion, document: Document, outlined: OutlinedSeries, *, number: int
) -> list[Segment]:
    """The report's SEG of that number, counted from 1. Only slices that a region touches become frames."""
    source = outlined.planes[0]
    seg = report.new_series("seg", SegmentationStorage, "SEG", f"Outlines on {source.get('Modality')}")
    seg.SeriesNumber += number - 1
    seg.ContentLabel, seg.ContentDescription, seg.ContentCreatorName = "OUTLINES", UNVERIFIED, ""
    seg.ImageType, seg.ImageComments = ["DERIVED", "PRIMARY"], truncate(document.outline_comment(), 10_000)
    seg.CodingSchemeIdentificationSequence = [private_scheme()]
    grid = outlined.regions[0].grid
    seg.FrameOfReferenceUID, seg.PositionReferenceIndicator = grid.frame_of_reference_uid, ""
    seg.ReferencedSeriesSequence = series_items(outlined.images, "ReferencedInstanceSequence")
    seg.SegmentationType = "BINARY"
    titles = {group.region: group.title for group in document.groups if group.region}
    seg.SegmentSequence = [
        _description(index, region, titles[region], _stamp(region, outlined))
        for index, region in enumerate(outlined.regions, start=1)
    ]
    seg.SharedFunctionalGroupsSequence = [_shared_groups(outlined)]
    _add_dimensions(seg)
    _add_frames(seg, outlined)
    written = report.save("seg", seg, "outlines" if number == 1 else f"outlines-{number}")
    return [Segment(region, written, index) for index, region in enumerate(outlined.regions, start=1)]


def _decimals(values: Iterable[float]) -> list[Any]:
    """Numbers as the source spelled them, unless that overran the 16 characters that DICOM allows."""
    return [value if len(str(value)) <= 16 else DS(float(value), auto_format=True) for value in values]


def _stamp(region: StoredRegion, outlined: OutlinedSeries) -> Stamp:
    positions = (_position(plane) for plane in outlined.planes)
    checksum = frames_checksum(zip(positions, region.unpack().mask, strict=True))
    return Stamp(region.source.maker, sum(one.kind is region.kind for one in outlined.regions), checksum)


def _position(plane: Plane) -> list[float]:
    return _decimals(plane.get("ImagePositionPatient", "PlanePositionSequence"))


def _description(number: int, region: StoredRegion, title: str, stamp: Stamp) -> Dataset:
    """`title` is that of the region's group in the SR, which is its tracking identifier there."""
    style, source = SEGMENT_STYLES[region.kind], region.source
    algorithm = None
    if source.maker is not SegmentationMethod.READER:
        name, version = one_line(source.description) or SOFTWARE, one_line(source.version) or SOFTWARE_VERSION
        algorithm = highdicom.AlgorithmIdentificationSequence(name, _FAMILIES[source.maker], version)
    name = one_line(region.name) or style.type.meaning
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=name,
        segmented_property_category=style.category,
        segmented_property_type=style.type,
        algorithm_type="AUTOMATIC" if algorithm else "MANUAL",
        algorithm_identification=algorithm,
        tracking_uid=region.tracking_uid,
        tracking_id=title.strip(),
        display_color=CIELabColor.from_rgb(*style.colour),
    )
    description.SegmentDescription = f"{truncate(source.description, 900)} ({stamp})"
    return description


def _shared_groups(outlined: OutlinedSeries) -> Dataset:
    # The source's own digits: viewers refuse a SEG whose orientation differs even by rounding.
    source, step_mm = outlined.planes[0], DS(outlined.regions[0].grid.spacing_mm[0], auto_format=True)
    orientation = _decimals(source.get("ImageOrientationPatient", "PlaneOrientationSequence"))
    spacing = _decimals(source.get("PixelSpacing", "PixelMeasuresSequence"))
    return dataset_of(
        PlaneOrientationSequence=[dataset_of(ImageOrientationPatient=orientation)],
        PixelMeasuresSequence=[
            dataset_of(PixelSpacing=spacing, SliceThickness=step_mm, SpacingBetweenSlices=step_mm)
        ],
    )


def _add_dimensions(seg: Dataset) -> None:
    uid = new_uid()
    seg.DimensionOrganizationSequence = [dataset_of(DimensionOrganizationUID=uid)]
    seg.DimensionIndexSequence = [
        dataset_of(
            DimensionOrganizationUID=uid,
            DimensionIndexPointer=tag_for_keyword(index),
            FunctionalGroupPointer=tag_for_keyword(group),
        )
        for index, group in _DIMENSIONS
    ]


def _add_frames(seg: Dataset, outlined: OutlinedSeries) -> None:
    covered = np.zeros(outlined.regions[0].grid.shape, bool)
    frames, overlap = [], False
    for number, region in enumerate(outlined.regions, start=1):
        mask = region.unpack().mask
        for index in np.flatnonzero(mask.any(axis=(1, 2))):
            overlap |= bool((covered[index] & mask[index]).any())
            covered[index] |= mask[index]
            frames.append((number, int(index), mask[index].copy()))
    positions = sorted({index for _, index, _ in frames})
    sources = outlined.regions[0].frames
    seg.PerFrameFunctionalGroupsSequence = [
        _frame_groups(outlined.planes[index], sources[index].number, number, positions.index(index) + 1)
        for number, index, _ in frames
    ]
    seg.SegmentsOverlap = "YES" if overlap else "NO"
    seg.NumberOfFrames, (seg.Rows, seg.Columns) = len(frames), covered.shape[1:]
    seg.SamplesPerPixel, seg.PhotometricInterpretation, seg.PixelRepresentation = 1, "MONOCHROME2", 0
    seg.BitsAllocated, seg.BitsStored, seg.HighBit = 1, 1, 0
    lossy = any(plane.get("LossyImageCompression") == "01" for plane in outlined.planes)
    seg.LossyImageCompression = "01" if lossy else "00"
    for keyword in ("LossyImageCompressionRatio", "LossyImageCompressionMethod") if lossy else ():
        if value := outlined.planes[0].get(keyword):
            setattr(seg, keyword, value)
    seg.add_new("PixelData", "OB", pack_bits(np.stack([pixels for _, _, pixels in frames]).view(np.uint8)))


def _frame_groups(plane: Plane, frame_number: int | None, segment: int, position: int) -> Dataset:
    image = instance_item(plane.instance.header.SOPClassUID, plane.instance.uid, frame_number)
    image.SpatialLocationsPreserved = "YES"
    image.PurposeOfReferenceCodeSequence = [
        CodedConcept("121322", "DCM", "Source image for image processing operation")
    ]
    derivation = dataset_of(
        SourceImageSequence=[image], DerivationCodeSequence=[CodedConcept("113076", "DCM", "Segmentation")]
    )
    return dataset_of(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[dataset_of(DimensionIndexValues=[segment, position])],
        PlanePositionSequence=[dataset_of(ImagePositionPatient=_position(plane))],
        SegmentIdentificationSequence=[dataset_of(ReferencedSegmentNumber=segment)],
    )
