"""Finds the first executor for a group. A group in live traffic keeps that executor."""

import itertools
import random
from weakref import WeakKeyDictionary

from groningen.config.comparisons import arm_of, arm_snapshot, distinct_arm_ids, format_arm
from groningen.config.drivers import driver_of
from groningen.errors import InputError, UnavailableError
from groningen.placement.constraints import impossible_need
from groningen.placement.pool import Pool
from groningen.placement.records import host_of, request_of
from groningen.rpc.peers import Peers
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import CheckSubjectsRequest
from groningen.v1.fleet_pb2 import Ticket
from groningen.v1.pipeline_pb2 import SubjectGroup
from groningen.v1.replica_pb2 import Replica

# A mistake in a command shouldn't take a call to every host of a large fleet to refuse.
_MAX_ASKED = 50
_MAX_NAMED = 10
# One for each reading of the registry, as that of 10,000 hosts takes a tenth of a second to build.
_pools: WeakKeyDictionary[Peers, tuple[list[Replica], Pool]] = WeakKeyDictionary()


class ArmError(InputError):
    """The command, folder or JDK of one arm of a comparison can't be used."""


def ticket_of(group: SubjectGroup) -> Ticket:
    """Return the request for a host that the group would queue to run all its subjects at once."""
    return Ticket(
        group=group.name,
        user=group.config.user,
        cluster=group.cluster,
        queue=group.cluster,
        driver=driver_of(group.config).name,
        placement=group.config.placement,
        concurrent_trial_count=max(1, group.config.subjects.count),
        unsuited_executors=sorted(group.refusals),
    )


async def place(context: ServiceContext, group: SubjectGroup) -> bool:
    """Set the group's executor to a random suitable one that accepts it. Return False if none did.

    Raises InputError if all suitable executors refuse the group.
    """
    driver, pool = driver_of(group.config).name, await _executors(context)
    if context.scope and driver not in context.offer.drivers:
        raise InputError(f"there is no {driver} driver here")
    suitable = list(itertools.compress(pool.hosts, pool.demand(request_of(ticket_of(group))).suits))
    refusal, is_undecided = None, False
    for host in random.SystemRandom().sample(suitable, min(len(suitable), _MAX_ASKED)):
        try:
            subject_count = await check_subjects(context.peers, group.config, host.name)
        except InputError as error:
            refusal = error
        except UnavailableError:
            is_undecided = True
        else:
            group.executor = host.name
            group.subject_count = group.subject_count or subject_count
            return True
    if refusal and not is_undecided:
        raise refusal
    return False


async def check_subjects(peers: Peers, snapshot: PipelineConfig, executor: str) -> int:
    """Return the group's subject count. Raises InputError if the executor can't run every arm."""
    count = 0
    for arm_id in distinct_arm_ids(snapshot):
        request = CheckSubjectsRequest(config=arm_snapshot(snapshot, arm_id))
        try:
            answer = await peers.call(
                EXECUTOR, lambda stub: stub.CheckSubjects, request, replica=executor
            )
        except InputError as error:
            if (arm := arm_of(snapshot, arm_id)).args or arm.java_home or arm.working_directory:
                raise ArmError(f"{format_arm(snapshot, arm_id)} can't be run: {error}") from None
            raise
        count = answer.subject_count
    return count


async def what_is_missing(context: ServiceContext, group: SubjectGroup) -> str:
    pool = await _executors(context)
    request = request_of(ticket_of(group))
    missing = impossible_need(request, pool) or "an executor that answers"
    served = sorted({name for host in pool.hosts for name in host.clusters})
    if served and not pool.serving(request).any():
        missing += f" (those that are up serve only {', '.join(served[:_MAX_NAMED])})"
    return missing


async def refuse_if_impossible(context: ServiceContext, group: SubjectGroup) -> None:
    """Raise InputError if the group's cluster has executors, but none could ever run its block."""
    pool, request = await _executors(context), request_of(ticket_of(group))
    if pool.serving(request).any() and (lack := impossible_need(request, pool)):
        at_once = f"{request.width} runs at once need" if request.width > 1 else "it needs"
        raise InputError(f"{at_once} {lack}, and there is none")


async def _executors(context: ServiceContext) -> Pool:
    """Return the live executors. Services embedded in one command see only their own."""
    live = await context.peers.live(EXECUTOR)
    if context.scope and not any(each.scope == context.scope for each in live):
        # The registry was read just before this process's own executor entered it.
        live = await context.peers.live(EXECUTOR, max_age=0)
    seen, pool = _pools.get(context.peers, (None, None))
    if pool is None or seen is not live:
        pool = Pool([host_of(each) for each in live if each.scope == context.scope])
        _pools[context.peers] = live, pool
    return pool
