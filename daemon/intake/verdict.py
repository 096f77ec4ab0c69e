"""Decide what to do with an instance whose SOP Instance UID is already in the catalogue."""

from pathlib import Path

from daemon.catalogue.receiving import Header, StoredCopies, Verdict
from daemon.catalogue.states import Role
from daemon.intake.content import Comparison, compare_content
from models.durable import sha256_if_readable


def classify_instance(
    header: Header, file: Path, known: StoredCopies, root: Path, *, supersede: bool = False
) -> Verdict:
    """Compare a new file with the stored copies. This reads files, so call it outside the transaction."""
    if known.issued and compare_content(root / known.issued, file) in (Comparison.SAME, Comparison.AMENDED):
        return Verdict.OWN
    stored = known.in_use
    if stored is None:
        return Verdict.NEW
    corrected = stored.identity != header.identity
    # A report's file is not kept, so a second copy is read again and never compared.
    if supersede or stored.role == header.role == Role.REPORT:
        return Verdict.CORRECTS if corrected else Verdict.REPLACES
    if stored.series_uid == header.series_uid:
        if stored.path is None:
            return Verdict.CORRECTS if corrected else Verdict.RESTORED
        changed = stored.sha256 and stored.sha256 != sha256_if_readable(root / stored.path)
        likeness = (
            Comparison.STORED_IS_DAMAGED
            if stored.damaged_at or changed
            else compare_content(root / stored.path, file)
        )
        if likeness == Comparison.SAME and not corrected:
            # An earlier release stored readers' marks without reading them. Sent again, they become inputs.
            return Verdict.REPLACES if stored.role == Role.OTHER != header.role else Verdict.DUPLICATE
        if likeness in (Comparison.SAME, Comparison.AMENDED):
            return Verdict.CORRECTS
        if likeness == Comparison.STORED_IS_DAMAGED or known.issued:
            return Verdict.CORRECTS if corrected else Verdict.REPLACES
    for row in known.rows:
        again = row.role == Role.CONFLICT and row.series_uid == header.series_uid
        if again and row.path and compare_content(root / row.path, file) == Comparison.SAME:
            return Verdict.KNOWN_CONFLICT
    return Verdict.CONFLICT
