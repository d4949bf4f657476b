from groningen.cli.running.config_loader import ConfigLoader
from groningen.cli.views.terminal import print_json, printable
from groningen.config.defaults import MAX_TRIAL_COUNT
from groningen.config.pipelines import kind_of
from groningen.formatting.plans import format_cost, group_lines, shared_lines
from groningen.v1.pipeline_pb2 import PIPELINE_KIND_COMPARE, PIPELINE_KIND_TUNE, Plan

_ENDINGS = {
    PIPELINE_KIND_TUNE: " A search that stops finding gains ends sooner.",
    PIPELINE_KIND_COMPARE: " It ends sooner once the outcome is clear.",
}


def report_plan(plan: Plan, loader: ConfigLoader, as_json: bool) -> None:
    loader.print_warnings()
    plan.warnings.extend(loader.loaded.warnings)
    if not loader.loaded.config.search.HasField("seed"):
        for group in plan.groups:
            group.config.search.ClearField("seed")
    if as_json:
        print_json(plan)
        return
    lines = [f"{loader.source.name} is valid.", "", *shared_lines(plan.groups[0].config)]
    for group in plan.groups:
        lines += ["", group.name, *(f"  {line}" for line in group_lines(group))]
    ending = _ENDINGS.get(kind_of(loader.loaded.config), "")
    lines += ["", f"In all, {format_cost(plan)}.{ending}"]
    if not plan.HasField("duration") or plan.restart_count >= MAX_TRIAL_COUNT:
        lines.append("For a closer estimate, give the time of one run with --run-time.")
    print(printable("\n".join(lines)))
