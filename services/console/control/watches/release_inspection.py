"""Asks an executor what a watch's artifacts and workload are like now."""

from datetime import timedelta

from groningen.config.drivers import driver_of
from groningen.config.launches import with_launch
from groningen.config.watches import group_of
from groningen.errors import UnavailableError
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR
from groningen.services.console.conductor.hosts.executors import place, what_is_missing
from groningen.v1.executor_pb2 import InspectReleaseRequest
from groningen.v1.pipeline_pb2 import SubjectGroup
from groningen.v1.watch_pb2 import WatchConfig
from groningen.v1.watch_record_pb2 import ReleaseSighting, WatchRecord

_LONGEST_QUIET_TIME = timedelta(seconds=10)


def has_release_to_inspect(config: WatchConfig) -> bool:
    return bool(config.artifacts) or driver_of(group_of(config).config).runs_in_container


async def inspect_release(
    context: ServiceContext, record: WatchRecord, quiet_time: timedelta = _LONGEST_QUIET_TIME
) -> ReleaseSighting:
    """It keeps to one executor, as two hosts differ during a rollout. Raises GroningenError."""
    config, group = record.watch.config, group_of(record.watch.config)
    if not has_release_to_inspect(config):
        return ReleaseSighting()
    peers, executor = context.peers, record.sighting.executor
    if all(each.name != executor for each in await peers.live(EXECUTOR)):
        running = with_launch(group.config, record.watch.release)
        placed = SubjectGroup(name=group.name, cluster=group.cluster, config=running)
        if not await place(context, placed):
            raise UnavailableError(f"it takes {await what_is_missing(context, placed)}")
        executor = placed.executor
    request = InspectReleaseRequest(config=group.config, artifacts=config.artifacts)
    request.recommended_flags.extend(record.ever_recommended_flags)
    request.quiet_time.FromTimedelta(min(config.poll_interval.ToTimedelta(), quiet_time))
    found = await peers.call(EXECUTOR, lambda stub: stub.InspectRelease, request, replica=executor)
    return ReleaseSighting(executor=executor, found=found)
