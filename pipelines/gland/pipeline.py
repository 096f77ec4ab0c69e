"""Measure the size and ADC of the gland and its lesions."""

from models.errors import Unusable
from pipelines.clinical.columns import values_used
from pipelines.clinical.population import altered_gland_notes
from pipelines.clinical.psa import psa_density
from pipelines.context.declaration import Pipeline, prostate_mri
from pipelines.context.exam import Exam
from pipelines.context.mri import ZONES
from pipelines.features.extractors import RESNET
from pipelines.geometry.diameters import diameters
from pipelines.gland.adc import adc_findings
from pipelines.gland.lesions import add_lesions, add_other_marks
from pipelines.gland.pictures import add_pictures
from pipelines.gland.reader_volume import add_reader_volumes
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Code, Finding, volume_finding
from pipelines.records.region import METASTASES, Region, StoredRegion
from pipelines.records.result import PipelineResult
from pipelines.tracking.register_priors import track, tracking_uid

PSA_DENSITY = Code(value="15325-4", scheme="LN", meaning="Prostate specific Antigen Density")


def assess(exam: Exam) -> PipelineResult:
    builder, mri = ResultBuilder("gland", series=list(exam.mri.series)), exam.mri
    measured: dict[str, Region] = {}
    with builder.assessing("Gland volume and ADC"):
        _add_gland(exam, builder)
        measured["gland"] = mri.gland
    add_reader_volumes(exam, builder, mri.gland.volume_ml if measured else None)
    try:
        builder.notes += mri.base.notes
    except Unusable as error:
        builder.add_not_assessed("Lesions", str(error))
        return builder.finish()
    builder.not_assessed += mri.outlines.problems
    unmeasured = "On MRI only the gland and its lesions are measured. No risk model takes it into account."
    for region in (region for kind in METASTASES for region in mri.outlines.of(kind)):
        builder.add_not_assessed(f"The outline {region.name}", unmeasured)
    with builder.assessing("Zones"):
        for zone in (region for kind in ZONES for region in mri.regions(kind)[:1]):
            findings = [volume_finding(zone.kind.replace(" ", "_"), zone.volume_ml, headline=False)]
            builder.add_group(zone.kind.capitalize(), findings, region=_tracked(exam, zone))
    add_other_marks(exam, builder)
    with builder.assessing("Lesions"):
        add_lesions(exam, builder)
        for number, lesion in enumerate(mri.lesions, start=1):
            if lesion.region:
                measured[f"lesion {number}"] = lesion.region
    for role in mri.readable_roles:
        for extractor in ("default", RESNET):
            mri.request_features(extractor, role, measured)
    if exam.wants_pictures:
        add_pictures(exam, builder)
    if mri.series[0].role == "adc" and builder.groups:
        builder.notes.append("The study has no axial T2, so sizes are measured on the coarser ADC map.")
    return builder.finish()


def _add_gland(exam: Exam, builder: ResultBuilder) -> None:
    gland = exam.mri.gland
    findings = [volume_finding("gland", gland.volume_ml)]
    summary = f"Gland volume {findings[0].value} mL"
    with builder.assessing("PSA density", offer="PSA density"):
        psa = exam.clinical.exact("psa")
        density = round(psa_density(psa, gland), 3)
        findings.append(
            Finding(
                name="psa_density",
                label="PSA density",
                value=density,
                unit="ng/mL/mL",
                code=PSA_DENSITY,
                headline=True,
            )
        )
        summary += f", PSA density {density:.3f} ng/mL/mL"
        builder.values_used += values_used(psa)
        builder.notes += altered_gland_notes(exam.clinical)
    sides = {
        "width": "Width (left to right)",
        "depth": "Depth (front to back)",
        "length": "Length (head to foot)",
    }
    findings += [
        Finding(name=f"gland_{side}", label=label, value=round(size_mm), unit="mm")
        for (side, label), size_mm in zip(sides.items(), diameters(gland), strict=True)
    ]
    with builder.assessing("ADC of the gland"):
        findings += adc_findings("gland", exam.mri.adc_statistics(gland))
        builder.add_remarks(*exam.mri.adc.notes)
    builder.add_group("Prostate gland", findings, region=_tracked(exam, gland))
    builder.summary.append(f"{summary}.")


def _tracked(exam: Exam, region: Region) -> StoredRegion:
    return StoredRegion.of(region, exam.mri.base, tracking_uid=tracking_uid(exam, region))


PIPELINE = Pipeline(needs=prostate_mri, assess=assess, steps=(track,))
