from groningen.client.asynchronous import AsyncClient
from groningen.config.pipelines import group_index
from groningen.config.traces import SCOUT
from groningen.errors import InputError
from groningen.tracing.table import Table
from groningen.v1.pipeline_pb2 import PIPELINE_KIND_TRACE, Pipeline


async def table_of(client: AsyncClient, pipeline: Pipeline, group: str = "") -> Table:
    if pipeline.kind != PIPELINE_KIND_TRACE:
        raise InputError(f"pipeline {pipeline.id} is no trace")
    name = pipeline.groups[group_index(pipeline, group)].name
    trials = client.trials(pipeline.id)
    return Table.of_trials([e async for e in trials if e.group == name and e.arm_id != SCOUT])
