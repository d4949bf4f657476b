"""Formats log lines with the ids of their pipeline, trial and trace."""

import contextlib
import contextvars
import json
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from opentelemetry import trace

from groningen.formatting.reasons import render
from groningen.masking import known
from groningen.v1.reason_pb2 import Reason

LogFormat = Literal["plain", "text", "json"]

_events = logging.getLogger("groningen.events")
_ids = contextvars.ContextVar[dict[str, str | int]]("ids")


@contextlib.contextmanager
def about(**ids: str | int) -> Iterator[None]:
    """Add the non-empty ids to all lines logged in this context, and in tasks started in it."""
    token = _ids.set(_ids.get({}) | {name: each for name, each in ids.items() if each})
    try:
        yield
    finally:
        _ids.reset(token)


def log_event(message: str | Reason, *, is_warning: bool = False) -> None:
    """Log a message that is also recorded in a pipeline's event log."""
    text = message if isinstance(message, str) else render(message)
    _events.log(logging.WARNING if is_warning else logging.INFO, "%s", text)


def start_logging(form: LogFormat) -> None:
    """Send logs to standard error in the given format. "plain" shows only warnings and errors."""
    logging.basicConfig(level=logging.WARNING)
    if form == "plain":
        logging.root.handlers[0].setFormatter(_Plain("%(levelname)s: %(message)s"))
        _events.setLevel(logging.ERROR)
    else:
        logging.root.handlers[0].setFormatter(_Structured(form))
        logging.getLogger("groningen").setLevel(logging.INFO)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return known.text(super().format(record))


class _Structured(logging.Formatter):
    def __init__(self, form: LogFormat) -> None:
        super().__init__()
        self._form = form

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"message": known.text(record.getMessage()), **_ids.get({})}
        if (span := trace.get_current_span().get_span_context()).is_valid:
            fields["trace_id"] = trace.format_trace_id(span.trace_id)
            fields["span_id"] = trace.format_span_id(span.span_id)
        if record.exc_info:
            fields["exception"] = known.text(self.formatException(record.exc_info))
        if self._form == "json":
            return json.dumps({"time": time, "level": record.levelname, **fields})
        # Values are quoted, so that a user's text can't forge a line or a field.
        pairs = " ".join(f"{name}={_quoted(value)}" for name, value in fields.items())
        return f"{time} {record.levelname} {pairs}"
