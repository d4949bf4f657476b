"""The generator's RPCs."""

import contextlib
from collections.abc import AsyncIterator

from groningen.hotspot.tuning.launch_settings import launch_settings
from groningen.hotspot.tuning.space import build_space
from groningen.rpc.service_context import ServiceContext
from groningen.v1.generator_pb2 import (
    BuildSearchSpaceRequest,
    GenerateArgsRequest,
    GenerateArgsResponse,
)
from groningen.v1.generator_pb2_grpc import GeneratorServiceServicer
from groningen.v1.jvm_pb2 import SearchSpace


class Generator(GeneratorServiceServicer):
    async def BuildSearchSpace(
        self, request: BuildSearchSpaceRequest, context: object
    ) -> SearchSpace:
        return build_space(request.config, request.profile, request.usage)

    async def GenerateArgs(
        self, request: GenerateArgsRequest, context: object
    ) -> GenerateArgsResponse:
        return GenerateArgsResponse(
            args=[
                launch_settings(each, request.space, request.profile) for each in request.candidates
            ]
        )


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Generator]:
    yield Generator()
