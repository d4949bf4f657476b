import contextlib
from collections.abc import AsyncIterator

from groningen.parameters.runtime import Runtime, build_space, launch_spec
from groningen.rpc.service_context import ServiceContext
from groningen.v1.generator_pb2 import (
    BuildSearchSpaceRequest,
    GenerateArgsRequest,
    GenerateArgsResponse,
)
from groningen.v1.generator_pb2_grpc import GeneratorServiceServicer
from groningen.v1.jvm_pb2 import SearchSpace


class Generator(GeneratorServiceServicer):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def BuildSearchSpace(
        self, request: BuildSearchSpaceRequest, context: object
    ) -> SearchSpace:
        return build_space(self._runtime, request.config, request.profile, request.usage)

    async def GenerateArgs(
        self, request: GenerateArgsRequest, context: object
    ) -> GenerateArgsResponse:
        specs = (
            launch_spec(self._runtime, each.settings, request.space, request.profile)
            for each in request.candidates
        )
        return GenerateArgsResponse(args=[each.to_message() for each in specs])


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Generator]:
    yield Generator(context.runtime)
