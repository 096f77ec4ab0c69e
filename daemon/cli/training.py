"""Commands on a site's own cohort: export, train and models."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from daemon.cli.options import FILE, NEW_FILE, NEW_FOLDER, pairs
from daemon.cli.site import with_catalogue
from models.errors import Unusable

if TYPE_CHECKING:
    from daemon.catalogue import Catalogue


EXTRACTORS = ("default", "drbn", "two-stage", "surveillance", "pet", "resnet50")


@click.command("export")
@click.option("--out", type=NEW_FILE, help="The CSV file to write.")
@click.option("--features", multiple=True, type=click.Choice(EXTRACTORS), help="Only these; by default all.")
@click.option("--model", metavar="PIPELINE", help="Only this model's population and inputs.")
@click.option("--link", type=NEW_FILE, help="Also write which patient and study each pseudonym stands for.")
@click.option("--identified", is_flag=True, help="Patient IDs, dates and UIDs in place of pseudonyms.")
@click.option("--nnunet", type=NEW_FOLDER, help="Write the contoured studies here as an nnU-Net data set.")
@click.option("--input", "roles", multiple=True, metavar="ROLE", help="Its channels; by default t2 and adc.")
@click.option("--region", "kinds", multiple=True, metavar="KIND", help="Its labels; by default lesion.")
@with_catalogue
def export_command(
    *,
    out: Path | None,
    features: tuple[str, ...],
    model: str | None,
    link: Path | None,
    identified: bool,
    nnunet: Path | None,
    roles: tuple[str, ...],
    kinds: tuple[str, ...],
    catalogue: "Catalogue",
) -> None:
    """Write clinical values, outcomes and features as a table, or the contoured images, pseudonymised."""
    if out and not (nnunet or roles or kinds or (model and features)):
        from daemon.scheduler.features import compute_pending_features
        from daemon.training.export import export_features

        compute_pending_features(catalogue, click.echo)
        told = export_features(
            catalogue, out, extractors=features, identified=identified, link=link, pipeline=model
        )
    elif nnunet and not (out or features or model or identified):
        from daemon.scheduler.stored import map_stored
        from daemon.training.networks import export_nnunet
        from pipelines.settings.segmenters import KindName, Role

        inputs = [click.Choice(get_args(Role)).convert(role, None, None) for role in roles or ("t2", "adc")]
        labels = {click.Choice(get_args(KindName)).convert(kind, None, None) for kind in kinds or ["lesion"]}
        told = export_nnunet(
            catalogue,
            partial(map_stored, catalogue),
            nnunet,
            roles=tuple(dict.fromkeys(inputs)),
            kinds=[kind for kind in get_args(KindName) if kind in labels],
            link=link,
        )
    else:
        raise click.UsageError(
            "Give either --out [--features or --model] [--identified], or --nnunet [--input] [--region]."
        )
    click.echo("\n".join(told))


@click.command("train")
@click.argument("pipeline")
@click.option(
    "--outcomes", type=FILE, help="A table with patient_id and the outcome; by default the stored values."
)
@click.option(
    "--external", type=FILE, help="Outcomes of other stored patients, for the final model to score once."
)
@click.option(
    "--held-out", type=click.FloatRange(0, 0.5), default=0.0, help="The share of patients to set aside."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--set", "options", multiple=True, callback=pairs, metavar="NAME=VALUE", help="A model's option."
)
@click.option(
    "--report",
    type=NEW_FOLDER,
    help="Also write the report here, even for too few patients, with predictions by patient ID.",
)
@click.option(
    "--min-new",
    type=click.IntRange(1),
    help="Do nothing until this many men have a new outcome; then train, and put the result in shadow.",
)
@click.option("--stored-features", is_flag=True, help="Compute no missing or outdated features.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Folds run at once; by default one for each core.")
@with_catalogue
def train_command(
    *,
    pipeline: str,
    outcomes: Path | None,
    external: Path | None,
    held_out: float,
    seed: int,
    options: dict[str, str],
    report: Path | None,
    min_new: int | None,
    stored_features: bool,
    jobs: int | None,
    catalogue: "Catalogue",
) -> None:
    """Train and validate the model of grading, nodes, surveillance or psma on the stored studies."""
    from daemon.scheduler.stored import map_stored
    from daemon.training.bundles import describe_bundle
    from daemon.training.schedule import put_in_shadow, when_due
    from daemon.training.train import train_model
    from daemon.workers.cluster import joblib_backend

    if min_new and outcomes:
        raise click.UsageError("--min-new counts the stored outcomes, so it takes no --outcomes.")
    with nullcontext("") if outcomes else when_due(catalogue, pipeline, options, min_new) as reason_to_wait:
        if reason_to_wait:
            click.echo(reason_to_wait)
            return
        with joblib_backend(catalogue.settings, jobs=jobs):
            registered = train_model(
                catalogue,
                pipeline,
                outcomes,
                options=options,
                external=external,
                seed=seed,
                held_out=held_out,
                report_folder=report,
                run=None if stored_features else partial(map_stored, catalogue),
                tell=click.echo,
            )
    click.echo("\n".join(describe_bundle(registered)))
    if min_new:
        put_in_shadow(catalogue, registered, click.echo)
    else:
        click.echo(f"Read the report, then switch the model on: prostated models activate {registered.name}")


@click.group("models")
def models() -> None:
    """List, activate and roll back trained models. It needs no restart, and reopens no study."""


@models.command("status")
@click.argument("pipelines", nargs=-1)
@with_catalogue
def status_(pipelines: tuple[str, ...], catalogue: "Catalogue") -> None:
    """Each model's men and events, what it still needs, and how its earlier scores have done."""
    from daemon.training.readiness import site_status
    from daemon.training.status import describe_status

    click.echo("\n".join(describe_status(site_status(catalogue, pipelines))))


