"""The catalogue's tables. Times are seconds since the epoch; paths are relative to the storage.

A change here needs a migration in `migrations/versions` and a new `REVISION`.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    func,
    select,
)

REVISION = "0010"

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)
_ID = BigInteger().with_variant(Integer, "sqlite")


def _numbered(name: str, *parts: Any) -> Table:
    """A table whose row numbers are never used twice, so that they can stand for the row in a fingerprint."""
    return Table(name, metadata, Column("id", _ID, primary_key=True), *parts, sqlite_autoincrement=True)


def _belongs_to(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, _ID, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _patient() -> tuple[Column[Any], ...]:
    return (
        Column("patient_id", Text, nullable=False, index=True),
        Column("issuer", Text),
        Column("birth_date", Date),
        Column("issuer_oid", Text),
        Column("patient_name", Text),
        Column("sex", Text),
        Column("birth_year", Integer),
        Column("tag", Text),
    )


marks = Table(
    "marks", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)

counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), Column("value", BigInteger, nullable=False)
)

# The analysis settings and bundles that reports were made with.
setups = Table(
    "setups", metadata, Column("digest", Text, primary_key=True), Column("body", Text, nullable=False)
)

studies = _numbered(
    "studies",
    Column("uid", Text, nullable=False, unique=True),
    *_patient(),
    Column("name_digest", Text, nullable=False, default=""),
    Column("accession", Text, nullable=False, index=True),
    Column("date", Date),
    Column("origin", Text, nullable=False),
    Column("reportable", Boolean, nullable=False, default=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    # When the scheduler next looks at the study; null while nothing about its patient has changed.
    Column("due_at", Double),
    Column("last_arrival_at", Double, nullable=False, index=True),
    Column("last_image_at", Double, nullable=False),
    Column("has_files", Boolean, nullable=False),
    Column("files_removed_at", Double),
    Column("reprocessed", Integer, nullable=False, default=0),
    Column("setup", Text, ForeignKey("setups.digest")),
    Column("last_version", Integer, nullable=False, default=0),
    # The inputs of the last run that did not end in a result, and how such runs have gone.
    Column("tried_key", Text),
    Column("failures", Integer, nullable=False, default=0),
    Column("postponements", Integer, nullable=False, default=0),
    Column("retry_at", Double),
    Column("priors_deadline", Double),
    # Set once a record that is kept apart from another has been seen under the study's patient ID.
    Column("shares_id", Boolean, index=True),
    # The patient's name and ID as a search compares them.
    Column("search_text", Text),
    # From the latest result: whether it is a prostate MRI, and what each single missing value would give.
    Column("is_mri", Boolean),
    Column("lacks", JSON(none_as_null=True)),
    Index(None, "priority", "due_at"),
    Index(None, "state", "last_arrival_at"),
    Index(None, "has_files", "last_arrival_at"),
)

# `path` is null once retention has removed the file; the row then says what a resend must bring back.
# `sha256` is null until a file that was stored before revision 0002 has been read.
instances = _numbered(
    "instances",
    _belongs_to("study_id", "studies", index=True),
    Column("uid", Text, nullable=False, index=True),
    Column("series_uid", Text, nullable=False),
    Column("frame_uid", Text),
    Column("role", Text, nullable=False),
    *_patient(),
    Column("identity", Text, nullable=False),
    Column("path", Text, index=True),
    Column("sender", Text, nullable=False),
    Column("received_at", Double, nullable=False),
    Column("sha256", Text),
    Column("damaged_at", Double, index=True),
    # The identities that the instance had before it was corrected.
    Column("former_identities", JSON(none_as_null=True)),
    # The UIDs that a reader's saved marks refer to. Every other instance has none.
    Column("refers_to", JSON(none_as_null=True)),
)

# Associations that have brought part of a study and have not been released.
arrivals = Table(
    "arrivals",
    metadata,
    _belongs_to("study_id", "studies", primary_key=True),
    Column("association", Text, primary_key=True, index=True),
    Column("broken_at", Double),
)

# Studies that we asked a PACS for.
requests = Table(
    "requests",
    metadata,
    Column("study_uid", Text, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("open_until", Double),
    Column("complete", Boolean, nullable=False),
)

# The search for a study's priors; `next_at` is null once it is over.
searches = Table(
    "searches",
    metadata,
    _belongs_to("study_id", "studies", primary_key=True),
    Column("next_at", Double, index=True),
    Column("failures", Integer, nullable=False),
    Column("caveats", JSON, nullable=False),
)

# `stamp` changes with each live write that changes the value; a historical import leaves it as it was.
# `cancelled` marks a value that was removed or is not final.
observations = _numbered(
    "observations",
    *_patient(),
    Column("body", Text, nullable=False),
    Column("stamp", Text),
    Column("cancelled", Boolean, nullable=False, default=False),
    Column("added_by", BigInteger, index=True),
    Column("replaced_by", BigInteger, index=True),
    # Taken from `body`, for searches and work lists. `search_text` is as for a study.
    Column("search_text", Text, index=True),
    Column("milestone", Text),
    Column("date", Date),
    Index(None, "milestone", "patient_id", "date"),
)
# `added_by` and `replaced_by` are import numbers. They take effect once this counter has reached them.
IMPORTS_COUNTER = "imports finished"
LAST_IMPORT = func.coalesce(
    select(counters.c.value).where(counters.c.name == IMPORTS_COUNTER).scalar_subquery(), 0
)
OBSERVATION_IS_VISIBLE = (func.coalesce(observations.c.added_by, 0) <= LAST_IMPORT) & (
    observations.c.replaced_by.is_(None) | (observations.c.replaced_by > LAST_IMPORT)
)
OBSERVATION_IS_IN_FORCE = OBSERVATION_IS_VISIBLE & ~observations.c.cancelled

# One version of a radiology or pathology report, as it was read. `body` is a `Document`.
documents = _numbered(
    "documents",
    *_patient(),
    Column("identity", Text, nullable=False, index=True),
    Column("awaits_review", Boolean, nullable=False, index=True),
    Column("body", Text, nullable=False),
)

# Received SRs and PDFs that are yet to be read. The values of a `historical` one reopen no study.
unread = Table(
    "unread",
    metadata,
    _belongs_to("instance_id", "instances", primary_key=True),
    Column("historical", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
)

# `key` stands for all the inputs of the run, `files_key` for its files alone. `deferred` pipelines
# wait for their cron time. `priors` are the row numbers of the earlier studies that it was given.
results = Table(
    "results",
    metadata,
    _belongs_to("study_id", "studies", primary_key=True),
    Column("key", Text, nullable=False),
    Column("files_key", Text, nullable=False),
    Column("applies", Boolean, nullable=False),
    Column("pipelines", JSON, nullable=False),
    Column("deferred", JSON, nullable=False),
    Column("series_used", JSON, nullable=False),
    Column("priors", JSON, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# Results whose features are computed after their report. `due_at` is null once the last attempt has failed.
pending_features = _numbered(
    "pending_features",
    Column("study_id", _ID, ForeignKey("results.study_id", ondelete="CASCADE"), nullable=False, unique=True),
    Column("due_at", Double, index=True),
    Column("failures", Integer, nullable=False, default=0),
    Column("postponements", Integer, nullable=False, default=0),
    Column("reason", Text, nullable=False, default=""),
)

# The risks that a study's runs gave, in shadow too. `body` is a `RunScores`.
scores = _numbered(
    "scores",
    _belongs_to("study_id", "studies", index=True),
    Column("made_at", Double, nullable=False),
    Column("body", Text, nullable=False),
)

reports = _numbered(
    "reports",
    _belongs_to("study_id", "studies"),
    Column("version", Integer, nullable=False),
    *_patient(),
    Column("name_digest", Text, nullable=False),
    Column("accession", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("path", Text, nullable=False, index=True),
    Column("last_image_at", Double, nullable=False),
    Column("made_at", Double, nullable=False),
    # Set when the study turned out to be another patient's; `cleared_at` when the PACS was put right.
    Column("withdrawn_at", Double, index=True),
    Column("cleared_at", Double),
    # The row numbers of the earlier studies that the report's run was given.
    Column("priors", JSON(none_as_null=True)),
    Column("body", LargeBinary, nullable=False),
    UniqueConstraint("study_id", "version"),
)

objects = _numbered(
    "objects",
    _belongs_to("report_id", "reports", index=True),
    Column("kind", Text, nullable=False),
    Column("uid", Text, nullable=False, unique=True),
    Column("sop_class_uid", Text, nullable=False),
    Column("series_uid", Text, nullable=False),
    Column("path", Text, nullable=False, index=True),
    Column("sha256", Text),
    Column("damaged_at", Double),
)

outbox = _numbered(
    "outbox",
    _belongs_to("object_id", "objects"),
    Column("peer", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False, default=""),
    Column("attempts", Integer, nullable=False, default=0),
    Column("queued_at", Double, nullable=False),
    Column("retry_at", Double, nullable=False),
    Column("delivered_at", Double, index=True),
    UniqueConstraint("object_id", "peer"),
    Index(None, "state", "peer", "retry_at"),
)

# Joins, partings and merges, in the order in which they apply. `body` is a `Link`.
patient_links = _numbered(
    "patient_links",
    Column("study_id", _ID, ForeignKey("studies.id", ondelete="CASCADE"), index=True),
    Column("from_id", Text, nullable=False, index=True),
    Column("to_id", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
)

# What was still to be removed from a peer when `forget` erased its report. `body` is a `Removal`.
erased_removals = _numbered(
    "erased_removals",
    Column("study_uid", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
)

# Peers whose last delivery failed.
outages = Table(
    "outages",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("since", Double, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("retry_at", Double, nullable=False),
    Column("reason", Text, nullable=False),
)

bundles = _numbered(
    "bundles",
    Column("name", Text, nullable=False, unique=True),
    Column("model", Text, nullable=False),
    Column("path", Text),
    Column("mode", Text, nullable=False),
    Column("registered_at", Double, nullable=False),
    Column("activated_at", Double),
)

audit = _numbered(
    "audit",
    Column("at", Double, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("study_uid", Text, index=True),
    Column("detail", Text, nullable=False),
)

# Files and folders to delete, recorded with the change that let go of them so that a crash leaves none.
trash = _numbered("trash", Column("path", Text, nullable=False))
