"""Report the tumour's uptake and volume."""

from collections.abc import Sequence
from dataclasses import replace

from models.errors import Unusable
from models.psma.rule import SUVMAX_CUT
from pipelines.geometry.location import GlandShape, points_of
from pipelines.psma.anatomy import WAITING, Anatomy
from pipelines.psma.marks import choose_seeds, seed_outside_gland
from pipelines.psma.scan import PetScan
from pipelines.psma.spread import is_equivocal_or_negative
from pipelines.psma.tumour import Tumour, find_tumour
from pipelines.psma.uptake import LesionUptake, Uptake, combine, measure
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Code, Finding, NotAssessed, volume_finding
from pipelines.records.mark import Mark
from pipelines.records.region import Kind, Region, StoredRegion
from pipelines.records.volume import Volume

SUV = Code(value="126401", scheme="DCM", meaning="SUVbw")
# The keys of `model_inputs`.
SUVMAX, TUMOUR_VOLUME, TOTAL_UPTAKE = "prostate_suvmax", "tumour_volume_ml", "total_lesion_uptake"
_IN_PROSTATE = "Tumour in the prostate"
_UNMEASURED = (
    "It is not recognised as tumour in the prostate, a lymph node or a bone, so it is in no total and is not "
    "counted as spread. State a metastasis as `metastases` in the clinical values."
)
_WAITS = "This PET waits for an outline of the prostate. Without one, the gland is not searched for tumour."
_DEFINITIONS = "SUVpeak is the highest mean in a 1 mL sphere. Total lesion uptake is SUVmean times volume."


def add_measurements(scan: PetScan, anatomy: Anatomy, builder: ResultBuilder) -> list[Region]:
    """Add the findings of the gland, each lesion and the totals. Return the measured regions."""
    suv = scan.pet.suv
    gland, tumour = _find_gland(anatomy, builder), None
    seeds = choose_seeds(scan, anatomy, builder)
    if gland:
        with builder.assessing(_IN_PROSTATE):
            tumour = _add_prostate(scan, anatomy, seeds, builder)
    inside = tumour.lesions if tumour else None
    others = [region for region in anatomy.lesions if inside is None or region not in anatomy.in_gland]
    regions = [gland] if gland else []
    measured = [*regions, *(one.region for one in inside or ()), *others]
    seeded = seed_outside_gland(
        scan, anatomy, seeds, builder, measured=measured, barren=tumour.barren if tumour else {}
    )
    outside = sorted([*(measure(region, suv) for region in others), *seeded], key=lambda one: -one.suv_max)
    lesions = [*(inside or ()), *outside]
    for number, lesion in enumerate(lesions, start=1):
        findings = _findings(f"pet_lesion_{number}", lesion, headline=number == 1)
        if lesion in seeded:
            suv_max, *_, volume, _ = findings
            builder.summary.append(
                f"{lesion.region.name}, marked: SUVmax {suv_max.value}, {volume.value} mL."
            )
        if gland and lesion.region.kind is Kind.LESION:
            findings += _location(number, lesion.region, gland)
        builder.add_group(lesion.region.name, findings, region=StoredRegion.of(lesion.region, suv))
    if seeded and gland:
        builder.notes.append(
            "A marked lesion outside the prostate is in the total, but is not counted as spread."
        )
    if inside:
        _add_total(builder, "intraprostatic", "Intraprostatic tumour", inside, suv)
    equivocal = [one for one in outside if is_equivocal_or_negative(one.region)]
    counted = [one for one in lesions if one not in equivocal]
    builder.notes += [
        f"The name of {one.region.name} is in doubt, so it is in no total and is not counted as spread."
        for one in equivocal
    ]
    builder.not_assessed += [NotAssessed(subject=name, reason=_UNMEASURED) for name in anatomy.unmeasured]
    if len(outside) > len(equivocal):
        with builder.assessing("Total tumour"):
            if inside is None:
                raise Unusable(
                    "The tumour in the prostate is not assessed, so the other lesions are not added up."
                )
            _add_total(builder, "total", "Total tumour, with the lesions outside the prostate", counted, suv)
    if inside is not None and SUVMAX in builder.model_inputs:
        builder.model_inputs[TUMOUR_VOLUME] = combine(inside, suv).volume_ml if inside else 0
        builder.model_inputs[TOTAL_UPTAKE] = combine(counted, suv).total_uptake if counted else 0
    if lesions:
        builder.add_remarks(_DEFINITIONS)
    return [*regions, *(lesion.region for lesion in lesions)]


