import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.gclog_long_log import RECORDED_LOGS
from groningen.cli.gclog import gclog
from groningen.errors import InputError


def run(*arguments: str, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
    command = [Path(sys.executable).with_name("groningen"), "gclog", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def test_json_of_a_piped_archive_has_its_zero_values() -> None:
    log = b"[0.1s] Using G1\n[1.0s] GC(0) Pause Remark 2.5ms\n[2.0s] GC(0) Pause Cleanup 0.5ms\n"

    result = run("--json", "-", stdin=gzip.compress(log))

    expected = {
        "collector": "G1",
        "pause_count": 2,
        "pause_total_seconds": 0.003,
        "pause_max_seconds": 0.0025,
        "stall_count": 0,
        "findings": [],
    }
    assert result.returncode == 0
    assert {key: json.loads(result.stdout)[key] for key in expected} == expected


def test_bad_input_ends_with_status_2_and_only_a_message() -> None:
    result = run("--json", "-", stdin=b"")
    assert (result.returncode, result.stdout) == (2, b"")
    assert result.stderr.decode().strip().endswith("standard input is empty.")


def test_the_report_tells_runs_apart_and_events_go_to_a_file(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    gclog([RECORDED_LOGS / "jdk8-cms.log", RECORDED_LOGS / "jdk17-zgc.log"], events=tmp_path / "e")

    report = " ".join(capsys.readouterr().out.split())
    assert "2 JVM runs" in report
    assert "Pauses 24," in report
    assert "2 allocation stalls held threads up" in report
    with (tmp_path / "e").open() as file:
        runs = [row["run"] for row in csv.DictReader(file) if row["is_pause"] == "true"]
    assert runs == ["1"] * 21 + ["2"] * 3


def test_a_logs_text_stays_text(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    (tmp_path / "gc.log").write_text(
        "GC(0) Pause Full (X [/red] :smile: \x9b2J) 1.000ms\nGC(1) Pause \x07[b]title 9\n"
    )

    gclog([tmp_path / "gc.log"])

    report = capsys.readouterr().out
    assert "X [/red] :smile: \\x9b2J" in report
    assert "GC(1) Pause \\x07[b]title 9" in report
    assert not {"\x9b", "\x07"} & set(report)


def test_events_never_overwrite_a_log(recorded_log: Path, tmp_path: Path) -> None:
    other = tmp_path / "gc.log.1"
    other.write_bytes(recorded_log.read_bytes())
    with pytest.raises(InputError, match="is a log"):
        gclog([recorded_log], events=other)
    assert other.read_bytes() == recorded_log.read_bytes()


def test_events_need_somewhere_to_go(recorded_log: Path, tmp_path: Path) -> None:
    with pytest.raises(InputError, match="Can't write"):
        gclog([recorded_log], events=tmp_path / "absent" / "events.csv")
    with pytest.raises(InputError, match="both need standard output"):
        gclog([recorded_log], as_json=True, events=Path("-"))
