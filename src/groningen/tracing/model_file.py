"""Reads and writes a trace model as protobuf's JSON."""

import json

from google.protobuf import json_format

from groningen.errors import InputError
from groningen.tracing.prediction import check_model
from groningen.v1.trace_pb2 import TraceModel


def write_model(model: TraceModel) -> str:
    return json_format.MessageToJson(model, preserving_proto_field_name=True, indent=None) + "\n"


def read_model(data: bytes) -> TraceModel:
    """Parse a model file. Raises InputError if it is not a model or is damaged."""
    try:
        model = json_format.ParseDict(json.loads(data), TraceModel())
    except (ValueError, TypeError, RecursionError, json_format.ParseError):
        raise InputError("it is no model, as `trace model` writes one") from None
    check_model(model)
    return model
