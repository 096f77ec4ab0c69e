"""`/healthz` and `/metrics`. They need no login, so they name no patient."""

import shutil
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from daemon.catalogue.views import PeerStatus, Summary
from daemon.console.context import Console, console
from daemon.console.drift import ModelDrift
from models.errors import TryLater, Unusable

pages = Blueprint("monitoring", __name__)

_MOST_SERIES_LABELS = 50

Labels = TypeVar("Labels", bound=tuple[str, ...])


@pages.get("/healthz")
def health() -> ResponseReturnValue:
    found = problems(console())
    return {"healthy": not found, "problems": found}, 503 if found else 200


@pages.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(_Metrics(console())), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def problems(site: Console) -> list[str]:
    """The reasons why the daemon is unhealthy. A peer that is down is not one of them."""
    catalogue = site.catalogue
    found = [f"The daemon's {name} no longer works." for name in site.faults()]
    try:
        catalogue.status.recent(limit=1)
    except (TryLater, Unusable):
        found.append("The catalogue cannot be read.")
    if shutil.disk_usage(catalogue.storage.root).free < catalogue.settings.listener.min_free_mb << 20:
        found.append("The disk has less free space than listener.min_free_mb, so instances are refused.")
    return found


@dataclass(frozen=True)
class _Metrics(Collector):
    site: Console

    def collect(self) -> Iterator[Metric]:
        catalogue = self.site.catalogue
        summary = catalogue.status.summary()
        yield _gauge("healthy", "1 while /healthz answers 200.", {(): not problems(self.site)})
        yield from _work_metrics(summary)
        idle = {name: PeerStatus(name=name, pending=0, failed=0) for name in catalogue.settings.receivers}
        yield from _peer_metrics(idle | {peer.name: peer for peer in summary.peers})
        yield from _model_metrics(
            {name: self.site.drift.of(name) for name in catalogue.bundles.active_names()}
        )


def _work_metrics(summary: Summary) -> Iterator[Metric]:
    for name, total in summary.totals.items():
        meaning = f"{name.capitalize()} since the catalogue was made."
        yield CounterMetricFamily(f"prostated_{name.replace(' ', '_')}", meaning, value=total)
    by_state = {(str(state),): number for state, number in summary.studies.items()}
    yield _gauge("studies", "Studies in each state.", by_state, labels=["state"])
    yield _gauge(
        "last_image_to_delivery_seconds",
        "From a study's last image to the delivery of its first report, over the latest 1,000 objects.",
        dict(_quantiles(summary.delivery_seconds)),
        labels=["statistic"],
    )
    yield _gauge(
        "studies_without_features",
        "Studies whose features are still to be computed, or have failed.",
        {("pending",): summary.features_pending, ("failed",): summary.features_failed},
        labels=["state"],
    )
    yield _gauge("objects_to_remove", "Objects sent under a patient since corrected.", {(): summary.removals})
    damaged = {(series.series_uid,): series.instances for series in summary.damaged}
    yield _gauge("damaged_series", "Series with damaged or missing stored files.", {(): len(damaged)})
    yield _gauge(
        "damaged_instances",
        f"Damaged or missing instances in each series, for at most {_MOST_SERIES_LABELS} series.",
        dict(list(damaged.items())[:_MOST_SERIES_LABELS]),
        labels=["series_uid"],
    )
    yield _gauge("storage_free_bytes", "Free space on the storage's disk.", {(): summary.free_bytes})


def _quantiles(seconds: Sequence[float]) -> Iterator[tuple[tuple[str], float]]:
    if seconds:
        yield ("median",), statistics.median(seconds)
        yield ("p95",), sorted(seconds)[int(0.95 * len(seconds))]
        yield ("max",), max(seconds)


def _peer_metrics(peers: Mapping[str, PeerStatus]) -> Iterator[Metric]:
    undelivered = {
        (name, state): getattr(peer, state) for name, peer in peers.items() for state in ("pending", "failed")
    }
    yield _gauge("objects_undelivered", "Objects not yet with a peer.", undelivered, labels=["peer", "state"])
    down = {(name,): peer.down_since is not None for name, peer in peers.items()}
    yield _gauge(
        "peer_down", "1 while objects wait for a peer that did not take them.", down, labels=["peer"]
    )


def _model_metrics(models: Mapping[str, ModelDrift | None]) -> Iterator[Metric]:
    """Drift that is not known has no sample, since 0 would say that there is none."""
    known = {(name,): found for name, found in models.items() if found}
    for name, meaning, values in (
        ("active", "1 for each active bundle.", {(name,): 1 for name in models}),
        (
            "drifted",
            "1 if recent studies have drifted from the training cohort.",
            {key: found.drifted for key, found in known.items()},
        ),
        (
            "drift_distance",
            "The largest Kolmogorov-Smirnov distance of a watched input, from 0 to 1.",
            {key: found.distance for key, found in known.items()},
        ),
        (
            "drift_studies",
            "Recent studies that were compared.",
            {key: found.studies for key, found in known.items()},
        ),
        (
            "drift_checked_timestamp_seconds",
            "When they were compared.",
            {key: found.checked_at.timestamp() for key, found in known.items()},
        ),
    ):
        yield _gauge(f"model_{name}", meaning, values, labels=["bundle"])


def _gauge(
    name: str, meaning: str, values: Mapping[Labels, float | None], *, labels: Sequence[str] = ()
) -> Metric:
    family = GaugeMetricFamily(f"prostated_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family
