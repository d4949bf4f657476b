import itertools
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from groningen.cli.views.terminal import printable
from groningen.formatting.verdicts import format_outcome
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import Verdict

_WIDTH_IN_FILES = 100
_MAX_WIDTH = 1000
_COLOURS = {
    pb.OUTCOME_IMPROVED: "green",
    pb.OUTCOME_UNCONFIRMED: "yellow",
    pb.OUTCOME_INCONCLUSIVE: "yellow",
    pb.OUTCOME_REGRESSED: "red",
}


class Printer:
    def __init__(self) -> None:
        width = None if sys.stdout.isatty() else _WIDTH_IN_FILES
        self.console = Console(highlight=False, width=width)

    def say(self, text: str, style: str = "") -> None:
        """Print the text without wrapping it, so that flags and commands can be copied."""
        self.console.print(Text(printable(text), style=style), soft_wrap=True)

    def outcome(self, verdict: Verdict) -> None:
        heading = (format_outcome(verdict.outcome), f"bold {_COLOURS.get(verdict.outcome, '')}")
        line = Text.assemble("\n", heading, "  ", printable(verdict.reason))
        self.console.print(line, soft_wrap=True)

    def table(
        self,
        headings: Sequence[str],
        rows: Iterable[Sequence[str]],
        alignments: str,
        styles: Iterable[str] = (),
    ) -> None:
        """Print a table at full width. `alignments` has "<" or ">" for each column."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading, alignment in zip(headings, alignments, strict=True):
            table.add_column(heading, justify="right" if alignment == ">" else "left")
        for row, style in zip(rows, itertools.chain(styles, itertools.repeat("")), strict=False):
            table.add_row(*(Text(printable(cell)) for cell in row), style=style)
        Console(highlight=False, width=_MAX_WIDTH).print(table)
