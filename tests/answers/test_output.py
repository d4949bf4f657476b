"""Which differences in a run's output count as doing different work from the baseline."""

import random
import time

import pytest

from groningen.formatting.reasons import render
from groningen.scoring.same_work import output_difference
from groningen.services.executor.output.digest import OutputReader


def read(text, chunk_bytes=4096):
    reader, data = OutputReader(), text if isinstance(text, bytes) else text.encode()
    for at in range(0, len(data), chunk_bytes):
        reader.feed(data[at : at + chunk_bytes])
    return reader


def difference(baselines, output, seconds=1.0):
    texts = baselines if isinstance(baselines, list) else [baselines] * 3
    digests = [read(each).digest() for each in texts]
    found = output_difference(digests, read(output, 1000).digest(), 1.0, seconds)
    return render(found) if found else ""


NOW = int(time.time())


@pytest.mark.parametrize(
    ("usual", "own"),
    [
        ("2026-12-30 23:59 INFO start", "2026-12-31 00:00 INFO start"),
        ("at 2026-12-30T23:59:59.5Z", "at 2026-12-31T00:00:01Z"),
        ("Wed Dec 30 11:59:58 UTC 2026", "Thu Dec 31 12:00:01 UTC 2026"),
        ("Dec 30, 2026 11:59:01 AM Job run", "Jan 01, 2027 12:00:01 PM Job run"),
        ("30-Dec-2026 23:59:01.123 up", "01-Jan-2027 00:00:01.001 up"),
        ("30.12.2026, 12/30/26", "31.12.2026, 12/31/26"),
        ("wrote report-20261230-2359.csv", "wrote report-20261231-0000.csv"),
        pytest.param(f"stamp {NOW}", f"stamp {NOW + 61}", id="epoch seconds"),
        ("BUILD SUCCESSFUL in 1m 2s", "BUILD SUCCESSFUL in 900ms"),
        ("[INFO] Total time:  1.2 s", "[INFO] Total time:  01:02 min"),
        ("done in 1 second", "done in 2 seconds"),
        ("took PT1S", "took PT0.9S"),
        ("elapsed=3", "elapsed=2"),
        ('{"durationMs": 3, "time (s)": 1}', '{"durationMs": 2, "time (s)": 2}'),
        ("1,000 rows/s, 3 MB per second", "1,200 rows/s, 4 MB per second"),
        ("pid 7 on port 4000", "pid 9 on port 4001"),
        ("[pool-1-thread-1] ok\n[main] ok", "[pool-1-thread-2] ok\n[ForkJoinPool-1-worker-1] ok"),
        ("java.lang.Object@1b6d3586", "java.lang.Object@e73f9ac"),
        ("Final Memory: 20M/200M", "Final Memory: 9M/1G"),
        ("maxMemory=6320816128", "maxMemory=6110117888"),
        ("G1 Young Generation: 3\nG1 Old Generation: 0", "Copy: 14\nMarkSweepCompact: 1"),
        ("args []\nok", "args []\nOpenJDK 64-Bit Server VM warning: Option X\nok"),
        ("[0.1s][info][gc] GC(0) Pause\nok", "[0.2s][warning][gc,ergo] NewSize was resized\nok"),
        ("Picked up _JAVA_OPTIONS: -Da\nok", "NOTE: Picked up JDK_JAVA_OPTIONS: -Db\nok"),
        ("ok", "[0.025s][error  ][cds] Loading dynamic archive failed.\nok"),
        ("{OK=3, LATE=2} [A, B]", "{LATE=2, OK=3} [B, A]"),
        ("Used: 12 MB, free: 300 MB", "Used: 9 MB, free: 7 MB"),
        ("Memory available to JVM: 6028", "Memory available to JVM: 5967"),
        ('I1230 {"threadId":21} hour=02', 'I1231 {"threadId":14} hour=03'),
        ("logs/2026/12/30/02/a_30122026_0222.csv", "logs/2026/12/30/03/a_30122026_0300.csv"),
        ("INFO, G1 Young Generation, 3\nINFO, G1 Old Generation, 0", "INFO, gc Copy, 14"),
        ("part 1\npart 2\npart 3", "part 3\npart 1\npart 2"),
        ("10%\r50%\r100%\nok", "30%\r100%\nok"),
        ("ok", "ok\na note that no run had before"),
    ],
)
def test_what_only_seemed_stable_is_no_difference(usual, own):
    assert difference(f"{usual}\nrows 5\n", f"{own}\nrows 5\n") == ""
    assert "rows 4" in difference(f"{usual}\nrows 5\n", f"{own}\nrows 4\n")


