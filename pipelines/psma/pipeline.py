"""PSMA PET: the tumour's uptake and size, and the risk of early progression after treatment."""

from collections.abc import Sequence
from contextlib import suppress

from models.errors import Unusable
from models.psma.rule import UPTAKE_MINUTES
from pipelines.clinical.columns import COLUMNS, MRI_READINGS, format_value, values_used
from pipelines.context.declaration import Pipeline, prostate_pet
from pipelines.context.exam import Exam
from pipelines.psma import scores
from pipelines.psma.anatomy import Anatomy
from pipelines.psma.measurements import add_measurements, request_radiomics
from pipelines.psma.pictures import add_pictures
from pipelines.psma.progression import NOT_PSMA, PSMA_TRACER, Progression
from pipelines.psma.scan import PetScan
from pipelines.psma.spread import is_equivocal_or_negative, sites_of
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Finding
from pipelines.records.region import Kind, Region
from pipelines.records.result import PipelineResult, SeriesUsed
from pipelines.scores.capra import add_capra_scores, add_capra_without_pet
from pipelines.scores.report import add_scores_of_pet, latest_mri
from pipelines.scores.spread import find_spread
from pipelines.scores.staging import Staging


def assess(exam: Exam) -> PipelineResult:
    builder, scan = ResultBuilder("psma"), PetScan(exam)
    anatomy = Anatomy(scan)
    caveats = _add_acquisition(scan, builder)
    regions: Sequence[Region] = ()
    with builder.assessing("SUV and tumour burden"):
        regions = add_measurements(scan, anatomy, builder)
        request_radiomics(scan, regions)
    if exam.wants_pictures:
        add_pictures(scan, regions, builder, caveats=caveats)

    # Whatever stops this has been reported with the measurements.
    outlined: set[str] = set()
    with suppress(Unusable):
        builder.not_assessed += anatomy.outlines.problems
        outlined = {site for region in anatomy.lesions for site in sites_of(region)}
        builder.notes += [
            f"The name of {region.name} gives no station, so it is not counted as spread."
            for region in anatomy.lesions
            if region.kind is not Kind.LESION and not (sites_of(region) or is_equivocal_or_negative(region))
        ]
    builder.model_inputs |= dict.fromkeys(sorted(outlined), 1.0) | {PSMA_TRACER: float(scan.tracer.is_psma)}
    spread = find_spread(outlined, exam.clinical)
    scores.add_spread(spread, builder)
    with builder.assessing("MRI readings"):
        _add_mri_readings(exam, builder)
    staging = Staging(exam.clinical, spread, exam.info.age_years)
    add_scores_of_pet(exam, staging, builder)
    if scan.tracer.is_psma:
        add_capra_scores(staging, builder)
        scores.add_top_risk_rule(staging, exam.settings.psma, builder)
    else:
        add_capra_without_pet(staging, builder)
        builder.add_not_assessed("Top-risk rule", NOT_PSMA, minor=True)
    return builder.finish()


def _add_mri_readings(exam: Exam, builder: ResultBuilder) -> None:
    mri = latest_mri(exam)
    if mri and (readings := list(filter(None, map(mri.reading, MRI_READINGS)))):
        listed = "; ".join(f"{COLUMNS[one.name].label}: {format_value(one)}" for one in readings)
        builder.add_remarks(f"Read on the latest MRI, of {mri.scan_date}. {listed}.")
        builder.values_used += values_used(*readings)


def _add_acquisition(scan: PetScan, builder: ResultBuilder) -> list[str]:
    """Add the tracer and the uptake time, and return the notes that change how an SUV is read."""
    tracer, choice = scan.tracer, scan.choice
    builder.series += [
        SeriesUsed(role=role, uid=series.uid, label=series.label)
        for role, series in (("pet", choice.pet), ("ct", choice.ct))
        if series
    ]
    findings = [Finding(name="tracer", label="Tracer", value=tracer.name)]
    notes = [tracer.note, *choice.notes]
    routine: list[str] = []
    if not tracer.is_psma:
        builder.summary.append(f"The tracer is {tracer.name}, so no PSMA model applies.")
    elif not tracer.is_psma_11:
        notes.append(
            f"The tracer is {tracer.name}. The SUVmax cut and the progression model come from Ga-68 PSMA-11."
        )
    with suppress(Unusable):
        pet, (earliest, latest) = scan.pet, UPTAKE_MINUTES
        notes += pet.suv.notes
        builder.values_used += values_used(scan.weight if pet.weight_stood_in else None)
        if pet.uptake_minutes is None:
            builder.add_not_assessed("Uptake time", "The injection time is missing.")
        else:
            minutes = round(pet.uptake_minutes)
            findings.append(Finding(name="uptake_time", label="Uptake time", value=minutes, unit="min"))
            against = (
                "shorter than" if minutes < earliest else "longer than" if minutes > latest else "within"
            )
            if tracer.is_psma:
                (routine if against == "within" else notes).append(
                    f"The uptake time is {against} the {earliest}–{latest} minutes of {scores.PAPER}."
                )
    builder.add_group("PET acquisition", findings, notes=notes + routine)
    return [note for note in notes if note]


PIPELINE = Pipeline(needs=prostate_pet, assess=assess, learned=Progression())
