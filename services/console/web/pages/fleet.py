from groningen.formatting.placements import format_amounts, format_constraint
from groningen.services.console.web.access import Visit
from groningen.services.console.web.rendering import Page
from groningen.v1.fleet_pb2 import Ticket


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
    trials = (
        f" for each of up to {block.concurrent_trial_count} trials"
        if block.concurrent_trial_count > 1
        else ""
    )
    return "; ".join(
        [", ".join(format_amounts(asked)) + trials, *map(format_constraint, asked.constraints)]
    )
