import csv
import io
from pathlib import Path

import numpy as np
import pytest

from groningen.errors import InputError
from groningen.gclog import Events, Flag, Kind, LogParser, read_events, summarize_files
from groningen.gclog.event_csv import EventCsv
from groningen.v1.gc_pb2 import GcSummary


def parse(text: str) -> Events:
    parser = LogParser()
    return Events.concatenate([parser.feed(text.encode()), parser.finish()])


def rows(events: Events) -> list[dict[str, str]]:
    file = io.StringIO()
    EventCsv(file).write(events)
    return list(csv.DictReader(io.StringIO(file.getvalue())))


def test_stored_chunks_add_up_to_the_whole_log(recorded_log: Path) -> None:
    text, parser = recorded_log.read_bytes(), LogParser()
    chunks = [parser.feed(text[at : at + 999]) for at in range(0, len(text), 999)]
    stored = [events.to_bytes() for events in [*chunks, parser.finish()]]

    events = Events.concatenate([Events.from_bytes(data) for data in stored])

    np.testing.assert_equal(events.columns(), read_events([recorded_log]).columns())
    expected = summarize_files([recorded_log])
    expected.ClearField("findings")
    assert parser.summary() == expected
    total = events.duration_seconds[events.is_pause].sum()
    assert total == pytest.approx(expected.pause_total_seconds)


def test_events_of_different_logs_keep_their_texts_and_phases() -> None:
    first = parse("GC(0) Copy: 1.0ms\nGC(0) Pause Young (Early) 2.000ms\n")
    second = parse("GC(0) Mark: 3.0ms\nGC(0) Pause Full (Late) 4.000ms\n")

    joined = rows(Events.concatenate([first, second]))

    assert [(row["cause"], row["phase_seconds"]) for row in joined] == [
        ("Early", "Copy=0.001"),
        ("Late", "Mark=0.003"),
    ]
    assert len(Events.concatenate([])) == 0


def test_kinds_and_flags_have_the_numbers_that_the_parser_gives_them() -> None:
    events = parse(
        "[GC [ParNew (promotion failed): 9K->9K(9K), 0.1000000 secs]"
        "[CMS (concurrent mode failure): 9K->1K(9K), 0.1000000 secs], 0.2000000 secs]\n"
        "GC(1) Pause Young (Concurrent Start) (G1 Humongous Allocation) 1ms\n"
        "GC(2) Pause Young (Mixed) (System.gc()) (Evacuation Failure) 1ms\n"
        "GC(3) Pause Degenerated GC 1ms\n"
        "GC(4) y: Pause Mark Start 1ms\n"
        "GC(4) O: Pause Mark End 1ms\n"
        "GC(5) Pause Cleanup 1ms\n"
        "GC(5) Pause Relocate Start 1ms\n"
        "GC(5) Concurrent Mark 1ms\n"
        "GC(5) Major Collection (Timer) Aborted\n"
        "Allocation Stall (main) 1ms\n"
        "Relocation Stall (ZWorker#0) 1ms\n"
        "  1 of 9 ms (11.1%): <total>\n"
        "Total time for which application threads were stopped: 0.001 seconds\n"
    )
    assert list(zip(events.kind, events.flags, strict=True)) == [
        (Kind.FULL, Flag.PROMOTION_FAILURE | Flag.CONCURRENT_MODE_FAILURE),
        (Kind.YOUNG, Flag.STARTS_MARKING | Flag.HUMONGOUS_ALLOCATION),
        (Kind.MIXED, Flag.EXPLICIT | Flag.EVACUATION_FAILURE),
        (Kind.DEGENERATED, 0),
        (Kind.INITIAL_MARK, Flag.YOUNG_GENERATION),
        (Kind.REMARK, Flag.OLD_GENERATION),
        (Kind.CLEANUP, 0),
        (Kind.OTHER_PAUSE, 0),
        (Kind.CONCURRENT_PHASE, 0),
        (Kind.CYCLE, Flag.ABORTED),
        (Kind.ALLOCATION_STALL, 0),
        (Kind.RELOCATION_STALL, Flag.COLLECTOR_THREAD),
        (Kind.PACING, 0),
        (Kind.SAFEPOINT, 0),
    ]


@pytest.mark.parametrize("stream", [b"", b"<html>\xff\x00</html>\n"])
def test_a_foreign_stream_gives_an_empty_summary(stream: bytes) -> None:
    parser = LogParser()
    assert len(parser.feed(stream)) + len(parser.finish()) == 0
    assert parser.summary() == GcSummary()


def test_damaged_stored_events_are_refused() -> None:
    stored = parse("GC(0) Pause Remark 1.000ms\n").to_bytes()
    with pytest.raises(InputError, match="damaged"):
        Events.from_bytes(stored[:-9])
    with pytest.raises(InputError, match="this version"):
        Events.from_bytes(b"GCEV\x02" + stored[5:])


def test_a_csv_row_has_plain_numbers_and_blanks() -> None:
    (row,) = rows(
        parse(
            "[2024-05-17T11:30:00.020+0200][7.020s] GC(3) - age   1:  100 bytes,  100 total\n"
            "[2024-05-17T11:30:00.020+0200][7.020s] GC(3) Pause Young (System.gc()) "
            "20M->2M(64M) 20.000ms\n"
        )
    )
    assert {column: cell for column, cell in row.items() if cell} == {
        "run": "1",
        "gc_id": "3",
        "time": "2024-05-17T09:30:00.000Z",
        "kind": "young",
        "is_pause": "true",
        "name": "Pause Young",
        "cause": "System.gc()",
        "flags": "explicit",
        "start_seconds": "7",
        "duration_seconds": "0.02",
        "heap_before_bytes": "20971520",
        "heap_after_bytes": "2097152",
        "heap_capacity_bytes": "67108864",
        "age_bytes": "1=100",
    }


def test_a_threads_name_is_no_formula_in_csv() -> None:
    (row,) = rows(parse('[1.0s] Allocation Stall (=HYPERLINK("a,b")\x07) 1.000ms\n'))
    assert row["cause"] == '\'=HYPERLINK("a,b")\\x07'
