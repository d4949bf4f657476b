"""Checks an update to a configuration. Settings that keep trials comparable may not change."""

import functools

from groningen.config import ranges
from groningen.config.checks.pipeline import check_config
from groningen.config.checks.violations import Violations
from groningen.config.defaults import with_defaults
from groningen.config.drivers import all_drivers
from groningen.config.groups import SECTIONS, resolve
from groningen.config.limits import LAST
from groningen.v1.config_pb2 import PipelineConfig

_FIXED = (
    *(each for each in ranges.paths(changeable=False) if each.split(".")[0] not in SECTIONS),
    "id",
    "comparison",
    "trace",
    "sync.mode",
    "scoring.classic",
    "scoring.latency_metric",
    "scoring.throughput_metric",
    "scoring.footprint_metric",
    "search.seed",
    "search.algorithm",
    "search.warm_start_pipeline_id",
    "search.confirm_only_block_count",
)
# The fields of a group's own sections that may change, as they don't affect what a trial measures.
_CHANGEABLE = {
    *ranges.paths(changeable=True),
    *(f"{each.name}.{field}" for each in all_drivers() for field in each.changeable_fields),
    "placement.constraints",
    "placement.any_hardware",
}
_REFUSAL = "this can't be changed; delete the pipeline and create it anew"


def updated(stored: PipelineConfig, given: PipelineConfig) -> PipelineConfig:
    """Return the new configuration with its defaults. Raises ConfigError for a forbidden change."""
    config = PipelineConfig(id=stored.id, user=stored.user)
    config.search.seed = stored.search.seed
    config.MergeFrom(given)
    if config.search.warm_start_pipeline_id == LAST:
        config.search.warm_start_pipeline_id = stored.search.warm_start_pipeline_id
    if stored.HasField("trace") and not stored.HasField("comparison"):
        # A trace check copied these from its model, so an update may leave them out.
        config.trace.inputs[:] = config.trace.inputs[:] or stored.trace.inputs
        config.trace.tracings[:] = config.trace.tracings[:] or stored.trace.tracings
        config.trace.repeat_count = config.trace.repeat_count or stored.trace.repeat_count
    config = with_defaults(config)
    check_config(config)

    found = Violations()
    for path in _FIXED:
        before, after = (functools.reduce(getattr, path.split("."), c) for c in (stored, config))
        if before != after:
            found.add(path, _REFUSAL)
    old_groups, new_groups = resolve(stored), resolve(config)
    if [each.name for each in old_groups] != [each.name for each in new_groups]:
        found.add("clusters", f"the list of groups: {_REFUSAL}")
        found.raise_any()
    for old, new in zip(old_groups, new_groups, strict=True):
        if old.config.user != new.config.user:
            found.add(f"{new.levels[-1][0]}user", _REFUSAL)
        for section in SECTIONS:
            was, now = getattr(old.config, section), getattr(new.config, section)
            for name in was.DESCRIPTOR.fields_by_name:
                is_changed = getattr(was, name) != getattr(now, name)
                if is_changed and f"{section}.{name}" not in _CHANGEABLE:
                    found.add(new.path_of(section, name), _REFUSAL)
    found.raise_any()
    return config
