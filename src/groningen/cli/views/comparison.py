from groningen.cli.views.printing import Printer
from groningen.cli.views.trace import print_parts
from groningen.formatting import comparisons as formatting
from groningen.formatting.traces import suspect_parts
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import Verdict

_STYLES = {pb.OUTCOME_REGRESSED: "bold red", pb.OUTCOME_IMPROVED: "green"}


def print_comparison(verdict: Verdict) -> None:
    printer = Printer()
    printer.outcome(verdict)
    if verdict.deciding_block_count:
        printer.say(formatting.what_would_decide(verdict))
    if verdict.metrics:
        styles = [
            _STYLES.get(row.outcome, "" if row.HasField("margin") else "dim")
            for row in formatting.ordered_metrics(verdict)
        ]
        printer.table(
            ("", *formatting.COLUMNS), formatting.table_rows(verdict), formatting.ALIGNMENTS, styles
        )
        printer.say(" ".join([formatting.NOTE, *formatting.collector_work(verdict)]))
    print_parts(printer, suspect_parts(verdict))
    printer.say("")
    for line in formatting.tested_lines(verdict):
        printer.say(line, style="dim")