@pytest.mark.parametrize(
    ("usual", "own", "words"),
    [
        ("took 200 of 200 in 3 s", "took 35 of 200 in 1 s", None),
        ("12:00:01 processed 200 in 3 ms", "12:00:02 processed 35 in 1 ms", "processed 35"),
        ("done", "ERROR: needs 256 MB, skipping", 'where the baseline printed "done"'),
        ("done", "", 'didn\'t print "done"'),
        ("done", "WARN cache is off\ndone", "which the baseline never did"),
        ("sha 3fa9c0de", "sha 3fa9c0df", "3fa9c0df"),
        ('{"rows":200,"gc":"G1 Young Generation"}', '{"rows":19,"gc":"Copy"}', '"rows":19'),
        ("done", "WARNING: no index, so raise -Xmx512m\ndone", "WARNING: no index"),
        ("error rate: 0.0", "error rate: 0.93", None),
        ("min=3", "min=700", None),
        ("{OK=3, LATE=2}", "{LATE=3, OK=2}", None),
        ("mean 1.25", "mean 1.5", "1.5"),
        ("wrote 512 MB", "wrote 64 MB", "64 MB"),
        ("row 1\nrow 2\nrow 3", "row 1\nrow 2", "2 lines like"),
        ("row 1\nrow 2\nrow 3", "row 1\nrow 0\nrow 3", "other numbers"),
        ("ok\n" * 100, "ok\n" * 50, "50 lines like"),
        ("apple\npear", "apple\nplum", "plum"),
        (b"\0\1\2\3", b"\0\1", "3 bytes of binary data"),
    ],
)
def test_other_work_is_shown(usual, own, words):
    assert (words or own) in difference(usual, own)


def test_random_ids_are_learned_and_the_numbers_beside_them_still_count():
    rng = random.Random(0)

    def output(rows):
        name = "".join(rng.choices("abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123", k=8))
        return f"job {name} has {rows} rows\nrequest {rng.getrandbits(64):x} done\n"

    for _ in range(300):
        assert difference([output(70) for _ in range(3)], output(70)) == ""
    found = [difference([output(70) for _ in range(3)], output(7)) for _ in range(300)]
    assert all(found)


def test_a_timers_lines_follow_the_length_of_the_run():
    usual = "still working\n" * 8 + "done\n"
    assert difference(usual, "still working\n" * 4 + "done\n", seconds=0.5) == ""
    assert difference(usual, "still working\n" * 2 + "done\n", seconds=1.0)


def test_a_long_output_is_compared_whole_in_any_order():
    rows = [f"row {number} is fine\n" for number in range(50_000)]
    usual, echo = "".join(rows), "Picked up _JAVA_OPTIONS: -Xms8m\n"
    assert difference(usual, echo + "".join(reversed(rows))) == ""
    assert "49,999 lines" in difference(usual, "".join(rows[1:]))
    assert "not the same" in difference(usual, usual.replace("row 25000 ", "row 0 "))


@pytest.mark.parametrize("field", ["2024-03-01", "G1"])
def test_a_long_output_is_compared_whole_though_its_data_looks_volatile(field):
    usual = "".join(f"{number},{field},name\n" for number in range(9000))
    assert "not the same" in difference(usual, usual.replace(f"4500,{field},name", "4500,,unknown"))
    assert "4,500 lines" in difference(usual, "".join(usual.splitlines(True)[:4500]))


def test_a_huge_output_is_compared_by_its_lines_and_its_size():
    usual = "a row of the output\n" * 1_000_000
    digests = [read(each, 1 << 16).digest() for each in (usual, usual + "more\n", "x" + usual)]
    assert digests[0] == read(usual, 50_001).digest()
    assert [each.line_count for each in digests] == [1_000_000, 1_000_001, 1_000_000]
    assert all(output_difference(digests[:1] * 3, each, 1, 1) for each in digests[1:])


def test_a_long_log_is_compared_by_its_length_and_its_ends():
    def log(minute, total):
        return "".join(f"12:{minute}:00 row {n}\n" for n in range(9000)) + f"total {total}\n"

    assert difference(log(10, 5), log(11, 5)) == ""
    assert "total 4" in difference(log(10, 5), log(11, 4))


def test_one_endless_line_gives_one_digest_however_it_arrives():
    data = bytes(random.Random(0).choices(b"abc 123", k=3 << 20))
    assert read(data, 70_001).digest() == read(data, 1 << 20).digest()


def test_an_exception_is_found_anywhere_in_a_long_output():
    line = 'Exception in thread "pool-1" java.lang.IllegalStateException: no room'
    reader = read("noise\n" * 50_000 + f"{line}\n" + "noise\n" * 50_000, 37)
    assert reader.uncaught_exceptions == {"java.lang.IllegalStateException": line}
