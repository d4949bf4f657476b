from collections.abc import Collection

import typer

from groningen.v1.verdict_pb2 import OUTCOME_INCONCLUSIVE, OUTCOME_REGRESSED, Verdict

REGRESSED_STATUS = 3
INCONCLUSIVE_STATUS = 4


def exit_unless_passed(verdicts: Collection[Verdict], allows_inconclusive: bool) -> None:
    outcomes = {verdict.outcome for verdict in verdicts}
    if OUTCOME_REGRESSED in outcomes:
        raise typer.Exit(REGRESSED_STATUS)
    if OUTCOME_INCONCLUSIVE in outcomes and not allows_inconclusive:
        raise typer.Exit(INCONCLUSIVE_STATUS)
