"""Match a scan's lesions with those of its priors. Runs and training both build this from stored results."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.errors import Unusable
from pipelines.context.once import once
from pipelines.geometry.registration import Registration, align_centres
from pipelines.learning.case import Case
from pipelines.tracking.timepoint import Outline, Timepoint

#: A share of the smaller lesion. Below it, an outline merely touches its neighbour.
MIN_OVERLAP = 0.2


@dataclass(frozen=True, eq=False)
class Pair:
    """The current scan and one of its priors."""

    prior: Timepoint
    current: Timepoint

    @once
    def registration(self) -> Registration:
        """The stored image registration, or else the alignment of the glands' centres. Both are checked."""
        prior_gland, gland = self.prior.require_gland(), self.current.require_gland()
        by_series = {one.prior_series_uid: one for one in self.current.case.result.registrations}
        if stored := by_series.get(prior_gland.stored_region.series_uid):
            found = Registration(
                np.array(stored.rotation), np.array(stored.shift_mm), correlation=stored.correlation
            ).judged_on(prior_gland.region, gland.region)
        else:
            found = align_centres(prior_gland.region, gland.region)
        if found.problem:
            raise Unusable(
                f"Registration to the scan of {self.prior.date} failed its check: {found.problem}."
            )
        return found

    @once
    def matches(self) -> NDArray[np.bool_]:
        """Which lesions may be the same, as a matrix of current by prior lesions.

        Overlap decides. Small lesions can miss each other by one slice, so lesions that overlap nothing
        also match if their centres are within `match_mm`. A mark has no volume, so it overlaps a lesion if
        either centre is within the other's radius.
        """
        registration = self.registration
        overlaps = np.zeros((len(self.current.lesions), len(self.prior.lesions)), dtype=bool)
        near = np.zeros_like(overlaps)
        for row, column in np.ndindex(overlaps.shape):
            new, old = self.current.lesions[row], self.prior.lesions[column]
            distance_mm = np.linalg.norm(new.centre_mm - registration.to_current(old.centre_mm))
            if new.marked or old.marked:
                overlaps[row, column] = distance_mm <= max(new.diameter_mm or 0, old.diameter_mm or 0) / 2
            elif distance_mm <= new.reach_mm + old.reach_mm:
                smaller_ml = min(old.region.volume_ml, new.region.volume_ml)
                overlaps[row, column] = (
                    registration.overlap_ml(old.region, new.region) >= MIN_OVERLAP * smaller_ml
                )
            near[row, column] = distance_mm <= self.current.case.settings.surveillance.match_mm
        alone = ~overlaps.any(axis=1, keepdims=True) & ~overlaps.any(axis=0, keepdims=True)
        return np.asarray(overlaps | near & alone)

    def match(self, outline: Outline) -> Outline:
        """The prior's outline of the current gland or lesion."""
        if outline is self.current.gland:
            return self.prior.require_gland()
        if not self.prior.lesions:
            raise Unusable(f"The scan of {self.prior.date} has no lesion outline or mark.")
        found = np.flatnonzero(self.matches[self.current.lesions.index(outline)])
        if not found.size:
            raise Unusable(f"No lesion is outlined or marked at this place in the scan of {self.prior.date}.")
        if self.matches[:, found].sum() > 1:
            raise Unusable(
                f"Its outlines do not pair one to one with those of {self.prior.date}; "
                "lesions may have merged or split."
            )
        return self.prior.lesions[int(found[0])]

    def measurable_match(self, outline: Outline) -> Outline:
        """Like `match`, but refuse one drawing that serves both dates, because it can show no change."""
        before = self.match(outline)
        if before.is_same_drawing(outline):
            raise Unusable(
                f"One drawing serves both this scan and that of {self.prior.date}, so it shows no change."
            )
        return before


@dataclass(frozen=True, eq=False)
class Timeline:
    """The current scan paired with each prior, oldest first and at most one for each day."""

    current: Timepoint
    pairs: tuple[Pair, ...]

    @classmethod
    def of(cls, case: Case) -> "Timeline":
        current, day = Timepoint.of(case), case.study.date
        priors = [
            Timepoint.of(other)
            for other in case.earlier
            if day
            and other.study.date
            and other.study.date < day
            and other.study.patient.matches(case.study.patient)
        ]
        # Of two studies on one day, keep the one with more outlines.
        ranked = sorted(priors, key=lambda prior: (prior.date, len(prior.lesions), prior.gland is not None))
        by_day = {prior.date: prior for prior in ranked}
        return cls(current, tuple(Pair(prior, current) for prior in by_day.values()))

    def tracking_uid(self, outline: Outline) -> str:
        """Reuse the outline's earliest tracking UID, unless two current lesions match the same one."""
        uid = self._first_uid(outline)
        rivals = self._lesions_by_first_uid[uid] - (outline in self.current.lesions)
        return outline.stored.tracking_uid if rivals else uid

    def lesion_uid(self, number: int) -> str | None:
        """The tracking UID of a current lesion, counted from 1. A study without a T2 tracks none."""
        lesions = self.current.lesions
        return self.tracking_uid(lesions[number - 1]) if lesions else None

    @cached_property
    def _lesions_by_first_uid(self) -> Counter[str]:
        return Counter(map(self._first_uid, self.current.lesions))

    def _first_uid(self, outline: Outline) -> str:
        for pair in self.pairs:
            with suppress(Unusable):
                return pair.match(outline).stored.tracking_uid
        return outline.stored.tracking_uid
