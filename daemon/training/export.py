"""Export the stored studies as one table, ready to analyse."""

import hmac
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from daemon.catalogue import Catalogue
from daemon.training import export_rows as cells
from daemon.training.cases import missing_features_warning, stored_cases, values_of
from daemon.training.export_rows import Row
from models.errors import Unusable
from pipelines.clinical.history import History
from pipelines.context.declaration import learned_model, load_pipeline
from pipelines.features.extractors import settings_fingerprint
from pipelines.learning.case import Case
from pipelines.learning.model import LearnedModel
from pipelines.learning.stored import labelled_cases
from pipelines.learning.training import mostly_fitted_adc
from pipelines.records.register import Register
from pipelines.records.result import StudyInfo, StudyResult
from pipelines.records.revision import REVISION, corrections_between
from pipelines.runner.selection import as_his
from pipelines.settings.pipeline_names import pipeline_names
from pipelines.tables import write_csv
from pipelines.tables.export_layout import SYNTHETIC

_MAX_REASONS = 10


def export_features(
    catalogue: Catalogue,
    path: Path,
    *,
    extractors: Collection[str],
    identified: bool,
    link: Path | None,
    pipeline: str | None = None,
) -> list[str]:
    """Write the table and return messages for the user. `link` gets the key to the pseudonyms.

    With a `pipeline`, the table holds its model's population and inputs in place of all stored features.
    """
    if link and link.resolve() == path.resolve():
        raise Unusable("--link and --out name the same file, which would then identify every patient.")
    if pipeline:
        learned_model(pipeline)
    results = [_without_pictures(result) for result in catalogue.results.all()]
    if not results:
        raise Unusable("No study has been analysed yet. `prostated backfill` takes in old ones.")
    told = list(filter(None, [missing_features_warning(catalogue)]))
    found = list(
        _rows_of_model(catalogue, results, pipeline, told)
        if pipeline
        else _rows_of_features(catalogue, results, extractors, told)
    )
    if not found:
        raise Unusable(" ".join([f"No stored study has the inputs of the {pipeline} model.", *told]))
    revisions = [min((one.revision for one in result.reported), default=REVISION) for result, _ in found]
    corrected, pseudonyms_of, links = corrections_between(revisions), pseudonymiser(catalogue), []
    for (result, row), revision in zip(found, revisions, strict=True):
        pseudonyms, identity = pseudonyms_of(result.study.uid), identity_of(result.study)
        links.append(pseudonyms | identity)
        row.study = (identity if identified else pseudonyms) | row.study
        if corrected:
            row.study["measured_by"] = f"revision {revision}"
    parts = [row.parts for _, row in found]
    order = list(dict.fromkeys(name for part in zip(*parts, strict=True) for some in part for name in some))
    table = ({name: value for part in row for name, value in part.items()} for row in parts)
    for target in filter(None, (path, link)):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(mode=0o600)
    write_csv(path, table, first=order)
    if link:
        write_csv(link, links)
    how = "with identifiers" if identified or link else "under pseudonyms"
    catalogue.audit.record("sent", f"The features of {len(found)} studies were exported {how}.")
    if corrected:
        told.append(
            f"Warning: {revisions.count(min(revisions))} studies were measured before an upgrade; see the "
            f"column measured_by. {corrected} Run `prostated reprocess` on them before you pool the rows."
        )
    return [f"Studies written to {path}: {len(found)}.", *told]


def _without_pictures(result: StudyResult) -> StudyResult:
    parts = tuple(part.model_copy(update={"pictures": ()}) for part in result.reported)
    return StudyResult(study=result.study, results=parts)


def _row(result: StudyResult, history: History, case: Case | None) -> Row:
    study = result.study
    return Row(
        study={"scanner": study.scanner, **cells.order_cells(case)},
        clinical={"age": study.age_years, **cells.clinical_cells(history)},
        findings=cells.finding_cells(result),
        mark={SYNTHETIC: study.synthetic},
    )


