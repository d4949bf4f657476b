"""Checks the GC log reader against a manifest of logs and their right answers.

    python -m benchmarks.gclog_manifest MANIFEST.tsv

A manifest has the columns file (relative to it), format, collector, pauses, total_pause_s and
max_pause_s. A row of the format openj9 is right if the log is refused as such.
"""

import argparse
import csv
import sys
from pathlib import Path

from groningen.errors import InputError
from groningen.gclog import summarize_files
from groningen.v1.gc_pb2 import Collector, LogFormat

TOLERANCE_SECONDS = 1e-6


def find_faults(row: dict[str, str], folder: Path) -> list[str]:
    try:
        summary = summarize_files([folder / row["file"]])
    except InputError as error:
        return [] if row["format"] == "openj9" and "OpenJ9 log" in str(error) else [str(error)]
    words = {
        "format": LogFormat.Name(summary.format).removeprefix("LOG_FORMAT_").lower(),
        "collector": Collector.Name(summary.collector).removeprefix("COLLECTOR_").lower(),
        "pauses": str(summary.pause_count),
    }
    times = {"total_pause_s": summary.pause_total_seconds, "max_pause_s": summary.pause_max_seconds}
    wrong = {column: found for column, found in words.items() if found != row[column]} | {
        column: str(found)
        for column, found in times.items()
        if abs(found - float(row[column])) > TOLERANCE_SECONDS
    }
    return [f"{column} is {found}, not {row[column]}" for column, found in wrong.items()]


def check(manifest: Path) -> bool:
    """Print each wrong row and the totals, and return whether all rows are right."""
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    results: dict[str, list[bool]] = {}
    for row in rows:
        faults = find_faults(row, manifest.parent)
        if faults:
            print(f"{row['file']}: {'; '.join(faults)}")
        group = "OpenJ9 logs refused" if row["format"] == "openj9" else "HotSpot logs right"
        results.setdefault(group, []).append(not faults)
    for group, passed in results.items():
        print(f"{sum(passed)} of {len(passed)} {group}")
    return bool(rows) and all(map(all, results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    sys.exit(0 if check(parser.parse_args().manifest) else 1)
