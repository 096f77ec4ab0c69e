"""Format status records as text for the terminal."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby

from daemon.catalogue.audit import AuditEntry
from daemon.catalogue.links import Namesake
from daemon.catalogue.scrub import SCRUB_PENDING
from daemon.catalogue.states import Delivery, State
from daemon.catalogue.status import Status
from daemon.catalogue.views import DamagedSeries, ObjectDelivery, Removal, StudyDetail, StudyStatus

NO_DAEMON = "The daemon is not running; nothing moves until `prostated serve` is."
_LISTED = 10


def counted(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") and noun[-2] not in "aeou" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def study_title(study: StudyStatus) -> str:
    return _plain(f"Accession {study.accession}" if study.accession else f"Study {study.uid}")


def summary_lines(status: Status, *, running: bool, shared_ids: int = 0) -> Iterator[str]:
    summary = status.summary()
    yield "The daemon is running." if running else NO_DAEMON
    states = ", ".join(f"{number:,} {state}" for state, number in summary.studies.items() if number)
    yield f"Studies: {states or 'none'}."
    if summary.features_pending:
        yield f"Features are still to be computed for {counted(summary.features_pending, 'study')}."
    yield f"Free disk: {summary.free_bytes / 2**30:,.1f} GB."
    if seconds := summary.delivery_seconds:
        latest = counted(len(seconds), "recent report")
        yield f"From last image to delivery: median {statistics.median(seconds):,.0f} s over {latest}."
    for peer in summary.peers:
        down = (
            f" Down since {format_time(peer.down_since)}, next try {format_time(peer.retry_at)}."
            if peer.retry_at
            else ""
        )
        yield f"Peer {peer.name}: {counted(peer.pending, 'object')} pending, {peer.failed} failed.{down}"
        if peer.reason:
            yield f"  {peer.reason}"
    if summary.removals:
        sent = counted(summary.removals, "object")
        yield f"Sent under a corrected patient: {sent}. See `prostated removals`."
    if shared_ids:
        shared = counted(shared_ids, "patient ID")
        yield f"Records are kept apart as different men's under {shared}. See `prostated patients list`."
    if conflicts := summary.totals["instances in conflict"]:
        kept = counted(conflicts, "instance")
        yield f"Kept apart so far for reusing a UID: {kept}. See `prostated conflicts`."
    if summary.erasure_pending:
        yield SCRUB_PENDING
    if summary.damaged:
        yield "\nDamaged or missing in the storage (resend these series from the PACS):"
        yield from (f"  {damage_line(series)}" for series in summary.damaged)
    yield from _listing("Failed", status.recent(state=State.FAILED, limit=_LISTED))
    if summary.features_failed:
        yield "\nFeatures failed, and the report stands (`prostated reprocess --failed` tries again):"
        yield from (f"  {study_title(one)}" for one in status.without_features(failed=True, limit=_LISTED))
    if undelivered := status.undelivered(Delivery.FAILED, limit=_LISTED):
        yield "\nNot delivered (`prostated resend --failed` tries again):"
        yield from (f"  {study_title(study)}" for study in undelivered)
    yield from _listing("Latest", status.recent(limit=_LISTED))


def detail_lines(detail: StudyDetail, *, running: bool) -> Iterator[str]:
    study = detail.status
    yield f"{study_title(study)}: {study.state}. {study.reason}"
    if not (running or study.state.finished):
        yield NO_DAEMON
    yield _plain(f"Study {study.uid} of {study.date or 'no date'}, {study.origin}.")
    arrived = format_time(study.last_arrival_at)
    yield f"{counted(detail.instances, 'instance')} on disk; the last arrived {arrived}."
    if detail.features_pending:
        yield "Its features are still to be computed."
    yield from (_plain(f"Warning: {warning}") for warning in detail.warnings)
    if detail.decisions:
        yield "\nSeries and regions:"
    for decision in sorted(detail.decisions, key=lambda decision: decision.role is None):
        yield _plain(f"  {decision.role or 'left':6} {decision.subject}: {decision.reason}")
    for version in detail.versions:
        withdrawn = ", withdrawn because its patient or a prior's was corrected" if version.withdrawn else ""
        yield f"\nVersion {version.number}, made {format_time(version.made_at)}{withdrawn}:"
        for issued in version.objects:
            sendings = "; ".join(map(_delivery, issued.deliveries)) or "no peer takes it"
            yield f"  {issued.kind:10} {sendings}"


def damage_line(series: DamagedSeries) -> str:
    return _plain(
        f"Series {series.series_uid} of study {series.study_uid} (accession {series.accession or 'none'}): "
        f"{counted(series.instances, 'instance')}."
    )


def removal_lines(removals: Iterable[Removal]) -> Iterator[str]:
    for _, grouped in groupby(removals, lambda each: (each.study_uid, each.version, each.peer)):
        first, *_ = together = list(grouped)
        noted = " A rejection note was delivered." if first.rejection_sent else ""
        yield _plain(
            f"On {first.peer}, study {first.study_uid} (accession {first.accession or 'none'}), "
            f"version {first.version}.{noted}"
        )
        yield from (f"  {each.kind:10} series {each.series_uid}  instance {each.uid}" for each in together)


def namesake_lines(shared: Mapping[str, Sequence[Namesake]]) -> Iterator[str]:
    for patient_id, men in shared.items():
        yield _plain(f"Patient ID {patient_id}" if patient_id else "No patient ID")
        for man in men:
            patient, year = man.patient, man.patient.birth_year
            born = patient.born or (year and f"{year - 1} or {year}")
            stated = (patient.name, patient.sex, born and f"born {born}", patient.issuer, patient.issuer_oid)
            held = (*man.studies, *(["clinical values"] if man.has_values else []))
            doubt = "" if man.identified else " (does not say which man, so is joined to none)"
            who = ", ".join(str(part) for part in stated if part) or "ID only"
            yield _plain(f"  {who}{doubt}: {', '.join(held)}")


def audit_line(entry: AuditEntry) -> str:
    when = f"{entry.at.astimezone():%Y-%m-%d %H:%M:%S}"
    return _plain(f"{when}  {entry.action:8}  {entry.actor}  {entry.study_uid or '-'}  {entry.detail}")


def _listing(heading: str, studies: tuple[StudyStatus, ...]) -> Iterator[str]:
    if studies:
        yield f"\n{heading}:"
    for study in studies:
        yield _plain(
            f"  {format_time(study.last_arrival_at)}  {study_title(study)}: {study.state}. {study.reason}"
        )


def _delivery(delivery: ObjectDelivery) -> str:
    if delivery.state == Delivery.DELIVERED:
        return f"delivered to {delivery.peer} {format_time(delivery.delivered_at)}"
    tried = counted(delivery.attempts, "attempt")
    return f"{delivery.state} for {delivery.peer} ({tried}). {delivery.reason}".strip()


def format_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def _plain(text: str) -> str:
    """Replace control characters, so that a sender's text cannot control the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
