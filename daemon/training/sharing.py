"""Export a bundle, import another site's, and validate one on the stored studies."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from daemon.catalogue import Catalogue
from daemon.catalogue.bundles import RegisteredBundle
from daemon.training.cases import missing_features_warning
from daemon.training.networks import RunStored
from daemon.training.refresh import refresh_features
from daemon.training.train import account, join_studies, scratch_bundle
from models.bundles.bundle import load_bundle
from models.bundles.local_validation import LocalValidation, recalibrate, record_validation
from models.bundles.manifest import Manifest, read_manifest
from models.bundles.sharing import export_bundle, import_bundle
from models.errors import Unusable
from pipelines.context.declaration import learned_model
from pipelines.features.extractors import settings_fingerprint
from pipelines.learning.training import mixed_revisions
from pipelines.learning.validation import unseen_studies, validate_bundle


def export_model(
    catalogue: Catalogue,
    name: str,
    folder: Path,
    *,
    site: str | None,
    only: Collection[str],
    allow_patient_rows: bool,
) -> Manifest:
    bundle = load_bundle(catalogue.bundles.get(name).path)
    site = site or catalogue.settings.report.institution
    try:
        manifest = export_bundle(bundle, folder, site=site, only=only, allow_patient_rows=allow_patient_rows)
    except OSError as error:
        raise Unusable(f"{folder} cannot be written to: {error.strerror}.") from error
    how = "with" if any(one.patient_rows for one in manifest.variants.values()) else "without"
    catalogue.audit.record("sent", f"Bundle {name} was exported {how} patients' rows.")
    return manifest


def import_model(catalogue: Catalogue, source: Path) -> RegisteredBundle:
    """Register another site's bundle, switched off."""
    bundle = load_bundle(source)
    manifest = bundle.manifest
    learned_model(manifest.pipeline)
    _check_features(catalogue, manifest)
    with scratch_bundle(catalogue) as folder:
        import_bundle(bundle, folder)
        for registered in catalogue.bundles.all():
            if _id_of(registered) == manifest.id:
                raise Unusable(f"Model {manifest.id} is already here, as {registered.name}.")
        return catalogue.bundles.register(folder, model=manifest.pipeline)


def validate_model(
    catalogue: Catalogue,
    name: str,
    outcomes: Path | None,
    *,
    recalibrating: bool,
    run: RunStored | None,
    tell: Callable[[str], object],
) -> tuple[Path, RegisteredBundle | None]:
    """Record the frozen model's results here. Returns their page, and any recalibrated bundle."""
    bundle = load_bundle(catalogue.bundles.get(name).path)
    manifest = bundle.manifest
    model = learned_model(manifest.pipeline)
    _check_features(catalogue, manifest)
    bundle.verify()
    options = model.options_of(manifest)
    refresh = partial(refresh_features, catalogue, run, model, tell=tell) if run else None
    ((source, joined),) = join_studies(catalogue, manifest.pipeline, options, outcomes, refresh=refresh)
    joined = unseen_studies(model, manifest, joined)
    missing = "" if run else missing_features_warning(catalogue)
    for line in filter(None, (*account(source, joined), missing, mixed_revisions(joined.examples))):
        tell(line)
    found = validate_bundle(model, bundle, joined.examples)
    page = record_validation(bundle, found)
    catalogue.audit.record("used", f"{len(joined.examples)} studies were used to validate {name}.")
    for line in _results(found):
        tell(line)
    if not recalibrating:
        return page, None
    with scratch_bundle(catalogue) as folder:
        aliases = ((one.case.patient_key, key) for one in joined.examples for key in one.case.known_as)
        recalibrate(bundle, found, folder, aliases)
        return page, catalogue.bundles.register(folder, model=manifest.pipeline)


def _results(found: LocalValidation) -> Iterator[str]:
    for name, metrics in found.metrics.items():
        verdict = "It beats chance here" if metrics.beats_chance else f"Its {metrics.why_unproven}"
        yield f"{name}: AUC {metrics.auc} on {metrics.patients} patients. {verdict}."
        for one in metrics.per_class:
            if one.calibration_intercept and one.calibration_slope:
                yield (
                    f'  Calibration of "{one.name}": intercept {one.calibration_intercept}, '
                    f"slope {one.calibration_slope}; 0 and 1 are ideal."
                )
        if refused := found.refused[name]:
            yield f"  Studies that it would not score, for gaps or values far from its training: {refused}."
    yield from (f"{name}: not validated. {reason}" for name, reason in found.not_validated.items())


def _check_features(catalogue: Catalogue, manifest: Manifest) -> None:
    features = catalogue.settings.features
    manifest.check_features(
        {name: settings_fingerprint(name, features) for name in manifest.feature_settings}
    )


def _id_of(registered: RegisteredBundle) -> str | None:
    try:
        return read_manifest(registered.path).id
    except Unusable:
        return None
