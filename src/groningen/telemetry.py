"""OpenTelemetry set-up. A pipeline is one trace, whichever processes work on it."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from opentelemetry import context, propagate, trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

tracer = trace.get_tracer("groningen")

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@contextlib.contextmanager
def tracing(service_name: str) -> Iterator[None]:
    """Records this process's spans, and exports them over OTLP/gRPC if an endpoint is set."""
    name = os.environ.get("OTEL_SERVICE_NAME", service_name)
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: name}))
    if any(os.environ.get(variable) for variable in _ENDPOINT_VARIABLES):
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def current_trace_context() -> dict[str, str]:
    """The current span's W3C headers, to be stored with a pipeline."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


@contextlib.contextmanager
def within_trace(trace_context: Mapping[str, str]) -> Iterator[None]:
    """Makes the spans started inside part of a stored trace."""
    token = context.attach(propagate.extract(dict(trace_context), context.Context()))
    try:
        yield
    finally:
        context.detach(token)
