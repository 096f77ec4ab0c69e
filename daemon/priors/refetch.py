"""Fetch damaged series again from the peers that can be queried."""

import logging
import time

from daemon.catalogue.instances import known_instances
from daemon.catalogue.states import back_off
from daemon.catalogue.views import DamagedSeries
from daemon.dicom.query import FoundSeries
from daemon.intake import Intake
from daemon.priors.retrieve import retrieve_study
from models.errors import TryLater, Unusable

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 6 * 3600


class Refetcher:
    """A series that no peer repairs is asked for again at growing intervals."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._catalogue = intake, intake.catalogue
        self._attempts: dict[tuple[str, str], tuple[int, float]] = {}

    def refetch(self) -> None:
        """Ask for each damaged series whose turn has come."""
        settings = self._catalogue.settings
        damaged = [(one.study_uid, one.series_uid) for one in self._catalogue.status.damaged()]
        self._attempts = {key: self._attempts.get(key, (0, 0)) for key in damaged}
        for key, (attempts, next_at) in list(self._attempts.items()):
            # A longer wait than the longest is from a clock that has since been put back.
            if not 0 < next_at - time.time() <= _LONGEST_WAIT_SECONDS:
                for peer in (name for name, peer in settings.peers.items() if peer.query):
                    # An earlier peer may have repaired the series, or part of it.
                    for series in self._catalogue.status.damaged():
                        if (series.study_uid, series.series_uid) == key:
                            self._fetch(peer, series)
                wait = back_off(settings.delivery.retry_seconds, _LONGEST_WAIT_SECONDS, attempts + 1)
                self._attempts[key] = attempts + 1, time.time() + wait

    def _fetch(self, peer: str, series: DamagedSeries) -> None:
        held = known_instances(self._catalogue.database, series.study_uid)
        intact = sum(one.series_uid == series.series_uid for one in held)
        wanted = FoundSeries(series.study_uid, series.series_uid, "", "", "", intact + series.instances)
        log.info("Asking %s for damaged series %s of study %s.", peer, series.series_uid, series.study_uid)
        try:
            retrieve_study(peer, [wanted], "prior", self._intake)
        except (TryLater, Unusable) as error:
            log.warning("Damaged series %s could not be fetched from %s. %s", series.series_uid, peer, error)
