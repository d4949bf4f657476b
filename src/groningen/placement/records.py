from groningen.placement.model import Block, Constraint, Host, Request
from groningen.v1 import fleet_pb2 as pb
from groningen.v1.replica_pb2 import Replica


def host_of(executor: Replica) -> Host:
    offer = executor.offer
    return Host(
        name=executor.name,
        cpu_count=offer.cpu_count,
        memory_bytes=offer.memory_bytes,
        network_megabits_per_second=offer.network_megabits_per_second,
        attributes=dict(offer.attributes),
        clusters=tuple(executor.clusters),
        drivers=tuple(executor.drivers),
        slot_count=executor.load.slot_count or 1,
    )


def request_of(ticket: pb.Ticket) -> Request:
    placement = ticket.placement
    return Request(
        cpu_count=placement.cpu_count,
        memory_bytes=placement.memory_bytes,
        network_megabits_per_second=placement.network_megabits_per_second,
        width=ticket.concurrent_trial_count,
        user=ticket.user,
        pipeline_id=ticket.pipeline_id,
        driver=ticket.driver,
        clusters=frozenset([ticket.cluster, *placement.other_clusters]),
        constraints=tuple(map(_constraint_of, placement.constraints)),
        unsuited_hosts=frozenset(ticket.unsuited_executors),
        last_host=ticket.last_executor,
    )


def block_of(name: str, ticket: pb.Ticket) -> Block:
    queued_at = ticket.queue_time.ToMicroseconds() / 1e6
    return Block(
        name, request_of(ticket), ticket.queue, queued_at, ticket.executor, ticket.move_count
    )


def _constraint_of(rule: pb.Constraint) -> Constraint:
    if rule.attribute_equals:
        name, _, value = rule.attribute_equals.partition("=")
        return Constraint("equals", name, value, rule.soft)
    if rule.unique_attribute:
        return Constraint("unique", rule.unique_attribute, soft=rule.soft)
    if rule.balanced_attribute:
        return Constraint("balanced", rule.balanced_attribute, soft=rule.soft)
    return Constraint("exclusive", soft=rule.soft)
