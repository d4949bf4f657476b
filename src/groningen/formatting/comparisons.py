import shlex

from groningen.formatting import markdown, traces, verdicts
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import MetricChange, TestedArm, Verdict

HEADLINES = {
    pb.OUTCOME_REGRESSED: "It regressed",
    pb.OUTCOME_IMPROVED: "It improved",
    pb.OUTCOME_UNCHANGED: "It is unchanged, within the margins",
    pb.OUTCOME_INCONCLUSIVE: "The comparison is inconclusive",
}
FINDINGS = {
    pb.OUTCOME_UNSPECIFIED: "",
    pb.OUTCOME_REGRESSED: "regressed",
    pb.OUTCOME_IMPROVED: "improved",
    pb.OUTCOME_UNCHANGED: "unchanged",
    pb.OUTCOME_INCONCLUSIVE: "open",
}
COLUMNS = ("Before", "After", "Change", "95% interval", "U", "Cliff's delta", "Margin", "Finding")
ALIGNMENTS = "<>>>>><><"
NOTE = (
    "Only the metrics with a margin decide. An interval is of one metric alone; a finding must "
    "pass a stricter test, which allows for testing them all, several times."
)


def ordered_metrics(verdict: Verdict) -> list[MetricChange]:
    """Return the verdict's metrics, with those that decide the outcome first."""
    return sorted(verdict.metrics, key=lambda row: not row.HasField("margin"))


def table_rows(verdict: Verdict) -> list[tuple[str, ...]]:
    """Return a row for each of `ordered_metrics`: its label, then a cell for each column."""
    return list(map(cells_of, ordered_metrics(verdict)))


def cells_of(row: MetricChange) -> tuple[str, ...]:
    return (
        *verdicts.metric_cells(row),
        f"{row.mann_whitney_u:g}",
        f"{row.cliffs_delta:+.2f} {row.effect_size}",
        f"{100 * row.margin:g}%" if row.HasField("margin") else "",
        FINDINGS[row.outcome],
    )


def format_arm(arm: TestedArm) -> str:
    what = shlex.join(arm.command) or arm.image or "the service"
    flags = " ".join(flag for flag in arm.flags if flag not in arm.command)
    text = f"{what}, on Java {arm.java_version}" + (flags and f", with {flags}")
    return f"{arm.label}: {text}" if arm.label else text


def what_would_decide(verdict: Verdict) -> str:
    if not (count := verdict.deciding_block_count):
        return ""
    return f"{verdicts.what_would_decide(verdict)}: compare anew with --max-blocks {count}"


def collector_work(verdict: Verdict) -> list[str]:
    unchanged = ["Nothing changed clearly in the collector's work."] if verdict.metrics else []
    return list(verdict.comparison.collector_changes) or unchanged


def tested_lines(verdict: Verdict) -> list[str]:
    comparison = verdict.comparison
    return [
        f"Before: {format_arm(comparison.before)}",
        f"After:  {format_arm(comparison.after)}",
        *verdicts.condition_lines(verdict.tested),
    ]


def as_markdown(verdict: Verdict) -> str:
    parts = [markdown.escaped(verdict.reason), markdown.escaped(what_would_decide(verdict))]
    if verdict.metrics:
        parts += [markdown.table(("", *COLUMNS), table_rows(verdict), ALIGNMENTS), NOTE]
    parts.append("\n".join(f"- {markdown.escaped(each)}" for each in collector_work(verdict)))
    parts += traces.parts_as_markdown(traces.suspect_parts(verdict))
    parts.append(markdown.block("\n".join(tested_lines(verdict))))
    return "\n\n".join(filter(None, parts)) + "\n"
