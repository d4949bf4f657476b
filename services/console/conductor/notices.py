"""Builds the events that tell the owner how a pipeline is going."""

from groningen.v1.pipeline_pb2 import EVENT_KIND_NOTICE, EVENT_KIND_WARNING, Event
from groningen.v1.reason_pb2 import Reason


def notice(reason: Reason) -> Event:
    return Event(kind=EVENT_KIND_NOTICE, coded_message=reason)


def warning(reason: Reason) -> Event:
    return Event(kind=EVENT_KIND_WARNING, coded_message=reason)
