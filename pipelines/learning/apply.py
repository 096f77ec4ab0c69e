"""Score a case with a trained bundle, and report the scores as findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from models.bundles.manifest import MANIFEST, Manifest, read_manifest
from models.errors import Unusable
from pipelines.clinical.columns import values_used
from pipelines.features.extractors import settings_fingerprint
from pipelines.learning.case import Case, Inputs, revisions_of
from pipelines.learning.model import LearnedModel, takes_fitted_adc
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Algorithm, Finding
from pipelines.records.inputs import ActiveBundle
from pipelines.records.revision import FIRST_REVISION, corrections_between
from pipelines.settings import FeatureSettings

if TYPE_CHECKING:
    from models.bundles.bundle import Bundle, Score

DEMONSTRATION = "DEMONSTRATION: trained on synthetic data; the number says nothing about any patient."
MAX_NAMED_FEATURES = 3
MIXED_REVISIONS = "The model rests on measurements from before an upgrade of prostated."
UNCHECKED = "This copy of the model cannot tell whether it was trained on this patient."
IN_WORDS = {0: "below 1%", 100: "above 99%"}


def check_bundle(manifest: Manifest, settings: FeatureSettings) -> None:
    """Refuse a bundle trained on other feature settings, or one that is not shown to beat chance."""
    manifest.check_usable({name: settings_fingerprint(name, settings) for name in manifest.feature_settings})


def probability(name: str, label: str, fraction: float, *, headline: bool = True) -> Finding:
    """A probability in whole percent. No model can claim 0 or 100."""
    percent = round(100 * fraction)
    if percent in IN_WORDS:
        return Finding(name=name, label=label, value=IN_WORDS[percent], headline=headline)
    return Finding(name=name, label=label, value=percent, unit="%", headline=headline)


@dataclass(frozen=True, eq=False)
class Scorer:
    """One case, one bundle, and the builder that its scores go into."""

    case: Case
    inputs: Inputs
    bundle: "Bundle"
    builder: ResultBuilder

    @property
    def whose(self) -> str:
        """The words before the model's name in a summary, such as "the site's"."""
        manifest = self.bundle.manifest
        if manifest.trained_at:
            return f"{manifest.trained_at}'s"
        return "the site's" if manifest.key else "the supplied"

    def choose(self, variants: Sequence[str]) -> str:
        """Pick the first variant that was trained, beats chance, and has all its inputs in this case."""
        trained = self.bundle.manifest.variants
        proven = [name for name in variants if name in trained and trained[name].beats_chance]
        for name in proven:
            if all(column in self.inputs.values for column in trained[name].columns):
                return name
        if proven:
            lacking = next(
                column for column in trained[proven[-1]].columns if column not in self.inputs.values
            )
            raise Unusable(f"The study lacks an input of every validated model, such as {lacking}.")
        raise Unusable("No model for this study's images and outlines was trained and shown to beat chance.")

    def score(self, variant: str) -> "Score":
        case = self.case
        patient = next(filter(self.bundle.manifest.trained_on, case.known_as), case.patient_key)
        return self.bundle.score(variant, self.inputs.values, patient=patient, synthetic=case.study.synthetic)

    def add(
        self,
        variant: str,
        score: "Score",
        *,
        title: str,
        findings: Sequence[Finding],
        summary: str = "",
        notes: Sequence[str] = (),
    ) -> None:
        """Report the findings, with the variant that ran, its endpoint, main inputs and validation."""
        manifest = self.bundle.manifest
        trained = manifest.variant(variant)
        trained_on = cast("list[int]", manifest.notes.get("revisions", [FIRST_REVISION]))
        if corrected := corrections_between({*trained_on, *revisions_of(self.case, self.inputs)}):
            notes = (*notes, f"{MIXED_REVISIONS} {corrected} Reprocess the studies and train again.")
            summary = summary and f"{summary} Caution: {MIXED_REVISIONS[0].lower()}{MIXED_REVISIONS[1:]}"
        found = trained.validation
        main = "; ".join(
            f"{one.feature} ({'raises' if one.effect > 0 else 'lowers'} it)"
            for one in score.contributions[:MAX_NAMED_FEATURES]
        )
        patients = "synthetic patients" if manifest.synthetic else "patients"
        where = f" at {manifest.trained_at}" if manifest.trained_at else ""
        towards = f" to {score.explained}" if len(trained.classes) > 2 else ""
        sentences = [
            DEMONSTRATION if manifest.synthetic else "",
            f"Endpoint: {trained.endpoint.rstrip('.')}.",
            f"Variant that ran: {variant}.",
            f"Validated on {found.patients} {patients}{where} by nested cross-validation: AUC {found.auc}.",
            f"C-index up to {found.horizon.period}: {found.horizon.c_index}." if found.horizon else "",
            *manifest.later_validations(variant),
            "" if manifest.knows_its_patients else UNCHECKED,
            f"Main contributions{towards}: {main}." if main else "",
            f"Not known for this study: {', '.join(score.imputed[:5])}."
            if 0 < len(score.imputed) <= 5
            else "",
            f"{len(score.imputed)} inputs are not known for this study." if len(score.imputed) > 5 else "",
            *notes,
        ]
        algorithm = Algorithm(
            name=title,
            version=manifest.id,
            provenance=f"{manifest.provenance} For: {manifest.population}",
        )
        caveats = (DEMONSTRATION if manifest.synthetic else "", corrected and MIXED_REVISIONS)
        caveat = " ".join(filter(None, caveats))
        self.builder.add_group(title, findings, algorithm=algorithm, notes=sentences, caveat=caveat)
        if summary:
            self.builder.summary.append(f"{'Demonstration. ' if manifest.synthetic else ''}{summary}")
        self.builder.notes += self.inputs.notes
        used = self.inputs.used
        self.builder.values_used += values_used(
            *(one for name in trained.columns for one in used.get(name, ()))
        )


def apply_bundles(
    model: LearnedModel, case: Case, bundles: Sequence[ActiveBundle], builder: ResultBuilder
) -> None:
    """Add the active bundle's scores, or the reason for none. A shadow bundle's scores stay hidden."""
    own = bundles_of(builder.pipeline, bundles)
    if all(active.shadow for active in own):
        builder.add_not_assessed(model.title, "No model is trained.", minor=True)
    for active in own:
        target = ResultBuilder(builder.pipeline) if active.shadow else builder
        with target.assessing(model.title):
            bundle_id = read_manifest(active.path).id
            bundle = _load(active.path, bundle_id, (active.path / MANIFEST).stat().st_mtime_ns)
            check_bundle(bundle.manifest, case.settings.features)
            inputs = model.checked_inputs(case, fitted_adc=takes_fitted_adc(bundle.manifest))
            model.report(Scorer(case, inputs, bundle, target))
        if active.shadow:
            builder.groups += [group.model_copy(update={"shadow": True}) for group in target.groups]


def bundles_of(pipeline: str, bundles: Sequence[ActiveBundle]) -> list[ActiveBundle]:
    """The pipeline's bundles, and any that cannot be read, so that its report says so."""
    return [active for active in bundles if _pipeline_of(active.path) in (None, pipeline)]


def _pipeline_of(folder: Path) -> str | None:
    """The bundle's pipeline, or None if its manifest cannot be read."""
    try:
        return read_manifest(folder).pipeline
    except Unusable:
        return None


@lru_cache(maxsize=8)
def _load(folder: Path, bundle_id: str, changed_ns: int) -> "Bundle":
    """A validation changes the manifest, so the time of its last change is part of the cache's key."""
    from models.bundles.bundle import load_bundle

    return load_bundle(folder)
