"""The file of results, which has one JSON object on each line and only ever grows."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.suite.fetch import FOLDER

Record = dict[str, Any]


class Results:
    """Stores each measurement as soon as it is made, so that an interrupted command can go on."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self._records: list[Record] = [json.loads(line) for line in lines]

    def find(self, kind: str, **fields: object) -> list[Record]:
        """Return the records of this kind whose fields have these values."""
        wanted = {"kind": kind, **fields}.items()
        return [r for r in self._records if all(r.get(k) == v for k, v in wanted)]

    def add(self, kind: str, **fields: object) -> None:
        self._records.append({"kind": kind, **fields})
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(json.dumps(self._records[-1]) + "\n")


def add_results_option(parser: argparse.ArgumentParser) -> None:
    default = str(FOLDER / "results.jsonl")
    parser.add_argument(
        "--results", type=Results, default=default, metavar="FILE", help="default: %(default)s"
    )
