"""Nested cross-validation: the whole method is fitted again without each fold's patients."""

from collections.abc import Mapping

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from models.calibration import fit_calibrated
from models.cohort import Cohort, Floats, Integers
from models.errors import Unusable
from models.evaluation.intervals import CV_VARIANCE_FACTOR
from models.evaluation.metrics import predict_classes
from models.evaluation.plan import Plan
from models.evaluation.scanners import MIN_PER_SCANNER, rows_by_scanner
from models.folds import CrossValidation, Fold, Predictions, split_by_patient
from models.method import Method, Model

MAX_SCANNERS_LEFT_OUT = 5


def require_events(cohort: Cohort, least: int, subject: str = "The cohort") -> None:
    short = [
        f'{found} with outcome "{name}" ({least - found} more needed)'
        for name, found in zip(cohort.classes, cohort.patients_per_class, strict=True)
        if found < least
    ]
    if short:
        raise Unusable(
            f"{subject} needs at least {least} patients with each outcome, and has {', '.join(short)}."
            + _outside_horizon(cohort)
        )


def _outside_horizon(cohort: Cohort) -> str:
    if not (followed := cohort.follow_up):
        return ""
    late = followed.events & (followed.labels == 0)
    return (
        f" The horizon is {followed.horizon_days} days: {len(set(cohort.patients[followed.censored]))} "
        f"patients were last seen before it, and {len(set(cohort.patients[late]))} had the event after it."
    )


def cross_validate(
    cohort: Cohort, method: Method, plan: Plan, comparators: Mapping[str, Method] | None = None
) -> CrossValidation:
    """The folds run on whatever backend `joblib.parallel_config` has set, and by default in turn."""
    require_events(cohort, plan.least_events)
    splits = split_by_patient(cohort, plan.folds or method.folds, plan.seed)
    running = Parallel(return_as="generator")(
        delayed(_fold)(cohort, train, test, method, comparators or {}, plan.seed) for train, test in splits
    )
    # With None, tqdm draws only on a terminal. The journal would show its bars as binary data.
    hidden = None if plan.progress else True
    folds = tuple(tqdm(running, desc=method.name, total=len(splits), unit="fold", disable=hidden))
    order = np.argsort(np.concatenate([fold.rows for fold in folds]))
    in_every_fold = [name for name in folds[0].others if all(name in fold.others for fold in folds)]
    predictions = Predictions(
        cohort,
        np.concatenate([fold.probabilities for fold in folds])[order],
        np.concatenate([fold.predicted_classes for fold in folds])[order],
        {name: np.concatenate([fold.others[name] for fold in folds])[order] for name in in_every_fold},
        CV_VARIANCE_FACTOR,
    )
    return CrossValidation(predictions, folds).known()


def leave_scanners_out(cohort: Cohort, method: Method, seed: int) -> Floats | None:
    """Score each of the largest scanners' rows by a model fitted without its patients. Other rows get NaN.

    A scanner must have every outcome, and leave enough of each to train on. None if no scanner does.
    """
    plain, splits = cohort.select(()), []
    for test in sorted(rows_by_scanner(cohort).values(), key=len, reverse=True):
        train = np.flatnonzero(~np.isin(cohort.patients, cohort.patients[test]))
        fewest = [min(plain.take(rows).patients_per_class) for rows in (test, train)]
        if fewest[0] and fewest[1] >= MIN_PER_SCANNER:
            splits.append((train, test))
    if not (splits := splits[:MAX_SCANNERS_LEFT_OUT]):
        return None
    probabilities = np.full((len(cohort), len(cohort.classes)), np.nan)
    scored = Parallel()(delayed(_score_unseen)(cohort, *split, method, seed) for split in splits)
    for (_, test), values in zip(splits, scored, strict=True):
        probabilities[test] = values
    return probabilities


def _score_unseen(cohort: Cohort, train: Integers, test: Integers, method: Method, seed: int) -> Floats:
    try:
        with threadpool_limits(1, user_api="blas"):
            return fit_calibrated(method, cohort.take(train), seed).predict_proba(cohort.features.iloc[test])
    except Unusable:  # The other scanners may lack an input.
        return np.array(np.nan)


def fit_with_others(
    method: Method, comparators: Mapping[str, Method], cohort: Cohort, seed: int
) -> tuple[Model, dict[str, Model]]:
    """The calibrated model, and the models that the report compares with it."""
    others = {name: fit_calibrated(other, cohort, seed) for name, other in comparators.items()}
    if not method.calibrated:
        return fit_calibrated(method, cohort, seed), others
    model, candidates = method.fit_with_candidates(cohort.known(), seed)
    return model, {**others, **candidates}


def _fold(
    cohort: Cohort,
    train: Integers,
    test: Integers,
    method: Method,
    comparators: Mapping[str, Method],
    seed: int,
) -> Fold:
    training, unseen = cohort.take(train).known(), cohort.features.iloc[test]
    # The matrices are small: more BLAS threads only wait for each other.
    with threadpool_limits(1, user_api="blas"):
        model, fitted = fit_with_others(method, comparators, training, seed)
        others = {name: other.predict_proba(unseen) for name, other in fitted.items()}
        probabilities = model.predict_proba(unseen)
    others |= model.parts(unseen)
    return Fold(
        test, probabilities, predict_classes(probabilities, training), others, model.selected, model.choices
    )
