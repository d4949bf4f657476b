import math
from collections.abc import Iterable, Iterator

from groningen.gclog.events import Events, Flag, Kind
from groningen.v1.gc_pb2 import GcEvent

_MEASURES = [
    name for name in GcEvent.DESCRIPTOR.fields_by_name if name.endswith(("_seconds", "_bytes"))
]


def event_messages(events: Events, rows: Iterable[int]) -> Iterator[GcEvent]:
    for row in rows:
        event = GcEvent(
            kind=Kind(events.kind[row]).name.lower(),
            name=events.texts[events.name[row]],
            cause=events.texts[events.cause[row]],
            gc_id=events.gc_id[row] if events.gc_id[row] >= 0 else None,
            flags=[str(flag.name).lower() for flag in Flag(int(events.flags[row]))],
        )
        for name in _MEASURES:
            if not math.isnan(value := getattr(events, name)[row]):
                setattr(event, name, int(value) if name.endswith("_bytes") else value)
        yield event
