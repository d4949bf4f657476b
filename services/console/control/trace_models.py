from groningen.config.pipelines import group_index
from groningen.errors import InputError
from groningen.services.console.control.permission import load_permitted
from groningen.store import Store
from groningen.tracing.prediction import check_model
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline
from groningen.v1.trace_pb2 import TraceAnalysis, TraceModel


async def model_for(
    store: Store, config: PipelineConfig, sent: TraceModel | None
) -> TraceModel | None:
    """Return the model that was sent or that the configuration names, if any. Raises InputError."""
    if name := config.trace.model_pipeline_id:
        if sent:
            raise InputError("a check takes a model or a pipeline that has one, not both")
        analysis = await analysis_of(store, await load_permitted(store, name), "")
        if not analysis.HasField("model"):
            raise InputError(f"pipeline {name} has no model of traces")
        sent = analysis.model
    if sent:
        check_model(sent)
    return sent


async def analysis_of(store: Store, pipeline: Pipeline, group: str) -> TraceAnalysis:
    records = await store.groups.load(pipeline, group_index(pipeline, group))
    return records.analysis or TraceAnalysis()
