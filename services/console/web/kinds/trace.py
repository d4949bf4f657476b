import asyncio
from typing import Any

from groningen.client import AsyncClient
from groningen.client.traces import table_of
from groningen.errors import NotFoundError
from groningen.formatting import traces as formatting
from groningen.scoring.metrics import CPU_TIME, PAUSE_TOTAL, PEAK_MEMORY, WALL_TIME
from groningen.services.console.web.access import Visit
from groningen.services.console.web.charts.figures import Figure
from groningen.services.console.web.charts.traces import cut_chart, model_chart
from groningen.services.console.web.history import History
from groningen.services.console.web.kinds.kind import File
from groningen.tracing.stored_model import write_model
from groningen.tracing.table_csv import write_csv
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup
from groningen.v1.trace_pb2 import TraceAnalysis


async def _table(client: AsyncClient, pipeline: Pipeline, group: str) -> str:
    return await asyncio.to_thread(write_csv, await table_of(client, pipeline, group))


async def _model(client: AsyncClient, pipeline: Pipeline, group: str) -> str:
    analysis = await client.get_trace_analysis(pipeline.id, group)
    if not analysis.HasField("model"):
        raise NotFoundError("it has no model; that takes 10 runs with a filter")
    return write_model(analysis.model)


NAME = "trace"
LABEL = "Trace"
HAS_FITNESS = False
ARM_HEADING = "Tracing and input"
CSV_COLUMNS: tuple[str, ...] = (
    *("trial", "group", "start_time", "purpose", "arm", "input"),
    *("result", "detail", "restarts"),
)
FILES = {
    "traces.csv": File("Calls and times as CSV", "text/csv", _table),
    "model.json": File("Model", "application/json", _model),
}
_SCORE_COUNT = 100


def measures(history: History) -> list[str]:
    names = (WALL_TIME, CPU_TIME, PAUSE_TOTAL, PEAK_MEMORY)
    return [name for name in names if any(name in each.metrics for each in history.trials)]


async def for_page(visit: Visit, pipeline: Pipeline, history: History) -> dict[str, Any]:
    return await for_report(visit.client, pipeline, history)


async def for_report(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    group, analysis = history.group, TraceAnalysis()
    if not pipeline.pruned:
        analysis = await client.get_trace_analysis(pipeline.id, group.name)
    selection = analysis.selection
    return {
        "model_charts": await _model_charts(client, pipeline, group, analysis),
        "cut_charts": [cut_chart(each) for each in selection.cuts if each.scores],
        "scores": formatting.scores_table(selection, _SCORE_COUNT),
        "method_filter": selection.filter,
    }


async def for_column(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    return {"charts": (await for_report(client, pipeline, history))["model_charts"]}


async def _model_charts(
    client: AsyncClient, pipeline: Pipeline, group: SubjectGroup, analysis: TraceAnalysis
) -> list[Figure]:
    if not (analysis.HasField("model") and group.HasField("verdict")):
        return []
    runs = None
    if analysis.is_check:
        table = await table_of(client, pipeline, group.name)
        runs = table.traced_as(analysis.model.runs.rows[0].tracing)
    return [model_chart(analysis.model, runs, group.verdict.trace.check)]