def request_radiomics(scan: PetScan, regions: Sequence[Region]) -> None:
    gland = [replace(region, name="gland") for region in regions if region.kind is Kind.GLAND]
    others = (region for region in regions if region.kind is not Kind.GLAND)
    lesions = [replace(region, name=f"lesion {number}") for number, region in enumerate(others, start=1)]
    if regions:
        features = scan.exam.features
        features.request("pet", lambda: features.of("pet", scan.pet.suv, [*gland, *lesions], role="pet"))


def _find_gland(anatomy: Anatomy, builder: ResultBuilder) -> Region | None:
    try:
        return anatomy.gland
    except Unusable as error:
        builder.add_not_assessed(_IN_PROSTATE, str(error))
        if str(error) == WAITING:
            builder.summary.append(_WAITS)
        return None


def _location(number: int, lesion: Region, gland: Region) -> list[Finding]:
    location = GlandShape(gland).locate(points_of(lesion))
    return (
        [Finding(name=f"lesion_{number}_location", label="Location", value=str(location))] if location else []
    )


def _add_prostate(scan: PetScan, anatomy: Anatomy, seeds: Sequence[Mark], builder: ResultBuilder) -> Tumour:
    suv, settings = scan.pet.suv, scan.exam.settings.psma
    tumour = find_tumour(
        suv, anatomy.gland, settings, bladder=anatomy.bladder, drawn=anatomy.in_gland, marks=seeds
    )
    # The cut applies to the value as printed, so that no report says that 12.0 is below 12.
    suv_max = round(tumour.suv_max, 1)
    label = "SUVmax in the prostate"
    if anatomy.in_gland:
        label += ", in the outlined lesions"
    elif tumour.may_be_hidden:
        label += ", away from the bladder"
    findings = [Finding(name=SUVMAX, label=label, value=suv_max, unit="SUVbw", code=SUV, headline=True)]
    against = f"SUVmax against the cut of {SUVMAX_CUT:g} (Wybranska 2025)"
    with builder.assessing(against):
        if tumour.may_be_hidden:
            raise Unusable(
                "No focus was found, and the bladder's activity could hide one at the gland's base."
            )
        builder.model_inputs[SUVMAX] = suv_max
        if scan.tracer.is_psma:
            side = f"{SUVMAX_CUT:g} or more" if suv_max >= SUVMAX_CUT else f"below {SUVMAX_CUT:g}"
            findings.append(Finding(name="prostate_suvmax_class", label=against, value=side))
    builder.add_group(
        "Prostate on PET", findings, region=StoredRegion.of(anatomy.gland, suv), notes=tumour.notes
    )
    builder.summary.append(f"{label}: {suv_max}.")
    if not tumour.lesions:
        builder.summary.append(
            f"No focus of {settings.smallest_lesion_ml:g} mL or more in the prostate reaches SUV "
            f"{settings.threshold_suv:g}. This does not mean that there is no tumour."
        )
    return tumour


def _add_total(
    builder: ResultBuilder, name: str, title: str, lesions: Sequence[LesionUptake], suv: Volume
) -> None:
    findings = _findings(name, combine(lesions, suv), headline=False)
    *_, volume, uptake = findings
    count = f"{len(lesions)} lesion{'s' * (len(lesions) > 1)}"
    builder.add_group(title, findings)
    builder.summary.append(f"{title}: {count}, {volume.value} mL, total lesion uptake {uptake.value}.")


def _findings(name: str, uptake: Uptake, *, headline: bool) -> list[Finding]:
    suvs = {"SUVmax": uptake.suv_max, "SUVpeak": uptake.suv_peak, "SUVmean": uptake.suv_mean}
    return [
        *(
            Finding(
                name=f"{name}_{label.lower()}",
                label=label,
                value=round(value, 1),
                unit="SUVbw",
                code=SUV,
                headline=headline and label == "SUVmax",
            )
            for label, value in suvs.items()
        ),
        volume_finding(name, uptake.volume_ml, headline=headline),
        Finding(
            name=f"{name}_lesion_uptake",
            label="Total lesion uptake",
            value=round(uptake.total_uptake, 1),
            unit="SUV·mL",
        ),
    ]
