"""A collector of OTLP traces and metrics."""

import collections
import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    """Keeps, for each trace, the services that sent spans of it."""

    def __init__(self):
        self.traces = collections.defaultdict(set)
        self.data = b""

    def Export(self, request, context):
        self.data += request.SerializeToString()
        for resource in request.resource_spans:
            attributes = {
                each.key: each.value.string_value for each in resource.resource.attributes
            }
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                caller = attributes["service.name"], attributes["service.instance.id"]
                self.traces[span.trace_id.hex()].add((*caller, span.name))
        return trace_service_pb2.ExportTraceServiceResponse()


class MetricNames(metrics_service_pb2_grpc.MetricsServiceServicer):
    def __init__(self):
        self.names = set()

    def Export(self, request, context):
        scopes = (scope for each in request.resource_metrics for scope in each.scope_metrics)
        self.names.update(metric.name for scope in scopes for metric in scope.metrics)
        return metrics_service_pb2.ExportMetricsServiceResponse()


@contextlib.contextmanager
def collecting():
    server, spans = grpc.server(ThreadPoolExecutor(2)), Collector()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(spans, server)
    spans.metrics = MetricNames()
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(spans.metrics, server)
    spans.endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield spans
    finally:
        server.stop(None)
