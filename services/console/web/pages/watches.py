"""The list of watches, and the page of one watch."""

import itertools
import math
from typing import Any

from groningen.config.launches import with_launch
from groningen.config.watches import group_of
from groningen.formatting.pasting import recommended_forms
from groningen.services.console.web import watch_summary
from groningen.services.console.web.access import Visit
from groningen.services.console.web.charts.releases import metric_names, over_time
from groningen.services.console.web.forms import whole_number
from groningen.services.console.web.pages import recommendation
from groningen.services.console.web.rendering import Page
from groningen.v1.watch_pb2 import Firing, Watch

_WATCHES_PER_PAGE = 50
_RUNS_PER_PAGE = 10
_MAX_CHARTED = 100


async def overview(visit: Visit) -> Page:
    watches = [each async for each in visit.client.watches()]
    watches.sort(key=lambda each: watch_summary.state(each).tone != "bad")
    page, page_count = _page_of(visit, len(watches), _WATCHES_PER_PAGE)
    data = {
        "watches": watches[(page - 1) * _WATCHES_PER_PAGE : page * _WATCHES_PER_PAGE],
        "page": page,
        "page_count": page_count,
    }
    return Page("watches.html", data, is_live=True)


async def show(visit: Visit) -> Page:
    watch = await visit.client.get_watch(visit.request.path_params["id"])
    page, page_count = _page_of(visit, watch.firing_count, _RUNS_PER_PAGE)
    watch_runs = await _newest(visit, watch, max(_MAX_CHARTED, page * _RUNS_PER_PAGE))
    shown = watch_runs[(page - 1) * _RUNS_PER_PAGE : page * _RUNS_PER_PAGE]
    charted = watch_runs[:_MAX_CHARTED][::-1]
    names = metric_names(charted, only_main=visit.param("metrics") != "all")
    by_release = itertools.groupby(shown, lambda each: each.release)
    snapshot = group_of(watch.config).config
    data: dict[str, Any] = {
        "watch": watch,
        "snapshot": snapshot,
        "is_workload": recommendation.is_workload(watch),
        "forms": recommended_forms(watch.recommendation, with_launch(snapshot, watch.release)),
        "script_forms": recommendation.forms_of(watch),
        "fetch_command": recommendation.fetch_command(visit, watch),
        "releases": [(release, list(own)) for release, own in by_release],
        "charts": [over_time(charted, name) for name in names],
        "charted_count": len(charted),
        "has_more_metrics": metric_names(charted) != metric_names(charted, only_main=True),
        "page": page,
        "page_count": page_count,
        "submitted": {},
        "field_errors": {},
    }
    return Page("watch.html", data, is_live=True)


async def _newest(visit: Visit, watch: Watch, count: int) -> list[Firing]:
    watch_runs = []
    async for each in visit.client.firings(watch.id):
        watch_runs.append(each)
        if len(watch_runs) == count:
            break
    return watch_runs


def _page_of(visit: Visit, count: int, size: int) -> tuple[int, int]:
    """Return the requested page number, clamped to the valid range, and the number of pages."""
    page_count = max(1, math.ceil(count / size))
    return min(max(1, whole_number(visit.param("page"), "a page")), page_count), page_count
