"""Build a worker's job from a plan."""

from daemon.catalogue.bundles import resolve_paths
from daemon.catalogue.database import Transaction
from daemon.catalogue.outbox import report_objects, reports_of, shareable_objects
from daemon.catalogue.pending_features import pending_again
from daemon.catalogue.predecessors import find_predecessors
from daemon.catalogue.records import Study
from daemon.catalogue.results import stored_result, unpack
from daemon.catalogue.setups import Setup
from daemon.catalogue.states import Origin
from daemon.catalogue.storage import Storage
from daemon.catalogue.study_inputs import StudyInputs, files_of
from daemon.scheduler.plan import Plan
from daemon.workers.job import Job, NextReport
from pipelines.records.inputs import Prior, RunInput
from pipelines.records.region import SegmentationMethod, StoredRegion
from pipelines.runner.selection import as_his


def build_job(db: Transaction, plan: Plan, storage: Storage) -> Job:
    study = plan.inputs.study
    earlier = stored_result(db, study.id) if plan.adds else None
    # No report waits for a backfilled study, so it is spared a second run for its features.
    defer = study.priority < Origin.BACKFILL.priority
    run = run_input(db, plan.inputs, plan.setup, storage).model_copy(update={"defer_features": defer})
    report = _next_report(db, study, storage) if study.reportable else None
    if plan.retraction and report:
        # With the images gone, our own objects are all that still hold the patient's name.
        ours = (each.path for each in report_objects(db, reports_of(db, study)[-1], storage))
        run = run.model_copy(update={"files": (*run.files, *ours)})
    return Job(
        inputs=run,
        names=plan.names,
        earlier=tuple(map(pending_again, earlier.results)) if earlier else (),
        report=report,
        ready=plan.retraction,
    )


def run_input(db: Transaction, inputs: StudyInputs, setup: Setup, storage: Storage) -> RunInput:
    """The study's files, clinical values and priors, with the setup's settings and bundles."""
    study = inputs.study
    priors = []
    for prior in inputs.priors:
        if result := stored_result(db, prior.id):
            files = files_of(db, prior, (study, *inputs.relatives), inputs.register)
            used = {series.uid for each in result.results for series in each.series}
            paths = () if files.gone(used) else files.paths
            priors.append(
                Prior(
                    result=as_his(result, inputs.patient),
                    files=tuple(storage.root / path for path in paths),
                    own_regions=_own_regions(db, prior) if result.features_pending else (),
                )
            )
    return RunInput(
        study_uid=study.uid,
        patient=inputs.patient,
        files=tuple(storage.root / path for path in inputs.files.paths),
        settings=setup.settings,
        observations=inputs.observations,
        priors=tuple(priors),
        bundles=resolve_paths(setup.bundles, storage),
        own_regions=_own_regions(db, study),
        caveats=inputs.caveats,
        cache_folder=storage.root / storage.cache_name(study.patient.id, study.uid),
    )


def _own_regions(db: Transaction, study: Study) -> tuple[StoredRegion, ...]:
    """The automatic segmentations in our earlier reports. A reader's outlines are left out."""
    reported = (result for report in reports_of(db, study) for result in unpack(report.body).reported)
    groups = (group for result in reported for group in result.visible_groups)
    regions = (group.region for group in groups if group.region)
    return tuple(
        dict.fromkeys(region for region in regions if region.source.maker != SegmentationMethod.READER)
    )


def _next_report(db: Transaction, study: Study, storage: Storage) -> NextReport:
    version = study.last_version + 1
    replaced = find_predecessors(db, study, storage, version=version)
    # A withdrawn report is still named as replaced, but nothing it said of another patient carries on.
    current = next((report for report in replaced.reports if report.withdrawn_at is None), None)
    return NextReport(
        folder=(storage.root / storage.new_name("reports")).parent,
        version=version,
        heading=f"{study.name_digest} {study.accession}",
        replaces=replaced.objects,
        previous=replaced.last_sent,
        current=unpack(current.body) if current else None,
        current_fingerprint=current.fingerprint if current else None,
        shareable=shareable_objects(db, study, storage),
    )
