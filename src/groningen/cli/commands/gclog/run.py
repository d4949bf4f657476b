import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn
from rich.table import Table

from groningen import disk
from groningen.cli.views.terminal import print_json
from groningen.errors import InputError
from groningen.formatting.gc_logs import overview, pause_rows, run_rows
from groningen.gclog import Events, summarize_files
from groningen.gclog.event_csv import HEADER_START, EventCsv
from groningen.quantities import count, size, spelled_out
from groningen.v1.gc_pb2 import GcSummary

_STANDARD_OUTPUT = Path("-")
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 2.0


def run(paths: Sequence[Path], *, as_json: bool, csv_path: Path | None) -> None:
    if as_json and csv_path == _STANDARD_OUTPUT:
        raise InputError("--json and --events - both need standard output. Give --events a file.")
    with _open_csv(csv_path, paths) as write_events, _show_progress() as report_progress:
        summary = summarize_files(paths, on_events=write_events, on_progress=report_progress)
    if as_json:
        print_json(summary)
    elif csv_path != _STANDARD_OUTPUT:
        _print_report(summary)


@contextlib.contextmanager
def _open_csv(
    path: Path | None, inputs: Sequence[Path]
) -> Iterator[Callable[[Events], None] | None]:
    if path is None:
        yield None
    elif path == _STANDARD_OUTPUT:
        yield EventCsv(sys.stdout).write
    else:
        try:
            _refuse_to_overwrite(path, inputs)
            with _open_for_writing(path) as file:
                yield EventCsv(file).write
        except OSError as error:
            raise InputError(f"Can't write {path}: {disk.cause_of(error, path.parent)}.") from error


def _refuse_to_overwrite(path: Path, inputs: Sequence[Path]) -> None:
    """Raise InputError if writing the CSV to `path` would overwrite a log or an unrelated file.

    `--events gc.log*` is an easy slip, and would destroy the first log, readable or not.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(len(HEADER_START))
    # A log that was just rotated is empty, but a JVM is writing to it.
    may_overwrite = start == HEADER_START or not (start or ".log" in path.suffixes)
    if not may_overwrite or any(log.exists() and path.samefile(log) for log in inputs):
        raise InputError(
            f"--events names the CSV file to write, but {path} is a log or another file that "
            "--events didn't write. Name a new file."
        )


@contextlib.contextmanager
def _open_for_writing(path: Path) -> Iterator[TextIO]:
    """Open `path` for writing. Its old content is replaced only if no exception is raised."""
    if path.exists() and not (path.is_file() and path.stat().st_size):
        # A pipe, a device or an empty file has nothing to lose, and may be open elsewhere.
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".groningen-events-{os.urandom(4).hex()}")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _show_progress() -> Iterator[Callable[[int, int | None], None]]:
    """Yield a callback that shows a slow read's progress: a bar on a terminal, else lines."""
    console = Console(stderr=True)
    columns = ("Reading", BarColumn(), DownloadColumn(binary_units=True), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)
    due = time.monotonic() + (_QUIET_SECONDS if console.is_terminal else _SECONDS_BETWEEN_LINES)

    def report(done: int, total: int | None) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        if console.is_terminal:
            bar.start()
            bar.update(task, completed=done, total=total)
            due = time.monotonic() + 0.1
        else:
            print(f"Read {size(done)}" + (f" of {size(total)}" if total else ""), file=sys.stderr)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def _print_report(log: GcSummary) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_labelled(overview(log)))
    if log.pause_groups:
        console.print()
        console.print(_table(["Pause", "Cause"], ["Count", "Total", "Longest"], pause_rows(log)))
    if log.run_count > 1:
        console.print()
        number_headings = ["Length", "Pauses", "Total", "Longest"]
        console.print(_table(["Run", "Collector", "From"], number_headings, run_rows(log)))
        if log.run_count > len(log.runs):
            console.print(f"and {count(log.run_count - len(log.runs), 'more run')}")
    console.print("\nFindings", style="bold")
    findings = [finding.message for finding in log.findings] or ["Nothing needs attention."]
    console.print(_labelled((("-", finding) for finding in findings), gap=1))
    if log.unparsed_samples:
        console.print("\nLines that weren't understood", style="bold")
        for sample in log.unparsed_samples:
            console.print(f"  {spelled_out(sample)}", soft_wrap=True)


def _labelled(rows: Iterable[tuple[str, str]], gap: int = 2) -> Table:
    grid = Table.grid(padding=(0, gap))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, spelled_out(text))
    return grid


def _table(
    text_headings: list[str], number_headings: list[str], rows: Iterable[Sequence[str]]
) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in text_headings:
        table.add_column(heading, overflow="fold")
    for heading in number_headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(spelled_out, row))
    return table
