"""The learner's Prometheus metrics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from learner.service.learner import Learner
from protocol.plumbing.errors import InputError
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import is_port


@dataclass(eq=False)
class _LearnerCollector(Collector):
    """It runs on the web server's threads, so it only reads, and copies before it iterates."""

    learner: Learner
    link: LearnerLink

    def collect(self) -> Iterator[Metric]:
        fleet, current = self.learner.fleet, self.learner.fleet.open
        for name, meaning, value in (
            ("generation", "The last generation scored", self.learner.generation),
            ("rounds_done", "Finished rounds", fleet.rounds_done),
            ("round_trials", "Trials in the open round", current and len(current.round.seeds)),
            ("round_trials_done", "Those with a result", current and len(current.endings)),
            ("agents", "Agents present", len(fleet.membership.present)),
        ):
            yield GaugeMetricFamily(f"palpilot_{name}", meaning, value or 0)
        yield CounterMetricFamily(
            "palpilot_skipped_sends", "Messages not sent to a full link", self.link.skipped_sends
        )
        warnings = CounterMetricFamily("palpilot_warnings", "Logged or not", labels=["event"])
        counts = self.link.warnings.counts.copy() + fleet.warnings.counts.copy()
        for event, count in counts.items():
            warnings.add_metric([event], count)
        yield warnings
        yield from self._agents()

    def _agents(self) -> Iterator[Metric]:
        members, now = list(self.learner.fleet.membership.present.values()), time.monotonic()
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        statuses = [member.status for member in members]
        silences = [now - member.heard_at for member in members]
        late_frames = [status.stats.late_frames for status in statuses]
        for kind, name, meaning, values in (
            (gauge, "arenas", "Its arenas", [status.arenas for status in statuses]),
            (gauge, "fps", "Its frames a second", [status.stats.fps for status in statuses]),
            (gauge, "silence_seconds", "Since its status", silences),
            (counter, "late_frames", "Frames played late", late_frames),
            (counter, "trials", "Its results that counted", [member.trials for member in members]),
        ):
            family = kind(f"palpilot_agent_{name}", meaning, labels=["agent"])
            for member, value in zip(members, values, strict=True):
                family.add_metric([member.label], value)
            yield family


@contextmanager
def serve_metrics(address: str, learner: Learner, link: LearnerLink) -> Iterator[None]:
    """At [HOST:]PORT, on loopback unless a host is given."""
    host, _, port = address.rpartition(":")
    if not is_port(port):
        raise InputError(f"setting metrics: give PORT or HOST:PORT, not {address!r}")
    registry = CollectorRegistry()
    registry.register(_LearnerCollector(learner, link))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot offer metrics on {address}: {error}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
