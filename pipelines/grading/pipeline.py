"""Estimate the risk of significant cancer and its grade."""

from contextlib import suppress

from models.errors import Unusable
from models.nomograms import eau
from pipelines.clinical.columns import values_used
from pipelines.clinical.history import require_all
from pipelines.clinical.population import require_biopsy_naive, require_untreated
from pipelines.clinical.psa import psa_density
from pipelines.context.declaration import Pipeline, prostate_mri
from pipelines.context.exam import Exam
from pipelines.grading.two_stage import PRESET, UNLABELLED_SLICE, TwoStage
from pipelines.learning.largest_lesion import LESION_LEFT_OUT, MARKED_SLICE, OUTLINE, is_outside_gland
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Algorithm, Finding
from pipelines.records.lesion import Lesion
from pipelines.records.region import Region
from pipelines.records.result import PipelineResult
from pipelines.regions.segmenters.taps import USUAL_VOLUME_ERROR

EAU_TITLE = "Significant cancer (EAU table)"


def assess(exam: Exam) -> PipelineResult:
    builder, mri = ResultBuilder("grading", series=list(exam.mri.series)), exam.mri
    with builder.assessing(EAU_TITLE, offer="the EAU risk of significant cancer"):
        _add_eau(exam, builder)
    # The gland pipeline says why a region is missing; here the model only runs without it.
    regions: dict[str, Region] = {}
    with suppress(Unusable):
        regions["gland"] = mri.gland
    slices: dict[str, Lesion] = {}
    with suppress(Unusable):
        lesions = [one for one in mri.lesions if not is_outside_gland(one, gland_is_outlined=bool(regions))]
        labelled = [one for one in lesions if not one.unlabelled]
        builder.model_inputs["lesions"] = len(labelled)
        if lesions and mri.outlines.lesion_left_out:
            builder.model_inputs[LESION_LEFT_OUT] = 1
        elif lesions:
            slices |= {UNLABELLED_SLICE: lesions[0]} if lesions[0].unlabelled else {}
            slices |= {MARKED_SLICE: labelled[0]} if labelled else {}
            regions |= {OUTLINE: labelled[0].region} if labelled and labelled[0].region else {}
    for role in mri.readable_roles:
        mri.request_features(PRESET, role, regions, slices=slices)
    return builder.finish()


def _gland(exam: Exam) -> Region:
    try:
        return exam.mri.gland
    except Unusable:
        raise Unusable("It needs the PSA density, and the gland's volume is not assessed.") from None


def _add_eau(exam: Exam, builder: ResultBuilder) -> None:
    history = exam.clinical
    notes = require_untreated(history)
    require_biopsy_naive(history)
    require_all(lambda: history.require_reading("pirads"), lambda: history.exact("psa"), lambda: _gland(exam))
    pirads, psa = history.require_reading("pirads"), history.exact("psa")
    density = psa_density(psa, _gland(exam))
    own = eau.bands(int(pirads.value), density, density)
    bands = eau.bands(
        int(pirads.value), density * (1 - USUAL_VOLUME_ERROR), density * (1 + USUAL_VOLUME_ERROR)
    )
    findings = tuple(
        Finding(
            name="eau_risk"
            if band == own[0]
            else f"eau_risk_{'lower' if index < bands.index(own[0]) else 'higher'}_band",
            label=f"Risk at PSA density {band.density}",
            value=band.risk_percent,
            unit="%",
            headline=True,
        )
        for index, band in enumerate(bands)
    )
    sentences = [
        f"Risk of grade group 2 or more at PI-RADS {pirads.value}. The PSA density is {density:.3f}."
    ]
    sentences.append("It holds for men with no earlier biopsy; none is recorded, so none is assumed.")
    if len(bands) > 1:
        sentences.append(
            f"An error of {USUAL_VOLUME_ERROR:.0%} in the outline's volume, which is usual, would cross "
            "a cut of the table, so each band within reach is given."
        )
    algorithm = Algorithm(
        name="EAU table by PI-RADS and PSA density", version=eau.VERSION, provenance=eau.PROVENANCE
    )
    risks = " to ".join(dict.fromkeys(f"{band.risk_percent}%" for band in (bands[0], bands[-1])))
    caveat = f"The EAU risk is for PI-RADS {pirads.value} with no earlier biopsy."
    builder.add_group(EAU_TITLE, findings, algorithm=algorithm, notes=sentences, brief=risks, caveat=caveat)
    builder.summary.append(f"Risk of significant cancer by the EAU table: {risks} (PI-RADS {pirads.value}).")
    builder.values_used += values_used(psa, pirads)
    builder.notes += notes


PIPELINE = Pipeline(needs=prostate_mri, assess=assess, learned=TwoStage())
