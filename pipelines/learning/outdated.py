"""Find the stored results whose features a new run would add or change."""

from collections.abc import Iterable

from models.errors import MissingValues, NotApplicable, Unusable
from pipelines.features.extractors import RESNET, settings_fingerprint
from pipelines.learning.case import Case
from pipelines.learning.model import LearnedModel
from pipelines.records.result import PipelineResult
from pipelines.records.revision import REVISION


def outdated_cases(model: LearnedModel, with_outcome: Iterable[Case]) -> dict[Case, list[Case]]:
    """Each case that rests on missing or outdated features, with the scans that have them."""
    found = {}
    for case in with_outcome:
        scans = (*case.earlier, case) if model.reads_priors else (case,)
        stale = [one for one in scans if _is_outdated(model, one)]
        # A later revision may bring a man into the population, by finding his lesion.
        if stale and (case.result.revision < REVISION or may_be_scored(model, case)):
            found[case] = stale
    return found


def extractors_in(result: PipelineResult) -> set[str]:
    return {features.extractor for features in result.features}


def _is_outdated(model: LearnedModel, case: Case) -> bool:
    settings, result = case.settings.features, case.result
    wanted = {
        one for one in model.extractors if (settings.resnet if one == RESNET else one in settings.presets)
    }
    today = {extractor: settings_fingerprint(extractor, settings) for extractor in wanted}
    return (
        result.revision < REVISION
        or (model.expects_features(case) and not wanted <= extractors_in(result))
        or any(
            one.settings_fingerprint != today[one.extractor]
            for one in result.features
            if one.extractor in today
        )
    )


def may_be_scored(model: LearnedModel, case: Case) -> bool:
    """Whether features could give the case a score. None bring a man into the model's population."""
    try:
        model.inputs(case)
    except Unusable as error:
        return not isinstance(error, NotApplicable | MissingValues)
    return True
