from collections.abc import Collection

import typer

from groningen.cli.views.estimates import print_estimates
from groningen.cli.views.printing import Printer
from groningen.cli.views.trace import print_parts, print_trace
from groningen.formatting import comparisons
from groningen.formatting import verdicts as formatting
from groningen.formatting.pasting import format_saving, plain_forms
from groningen.formatting.traces import suspect_parts
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import Verdict

_STYLES = {pb.OUTCOME_REGRESSED: "bold red", pb.OUTCOME_IMPROVED: "green"}
REGRESSED_STATUS = 3
INCONCLUSIVE_STATUS = 4


def print_verdict(verdict: Verdict, base_command: str) -> None:
    """Print the verdict.

    `base_command` begins the commands that are suggested. It is empty if the store won't be kept.
    """
    if verdict.HasField("comparison"):
        _print_comparison(verdict)
    elif verdict.HasField("trace"):
        print_trace(verdict)
    else:
        _print_tuning(verdict, base_command)


def _print_tuning(verdict: Verdict, base_command: str) -> None:
    printer = Printer()
    say = printer.say
    printer.outcome(verdict)
    say(formatting.holds_for(verdict.tested))
    if verdict.flags:
        _print_flags(printer, verdict)
    else:
        say(f"\nKeep your current flags. {formatting.what_was_detectable(verdict)}".rstrip())
        if verdict.tested.candidate_flags:
            say(f"The candidate was: {' '.join(verdict.tested.candidate_flags)}")
    if verdict.metrics:
        printer.table(("", *formatting.COLUMNS), formatting.table_rows(verdict), "<>>>><")
        say(formatting.format_fitness(verdict.tested.scoring) + "\n")
    if verdict.deciding_block_count:
        ending = f":\n\n  {verdict.deciding_command}\n" if verdict.deciding_command else "."
        say(formatting.what_would_decide(verdict) + ending)
    print_estimates(printer.console, verdict, base_command)
    for line in formatting.tested_lines(verdict.tested):
        say(line, style="dim")


def _print_flags(printer: Printer, verdict: Verdict) -> None:
    say, is_confirmed = printer.say, verdict.outcome == pb.OUTCOME_IMPROVED
    say("\nThe flags:\n" if is_confirmed else "\nThese flags are NOT confirmed:\n")
    say("  " + " ".join(verdict.flags), style="bold")
    notes = [
        formatting.format_room(verdict.tested),
        format_saving(verdict.workload_change),
    ]
    if verdict.replaced_flags:
        notes.append(
            f"These flags of yours are overridden, and may go: {' '.join(verdict.replaced_flags)}"
        )
    for note in filter(None, notes):
        say(f"\n{note}")
    for number, form in enumerate(plain_forms(verdict)):
        note = f"Or {form.note[0].lower()}{form.note[1:]}" if number else form.note
        is_shown_above = form.text == " ".join(verdict.flags)
        say(f"\n{note}" if is_shown_above else f"\n{note.rstrip('.')}:\n\n  {form.text}")


def _print_comparison(verdict: Verdict) -> None:
    printer = Printer()
    printer.outcome(verdict)
    if verdict.deciding_block_count:
        printer.say(comparisons.what_would_decide(verdict))
    if verdict.metrics:
        styles = [
            _STYLES.get(row.outcome, "" if row.HasField("margin") else "dim")
            for row in comparisons.ordered_metrics(verdict)
        ]
        printer.table(
            ("", *comparisons.COLUMNS),
            comparisons.table_rows(verdict),
            comparisons.ALIGNMENTS,
            styles,
        )
        printer.say(" ".join([comparisons.NOTE, *comparisons.collector_work(verdict)]))
    print_parts(printer, suspect_parts(verdict))
    printer.say("")
    for line in comparisons.tested_lines(verdict):
        printer.say(line, style="dim")


def exit_unless_passed(verdicts: Collection[Verdict], allows_inconclusive: bool) -> None:
    outcomes = {verdict.outcome for verdict in verdicts}
    if pb.OUTCOME_REGRESSED in outcomes:
        raise typer.Exit(REGRESSED_STATUS)
    if pb.OUTCOME_INCONCLUSIVE in outcomes and not allows_inconclusive:
        raise typer.Exit(INCONCLUSIVE_STATUS)
