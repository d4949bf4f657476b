from collections.abc import Iterable

from rich.text import Text

from groningen.cli.views.printing import Printer
from groningen.formatting import traces as formatting
from groningen.v1.trace_pb2 import Cut, Selection
from groningen.v1.verdict_pb2 import Verdict

_PLOT_WIDTH = 72
_PLOT_HEIGHT = 5
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def print_trace(verdict: Verdict) -> None:
    printer = Printer()
    printer.outcome(verdict)
    print_parts(printer, formatting.parts_of(verdict))
    printer.say("")
    for line in formatting.tested_lines(verdict):
        printer.say(line, style="dim")


def print_parts(printer: Printer, parts: Iterable[formatting.Part]) -> None:
    for part in parts:
        if isinstance(part, str):
            printer.say(part)
            continue
        printer.say(f"\n{part.title}", style="bold")
        printer.table(part.headings, part.rows, part.alignments)
        if part.note:
            printer.say(part.note, style="dim")


def print_selection(selection: Selection, score_count: int) -> None:
    printer = Printer()
    print_parts(printer, [formatting.scores_table(selection, score_count)])
    for cut in selection.cuts:
        if cut.scores:
            _plot(printer, cut)
    print_parts(
        printer, [formatting.criteria_table(selection), formatting.format_selection(selection)]
    )
    printer.say(f"\n{selection.filter}", style="bold")


def _plot(printer: Printer, cut: Cut) -> None:
    count, name = len(cut.scores), formatting.criterion_name(cut.criterion)
    printer.say(f"\nThe {name} cut keeps {cut.kept_count:,} of {count:,} methods", style="bold")
    ranks = [column * count // _PLOT_WIDTH for column in range(_PLOT_WIDTH)]
    kept_width = sum(rank < cut.kept_count for rank in ranks)
    heights = [max(1, round(8 * _PLOT_HEIGHT * cut.scores[e] / cut.scores[0])) for e in ranks]
    for row in reversed(range(_PLOT_HEIGHT)):
        bars = "".join(_EIGHTHS[min(8, max(0, each - 8 * row))] for each in heights)
        label = {_PLOT_HEIGHT - 1: f"{cut.scores[0]:.2f}", 0: "0"}.get(row, "")
        kept, dropped = (bars[:kept_width], "cyan"), (bars[kept_width:].rstrip(), "dim")
        printer.console.print(Text.assemble(f"{label:>6} ", kept, "│", dropped), soft_wrap=True)
