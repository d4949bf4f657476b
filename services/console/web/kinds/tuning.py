from typing import Any

from groningen.client import AsyncClient
from groningen.config.pipelines import has_ended
from groningen.formatting import verdicts as formatting
from groningen.formatting import workloads
from groningen.formatting.markdown import block, escaped, table
from groningen.formatting.pasting import plain_forms
from groningen.services.console.web.access import Visit
from groningen.services.console.web.charts.gc import gc_figures
from groningen.services.console.web.charts.parallel import parallel_coordinates
from groningen.services.console.web.charts.search import fitness_by_generation, trade_offs
from groningen.services.console.web.history import History
from groningen.services.console.web.kinds.kind import File, headed_markdown
from groningen.services.console.web.pages import trial
from groningen.services.console.web.summary import deciding_command
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup
from groningen.v1.trial_pb2 import PURPOSE_SEARCH
from groningen.v1.verdict_pb2 import Verdict

NAME = "tune"
LABEL = "Tuning"
HAS_FITNESS = True
ARM_HEADING = "Flags"
CSV_COLUMNS: tuple[str, ...] = (
    *("trial", "group", "start_time", "purpose", "generation", "subject", "arm"),
    *("result", "detail", "restarts", "fitness"),
)
FILES: dict[str, File] = {}


def measures(history: History) -> list[str]:
    return history.measures


async def for_page(visit: Visit, pipeline: Pipeline, history: History) -> dict[str, Any]:
    group = history.group
    is_searching = group.progress.stage <= PURPOSE_SEARCH and not has_ended(group)
    return _search_charts(history) | {"is_searching": is_searching}


async def for_report(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    pair = [await trial.load(client, pipeline.id, n) for n in history.last_confirmation_pair()]
    gc_charts = gc_figures([each.log for each in pair]) if pair else []
    return _search_charts(history) | {"gc_charts": gc_charts}


async def for_column(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    return {"chart": fitness_by_generation(history)}


def _search_charts(history: History) -> dict[str, Any]:
    return {
        "fitness_chart": fitness_by_generation(history),
        "trade_offs": trade_offs(history),
        "parallel_chart": parallel_coordinates(history),
    }


def as_markdown(name: str, group: SubjectGroup) -> str:
    return headed_markdown(name, group, _verdict_as_markdown)


def _verdict_as_markdown(verdict: Verdict) -> str:
    parts = [escaped(verdict.reason), escaped(formatting.holds_for(verdict.tested))]
    if verdict.flags:
        notes = (
            formatting.format_room(verdict.tested),
            workloads.format_saving(verdict.workload_change),
        )
        parts += map(escaped, filter(None, notes))
        for form in plain_forms(verdict):
            parts += [escaped(form.note), block(form.text)]
    elif detectable := formatting.what_was_detectable(verdict):
        parts.append(detectable)
    if verdict.replaced_flags:
        parts += ["These flags of yours are overridden, and may go:"]
        parts += [block(" ".join(verdict.replaced_flags))]
    if verdict.metrics:
        parts.append(table(("", *formatting.COLUMNS), formatting.table_rows(verdict), "<>>>><"))
        parts.append(escaped(formatting.format_fitness(verdict.tested.scoring)))
    if verdict.deciding_block_count:
        parts.append(
            f"{formatting.what_would_decide(verdict)}. With the same state folder or Redis:"
        )
        parts.append(block(deciding_command(verdict)))
    parts.append(block("\n".join(formatting.tested_lines(verdict.tested))))
    return "\n\n".join(parts) + "\n"
