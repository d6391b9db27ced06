"""Counts and logs requests, a batch at a time, so that no reply waits for it."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from http import HTTPMethod
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import multiprocess

from gramfit.api.admission import Admission
from gramfit.runtime.logs import line_of

# Method, path, status, the problem's code, seconds, the request's id and its traceparent.
Entry = tuple[str, str, int, str | None, float, bytes, bytes | None]

_IS_TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}").fullmatch
_DELAY = 0.1
_BATCH = 64
_BUCKETS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_PROBES = ("/healthz", "/readyz", "/metrics")


class RequestLog:
    """One worker's metrics and log."""

    def __init__(self, admission: Admission, log_level: str) -> None:
        self._admission, self._log_level = admission, log_level
        self._entries: list[Entry] = []
        self._timer: asyncio.TimerHandle | None = None
        # With several workers, each keeps its figures in a file there.
        self._shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        self._registry = own = prometheus.CollectorRegistry()
        self._requests = prometheus.Counter(
            "gramfit_requests", "Requests answered.", ["path", "status", "code"], registry=own
        )
        self._seconds = prometheus.Histogram(
            "gramfit_request_seconds", "Time to answer.", ["path"], buckets=_BUCKETS, registry=own
        )
        self._in_flight, self._waiting, self._reserved = (
            prometheus.Gauge(f"gramfit_{name}", text, registry=own, multiprocess_mode="livesum")
            for name, text in (
                ("in_flight", "Large requests being worked on."),
                ("waiting", "Large requests waiting for their turn."),
                ("reserved_bytes", "The memory set aside for those being worked on."),
            )
        )
        if self._shared:
            self._registry = prometheus.CollectorRegistry()
            multiprocess.MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            prometheus.ProcessCollector(registry=own)
        admission.on_admit = self._flush_soon

    def note(self, entry: Entry) -> None:
        """Keep a request for the next batch."""
        self._entries.append(entry)
        if len(self._entries) == _BATCH:
            # A timer, which unlike a callback comes after this reply has been written.
            asyncio.get_running_loop().call_later(0.001, self.flush)
        elif self._timer is None:
            self._flush_soon()

    def _flush_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_DELAY, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.flush()
        if self._admission.in_flight:
            self._flush_soon()

    def flush(self) -> None:
        """Count and log the requests that have been noted."""
        entries, self._entries = self._entries, []
        alike: dict[tuple[str, int, str | None], list[float]] = {}
        for _, path, status, code, seconds, *_ in entries:
            alike.setdefault((path, status, code), []).append(seconds)
        for (path, status, code), times in alike.items():
            self._requests.labels(path, status, code or "").inc(len(times))
            histogram = self._seconds.labels(path)
            for seconds in times:
                histogram.observe(seconds)
        self._in_flight.set(self._admission.in_flight)
        self._waiting.set(len(self._admission.queue))
        self._reserved.set(self._admission.reserved)
        if self._log_level in ("debug", "info"):
            self._log(entries)

    def _log(self, entries: list[Entry]) -> None:
        lines = [
            line_of(
                "info",
                "request",
                request_id=request_id.decode(),
                method=method if method in HTTPMethod.__members__ else "other",
                path=path,
                status=status,
                code=code,
                ms=round(seconds * 1000, 3),
                **({"traceparent": trace.decode()} if trace and _IS_TRACEPARENT(trace) else {}),
            )
            for method, path, status, code, seconds, request_id, trace in entries
            if self._log_level == "debug" or path not in _PROBES
        ]
        with suppress(OSError):  # whoever read the log has gone
            sys.stderr.write(b"\n".join([*lines, b""]).decode())
            sys.stderr.flush()

    async def metrics(self) -> bytes:
        """Return the metrics in Prometheus' text format."""
        if self._shared:
            _forget_dead_workers()
            # By then every other worker has counted what it answered before this request.
            await asyncio.sleep(1.5 * _DELAY)
        self.flush()
        return prometheus.generate_latest(self._registry)


def _forget_dead_workers() -> None:
    """A worker that is killed leaves its gauges as they stood."""
    for path in Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).glob("gauge_livesum_*.db"):
        process = int(path.stem.rpartition("_")[2])
        try:
            os.kill(process, 0)
        except ProcessLookupError:
            path.unlink(missing_ok=True)
