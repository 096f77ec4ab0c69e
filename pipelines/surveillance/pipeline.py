"""Report the change in the gland and its lesions, and the risk of progression under surveillance."""

from contextlib import suppress

from models.errors import NotApplicable, Unusable
from pipelines.context.declaration import Pipeline, prostate_mri
from pipelines.context.exam import Exam
from pipelines.learning.largest_lesion import LESION_LEFT_OUT, MARKED_SLICE
from pipelines.records.builder import ResultBuilder
from pipelines.records.result import PipelineResult
from pipelines.surveillance.changes import add_changes
from pipelines.surveillance.course import clinical_course
from pipelines.surveillance.plot import trend_picture
from pipelines.surveillance.progression import Progression
from pipelines.surveillance.propagation import add_unmatched_lesions
from pipelines.surveillance.rows import PRESET, stored_name
from pipelines.tracking.register_priors import track
from pipelines.tracking.timeline import Timeline
from pipelines.tracking.timepoint import PIPELINE_NAME, lesion_key


def assess(exam: Exam) -> PipelineResult:
    timeline, mri = exam.result_of(track), exam.mri
    builder = ResultBuilder.continuing(timeline.current.case.result)
    builder.regions = [
        outline.stored_region.model_copy(update={"tracking_uid": timeline.tracking_uid(outline)})
        for outline in timeline.current.outlines
        if not outline.marked
    ]
    builder.lesions = [
        outline.lesion.model_copy(update={"tracking_uid": timeline.tracking_uid(outline)})
        for outline in timeline.current.lesions
        if outline.lesion
    ]
    if timeline.current.lesions and mri.outlines.lesion_left_out:
        builder.model_inputs[LESION_LEFT_OUT] = 1
    builder.notes += _unused_priors(exam)
    with builder.assessing("Change since earlier scans"):
        _require_prior(timeline)
        add_changes(timeline, builder)
        course = clinical_course(timeline, builder)
        if exam.wants_pictures:
            builder.add_picture("Trend", lambda: trend_picture(timeline, course))
        add_unmatched_lesions(timeline, mri.t2, builder)
    for role in mri.readable_roles:
        # The models say which features are missing, once they are trained.
        with suppress(Unusable):
            lesions = {lesion_key(number): lesion for number, lesion in enumerate(mri.lesions, start=1)}
            outlines = {key: lesion.region for key, lesion in lesions.items() if lesion.region}
            slices = {stored_name(key, MARKED_SLICE): lesion for key, lesion in lesions.items()}
            mri.request_features(PRESET, role, outlines, slices=slices, robust=True)
    return builder.finish()


def _require_prior(timeline: Timeline) -> None:
    if timeline.current.case.study.date is None:
        raise Unusable("The study has no date, so it cannot be placed among others.")
    if not timeline.pairs:
        raise NotApplicable("No earlier prostate MRI of this patient is known.")


def _unused_priors(exam: Exam) -> list[str]:
    notes = []
    for prior in (prior.result for prior in exam.inputs.priors):
        own, gland = prior.of(PIPELINE_NAME), prior.of("gland")
        if own is None and gland and gland.applies:
            notes.append(
                f"The MRI of {prior.study.date} has not been through this pipeline, and is not compared."
            )
        elif own and own.applies and prior.study.date is None:
            notes.append("Another MRI of this patient has no date, and is not compared.")
    return notes


PIPELINE = Pipeline(needs=prostate_mri, assess=assess, learned=Progression(), steps=(track,))
