"""Commands on the storage: backup, restore, verify and forget."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from daemon.cli.options import FOLDER, NEW_FOLDER, site_config
from daemon.cli.site import with_catalogue

if TYPE_CHECKING:
    from daemon.catalogue import Catalogue


@click.command("backup")
@click.argument("folder", type=NEW_FOLDER)
@with_catalogue
def backup_command(folder: Path, catalogue: "Catalogue") -> None:
    """Copy the catalogue and its files into a new FOLDER. The daemon may keep running."""
    from daemon.catalogue.backup import back_up
    from daemon.catalogue.wording import counted, damage_line

    try:
        manifest = back_up(catalogue, folder)
    except OSError as error:
        raise click.ClickException(
            f"The backup in {folder.absolute()} is not whole: {error.strerror}."
        ) from error
    damaged = catalogue.status.damaged()
    click.echo(f"Backed up {counted(manifest.studies, 'study')} in {counted(len(manifest.sha256), 'file')}.")
    for series in damaged:
        click.echo(f"To resend from the PACS: {damage_line(series)}")
    if manifest.missing:
        raise click.ClickException(
            f"The storage lacks {counted(len(manifest.missing), 'file')} that the catalogue names, or "
            "holds them damaged; backup.json lists them. The rest can be restored."
        )


@click.command("restore")
@click.argument("folder", type=FOLDER)
@site_config
def restore_command(folder: Path, config: Path) -> None:
    """Fill an empty storage and catalogue from the backup in FOLDER."""
    from daemon.catalogue.backup import restore
    from daemon.catalogue.wording import counted
    from daemon.settings import load_settings

    try:
        manifest = restore(load_settings(config), folder)
    except OSError as error:
        raise click.ClickException(f"The restore stopped, and may be repeated: {error.strerror}.") from error
    click.echo(f"Restored {counted(manifest.studies, 'study')} as of {manifest.made_at:%Y-%m-%d %H:%M}.")


@click.command("verify")
@click.argument("studies", nargs=-1)
@click.option("--abandon", is_flag=True, help="Remove the damaged series of STUDIES, which cannot be resent.")
@with_catalogue
def verify_command(studies: tuple[str, ...], abandon: bool, catalogue: "Catalogue") -> None:
    """Read the stored files of STUDIES, or of every study, and compare them with their checksums.

    STUDIES are accession numbers or study UIDs. It exits with 1 if a series has to be sent again.
    """
    from tqdm import tqdm

    from daemon.catalogue.files import abandon_damaged_series, describe_damage, file_batches
    from daemon.catalogue.wording import counted
    from daemon.intake.verify import verify

    if abandon and not studies:
        raise click.UsageError("--abandon needs a study.")
    damaged, read = [], 0
    with tqdm(unit=" files", disable=None) as progress:
        named = [found.uid for text in studies for found in catalogue.status.named(text)]
        for study_uid in named or [""]:
            for batch in file_batches(catalogue.database, study_uid=study_uid):
                damaged += verify(catalogue, batch)
                read += len(batch)
                progress.update(len(batch))
        if abandon:
            removed = sum(abandon_damaged_series(catalogue.database, study_uid) for study_uid in named)
            click.echo(f"{removed:,} series removed.")
            return
    click.echo(f"Verified {counted(read, 'file')}: {len(damaged):,} damaged or missing.")
    for message in dict.fromkeys(map(describe_damage, damaged)):
        click.echo(message)
    if not all(file.issued for file in damaged):
        raise SystemExit(1)


@click.command("forget")
@click.argument("patient_id", required=False)
@click.option("--issuer", help="The issuer of the ID, where two patients share it.")
@click.option("--birth-date", type=click.DateTime(["%Y-%m-%d"]), help="Likewise.")
@click.option("--name", help="Likewise, as Family^Given.")
@click.option("--study", help="In place of an ID: the accession number or UID of one of his studies.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_catalogue
def forget_command(
    *,
    patient_id: str | None,
    issuer: str | None,
    birth_date: datetime.datetime | None,
    name: str | None,
    study: str | None,
    yes: bool,
    catalogue: "Catalogue",
) -> None:
    """Erase one patient's images, results, reports and clinical values."""
    from daemon.catalogue.forget import forget, preview_erasure
    from daemon.catalogue.scrub import SCRUB_PENDING
    from daemon.catalogue.wording import counted
    from pipelines.records.patient import Patient

    if (patient_id is None) == (study is None) or (study and (issuer or birth_date or name)):
        raise click.UsageError("Give either a PATIENT_ID or --study.")
    born = birth_date.date() if birth_date else None
    named = Patient(id=(patient_id or "").strip(), issuer=issuer, birth_date=born, name=name)
    patient = named if study is None else catalogue.status.only(study).uid
    found = preview_erasure(catalogue, patient)
    what = (
        f"{counted(found.studies, 'study')}, {counted(found.instances, 'instance')}, "
        f"{counted(found.reports, 'report')} and {counted(found.clinical_values, 'clinical value')}"
    )
    if not yes:
        click.confirm(f"Erase {what}? This cannot be undone.", abort=True)
    erased = forget(catalogue, patient)
    pending = catalogue.status.summary().erasure_pending
    click.echo(f"Deleted {what}, but the erasure is not finished." if pending else f"Erased {what}.")
    if erased.unsure:
        click.echo(
            f"Left, as they may be another patient's with this ID: {counted(erased.unsure, 'record')}."
        )
    if erased.peers:
        click.echo(f"Reports were sent to {', '.join(erased.peers)}, and must be removed there.")
    if erased.bundles:
        click.echo(
            f"Trained on the patient: {', '.join(erased.bundles)}. A bundle keeps a hash of the ID "
            "and may keep feature values. Train again, and delete the old one with `prostated models remove`."
        )
    click.echo("Backups, exports and the tables in the clinical folder are not touched.")
    if pending:
        raise click.ClickException(SCRUB_PENDING)
