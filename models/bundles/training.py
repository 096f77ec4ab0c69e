"""Validating a pipeline's models and writing them as one bundle."""

import platform
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from pydantic import JsonValue
from tqdm import tqdm

from models.bundles import storage
from models.bundles.manifest import Manifest, TrainedVariant
from models.bundles.reference import MAX_WATCHED, PROBES, Reference
from models.bundles.site_key import key_for_new_bundle
from models.bundles.writing import new_bundle, new_id, require_empty, store_file, write_manifest
from models.cohort import Cohort, values_of
from models.errors import Unusable
from models.evaluation.evaluate import Evaluation, evaluate
from models.evaluation.participants import Flow
from models.evaluation.plan import Plan
from models.evaluation.report import (
    PAGE,
    PREDICTIONS,
    Chapter,
    Report,
    make_report_folder,
    predictions_csv,
    render_report,
    write_report,
)
from models.method import Method

#: With this many patients of each outcome, five folds leave three to train on.
MIN_FOR_A_REPORT = 4
_LIBRARIES = ("prostated", "numpy", "scipy", "scikit-learn", "skops", "safetensors", "torch", "xgboost-cpu")


@dataclass(frozen=True, eq=False)
class Variant:
    """One model to train: a stage, or one choice of inputs. `endpoint` says in words what it predicts."""

    name: str
    cohort: Cohort
    method: Method
    endpoint: str
    external: Cohort | None = None


def train(
    variants: Sequence[Variant],
    folder: Path,
    *,
    pipeline: str,
    population: str,
    feature_settings: Mapping[str, str],
    plan: Plan | None = None,
    notes: Mapping[str, JsonValue] | None = None,
    flow: Flow | None = None,
    report_folder: Path | None = None,
    aliases: Iterable[tuple[str, str]] = (),
) -> Manifest:
    """Validate the variants and write the bundle atomically. Untrained variants are listed with a reason.

    `report_folder` gets the report with the patients' IDs, even if the cohort is too small for a bundle.
    `aliases` pairs a patient with another key by which the bundle is to recognise him.
    """
    require_empty(folder)
    if not variants or len({variant.name for variant in variants}) < len(variants):
        raise ValueError("A bundle needs at least one variant, and a different name for each.")
    if report_folder:
        make_report_folder(report_folder)
    chapters, untrained = _evaluate(variants, plan or Plan(), small_too=report_folder is not None)
    stored = {number: chapter for number, chapter in enumerate(chapters, 1) if not chapter.shortfall}
    largest, bundle_id = max(variants, key=lambda one: min(one.cohort.patients_per_class)), new_id(pipeline)
    if not (stored or report_folder):
        raise Unusable(f"{untrained[largest.name]} `--report FOLDER` describes such a cohort all the same.")
    report = Report(
        f"Model {bundle_id}" if stored else f"The {pipeline} cohort",
        chapters,
        population,
        untrained={name: why for name, why in untrained.items() if all(name != one.name for one in chapters)},
        flow=flow,
        cohort=None if chapters else largest.cohort,
    )
    files = render_report(report)
    if report_folder:
        predictions = {PREDICTIONS: predictions_csv(chapters, identified=True)} if chapters else {}
        write_report(report_folder, files | predictions)
        if not stored:
            raise Unusable(f"{untrained[largest.name]} No model is stored. Report: {report_folder / PAGE}")
    cohorts = [chapter.evaluation.everyone for chapter in stored.values()]
    patients = {patient for cohort in cohorts for patient in cohort.patients}
    keys = patients | {alias for patient, alias in aliases if patient in patients}
    with new_bundle(folder) as draft:
        manifest = Manifest(
            id=bundle_id,
            created=datetime.now(UTC),
            pipeline=pipeline,
            population=population,
            synthetic=any(cohort.synthetic for cohort in cohorts),
            feature_settings=dict(feature_settings),
            versions=_versions(),
            variants={
                chapter.name: _store(chapter.evaluation, chapter.endpoint, draft, number)
                for number, chapter in stored.items()
            },
            untrained=untrained,
            notes=dict(notes or {}),
            salt=secrets.token_hex(16),
            trained_patients=len(patients),
        ).with_patients(key_for_new_bundle(folder), keys)
        write_report(draft, files | {PREDICTIONS: predictions_csv(chapters, identified=False)})
        write_manifest(draft, manifest)
    return manifest


def _versions() -> dict[str, str]:
    installed = {name: found.version for name in _LIBRARIES for found in distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def _evaluate(
    variants: Sequence[Variant], plan: Plan, *, small_too: bool
) -> tuple[list[Chapter], dict[str, str]]:
    chapters, untrained = [], {}
    for variant in tqdm(
        variants, unit="model", disable=None if plan.progress and len(variants) > 1 else True
    ):
        try:
            evaluation = evaluate(variant.cohort, variant.method, plan, external=variant.external)
        except Unusable as refusal:
            untrained[variant.name] = str(refusal)
            if small_too and min(variant.cohort.patients_per_class) < plan.least_events:
                small = plan.model_copy(update={"least_events": MIN_FOR_A_REPORT, "folds": 5, "held_out": 0})
                with suppress(Unusable):
                    evaluation = evaluate(variant.cohort, variant.method, small)
                    chapters.append(Chapter(variant.name, variant.endpoint, evaluation, str(refusal)))
        else:
            chapters.append(Chapter(variant.name, variant.endpoint, evaluation))
    return chapters, untrained


def _store(evaluation: Evaluation, endpoint: str, folder: Path, number: int) -> TrainedVariant:
    model, table = evaluation.model, evaluation.cohort.features
    watched = model.selected[:MAX_WATCHED]
    # Spread over the ranking of risk, so that the few probes stand for the whole cohort.
    ranked = np.argsort(model.predict_proba(table)[:, -1], kind="stable")
    probes = table.iloc[ranked[((np.arange(PROBES) + 0.5) / PROBES * len(ranked)).astype(int)]]
    reference = Reference.of(
        values_of(table, model.columns),
        values_of(table, watched),
        values_of(probes, model.columns),
        model.predict_proba(probes),
    )
    return TrainedVariant(
        method=evaluation.method.name,
        endpoint=endpoint,
        classes=evaluation.cohort.classes,
        columns=model.columns,
        watched=watched,
        validation=evaluation.validation,
        held_out=None if evaluation.held_out is None else evaluation.held_out.validation,
        external=None if evaluation.external is None else evaluation.external.validation,
        model_file=store_file(folder / f"{number}.skops", storage.to_bytes(model)),
        reference_file=store_file(folder / f"{number}.safetensors", reference.to_bytes()),
    )
