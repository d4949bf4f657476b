"""GC events as numpy columns, and their forms as stored bytes and as protobuf messages."""

import dataclasses
import enum
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import zstandard
from numpy.typing import NDArray

from groningen import _gclog
from groningen.errors import InputError
from groningen.v1.gc_pb2 import GcEvent

Floats = NDArray[np.float64]

# The last byte is the version of the stored form.
_MAGIC = b"GCEV\x01"
_TEXT_COLUMNS = ("name", "cause", "phase_name")
_ROW_COLUMNS = ("phase_event", "age_event")

_MEASURES = [
    name for name in GcEvent.DESCRIPTOR.fields_by_name if name.endswith(("_seconds", "_bytes"))
]


class Kind(enum.IntEnum):
    """The kind of a GC event, named alike for every collector. The pauses come first."""

    YOUNG = 0
    MIXED = 1
    FULL = 2
    DEGENERATED = 3
    INITIAL_MARK = 4
    REMARK = 5
    CLEANUP = 6
    OTHER_PAUSE = 7
    CONCURRENT_PHASE = 8
    CYCLE = 9
    ALLOCATION_STALL = 10
    RELOCATION_STALL = 11
    PACING = 12
    SAFEPOINT = 13


class Flag(enum.IntFlag):
    STARTS_MARKING = enum.auto()
    EVACUATION_FAILURE = enum.auto()
    PROMOTION_FAILURE = enum.auto()
    CONCURRENT_MODE_FAILURE = enum.auto()
    HUMONGOUS_ALLOCATION = enum.auto()
    EXPLICIT = enum.auto()
    YOUNG_GENERATION = enum.auto()
    OLD_GENERATION = enum.auto()
    ABORTED = enum.auto()
    COLLECTOR_THREAD = enum.auto()
    METADATA = enum.auto()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Events in the order in which they ended, one array for each attribute.

    A figure that the log doesn't give is NaN, or -1 in `gc_id`. `name`, `cause` and `phase_name`
    are indexes into `texts`. The phases and the tenuring tables of pauses have rows of their own,
    which `phase_event` and `age_event` tie to the index of an event.
    """

    texts: Sequence[str]

    run: NDArray[np.uint32]
    gc_id: NDArray[np.int64]
    kind: NDArray[np.uint8]
    flags: NDArray[np.uint16]
    name: NDArray[np.uint16]
    cause: NDArray[np.uint16]
    start_seconds: Floats
    unix_seconds: Floats
    duration_seconds: Floats
    heap_before_bytes: Floats
    heap_after_bytes: Floats
    heap_capacity_bytes: Floats
    young_before_bytes: Floats
    young_after_bytes: Floats
    old_before_bytes: Floats
    old_after_bytes: Floats
    humongous_before_bytes: Floats
    humongous_after_bytes: Floats
    metaspace_before_bytes: Floats
    metaspace_after_bytes: Floats
    promoted_bytes: Floats
    reclaimed_bytes: Floats
    live_bytes: Floats
    tenuring_threshold: Floats
    desired_survivor_bytes: Floats
    cpu_user_seconds: Floats
    cpu_system_seconds: Floats
    cpu_real_seconds: Floats
    time_to_safepoint_seconds: Floats

    phase_event: NDArray[np.int64]
    phase_name: NDArray[np.uint16]
    phase_seconds: Floats

    age_event: NDArray[np.int64]
    age: NDArray[np.uint8]
    age_bytes: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.kind)

    def __repr__(self) -> str:
        return f"<{len(self)} GC events>"

    @property
    def is_pause(self) -> NDArray[np.bool_]:
        return self.kind <= Kind.OTHER_PAUSE

    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: column for name, column in vars(self).items() if name != "texts"}

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> Self:
        """Join batches of events into one. They may come from different logs."""
        if not parts:
            return cls(texts=[], **_gclog.Parser(keep_events=False).take_columns())
        numbers: dict[str, int] = {}
        tables = []
        first_row = 0
        for part in parts:
            renumbered = [numbers.setdefault(text, len(numbers)) for text in part.texts]
            columns = part.columns()
            for name in _TEXT_COLUMNS:
                columns[name] = np.array(renumbered, np.uint16)[columns[name]]
            for name in _ROW_COLUMNS:
                columns[name] = columns[name] + first_row
            first_row += len(part)
            tables.append(columns)
        joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return cls(texts=list(numbers), **joined)

    def to_bytes(self) -> bytes:
        """Serialize the events as a version mark and a Zstandard frame of JSON and arrays."""
        # Most logs leave many figures out altogether, and those columns needn't be stored.
        stored = {
            name: column
            for name, column in self.columns().items()
            if not (len(column) and np.isnan(column[0]) and np.isnan(column).all())
        }
        layout = [(name, column.dtype.str, len(column)) for name, column in stored.items()]
        header = json.dumps({"texts": list(self.texts), "columns": layout}).encode()
        body = b"".join([header, b"\n", *(column.tobytes() for column in stored.values())])
        return _MAGIC + zstandard.ZstdCompressor(level=1, write_checksum=True).compress(body)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read what `to_bytes` wrote. Raises `InputError` if damaged or of another version."""
        if not data.startswith(_MAGIC):
            raise InputError("These are not GC events in the form that this version stores.")
        try:
            body = zstandard.decompress(data[len(_MAGIC) :])
        except zstandard.ZstdError as error:
            raise InputError(f"The stored GC events are damaged: {error}") from error
        offset = body.index(b"\n") + 1
        header = json.loads(body[:offset])
        columns: dict[str, Any] = {}
        for name, dtype, length in header["columns"]:
            columns[name] = np.frombuffer(body, dtype, length, offset)
            offset += columns[name].nbytes
        absent = {field.name for field in dataclasses.fields(cls)} - {"texts", *columns}
        columns |= {name: np.full(len(columns["kind"]), np.nan) for name in absent}
        return cls(texts=header["texts"], **columns)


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
