"""The queries behind training on the site's own archive."""

from collections.abc import Collection

from sqlalchemy import or_, select, update

from daemon.catalogue.database import Database, upsert
from daemon.catalogue.results import pack, stored_result, unpack
from daemon.catalogue.schema import counters, observations, patient_links, reports, results, scores, studies
from daemon.catalogue.scores import RunScores, scores_of
from daemon.catalogue.studies import find_study
from daemon.catalogue.study_inputs import load_inputs
from daemon.settings import Settings
from pipelines.records.result import PipelineResult


class Learning:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def analysed_studies(self) -> set[str]:
        """The UIDs of the prostate studies that have a result."""
        with self._database.read() as db:
            return set(db.scalars(select(studies.c.uid).join(results).where(results.c.applies)))

    def ids_with_values(self, names: Collection[str]) -> set[str]:
        """The patient IDs that have, or once had, a clinical value of these names; and all linked IDs."""
        named = or_(*(observations.c.body.contains(f'"name":"{name}"') for name in names))
        with self._database.read() as db:
            linked = {one for row in db.execute(select(patient_links)) for one in (row.from_id, row.to_id)}
            return linked | set(db.scalars(select(observations.c.patient_id).where(named).distinct()))

    def has_images(self, study_uid: str) -> bool:
        """Whether the images and outlines that a run needs are still stored."""
        with self._database.read() as db:
            study, settings = find_study(db, study_uid), self._settings
            if study is None or not study.has_files:
                return False
            return not load_inputs(db, study, settings.clinical, settings.patients).own_images_gone

    def save_features(self, study_uid: str, fresh: PipelineResult, *, started_at: float) -> None:
        """Replace what models read of one pipeline's result, unless the study has run since `started_at`.

        The findings and the key of the inputs stay as they are, so the study is not reopened.
        """
        with self._database.write() as db:
            study = find_study(db, study_uid)
            stored = study and stored_result(db, study.id)
            if study and stored and (old := stored.of(fresh.pipeline)):
                new = stored.model_copy(update={"results": (old.with_features_of(fresh),)})
                body = pack(new.with_results(stored.results))
                unchanged = (results.c.study_id == study.id, results.c.made_at <= started_at)
                db.execute(update(results).where(*unchanged).values(body=body))

    def scores_before(self, study_uid: str, at: float) -> RunScores:
        """The risks of the study's last run before this time. Reports stand in for runs of release 0.1.0."""
        run = select(scores.c.body).join(studies).where(studies.c.uid == study_uid, scores.c.made_at < at)
        standing = (studies.c.uid == study_uid, reports.c.made_at < at, reports.c.withdrawn_at.is_(None))
        report = select(reports.c.body).join(studies).where(*standing)
        with self._database.read() as db:
            if body := db.scalar(run.order_by(scores.c.id.desc()).limit(1)):
                return RunScores.model_validate_json(body)
            said = db.scalar(report.order_by(reports.c.version.desc()).limit(1))
        return scores_of(unpack(said)) if said else RunScores()

    def outcomes_at_training(self, pipeline: str) -> int:
        """How many men had a stored outcome when the model was last trained on stored outcomes."""
        with self._database.read() as db:
            return db.scalar(select(counters.c.value).filter_by(name=_counter(pipeline))) or 0

    def note_training(self, pipeline: str, outcomes: int) -> None:
        with self._database.write() as db:
            upsert(db, counters, {"name": _counter(pipeline)}, value=outcomes)


def _counter(pipeline: str) -> str:
    return f"outcomes at training of {pipeline}"
