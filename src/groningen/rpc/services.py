"""Describes the six services: each one's name, its stub and how to add it to a server."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import grpc

if TYPE_CHECKING:
    from groningen.v1.control_pb2_grpc import ControlServiceAsyncStub
    from groningen.v1.executor_pb2_grpc import ExecutorServiceAsyncStub
    from groningen.v1.extractor_pb2_grpc import ExtractorServiceAsyncStub
    from groningen.v1.generator_pb2_grpc import GeneratorServiceAsyncStub
    from groningen.v1.hypothesizer_pb2_grpc import HypothesizerServiceAsyncStub
    from groningen.v1.validator_pb2_grpc import ValidatorServiceAsyncStub

StubT = TypeVar("StubT")


class Service(Generic[StubT]):
    def __init__(self, name: str, proto_file: str = "") -> None:
        """Find a service's generated code. By default its .proto file has the service's name."""
        proto_file = proto_file or name
        module = importlib.import_module(f"groningen.v1.{proto_file}_pb2_grpc")
        title = f"{proto_file.title()}Service"
        self.name = name
        self.proto_name = f"groningen.v1.{title}"
        self.stub: Callable[[grpc.aio.Channel], StubT] = getattr(module, f"{title}Stub")
        self.add_to_server = getattr(module, f"add_{title}Servicer_to_server")


HYPOTHESIZER: Service[HypothesizerServiceAsyncStub] = Service("hypothesizer")
GENERATOR: Service[GeneratorServiceAsyncStub] = Service("generator")
EXECUTOR: Service[ExecutorServiceAsyncStub] = Service("executor")
EXTRACTOR: Service[ExtractorServiceAsyncStub] = Service("extractor")
VALIDATOR: Service[ValidatorServiceAsyncStub] = Service("validator")
CONSOLE: Service[ControlServiceAsyncStub] = Service("console", proto_file="control")

_ALL: tuple[Service[Any], ...] = (HYPOTHESIZER, GENERATOR, EXECUTOR, EXTRACTOR, VALIDATOR, CONSOLE)
SERVICES = {service.name: service for service in _ALL}
