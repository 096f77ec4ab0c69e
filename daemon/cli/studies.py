"""Commands on stored studies: status, audit, reprocess, resend, removals and conflicts."""

import datetime
from collections import Counter
from typing import TYPE_CHECKING

import click

from daemon.cli.site import with_catalogue

if TYPE_CHECKING:
    from daemon.catalogue import Catalogue


@click.command("status")
@click.argument("study", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@with_catalogue
def status_command(study: str | None, as_json: bool, catalogue: "Catalogue") -> None:
    """Show what needs attention, or where one STUDY is and why.

    STUDY is an accession number or a study UID.
    """
    from pydantic_core import to_json

    from daemon.catalogue.wording import detail_lines, summary_lines

    status, running = catalogue.status, catalogue.storage.daemon_running()
    if study is None:
        shared = catalogue.patients.count_shared_ids()
        summary = {"daemon_running": running, **dict(status.summary()), "shared_patient_ids": shared}
        lines = summary_lines(status, running=running, shared_ids=shared)
        click.echo(to_json(summary, indent=2) if as_json else "\n".join(lines))
        return
    details = [status.detail(found.uid) for found in status.named(study)]
    for detail in details:
        catalogue.audit.record("viewed", "Its status was shown.", study_uid=detail.status.uid)
    if as_json:
        click.echo(to_json(details, indent=2))
    else:
        click.echo("\n\n".join("\n".join(detail_lines(detail, running=running)) for detail in details))


@click.command("audit")
@click.argument("study", required=False)
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), help="From this day on.")
@click.option("--changes", is_flag=True, help="Only what was changed or erased.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@with_catalogue
def audit_command(
    study: str | None, since: datetime.datetime | None, changes: bool, as_json: bool, catalogue: "Catalogue"
) -> None:
    """Print what was received, used, sent, viewed and erased, of one STUDY or of all.

    STUDY is an accession number or a study UID. An erased study is found only by its UID.
    """
    from daemon.catalogue.audit import CHANGES
    from daemon.catalogue.wording import audit_line

    uids: list[str | None] = [found.uid for found in catalogue.status.find(study or "")]
    for uid in uids or [study]:
        for entry in catalogue.audit.entries(study_uid=uid, since=since.timestamp() if since else 0):
            if entry.action in CHANGES or not changes:
                click.echo(entry.model_dump_json() if as_json else audit_line(entry))


@click.command("reprocess")
@click.argument("studies", nargs=-1)
@click.option("--failed", is_flag=True, help="Every study that has failed, or whose features have.")
@with_catalogue
def reprocess_command(studies: tuple[str, ...], failed: bool, catalogue: "Catalogue") -> None:
    """Run STUDIES again with today's settings and models.

    STUDIES are accession numbers or study UIDs. A new report is sent only if it would say something else.
    """
    from daemon.catalogue import State
    from daemon.catalogue.wording import NO_DAEMON, study_title
    from daemon.scheduler.plan import reprocess
    from models.errors import Unusable

    if not (studies or failed):
        raise click.UsageError("Name a study, or give --failed.")
    refused = False
    chosen = [found for text in studies for found in catalogue.status.named(text)]
    if failed:
        chosen += catalogue.status.recent(state=State.FAILED, limit=None)
        chosen += catalogue.status.without_features(failed=True)
    for study in dict.fromkeys(chosen):
        try:
            reprocess(catalogue, study.uid)
            click.echo(f"{study_title(study)}: queued.")
        except Unusable as error:
            click.echo(f"{study_title(study)}: {error}", err=True)
            refused = True
    if not chosen:
        click.echo("No study has failed.")
    elif not catalogue.storage.daemon_running():
        click.echo(NO_DAEMON)
    if refused:
        raise SystemExit(1)


@click.command("resend")
@click.argument("studies", nargs=-1)
@click.option("--failed", is_flag=True, help="Only what has failed; with no STUDIES, of every study.")
@click.option("--peer", metavar="NAME", help="Only to this peer.")
@with_catalogue
def resend_command(studies: tuple[str, ...], failed: bool, peer: str | None, catalogue: "Catalogue") -> None:
    """Send the current report of STUDIES again, under the same UIDs.

    STUDIES are accession numbers or study UIDs.
    """
    from daemon.catalogue.outbox import resend
    from daemon.catalogue.states import Delivery
    from daemon.catalogue.wording import NO_DAEMON, counted, study_title

    if not (studies or failed):
        raise click.UsageError("Name a study, or give --failed.")
    named = [found for text in studies for found in catalogue.status.named(text)]
    chosen = named or catalogue.status.undelivered(Delivery.FAILED, limit=None)
    for study in chosen:
        queued = resend(catalogue, study.uid, peer=peer, failed_only=failed)
        click.echo(f"{study_title(study)}: {counted(queued, 'object')} queued.")
    if not chosen:
        click.echo("No delivery has failed.")
    elif not catalogue.storage.daemon_running():
        click.echo(NO_DAEMON)


@click.command("removals")
@click.option("--done", metavar="STUDY", help="Take this study off the list: the peers have been put right.")
@with_catalogue
def removals_command(done: str | None, catalogue: "Catalogue") -> None:
    """List what was sent under the wrong patient, or compared him with another man."""
    from daemon.catalogue.deliveries import clear_removals
    from daemon.catalogue.wording import counted, removal_lines

    if done is None:
        click.echo("\n".join(removal_lines(catalogue.status.removals())) or "Nothing is to be removed.")
        return
    # The list shows the accession number that the report was sent under, which may be the old one.
    listed = {one.study_uid for one in catalogue.status.removals() if done in (one.accession, one.study_uid)}
    uids = listed or {study.uid for study in catalogue.status.named(done)}
    cleared = sum(clear_removals(catalogue.database, uid) for uid in uids)
    click.echo(f"{counted(cleared, 'report')} taken off the list.")


@click.command("conflicts")
@click.option("--take", metavar="STUDY", help="Use this study's second copies in place of the first.")
@click.option("--discard", metavar="STUDY", help="Delete this study's second copies and keep the first.")
@with_catalogue
def conflicts_command(take: str | None, discard: str | None, catalogue: "Catalogue") -> None:
    """List or resolve instances that arrived again under their UID with other content.

    STUDY is an accession number or a study UID.
    """
    from daemon.catalogue.instances import second_copies
    from daemon.catalogue.wording import counted, study_title
    from daemon.intake.conflicts import discard_second_copies, take_second_copies

    if take and discard:
        raise click.UsageError("Give --take or --discard, not both.")
    if named := take or discard:
        study = catalogue.status.only(named)
        if take:
            done = f"{counted(take_second_copies(catalogue, study.uid), 'instance')} replaced"
        else:
            done = f"{counted(discard_second_copies(catalogue, study.uid), 'second copy')} deleted"
        click.echo(f"{study_title(study)}: {done}.")
        return
    copies = second_copies(catalogue.database)
    groups = Counter((one.study_uid, one.series_uid, one.sender, one.reassigns) for one in copies)
    for (study_uid, series_uid, sender, reassigns), number in groups.items():
        caution = ", naming another patient, accession number or study" if reassigns else ""
        click.echo(
            f"{study_title(catalogue.status.study(study_uid))}, series {series_uid}: "
            f"{counted(number, 'second copy')} from {sender}{caution}."
        )
    if not copies:
        click.echo("No instance is in conflict.")
