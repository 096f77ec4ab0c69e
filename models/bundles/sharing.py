"""Pass a bundle to another site, and take one in."""

import secrets
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from models.bundles.bundle import Bundle
from models.bundles.manifest import REPORT, Manifest, SiteName, TrainedVariant
from models.bundles.model_card import render_model_card
from models.bundles.patient_rows import patient_rows_in
from models.bundles.reference import Reference
from models.bundles.site_key import key_for_new_bundle, keyed_hash
from models.bundles.writing import new_bundle, store_file, write_manifest
from models.durable import write_file
from models.errors import Unusable

#: A field that is not named here stays at the site.
_EXPORTED = (
    "id",
    "created",
    "pipeline",
    "population",
    "synthetic",
    "feature_settings",
    "versions",
    "notes",
    "recalibrated_from",
)


def export_bundle(
    bundle: Bundle, folder: Path, *, site: str, only: Collection[str] = (), allow_patient_rows: bool = False
) -> Manifest:
    """Write the proven variants with no patient hash, no patient's row and no training report."""
    source, site = bundle.manifest, _site_name(site)
    if source.key is None:
        raise Unusable(f"Model {source.id} can be exported only at the site that holds its key.")
    asked = {name: source.variant(name) for name in only or source.variants}
    unproven = {name: why for name, one in asked.items() if (why := one.why_unproven_in_training)}
    rows = {name: patient_rows_in(bundle.frozen(name)) for name in asked if name not in unproven}
    if not rows:
        raise Unusable(f"Model {source.id} is not shown to beat chance: {next(iter(unproven.values()))}.")
    if any(rows.values()) and not allow_patient_rows:
        raise Unusable(_needs_rows(rows))
    with new_bundle(folder) as draft:
        manifest = Manifest(
            **{name: getattr(source, name) for name in _EXPORTED},
            variants={name: _export_variant(bundle, name, draft, site, held) for name, held in rows.items()},
            untrained=source.untrained
            | {name: "It was not exported." for name in source.variants if name not in rows}
            | {name: f"It was not exported, since {why}." for name, why in unproven.items()},
            trained_patients=source.patient_count,
            trained_at=source.trained_at or site,
            exporters=(*source.exporters, _exporter_mark(source.key, source)),
        )
        _finish(draft, manifest)
    return manifest


def import_bundle(bundle: Bundle, folder: Path) -> Manifest:
    """Copy an exported bundle's models, and nothing else. None scores until it is validated here."""
    source = bundle.manifest
    if (
        not source.trained_at
        or source.patients
        or source.key_check
        or any(one.imported or one.local for one in source.variants.values())
    ):
        raise Unusable(
            f"{bundle.folder} is a site's own bundle, which holds its patients' data. "
            "Ask that site for the folder that `prostated models export` writes."
        )
    with new_bundle(folder) as draft:
        key = key_for_new_bundle(folder)
        if _exporter_mark(key, source) in source.exporters:
            raise Unusable(
                f"Model {source.id} came from this site, and no longer knows which men here it was fitted "
                "to. Use the bundle that it was exported from."
            )
        for variant in source.variants.values():
            for stored in (variant.model_file, variant.reference_file):
                write_file(draft / stored.name, stored.read(bundle.folder))
        variants = {name: one.model_copy(update={"imported": True}) for name, one in source.variants.items()}
        manifest = source.model_copy(update={"variants": variants, "salt": secrets.token_hex(16)})
        manifest = manifest.with_patients(key, ())
        _finish(draft, manifest)
    return manifest


def _site_name(site: str) -> str:
    try:
        name: str = TypeAdapter(SiteName).validate_python(site.strip())
    except ValidationError:
        raise Unusable(
            "The site's name must be one line of at most 64 characters, with no backslash."
        ) from None
    if not name:
        raise Unusable("Reports elsewhere will name this site. Set report.institution, or give --site.")
    return name


def _needs_rows(rows: dict[str, str]) -> str:
    listed = "".join(f"\n  {name}: {held}" for name, held in rows.items() if held)
    others = "" if all(rows.values()) else " Or name only the other variants, with --variant."
    return (
        f"These variants cannot work without data of their training patients:{listed}\n"
        f"If the other site may have that data, give --allow-patient-rows.{others}"
    )


def _export_variant(bundle: Bundle, name: str, draft: Path, site: str, patient_rows: str) -> TrainedVariant:
    variant, model = bundle.manifest.variant(name), bundle.frozen(name)
    write_file(draft / variant.model_file.name, variant.model_file.read(bundle.folder))
    reference = Reference.from_bytes(variant.reference_file.read(bundle.folder))
    if not bundle.manifest.trained_at:
        reference = reference.without_patients(
            lambda probes: model.predict_proba(pd.DataFrame(probes, columns=list(variant.columns)))
        )
    named = (one.model_copy(update={"site": one.site or site}) for one in variant.site_validations)
    return variant.model_copy(
        update={
            "reference_file": store_file(draft / variant.reference_file.name, reference.to_bytes()),
            "site_validations": tuple(named),
            "imported": False,
            "patient_rows": patient_rows,
        }
    )


def _exporter_mark(key: str, manifest: Manifest) -> str:
    """The time of training stands for the model, since a recalibrated one has a new ID."""
    return keyed_hash(key, f"exported {manifest.created.timestamp()}")


def _finish(draft: Path, manifest: Manifest) -> None:
    write_file(draft / REPORT, render_model_card(manifest).encode())
    write_manifest(draft, manifest)
