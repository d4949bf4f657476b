"""Parses a GC log that arrives in chunks."""

from google.protobuf import json_format

from groningen import _gclog
from groningen.gclog.events import Events
from groningen.v1.gc_pb2 import GcSummary


class LogParser:
    """Reads one log in bounded memory. No content makes it raise. Use it from one thread at a time.

    The last few events are held back until later lines or `finish` show that they are complete.
    """

    def __init__(self) -> None:
        self._parser = _gclog.Parser(keep_events=True)

    def feed(self, chunk: bytes) -> Events:
        """Reads `chunk`, which may end anywhere, without the GIL. Returns the new events."""
        self._parser.feed(chunk)
        return take_events(self._parser)

    def finish(self) -> Events:
        """Ends the log, and returns the events that were held back."""
        self._parser.finish()
        return take_events(self._parser)

    def summary(self) -> GcSummary:
        """The figures of the log, complete after `finish`."""
        return read_summary(self._parser)


def take_events(parser: _gclog.Parser) -> Events:
    return Events(texts=parser.texts(), **parser.take_columns())


def read_summary(parser: _gclog.Parser) -> GcSummary:
    return json_format.Parse(parser.summary_json(), GcSummary())