def _rows_of_model(
    catalogue: Catalogue, results: Sequence[StudyResult], pipeline: str, told: list[str]
) -> Iterator[tuple[StudyResult, Row]]:
    model, cases = learned_model(pipeline), stored_cases(catalogue, pipeline, results)
    by_uid, left_out = {result.study.uid: result for result in results}, Counter[str]()
    fitted = mostly_fitted_adc([one.case for one in labelled_cases(model, cases, model.options())] or cases)
    for case in cases:
        outcomes, blind = cells.outcome_cells(model, case)
        try:
            inputs = model.checked_inputs(blind, fitted_adc=fitted)
        except Unusable as error:
            left_out[str(error)] += 1
            continue
        row = _row(by_uid[case.study.uid], case.clinical, case)
        cells.add_inputs(row, inputs)
        row.outcomes = outcomes
        row.clinical = {name: value for name, value in row.clinical.items() if name not in row.inputs}
        yield by_uid[case.study.uid], row
    if fitted:
        told.append("The ADC features are of fitted maps, as most of these studies' are.")
    if left_out:
        told.append(f"Studies left out: {left_out.total()}.")
        told += [f"  {count}: {reason}" for reason, count in left_out.most_common(_MAX_REASONS)]


def _rows_of_features(
    catalogue: Catalogue, results: Sequence[StudyResult], extractors: Collection[str], told: list[str]
) -> Iterator[tuple[StudyResult, Row]]:
    current = cache(lambda extractor: settings_fingerprint(extractor, catalogue.settings.features))
    cases = [
        {case.study.uid: case for case in stored_cases(catalogue, name, results)}
        for name in pipeline_names()
        if load_pipeline(name).learned
    ]
    register, outdated = catalogue.patients.register(), 0
    for result in results:
        own = [by_uid[result.study.uid] for by_uid in cases if result.study.uid in by_uid]
        if own:
            row = _row(result, own[0].clinical, own[0])
        else:
            his = as_his(result, register.of_study(result.study.uid)).study
            row = _row(
                result, History.of(his, values_of(catalogue, his.patient), catalogue.settings.clinical), None
            )
        asked = [
            one
            for answer in result.reported
            for one in answer.features
            if not extractors or one.extractor in extractors
        ]
        # One column must not hold numbers that were made in two ways.
        features = [one for one in asked if one.settings_fingerprint == current(one.extractor)]
        outdated += len(features) < len(asked)
        cells.add_features(row, result, features, extractors)
        for case in own:
            model = learned_model(case.result.pipeline)
            outcomes, blind = cells.outcome_cells(model, case)
            row.outcomes |= outcomes
            with suppress(Unusable):
                if _is_asked_for(model, extractors):
                    inputs = model.checked_inputs(blind, fitted_adc=case.fitted_adc)
                    row.clinical |= cells.derived_cells(inputs, result)
                    # A model may give a stored name to another lesion, such as a larger unlabelled mark.
                    taken = [one for one in inputs.features if not extractors or one.extractor in extractors]
                    cells.add_features(row, result, () if model.reads_priors else taken, extractors)
        yield result, row
    if outdated:
        told.append(f"Studies whose features were made with other settings, and are left empty: {outdated}.")


def _is_asked_for(model: LearnedModel, extractors: Collection[str]) -> bool:
    """A row of serial scans has thousands of columns, so it is written only where its preset is named."""
    return bool(set(model.extractors) & set(extractors)) or not (
        model.reads_priors or (extractors and model.extractors)
    )


def pseudonymiser(catalogue: Catalogue) -> Callable[[str], dict[str, str]]:
    """A function from a study's UID to the pseudonyms of its patient and of itself."""
    secret = (catalogue.storage.root / "storage-id").read_bytes()
    men = _names_of_men(catalogue.patients.register())
    return lambda uid: {
        "patient": "P" + hmac.new(secret, men[uid].encode(), "sha256").hexdigest()[:16],
        "study": "S" + hmac.new(secret, uid.encode(), "sha256").hexdigest()[:16],
    }


def _names_of_men(register: Register) -> dict[str, str]:
    """The text that each study's pseudonym is made from.

    It is the ID for the first man who came under it, and the UID of his first study for any other man.
    """
    names: dict[str, str] = {}
    taken: set[str] = set()
    for uid in register.studies:
        if uid not in names:
            man = register.of_study(uid)
            name = uid if man.id in taken or man.is_alone or register.is_placeholder(man) else man.id
            taken.add(name)
            names |= {study.uid: name for study in register.studies_of(man)}
    return names


def identity_of(study: StudyInfo) -> dict[str, object]:
    return {
        "patient_id": study.patient.id,
        "date": study.date,
        "accession": study.accession,
        "study_uid": study.uid,
    }
