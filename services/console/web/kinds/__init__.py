"""The pages' code for each kind of pipeline. A new kind needs a module, a template and an entry."""

from groningen.services.console.web.kinds import comparison, trace, tuning
from groningen.services.console.web.kinds.kind import Kind
from groningen.v1 import pipeline_pb2 as pb

KINDS: dict[pb.PipelineKind.ValueType, Kind] = {
    pb.PIPELINE_KIND_TUNE: tuning,
    pb.PIPELINE_KIND_COMPARE: comparison,
    pb.PIPELINE_KIND_TRACE: trace,
}


def kind_of(pipeline: pb.Pipeline) -> Kind:
    return KINDS[pipeline.kind]
