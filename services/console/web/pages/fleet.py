from groningen.formatting.plans import format_amounts, format_constraint
from groningen.rpc.services import SERVICES
from groningen.services.console.web.access import Visit
from groningen.services.console.web.rendering import Page
from groningen.v1.fleet_pb2 import Ticket

_SUMMED = (
    *("pipeline_count", "slot_count"),
    *("running_trial_count", "queued_trial_count", "backlog_bytes"),
)


async def show(visit: Visit) -> Page:
    # The empty name is valid: it is the cluster of the executors that name no cluster.
    cluster = visit.request.query_params.get("cluster")
    fleet = await visit.client.get_fleet(cluster)
    data = {
        "fleet": fleet,
        "cluster": cluster,
        "chosen": [each for each in fleet.clusters if cluster in (None, each.name)],
        "format_request": _format_request,
    }
    return Page("fleet.html", data, is_live=True)


def _format_request(block: Ticket) -> str:
    asked = block.placement
    amounts = ", ".join(format_amounts(asked))
    if block.concurrent_trial_count > 1:
        amounts += f" for each of up to {block.concurrent_trial_count} trials"
    return "; ".join([amounts, *map(format_constraint, asked.constraints)])


async def show_replicas(visit: Visit) -> Page:
    replicas = [each async for each in visit.client.replicas()]
    data = {
        "services": {name: [e for e in replicas if e.service == name] for name in SERVICES},
        "total": {name: sum(getattr(each.load, name) for each in replicas) for name in _SUMMED},
    }
    return Page("replicas.html", data, is_live=True)
