"""Run the pipelines on one study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from models.errors import Unusable
from pipelines.clinical.events import events_of
from pipelines.context.declaration import load_pipeline
from pipelines.context.exam import Exam
from pipelines.learning.apply import apply_bundles, bundles_of
from pipelines.learning.case import Case
from pipelines.learning.outdated import may_be_scored
from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import NotAssessed
from pipelines.records.inputs import RunInput
from pipelines.records.result import PipelineResult, StudyResult
from pipelines.runner.memory import tune_memory
from pipelines.settings.pipeline_names import pipeline_names


def run_pipelines(inputs: RunInput, names: Sequence[str] | None = None) -> StudyResult:
    """Run the named pipelines, or all of them."""
    exam = Exam(inputs)
    results = tuple(_answer(name, exam) for name in sorted(pipeline_names() if names is None else names))
    return StudyResult(
        study=exam.info,
        results=results,
        decisions=tuple(dict.fromkeys(exam.decisions)),
        history=events_of(exam.clinical),
    )


def compute_features(inputs: RunInput, names: Sequence[str]) -> tuple[PipelineResult, ...]:
    """Run the named pipelines for their features alone, with no bundles and no pictures."""
    exam = Exam(inputs.model_copy(update={"bundles": (), "defer_features": False}), pictures=False)
    results = tuple(_answer(name, exam) for name in names)
    for result in results:
        if not result.applies:
            raise Unusable(result.not_assessed[0].reason)
    return results


def warm_up() -> None:
    """Import the pipelines. Networks are loaded by the first study that needs them, and then kept."""
    for name in pipeline_names():
        load_pipeline(name)
    tune_memory()


def _answer(name: str, exam: Exam) -> PipelineResult:
    pipeline = load_pipeline(name)
    try:
        pipeline.needs(exam)
    except Unusable as error:
        reason = NotAssessed(subject=name, reason=str(error))
        return PipelineResult(pipeline=name, applies=False, not_assessed=(reason,))
    for step in pipeline.steps:
        exam.run_step(step)
    builder = ResultBuilder.continuing(result := pipeline.assess(exam))
    requests, model = exam.features.take_requests(), pipeline.learned
    readers = bundles_of(name, exam.inputs.bundles) if model and model.extractors else ()
    scored = model and readers and may_be_scored(model, exam.as_case(result))
    pending = bool(requests) and exam.inputs.defer_features and not scored
    for request in () if pending else requests:
        try:
            builder.features += request.compute()
        except Unusable as error:
            builder.missing_features.append(NotAssessed(subject=request.subject, reason=str(error)))
    if scored and not all(bundle.shadow for bundle in readers):
        # The model can only say that it lacks features, or fall back on a variant that needs fewer.
        builder.not_assessed += builder.missing_features
    if model:
        case = exam.as_case(builder.finish())
        if scored and model.reads_priors:
            case = replace(case, earlier=tuple(_with_features(prior, exam.inputs) for prior in case.earlier))
        apply_bundles(model, case, exam.inputs.bundles, builder)
    builder.notes += exam.inputs.caveats
    if exam.skipped:
        builder.notes.append(f"Files of the study that could not be used: {len(exam.skipped)}.")
    return builder.finish().model_copy(update={"features_pending": pending})


def _with_features(prior: Case, inputs: RunInput) -> Case:
    """Compute a prior's pending features now, so that no score depends on which run came first."""
    if prior.result.features_pending:
        given = next(one for one in inputs.priors if one.result.study.uid == prior.study.uid)
        own = {"study_uid": prior.study.uid, "files": given.files, "own_regions": given.own_regions}
        # If this fails, the model says that the scan has no features.
        with suppress(Unusable):
            (fresh,) = compute_features(
                inputs.model_copy(update={**own, "priors": ()}), [prior.result.pipeline]
            )
            return replace(prior, result=prior.result.completed_by(fresh))
    return prior
