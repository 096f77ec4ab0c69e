"""The result of a run. These records are stored as JSON and outlive the images."""

import datetime
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from pydantic import JsonValue, model_validator

from models.errors import Unusable
from models.record import Record
from pipelines.records.findings import Event, Finding, Group, NotAssessed, Picture, ValueUsed
from pipelines.records.grid import Triple
from pipelines.records.lesion import StoredLesion
from pipelines.records.patient import Patient
from pipelines.records.region import SegmentationMethod, StoredRegion
from pipelines.records.revision import FIRST_REVISION

# Results of release 0.1.0 mark a fitted map by this reason alone, so it must not be reworded.
FITTED_ADC = "The study has no ADC map; one is fitted to these images."
# The fields of a PipelineResult that are kept for models and later studies. No report shows them.
_FOR_MODELS = (
    *("features", "features_pending", "missing_features"),
    *("model_inputs", "regions", "lesions", "registrations", "revision"),
)


class StudyInfo(Record):
    """The attributes of a study that models and training need after its images are deleted."""

    uid: str
    patient: Patient
    date: datetime.date | None = None
    accession: str = ""
    age_years: int | None = None
    scanner: str = ""
    synthetic: bool = False


class SeriesUsed(Record):
    """The series that fills a role such as `t2`, `adc` or `pet`, and the parameters it was acquired with.

    `fitted` is true for diffusion images to which the ADC was fitted because the scanner sent no map.
    """

    role: str
    uid: str
    label: str
    acquisition: dict[str, float] = {}
    b_values: tuple[float, ...] = ()
    fitted: bool = False


def hash_settings(settings: dict[str, JsonValue]) -> str:
    """The fingerprint of an extractor's settings."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


class FeatureSet(Record):
    """The features of one region on one sequence, with the settings that made them.

    `outline` is `original`, or the perturbation that robustness is judged by: `opened`, `closed` or
    `second reader`. A feature that the region cannot give is in `undefined` with the reason, never NaN.
    """

    region: str
    role: str
    series_uid: str
    extractor: str
    settings: dict[str, JsonValue]
    values: dict[str, float]
    outline: str = "original"
    undefined: dict[str, str] = {}

    @property
    def settings_fingerprint(self) -> str:
        return hash_settings(self.settings)


class StoredRegistration(Record):
    """A rigid registration to a prior's T2. The study's point x lies at `rotation @ x + shift_mm` there."""

    prior_series_uid: str
    rotation: tuple[Triple, Triple, Triple]
    shift_mm: Triple
    correlation: float


class PipelineResult(Record):
    """One pipeline's result for one study.

    `applies` is false for an exam of another kind; `not_assessed` then says why, and no report shows it.
    `summary` holds a few short sentences for the top of the report. `model_inputs` keeps unrounded numbers,
    other than features, that learned models need. `regions`, `lesions` and `registrations` are kept for later
    studies and for training, and are never sent. `revision` says how the images and outlines were read.
    `remarks` are those of the `notes` that the study's key image omits. `features_pending` is true while
    the features are still to be computed, and `missing_features` says why any could not be.
    """

    pipeline: str
    applies: bool = True
    summary: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    not_assessed: tuple[NotAssessed, ...] = ()
    notes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    series: tuple[SeriesUsed, ...] = ()
    values_used: tuple[ValueUsed, ...] = ()
    pictures: tuple[Picture, ...] = ()
    features: tuple[FeatureSet, ...] = ()
    features_pending: bool = False
    missing_features: tuple[NotAssessed, ...] = ()
    model_inputs: dict[str, float] = {}
    regions: tuple[StoredRegion, ...] = ()
    lesions: tuple[StoredLesion, ...] = ()
    registrations: tuple[StoredRegistration, ...] = ()
    revision: int = FIRST_REVISION

    @property
    def visible_groups(self) -> tuple[Group, ...]:
        return tuple(group for group in self.groups if not group.shadow)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for group in self.visible_groups for finding in group.findings)

    def with_features_of(self, fresh: "PipelineResult") -> "PipelineResult":
        """Take all that models read from a later run, so that features and outlines belong together.

        The series are taken too, because they say what the ADC came from.
        """
        return self.model_copy(update={name: getattr(fresh, name) for name in (*_FOR_MODELS, "series")})

    def completed_by(self, later: "PipelineResult") -> "PipelineResult":
        """Add the pending features from a later run, which must have measured what this one reported."""
        if later._measured() != self._measured():
            raise Unusable("The run for features did not repeat the measurements of the stored result.")
        features = {"features": later.features, "missing_features": later.missing_features}
        return self.model_copy(update={**features, "features_pending": False})

    def _measured(self) -> tuple[object, ...]:
        """What the features rest on. Priors play no part, so what they bring is left out."""
        regions = (*self.regions, *(group.region for group in self.groups if group.region))
        masks = {one.packed_mask for one in regions if one.source.maker != SegmentationMethod.CARRIED_FORWARD}
        return self.revision, {(one.role, one.uid) for one in self.series}, masks, self.model_inputs


class Decision(Record):
    """Why a file, series or region was used or skipped. `role` is the role that it fills."""

    subject: str
    reason: str
    role: str | None = None
    uid: str = ""


class StudyResult(Record):
    """The results of the pipelines that have run on a study, and the man's `history` for the PDF."""

    study: StudyInfo
    results: tuple[PipelineResult, ...]
    decisions: tuple[Decision, ...] = ()
    history: tuple[Event, ...] = ()

    @model_validator(mode="after")
    def _mark_fitted_adc(self) -> "StudyResult":
        """Set `fitted` in results that were stored before that field existed."""
        fitted = {decision.uid for decision in self.decisions if decision.reason == FITTED_ADC}
        for series in (series for result in self.results for series in result.series):
            if series.role == "adc" and series.uid in fitted:
                object.__setattr__(series, "fitted", True)
        return self

    @property
    def reported(self) -> tuple[PipelineResult, ...]:
        """The results that a report shows. With none, this is no prostate study and gets no report."""
        return tuple(result for result in self.results if result.applies)

    @property
    def features_pending(self) -> tuple[str, ...]:
        """The pipelines whose features are still to be computed."""
        return tuple(result.pipeline for result in self.results if result.features_pending)

    def of(self, pipeline: str) -> PipelineResult | None:
        return next((result for result in self.results if result.pipeline == pipeline), None)

    def with_results(self, earlier: Iterable[PipelineResult]) -> "StudyResult":
        """Add the results of pipelines that ran at another time."""
        merged = {result.pipeline: result for result in (*earlier, *self.results)}
        return self.model_copy(update={"results": tuple(merged[name] for name in sorted(merged))})

    def content_fingerprint(self) -> str:
        """A digest of what the report says. Pictures and data kept only for models do not count."""
        digest = hashlib.sha256(self.study.patient.heading.encode())
        unread = ("pictures", *_FOR_MODELS)
        for result in self.reported:
            shown = result.model_copy(update={"groups": result.visible_groups})
            exclude: dict[str, Any] = {**dict.fromkeys(unread, True), "series": {"__all__": {"fitted"}}}
            exclude["groups"] = {"__all__": {"lesion", "brief", "caveat"}}
            exclude |= {"remarks": True, "not_assessed": {"__all__": {"minor", "lacks", "offer"}}}
            digest.update(shown.model_dump_json(exclude=exclude).encode())
        return digest.hexdigest()