@models.command("list")
@with_catalogue
def list_(catalogue: "Catalogue") -> None:
    """Every bundle, with its validation."""
    from daemon.training.bundles import describe_bundle

    bundles = catalogue.bundles.all()
    for bundle in bundles:
        try:
            click.echo("\n".join(describe_bundle(bundle)))
        except Unusable as error:
            click.echo(f"{bundle.name} ({bundle.mode}): {error}")
    if not bundles:
        click.echo("No model is trained. `prostated train` makes one.")


@models.command()
@click.argument("name")
@click.option("--out", type=NEW_FILE, help="The HTML file to write.")
@click.option(
    "--folder", type=NEW_FOLDER, help="Write the report here with its tables, figures and predictions."
)
@with_catalogue
def report(name: str, out: Path | None, folder: Path | None, catalogue: "Catalogue") -> None:
    """Copy a bundle's validation report out of the storage."""
    from models.evaluation.report import PAGE, make_report_folder, read_report, write_report

    if not (out or folder):
        raise click.UsageError("Give --out or --folder.")
    if PAGE not in (files := read_report(catalogue.bundles.get(name).path)):
        raise Unusable(f"Bundle {name} holds no validation report. Only one that was trained here does.")
    if folder:
        make_report_folder(folder)
        write_report(folder, files)
    if out:
        out.write_bytes(files[PAGE])


@models.command()
@click.argument("name")
@click.option("--shadow", is_flag=True, help="Store its scores, but send none.")
@with_catalogue
def activate(name: str, shadow: bool, catalogue: "Catalogue") -> None:
    """Use a bundle for new studies, in place of its pipeline's present one."""
    from daemon.training import bundles

    bundles.activate(catalogue, name, shadow=shadow)
    click.echo(
        f"{name} runs in shadow; `prostated export` has its scores." if shadow else f"{name} is active."
    )


@models.command()
@click.argument("name")
@with_catalogue
def deactivate(name: str, catalogue: "Catalogue") -> None:
    """Stop using a bundle."""
    catalogue.bundles.deactivate(name)
    click.echo(f"{name} is off.")


@models.command()
@click.argument("pipeline")
@with_catalogue
def rollback(pipeline: str, catalogue: "Catalogue") -> None:
    """Go back to the bundle that was active for a pipeline before the present one."""
    from daemon.training import bundles

    now = bundles.roll_back(catalogue, pipeline)
    click.echo(f"{now.name} is active again." if now else f"No model is active for {pipeline} now.")


@models.command()
@click.argument("name")
@with_catalogue
def remove(name: str, catalogue: "Catalogue") -> None:
    """Delete a bundle that is switched off."""
    catalogue.bundles.remove(name)
    click.echo(f"{name} is deleted.")
