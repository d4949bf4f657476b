from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Status
from opentelemetry.util.types import Attributes

from groningen.masking import known


class MaskingSpanProcessor(BatchSpanProcessor):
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
