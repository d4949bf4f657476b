from groningen.rpc.services import SERVICES
from groningen.services.console.web.access import Visit
from groningen.services.console.web.rendering import Page

_SUMMED = (
    *("pipeline_count", "slot_count"),
    *("running_trial_count", "queued_trial_count", "backlog_bytes"),
)


async def show(visit: Visit) -> Page:
    replicas = [each async for each in visit.client.replicas()]
    data = {
        "services": {
            name: [each for each in replicas if each.service == name] for name in SERVICES
        },
        "total": {name: sum(getattr(each.load, name) for each in replicas) for name in _SUMMED},
    }
    return Page("replicas.html", data, is_live=True)
