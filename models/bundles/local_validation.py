"""Validate a frozen model on a site's own patients, and recalibrate it to them."""

import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np

from models.bundles.bundle import Bundle
from models.bundles.manifest import REPORT, Manifest, Recalibration, SiteValidation, TrainedVariant
from models.bundles.model_card import render_model_card
from models.bundles.training import Variant
from models.bundles.writing import new_bundle, new_id, write_manifest
from models.calibration import fit_calibrated, fit_platt_scaling
from models.cohort import Cohort, Floats, Integers, values_of
from models.durable import write_file
from models.errors import Unusable
from models.evaluation.evaluate import CLINICAL_ALONE
from models.evaluation.metrics import compute_metrics
from models.evaluation.nested import require_events
from models.evaluation.plan import Plan
from models.evaluation.validation import SCAN_COUNT, Validation
from models.folds import Predictions, split_by_patient
from models.method import Method
from models.methods.logistic import ClinicalBaseline
from models.methods.preprocessing import non_constant_columns

#: Beside the training report, in a bundle that was trained at this site.
LATER_REPORT = "validations.html"
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class LocalValidation:
    """The results by variant. `refused` counts the studies that a variant would not score."""

    predictions: dict[str, Predictions] = field(default_factory=dict)
    metrics: dict[str, Validation] = field(default_factory=dict)
    refused: Counter[str] = field(default_factory=Counter)
    not_validated: dict[str, str] = field(default_factory=dict)


def validate_locally(bundle: Bundle, variants: Sequence[Variant], plan: Plan) -> LocalValidation:
    """Score each variant's local cohort as the daemon would. Raises Unusable if none is large enough."""
    found, local = LocalValidation(), {variant.name: variant for variant in variants}
    for name, trained in bundle.manifest.variants.items():
        try:
            if why := trained.why_unproven_in_training:
                raise Unusable(f"It scores nobody, since {why}.")
            if name not in local:
                raise Unusable("No study with an outcome has its inputs.")
            cohort = local[name].cohort
            rows, refusals = _scorable(bundle, name, cohort)
            found.refused[name] = len(refusals)
            try:
                require_events(cohort.take(rows), plan.least_events, "A validation")
            except Unusable as error:
                also = (
                    f" It would not score {len(refusals)} studies. The first: {refusals[0]}"
                    if refusals
                    else ""
                )
                raise Unusable(f"{error}{also}") from None
            found.predictions[name] = _predict(bundle, replace(local[name], cohort=cohort.take(rows)), plan)
            found.metrics[name] = compute_metrics(found.predictions[name], plan)
        except Unusable as error:
            found.not_validated[name] = str(error)
    if not found.metrics:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in found.not_validated.items())
        raise Unusable(f"No variant of {bundle.manifest.id} can be validated.{reasons}")
    return found


def record_validation(bundle: Bundle, found: LocalValidation) -> Path:
    """Add the results to the bundle's manifest, and return the page that shows them."""
    variants = {
        name: _validated(variant, found.metrics[name]) if name in found.metrics else variant
        for name, variant in bundle.manifest.variants.items()
    }
    manifest = bundle.manifest.model_copy(update={"variants": variants})
    page = bundle.folder / (REPORT if manifest.trained_at or manifest.recalibrated_from else LATER_REPORT)
    write_file(page, render_model_card(manifest, found.predictions).encode())
    write_manifest(bundle.folder, manifest)
    return page


