"""Describes the six services: each one's name, its stub and how to add it to a server."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import grpc

from groningen.v1 import (
    control_pb2_grpc,
    executor_pb2_grpc,
    extractor_pb2_grpc,
    generator_pb2_grpc,
    hypothesizer_pb2_grpc,
    validator_pb2_grpc,
)

StubT = TypeVar("StubT")


@dataclass(frozen=True)
class Service(Generic[StubT]):
    name: str
    proto_name: str
    stub: Callable[[grpc.aio.Channel], StubT]
    add_to_server: Callable[[Any, grpc.aio.Server], None]


HYPOTHESIZER: Service[hypothesizer_pb2_grpc.HypothesizerServiceAsyncStub] = Service(
    "hypothesizer",
    "groningen.v1.HypothesizerService",
    hypothesizer_pb2_grpc.HypothesizerServiceStub,
    hypothesizer_pb2_grpc.add_HypothesizerServiceServicer_to_server,
)
GENERATOR: Service[generator_pb2_grpc.GeneratorServiceAsyncStub] = Service(
    "generator",
    "groningen.v1.GeneratorService",
    generator_pb2_grpc.GeneratorServiceStub,
    generator_pb2_grpc.add_GeneratorServiceServicer_to_server,
)
EXECUTOR: Service[executor_pb2_grpc.ExecutorServiceAsyncStub] = Service(
    "executor",
    "groningen.v1.ExecutorService",
    executor_pb2_grpc.ExecutorServiceStub,
    executor_pb2_grpc.add_ExecutorServiceServicer_to_server,
)
EXTRACTOR: Service[extractor_pb2_grpc.ExtractorServiceAsyncStub] = Service(
    "extractor",
    "groningen.v1.ExtractorService",
    extractor_pb2_grpc.ExtractorServiceStub,
    extractor_pb2_grpc.add_ExtractorServiceServicer_to_server,
)
VALIDATOR: Service[validator_pb2_grpc.ValidatorServiceAsyncStub] = Service(
    "validator",
    "groningen.v1.ValidatorService",
    validator_pb2_grpc.ValidatorServiceStub,
    validator_pb2_grpc.add_ValidatorServiceServicer_to_server,
)
CONSOLE: Service[control_pb2_grpc.ControlServiceAsyncStub] = Service(
    "console",
    "groningen.v1.ControlService",
    control_pb2_grpc.ControlServiceStub,
    control_pb2_grpc.add_ControlServiceServicer_to_server,
)

_ALL: tuple[Service[Any], ...] = (HYPOTHESIZER, GENERATOR, EXECUTOR, EXTRACTOR, VALIDATOR, CONSOLE)
SERVICES = {service.name: service for service in _ALL}
