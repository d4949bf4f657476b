"""Keeps all the spans of a pipeline in one trace, whichever processes work on it."""

import contextlib
from collections.abc import Iterator, Mapping

from opentelemetry import context, propagate, trace

tracer = trace.get_tracer("groningen")


def current_trace_context() -> dict[str, str]:
    """Return the current span's W3C headers, to be stored with a pipeline."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


@contextlib.contextmanager
def within_trace(trace_context: Mapping[str, str]) -> Iterator[None]:
    """Make the spans that start in this context part of the given stored trace."""
    token = context.attach(propagate.extract(dict(trace_context), context.Context()))
    try:
        yield
    finally:
        context.detach(token)
