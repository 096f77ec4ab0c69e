"""The inputs of a run. Nothing else affects its result."""

from pathlib import Path

from models.record import Record
from pipelines.records.observation import Observation
from pipelines.records.patient import Patient
from pipelines.records.region import StoredRegion
from pipelines.records.result import StudyInfo, StudyResult
from pipelines.settings import AnalysisSettings


class Prior(Record):
    """An earlier study of the same patient. `files` is empty once retention has removed its images.

    `own_regions` are as in RunInput, and are needed only while its features are pending.
    """

    result: StudyResult
    files: tuple[Path, ...] = ()
    own_regions: tuple[StoredRegion, ...] = ()


class ActiveBundle(Record):
    """A trained bundle that the site has switched on. In shadow its scores are stored but not sent."""

    path: Path
    shadow: bool = False


class RunInput(Record):
    """One study, with its patient's clinical values and priors.

    `files` holds the study's instances, and outlines from the patient's other studies that may share its
    frame of reference; never our own output. `own_regions` are outlines that we made and sent: a reader's
    outline with an identical mask is ours coming back. `priors` run oldest first. `caveats` are sentences
    for the report about inputs that could not be had, such as priors from a PACS that is down.
    `patient` is whom the catalogue files the study under. With `defer_features`, only the features that a
    bundle scores are computed, and the report is the same.
    """

    study_uid: str
    files: tuple[Path, ...]
    settings: AnalysisSettings = AnalysisSettings()
    observations: tuple[Observation, ...] = ()
    priors: tuple[Prior, ...] = ()
    bundles: tuple[ActiveBundle, ...] = ()
    own_regions: tuple[StoredRegion, ...] = ()
    caveats: tuple[str, ...] = ()
    cache_folder: Path | None = None
    patient: Patient | None = None
    defer_features: bool = False

    def as_filed(self, study: StudyInfo) -> StudyInfo:
        """What the images say of the study, under the patient whom a merge has since given it."""
        if self.patient is None or self.patient.matches(study.patient):
            return study
        return study.model_copy(update={"patient": self.patient})