def recalibrate(
    bundle: Bundle, found: LocalValidation, folder: Path, aliases: Iterable[tuple[str, str]] = ()
) -> Manifest:
    """Write a new bundle, in which each variant that beat chance here has a Platt scaling fitted here.

    `aliases` pairs a patient with another key by which the bundle is to recognise him.
    """
    source = bundle.manifest
    proven = {name: found.predictions[name] for name, one in found.metrics.items() if one.beats_chance}
    if not proven:
        raise Unusable("No variant beat chance here, and recalibration does not change a model's ranking.")
    if source.key is None:
        raise Unusable(f"Model {source.id} can be recalibrated only at the site that holds its key.")
    variants = {}
    for name, predictions in proven.items():
        trained, cohort = source.variant(name), predictions.cohort
        frozen = bundle.frozen(name).predict_proba(cohort.features)
        scaling = fit_platt_scaling(frozen, cohort.labels, cohort.weights)
        variants[name] = _validated(trained, found.metrics[name], recalibrated=True).model_copy(
            update={"recalibration": Recalibration(slope=scaling.slope, offsets=tuple(scaling.offsets))}
        )
    # A variant that was not recalibrated would put another site's probabilities beside this one's.
    dropped = {name: "It was not recalibrated." for name in source.variants if name not in variants}
    patients = {man for one in proven.values() for man in one.everyone.cohort.patients}
    manifest = source.model_copy(
        update={
            "id": new_id(source.pipeline),
            "recalibrated_from": source.id,
            "trained_patients": source.patient_count,
            "variants": variants,
            "untrained": source.untrained | dropped,
        }
    ).with_patients(source.key, patients | {alias for man, alias in aliases if man in patients})
    with new_bundle(folder) as draft:
        for variant in variants.values():
            for stored in (variant.model_file, variant.reference_file):
                shutil.copyfile(bundle.folder / stored.name, draft / stored.name)
        write_file(draft / REPORT, render_model_card(manifest).encode())
        write_manifest(draft, manifest)
    return manifest


def _scorable(bundle: Bundle, name: str, cohort: Cohort) -> tuple[Integers, list[str]]:
    """The rows that the variant would score, and its reason for refusing each other one."""
    columns = bundle.manifest.variant(name).columns
    rows, refusals = [], []
    for row, values in enumerate(values_of(cohort.features.reindex(columns=list(columns)), columns)):
        try:
            bundle.check_row(name, values)
            rows.append(row)
        except Unusable as error:
            refusals.append(str(error))
    return np.array(rows, dtype=np.int64), refusals


def _predict(bundle: Bundle, local: Variant, plan: Plan) -> Predictions:
    trained, cohort = bundle.manifest.variant(local.name), local.cohort
    others: dict[str, Method] = {
        name: method for name, method in local.method.comparators(cohort).items() if name == SCAN_COUNT
    }
    if cohort.imaging and non_constant_columns(cohort, cohort.clinical):
        others[CLINICAL_ALONE] = ClinicalBaseline()
    beside = {name: _out_of_fold(method, cohort, plan.seed) for name, method in others.items()}
    columns = list(dict.fromkeys((*cohort.columns, *trained.columns)))
    cohort = replace(cohort, features=cohort.features.reindex(columns=columns))
    probabilities = bundle.predictor(local.name).predict_proba(cohort.features)
    # The cut between the classes is frozen too: it comes from the cohort that the model was calibrated to.
    calibrated_to = [trained.validation, *(x.validation for x in trained.site_validations if x.recalibrated)]
    classes = (probabilities / np.array(calibrated_to[-1].rows_per_class)).argmax(axis=1)
    return Predictions(cohort, probabilities, classes, beside).known()


def _out_of_fold(method: Method, cohort: Cohort, seed: int) -> Floats:
    probabilities = np.empty((len(cohort), len(cohort.classes)))
    for train, test in split_by_patient(cohort, _FOLDS, seed):
        model = fit_calibrated(method, cohort.take(train), seed)
        probabilities[test] = model.predict_proba(cohort.features.iloc[test])
    return probabilities


def _validated(variant: TrainedVariant, metrics: Validation, *, recalibrated: bool = False) -> TrainedVariant:
    added = SiteValidation(day=date.today(), validation=metrics, recalibrated=recalibrated)
    return variant.model_copy(update={"site_validations": (*variant.site_validations, added)})
