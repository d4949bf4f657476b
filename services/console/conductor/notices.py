"""Builds the events that tell the owner how a pipeline is going."""

from groningen.v1.pipeline_pb2 import EVENT_KIND_NOTICE, EVENT_KIND_WARNING, Event


def notice(message: str) -> Event:
    return Event(kind=EVENT_KIND_NOTICE, message=message)


def warning(message: str) -> Event:
    return Event(kind=EVENT_KIND_WARNING, message=message)
