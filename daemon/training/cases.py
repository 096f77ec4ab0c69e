"""Build training cases from the stored results."""

from collections import defaultdict
from collections.abc import Iterable

from daemon.catalogue import Catalogue
from pipelines.learning.case import Case, cases_of
from pipelines.records.observation import Observation
from pipelines.records.patient import Patient
from pipelines.records.result import StudyResult
from pipelines.runner.selection import as_his


def stored_cases(catalogue: Catalogue, pipeline: str, results: Iterable[StudyResult]) -> list[Case]:
    """The pipeline's case of each result, with today's clinical values. A man's cases share one record."""
    lean = [
        # A whole archive is held at once, so only what a model reads is kept.
        StudyResult(study=result.study, results=(own.model_copy(update={"pictures": ()}),))
        for result in results
        if (own := result.of(pipeline)) and own.applies
    ]
    register = catalogue.patients.register()
    by_man: dict[Patient, list[StudyResult]] = defaultdict(list)
    for result in (result for result in lean if result.study.uid in register.studies):
        first = register.studies_of(register.of_study(result.study.uid))[0]
        man = register.described(register.of_study(first.uid))
        by_man[man].append(as_his(result, man))
    settings = catalogue.settings.analysis
    return [
        case
        for man, his in by_man.items()
        for case in cases_of(pipeline, his, values_of(catalogue, man), settings)
    ]


def values_of(catalogue: Catalogue, man: Patient) -> list[Observation]:
    """The clinical values of a man as the register reads him, each under that record."""
    return [value.model_copy(update={"patient": man}) for value in catalogue.observations.of(man)]


def missing_features_warning(catalogue: Catalogue) -> str:
    """A warning for a command that takes the features as they are stored; empty if every study has them."""
    summary = catalogue.status.summary()
    if not (summary.features_pending or summary.features_failed):
        return ""
    return (
        f"Warning: studies whose features are still to be computed: {summary.features_pending}; "
        f"whose features have failed: {summary.features_failed}. See `prostated status`."
    )
