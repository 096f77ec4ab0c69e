"""Propagate a prior's lesion to the current scan if nobody has outlined it again."""

from dataclasses import replace

from pipelines.records.builder import ResultBuilder
from pipelines.records.findings import Finding
from pipelines.records.region import Region, SegmentationMethod, Source, StoredRegion
from pipelines.records.volume import Volume
from pipelines.reporting.pictures import outline_picture
from pipelines.tracking.timeline import Pair, Timeline
from pipelines.tracking.timepoint import Outline


def add_unmatched_lesions(timeline: Timeline, t2: Volume, builder: ResultBuilder) -> None:
    """Show each lesion of the last outlined prior that has no current outline. None is measured.

    A marked lesion has no shape to show, and is only named.
    """
    pair = next((pair for pair in reversed(timeline.pairs) if pair.prior.lesions), None)
    if pair is None:
        return
    date, propagated = pair.prior.date, []
    taken = {timeline.tracking_uid(lesion) for lesion in timeline.current.lesions}
    # Priors may have been analysed in any order, so each lesion is traced back from its own scan.
    older = timeline.pairs[: timeline.pairs.index(pair)]
    its_timeline = Timeline(pair.prior, tuple(Pair(one.prior, pair.prior) for one in older))
    for index, lesion in enumerate(pair.prior.lesions):
        subject = f"{lesion.title} of {date}"
        with builder.assessing(subject):
            if pair.matches[:, index].any():
                continue
            reason = "It has no outline or mark in this study, so its change is not measured."
            builder.add_not_assessed(subject, reason)
            if timeline.current.case.settings.surveillance.carry_forward and not lesion.marked:
                propagated.append(_propagate(pair, lesion, t2))
                uid = its_timeline.tracking_uid(lesion)
                stored = StoredRegion.of(propagated[-1], t2, tracking_uid=None if uid in taken else uid)
                taken.add(stored.tracking_uid)
                status = Finding(
                    name=f"carried_lesion_{index + 1}",
                    label="Outline",
                    value=f"Carried forward from {date} to show its place; not measured",
                )
                title = f"{subject}, carried forward"
                builder.add_group(title, [status], region=stored)
    if propagated:
        title, subtitle = "Carried forward", f"from {date}, to show its place; not measured"
        builder.add_picture(title, lambda: outline_picture(title, t2, propagated, subtitle=subtitle))


def _propagate(pair: Pair, lesion: Outline, t2: Volume) -> Region:
    source = Source(
        maker=SegmentationMethod.CARRIED_FORWARD,
        description=f"Carried forward from the scan of {pair.prior.date}",
    )
    moved = pair.registration.move(lesion.region, t2.grid)
    return replace(moved, name=f"Carried forward: {lesion.stored.name}", source=source)
