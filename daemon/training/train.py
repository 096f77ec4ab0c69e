"""Train a pipeline's model on the stored studies, and register the bundle."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from daemon.catalogue import Catalogue
from daemon.catalogue.bundles import RegisteredBundle
from daemon.training.cases import missing_features_warning, stored_cases
from daemon.training.networks import RunStored
from daemon.training.refresh import refresh_features
from models.errors import Unusable
from models.evaluation.plan import QUICK, Plan
from pipelines.context.declaration import learned_model
from pipelines.learning.case import Case
from pipelines.learning.model import LearnedModel, Options
from pipelines.learning.outcomes import read_outcomes
from pipelines.learning.stored import join_stored, labelled_cases
from pipelines.learning.training import Joined, join, mixed_revisions, train_bundle

_MAX_NAMED = 50


def train_model(
    catalogue: Catalogue,
    pipeline: str,
    outcomes: Path | None,
    *,
    options: Mapping[str, str],
    seed: int = 0,
    held_out: float = 0,
    external: Path | None = None,
    report_folder: Path | None = None,
    run: RunStored | None = None,
    tell: Callable[[str], object],
) -> RegisteredBundle:
    """Train and register a bundle, switched off. `tell` is called with the reasons for exclusions.

    Without a table of `outcomes`, they are taken from the stored clinical values. With `run`, missing and
    outdated features are computed first.
    """
    model = learned_model(pipeline)
    if external and not outcomes:
        raise Unusable("--external needs --outcomes, which says who the other patients are.")
    chosen = read_options(model, options)
    plan = (QUICK if chosen.quick else Plan()).model_copy(update={"seed": seed, "held_out": held_out})
    refresh = partial(refresh_features, catalogue, run, model, tell=tell) if run else None
    sources, examples = join_studies(catalogue, pipeline, chosen, outcomes, external, refresh=refresh), []
    for source, joined in sources:
        for line in account(source, joined):
            tell(line)
        examples.append(joined.examples)
    if not run and (warning := missing_features_warning(catalogue)):
        tell(warning)
    if warning := mixed_revisions([example for cohort in examples for example in cohort]):
        tell(warning)
    if external and not examples[1]:
        raise Unusable(f"No stored study is in the model's population and has an outcome in {external.name}.")
    if report_folder:
        catalogue.audit.record(
            "sent", f"A report on {len(examples[0])} studies was asked for, with patient IDs."
        )
    with scratch_bundle(catalogue) as folder:
        held_apart = examples[1] if external else ()
        train_bundle(
            pipeline,
            model,
            examples[0],
            folder,
            options=chosen,
            plan=plan,
            external=held_apart,
            left_out=sources[0][1].left_out,
            report_folder=report_folder,
        )
        registered = catalogue.bundles.register(folder, model=pipeline)
    catalogue.audit.record("used", f"{len(examples[0])} studies were used to train {registered.name}.")
    return registered


def join_studies(
    catalogue: Catalogue,
    pipeline: str,
    options: Options,
    *tables: Path | None,
    refresh: Callable[[Iterable[Case]], bool] | None = None,
) -> list[tuple[str, Joined]]:
    """The stored studies joined with each table, or else with the stored outcomes, and the source's name.

    `refresh` is given the cases that have an outcome, and says whether it has changed their stored features.
    """
    model = learned_model(pipeline)
    expected = model.outcome_columns, model.outcome_dates, catalogue.settings.clinical
    read = [
        (path.name, read_outcomes(path, *expected, dates_suffice=model.dates_suffice))
        for path in filter(None, tables)
    ]
    cases = stored_cases(catalogue, pipeline, catalogue.results.all())
    register = catalogue.patients.register()
    named = {register.of(row.patient).id for _, rows in read for row in rows}
    with_outcome = (
        (case for case in cases if case.study.patient.id in named)
        if read
        else (one.case for one in labelled_cases(model, cases, options))
    )
    if refresh and refresh(with_outcome):
        # Two copies of an archive's features may not fit in memory.
        cases.clear()
        cases = stored_cases(catalogue, pipeline, catalogue.results.all())
    if not read:
        return [("Stored clinical values", join_stored(model, cases, options))]
    return [(name, join(model, cases, rows, options, register)) for name, rows in read]


@contextmanager
def scratch_bundle(catalogue: Catalogue) -> Iterator[Path]:
    """A place for a new bundle. It lies within the storage, where the site's key is found."""
    with tempfile.TemporaryDirectory(dir=catalogue.storage.root, prefix="training-") as scratch:
        yield Path(scratch) / "bundle"


def read_options(model: LearnedModel, given: Mapping[str, str]) -> Options:
    try:
        return model.options.model_validate(given)
    except ValidationError as error:
        first, known = error.errors()[0], ", ".join(model.options.model_fields)
        raise Unusable(
            f"--set {'.'.join(map(str, first['loc']))}: {first['msg']}. The options are {known}."
        ) from None


def account(table: str, joined: Joined) -> Iterator[str]:
    yield f"{table}: studies with an outcome and in the model's population: {len(joined.examples)}."
    by_reason = defaultdict(list)
    for study, reason in joined.left_out:
        by_reason[reason].append(study.accession or study.uid)
    if by_reason:
        yield f"Studies left out: {len(joined.left_out)}."
    for reason, studies in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        more = f" and {len(studies) - _MAX_NAMED} more" if studies[_MAX_NAMED:] else ""
        yield f"  {len(studies)}: {reason} ({', '.join(studies[:_MAX_NAMED])}{more})"
    if rows := joined.unmatched_rows:
        yield f"Rows that match no study: {len(rows)} (rows {', '.join(map(str, rows))})."
    yield from (f"  {sentence}" for sentence in joined.near_misses)
