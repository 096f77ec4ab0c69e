"""Compute the missing and outdated features of a training cohort from the stored images."""

import datetime
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from tqdm import tqdm

from daemon.catalogue import Catalogue
from daemon.training.networks import RunStored
from models.errors import Unusable
from pipelines.learning.case import Case
from pipelines.learning.model import LearnedModel
from pipelines.learning.outdated import extractors_in, outdated_cases
from pipelines.records.inputs import RunInput
from pipelines.records.result import PipelineResult
from pipelines.runner.run import compute_features


def refresh_features(
    catalogue: Catalogue,
    run: RunStored,
    model: LearnedModel,
    with_outcome: Iterable[Case],
    tell: Callable[[str], object],
) -> bool:
    """Store new features for the scans that need them, and return whether any did. No report changes."""
    stale = {one.study.uid: one for scans in outdated_cases(model, with_outcome).values() for one in scans}
    uids = sorted(filter(catalogue.learning.has_images, stale), key=lambda uid: _date(stale[uid]))
    if gone := len(stale) - len(uids):
        tell(f"Studies with missing or outdated features, whose images are no longer stored: {gone}.")
    if not uids:
        return False
    tell(f"Studies whose missing or outdated features are now computed: {len(uids)}.")
    failures, started_at = Counter[str](), time.time()
    task = partial(_measure, stale[uids[0]].result.pipeline)
    runs = run(task, uids, "Its features were computed again for training.")
    for uid, fresh in tqdm(runs, total=len(uids), unit="study", disable=None):
        if isinstance(fresh, Unusable):
            failures[str(fresh)] += 1
        elif lost := extractors_in(stale[uid].result) - extractors_in(fresh):
            failures[f"The run gave no {min(lost)} features, so the stored ones are kept."] += 1
        else:
            catalogue.learning.save_features(uid, fresh, started_at=started_at)
    for reason, count in failures.most_common():
        tell(f"  {count} failed: {reason}")
    return failures.total() < len(uids)


def _date(case: Case) -> datetime.date:
    return case.study.date or datetime.date.min


def _measure(pipeline: str, inputs: RunInput) -> PipelineResult:
    return compute_features(inputs, [pipeline])[0]
