"""Configures OpenTelemetry's providers and exporters from environment variables."""

import contextlib
import importlib
import logging
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Status
from opentelemetry.util.types import Attributes

from groningen.errors import InputError
from groningen.masking import known

_FLUSH_SECONDS = 3
_PACKAGES = {"grpc": "grpc", "http/protobuf": "http"}
_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}


@contextlib.contextmanager
def recording(service_name: str, *, for_prometheus: bool = False) -> Iterator[None]:
    """Record this process's spans and metrics, and export them as the OTEL_ variables say."""
    resource = Resource.create({SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME", service_name)})
    tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
    if exporter := _exporter("TRACES"):
        tracers.add_span_processor(_MaskingSpanProcessor(exporter))
    readers: list[MetricReader] = []
    if exporter := _exporter("METRICS"):
        readers.append(PeriodicExportingMetricReader(exporter))
    if for_prometheus:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader

        readers.append(PrometheusMetricReader())
    meters = MeterProvider(readers, resource, shutdown_on_exit=False)
    # This logger prints a traceback whenever a caller leaves a stream that another task closes.
    logging.getLogger("opentelemetry.context").setLevel(logging.CRITICAL)
    trace.set_tracer_provider(tracers)
    metrics.set_meter_provider(meters)
    try:
        yield
    finally:
        _flush(tracers, meters)


def _flush(*providers: TracerProvider | MeterProvider) -> None:
    """Export the remaining telemetry, waiting only briefly for an unresponsive collector."""
    threads = [threading.Thread(target=each.shutdown, daemon=True) for each in providers]
    deadline = time.monotonic() + _FLUSH_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _exporter(signal: str) -> Any:
    """Return the OTLP exporter for "TRACES" or "METRICS", or None if none is configured."""

    def setting(name: str) -> str:
        own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
        return own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    named = os.environ.get(f"OTEL_{signal}_EXPORTER", "")
    if not ("otlp" in named.split(",") if named else setting("ENDPOINT")):
        return None
    protocol = setting("PROTOCOL") or "grpc"
    if protocol not in _PACKAGES:
        raise InputError(f"the OTLP protocol is grpc or http/protobuf, not {protocol!r}")
    module, name = _EXPORTERS[signal]
    package = f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}"
    return getattr(importlib.import_module(f"{package}.{module}"), name)()


class _MaskingSpanProcessor(BatchSpanProcessor):
    """Masks secrets in a span as it ends, while still in the task that knows those secrets."""

    def on_end(self, span: ReadableSpan) -> None:
        description = span.status.description
        super().on_end(
            ReadableSpan(
                name=span.name,
                context=span.context,
                parent=span.parent,
                resource=span.resource,
                attributes=_masked(span.attributes),
                events=[Event(e.name, _masked(e.attributes), e.timestamp) for e in span.events],
                links=span.links,
                kind=span.kind,
                status=Status(span.status.status_code, description and known.text(description)),
                start_time=span.start_time,
                end_time=span.end_time,
                instrumentation_scope=span.instrumentation_scope,
            )
        )


def _masked(attributes: Attributes) -> Attributes:
    return {
        name: known.text(value) if isinstance(value, str) else value
        for name, value in (attributes or {}).items()
    }
