import json
from typing import Any

from groningen.client import AsyncClient
from groningen.config.comparisons import margins_of
from groningen.config.files.documents import to_document
from groningen.formatting import junit
from groningen.scoring.metrics import GC_METRICS, METRICS, PAUSE_TOTAL
from groningen.services.console.web.access import Visit
from groningen.services.console.web.charts.arms import block_by_block
from groningen.services.console.web.charts.gc import side_by_side_figures
from groningen.services.console.web.forms import whole_number
from groningen.services.console.web.history import History, blocks_of
from groningen.services.console.web.kinds.kind import File
from groningen.services.console.web.pages import trial
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup


async def _as_json(client: AsyncClient, pipeline: Pipeline, group: str) -> str:
    return json.dumps(to_document(pipeline), indent=2) + "\n"


async def _as_junit(client: AsyncClient, pipeline: Pipeline, group: str) -> str:
    return junit.as_junit(pipeline)


NAME = "compare"
LABEL = "Comparison"
HAS_FITNESS = False
ARM_HEADING = "Arm"
CSV_COLUMNS: tuple[str, ...] = (
    *("trial", "group", "start_time", "purpose", "subject", "arm"),
    *("result", "detail", "restarts"),
)
FILES = {
    "comparison.json": File("Comparison as JSON", "application/json", _as_json),
    "junit.xml": File("Comparison as JUnit XML", "application/xml", _as_junit),
}
_URGENCY = {pb.OUTCOME_REGRESSED: 0, pb.OUTCOME_IMPROVED: 1, pb.OUTCOME_INCONCLUSIVE: 2}


def measures(history: History) -> list[str]:
    """Return the metrics for the table of trials, except those that trial summaries lack."""
    names = margins_of(history.group.config, have_like_jvms=False)
    return [
        name
        for name in dict.fromkeys([*names, PAUSE_TOTAL])
        if name not in GC_METRICS
        and (name in METRICS or any(name in each.metrics for each in history.trials))
    ]


async def for_page(visit: Visit, pipeline: Pipeline, history: History) -> dict[str, Any]:
    number = whole_number(visit.param("block"), "a block", default=1)
    return await _details(visit.client, pipeline, history.group, number)


async def for_report(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    return await _details(client, pipeline, history.group, 1)


async def for_column(client: AsyncClient, pipeline: Pipeline, history: History) -> dict[str, Any]:
    blocks = await blocks_of(client, pipeline, history.group.name)
    return {"charts": block_by_block(blocks, _deciding(history.group))[:1]}


async def _details(
    client: AsyncClient, pipeline: Pipeline, group: SubjectGroup, block_number: int
) -> dict[str, Any]:
    blocks = await blocks_of(client, pipeline, group.name)
    block_number = min(max(1, block_number), len(blocks))
    pair = list(blocks[block_number - 1].trials.values()) if blocks else []
    logs = [(await trial.load(client, pipeline.id, each.number)).log for each in pair]
    return {
        "block_charts": block_by_block(blocks, _deciding(group)),
        "block_count": len(blocks),
        "block_number": block_number,
        "pair": [each.number for each in pair],
        "gc_rows": side_by_side_figures(logs),
    }


def _deciding(group: SubjectGroup) -> list[str]:
    """Return the metrics that decide the comparison, with regressions and improvements first."""
    rows = [each for each in group.verdict.metrics if each.HasField("margin")]
    rows.sort(key=lambda each: _URGENCY.get(each.outcome, len(_URGENCY)))
    return [each.metric for each in rows] or list(margins_of(group.config, have_like_jvms=True))
