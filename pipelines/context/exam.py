"""One study as the pipelines see it. Slow data is loaded on first use, and only once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from models.errors import Unusable
from pipelines.clinical.history import History
from pipelines.context.cache import Cache
from pipelines.context.extraction import Extraction
from pipelines.context.mri import Mri
from pipelines.imaging.identity import study_info
from pipelines.imaging.scan import scan_run
from pipelines.learning.case import Case, cases_of
from pipelines.records.inputs import RunInput
from pipelines.records.result import Decision, PipelineResult
from pipelines.regions.marks.saves import Marks, read_marks

T = TypeVar("T")


class Exam:
    """`series` includes outlines and marks from his other studies. Pipelines append to `decisions`.

    A run that is only for features wants no `pictures`.
    """

    def __init__(self, inputs: RunInput, *, pictures: bool = True) -> None:
        found = scan_run(inputs.files)
        study = next((study for study in found.studies if study.uid == inputs.study_uid), None)
        if study is None:
            raise Unusable("None of the study's files can be read. Resend the study from the PACS.")
        self.inputs = inputs
        self.wants_pictures = pictures
        self.settings = inputs.settings
        self.study = study
        self.series = found.series
        self.skipped = found.skipped
        self.info = inputs.as_filed(study_info(study))
        self.cache = Cache(inputs.cache_folder)
        self.features = Extraction(self.cache, self.settings.features)
        self.decisions: list[Decision] = list(found.skipped)
        self._step_results: dict[Callable[[Exam], Any], Any] = {}

    def run_step(self, step: Callable[["Exam"], object]) -> None:
        """Run a step that a pipeline declares, unless it has run for another pipeline."""
        if step not in self._step_results:
            self._step_results[step] = step(self)

    def result_of(self, step: Callable[["Exam"], T]) -> T:
        """The result of a step that the pipeline lists in its `steps`."""
        result: T = self._step_results[step]
        return result

    def as_case(self, result: PipelineResult) -> Case:
        """The study with one pipeline's result, and with that pipeline's results for its priors."""
        priors = [prior.result for prior in self.inputs.priors]
        earlier = cases_of(result.pipeline, priors, self.inputs.observations, self.settings)
        return Case(self.info, result, self.clinical, self.settings, earlier)

    @cached_property
    def clinical(self) -> History:
        others = (prior.result.study.date for prior in self.inputs.priors)
        return History.of(self.info, self.inputs.observations, self.settings.clinical, other_scans=others)

    @cached_property
    def marks(self) -> Marks:
        """The readers' marks on any of the study's images."""
        marks = read_marks(self.series, self.study)
        self.decisions += marks.replaced
        return marks

    @cached_property
    def mri(self) -> Mri:
        return Mri(self)
