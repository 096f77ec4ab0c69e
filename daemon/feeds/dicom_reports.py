"""Read the SRs and PDFs that have been received, after they were acknowledged."""

import logging
import math
import time

from daemon.catalogue import Catalogue
from daemon.catalogue.unread import Unread, count_attempt, finish_reading, unread_reports
from daemon.logs import describe_error
from models.durable import sha256_if_readable
from models.errors import Unusable
from pipelines.clinical.reports.document import Document, read_dicom_document
from pipelines.clinical.reports.record import MAX_BYTES
from pipelines.imaging.dicom_file import read_instance

log = logging.getLogger(__name__)

# A file that brings the daemon down must not do so at every start.
MAX_ATTEMPTS = 3
_MAX_FILE_BYTES = 2 * MAX_BYTES


def read_received_reports(catalogue: Catalogue, *, seconds: float = math.inf) -> set[int]:
    """Read reports for about this long. Returns the row numbers of studies that still have unread ones."""
    deadline, left = time.monotonic() + seconds, set()
    for file in unread_reports(catalogue.database):
        if time.monotonic() > deadline:
            left.add(file.study_id)
            continue
        if file.attempts >= MAX_ATTEMPTS:
            document, problem = None, f"Reading it broke off {file.attempts} times."
        else:
            count_attempt(catalogue.database, file)
            document, problem = _read(file, catalogue)
        if problem:
            log.warning("Report %s could not be read for clinical values. %s", file.uid, problem)
        finish_reading(catalogue, file, document, problem)
    return left


def _read(file: Unread, catalogue: Catalogue) -> tuple[Document | None, str]:
    path = catalogue.storage.root / (file.path or "")
    if sha256_if_readable(path) != file.sha256:
        return None, "Its file is damaged or missing. Send it again."
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            return None, f"It is over {MAX_BYTES // 2**20} MB, the limit for a report."
        instance = read_instance(path)
        if instance.damage:
            return None, f"The file {instance.damage}."
        return read_dicom_document(instance.header, catalogue.settings.clinical)
    except Unusable as error:
        return None, str(error)
    except Exception as error:  # One report must not hold up every study behind it.
        return None, f"The reader crashed: {describe_error(error)}"
