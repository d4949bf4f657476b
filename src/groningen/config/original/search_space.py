"""Converts the original Groningen's `JvmSearchSpace` to flag rules, or to a candidate's flags."""

from dataclasses import dataclass

from groningen.config.checks.violations import Violations
from groningen.config.limits import MAX_GENE_VALUE_COUNT
from groningen.hotspot.collectors import SELECTORS
from groningen.original.configuration_pb2 import Int64Range, JvmSearchSpace
from groningen.v1.config_pb2 import FlagRange, FlagRule, SearchSpaceConfig
from groningen.v1.gc_pb2 import COLLECTOR_CMS, COLLECTOR_PARALLEL, COLLECTOR_SERIAL

_COLLECTORS = {
    JvmSearchSpace.USE_CONC_MARK_SWEEP: COLLECTOR_CMS,
    JvmSearchSpace.USE_PARALLEL: COLLECTOR_PARALLEL,
    JvmSearchSpace.USE_PARALLEL_OLD: COLLECTOR_PARALLEL,
    JvmSearchSpace.USE_SERIAL: COLLECTOR_SERIAL,
}


@dataclass(frozen=True)
class _Setting:
    flag: str
    maximum: int = 100
    # The only collector for which the original emits this flag, or 0 for all.
    collector: int = 0
    unit: str = ""
    minimum: int = 0


_NUMBERS = {
    "heap_size": _Setting("MaxHeapSize", 65_536, unit="m", minimum=1),
    "new_ratio": _Setting("NewRatio", 1000),
    "new_size": _Setting("NewSize", 32_768, unit="m"),
    "min_heap_free_ratio": _Setting("MinHeapFreeRatio"),
    "max_heap_free_ratio": _Setting("MaxHeapFreeRatio"),
    "survivor_ratio": _Setting("SurvivorRatio", 1000),
    "soft_ref_lru_policy_ms_per_mb": _Setting("SoftRefLRUPolicyMSPerMB", 1_000_000),
    "young_generation_size_increment": _Setting(
        "YoungGenerationSizeIncrement", 100, COLLECTOR_PARALLEL
    ),
    "tenured_generation_size_increment": _Setting(
        "TenuredGenerationSizeIncrement", 100, COLLECTOR_PARALLEL
    ),
    "adaptive_size_decrement_scale_factor": _Setting(
        "AdaptiveSizeDecrementScaleFactor", 100, COLLECTOR_PARALLEL
    ),
    "gc_time_ratio": _Setting("GCTimeRatio", 1000, COLLECTOR_PARALLEL),
    "max_gc_pause_millis": _Setting("MaxGCPauseMillis", 1_000_000, COLLECTOR_PARALLEL),
    "parallel_gc_threads": _Setting("ParallelGCThreads", 100_000, COLLECTOR_PARALLEL),
    "cms_exp_avg_factor": _Setting("CMSExpAvgFactor", 100, COLLECTOR_CMS),
    "cms_incremental_duty_cycle": _Setting("CMSIncrementalDutyCycle", 100, COLLECTOR_CMS),
    "cms_incremental_duty_cycle_min": _Setting("CMSIncrementalDutyCycleMin", 100, COLLECTOR_CMS),
    "cms_incremental_offset": _Setting("CMSIncrementalOffset", 100, COLLECTOR_CMS),
    "cms_incremental_safety_factor": _Setting("CMSIncrementalSafetyFactor", 100, COLLECTOR_CMS),
    "cms_initiating_occupancy_fraction": _Setting(
        "CMSInitiatingOccupancyFraction", 100, COLLECTOR_CMS
    ),
}
_CMS_SWITCHES = {
    "cms_incremental_mode": "CMSIncrementalMode",
    "cms_incremental_pacing": "CMSIncrementalPacing",
    "use_cms_initiating_occupancy_only": "UseCMSInitiatingOccupancyOnly",
}
_INCREMENTAL = [name for name in _NUMBERS if name.startswith(("cms_incremental", "cms_exp"))]
_PATH = "jvm_search_restriction"


def convert_space(given: JvmSearchSpace, space: SearchSpaceConfig, found: Violations) -> list[str]:
    """Convert `given` into `space`, and return the paths of the settings that are ignored."""
    space.collectors.extend(dict.fromkeys(_COLLECTORS[mode] for mode in given.gc_mode))
    # With no gc_mode, keep the Parallel settings but not those of CMS, which few JVMs have now.
    searched = {0, *(space.collectors or [COLLECTOR_PARALLEL])}
    ignored, rules = [], {}
    for field, value in given.ListFields():
        path, setting = f"{_PATH}.{field.name}", _NUMBERS.get(field.name)
        rule = setting and _rule(path, value, setting, found)
        if field.name in _CMS_SWITCHES and COLLECTOR_CMS in searched:
            rules[field.name] = FlagRule(name=_CMS_SWITCHES[field.name], pin=str(value).lower())
        elif setting and rule and setting.collector in searched:
            rules[field.name] = rule
        elif field.name != "gc_mode":
            ignored.append(path)

    overruled = ["new_size"] if "new_ratio" in rules and not rules["new_ratio"].keep else []
    if given.HasField("cms_incremental_mode") and not given.cms_incremental_mode:
        overruled += [*_INCREMENTAL, "cms_incremental_pacing"]
    ignored += [f"{_PATH}.{name}" for name in overruled if rules.pop(name, None)]
    space.flags.extend(rules.values())
    return ignored


def _bounds(path: str, given: Int64Range, setting: _Setting, found: Violations) -> tuple[int, int]:
    ends = [given.HasField("floor"), given.HasField("ceiling")]
    if any(ends) if given.HasField("value") else not all(ends):
        found.add(path, "it takes a value, or else both a floor and a ceiling")
        return 0, 0
    low, high = (given.floor, given.ceiling) if all(ends) else (given.value, given.value)
    for end in (low, high):
        found.between(path, "it", end, setting.minimum, setting.maximum)
    if low > high:
        found.add(path, f"the floor, {low}, is above the ceiling, {high}")
    return low, high


def _rule(path: str, given: Int64Range, setting: _Setting, found: Violations) -> FlagRule:
    """Convert a range to a flag rule. In the original, a value of 0 leaves the flag out."""
    low, high = _bounds(path, given, setting, found)
    step = given.step_size if given.HasField("step_size") else 1
    if low < high:
        found.between(f"{path}.step_size", "it", step, 1, high - low)
        low = low or step
    if high <= 0:
        return FlagRule(name=setting.flag, keep=True)
    if low >= high or step < 1:
        return FlagRule(name=setting.flag, pin=f"{high}{setting.unit}")
    span = FlagRange(low=f"{low}{setting.unit}", high=f"{high}{setting.unit}")
    if given.HasField("step_size") and (high - low) // step < MAX_GENE_VALUE_COUNT:
        span.step = f"{step}{setting.unit}"
    return FlagRule(name=setting.flag, range=span)


def candidate_flags(path: str, given: JvmSearchSpace, found: Violations) -> list[str]:
    """Return the flags that the original would give a hand-picked subject, in current syntax."""
    present = {field.name for field, _ in given.ListFields()}
    if missing := [name for name in ("gc_mode", *_NUMBERS, *_CMS_SWITCHES) if name not in present]:
        found.add(
            path, f"a hand-picked subject needs every setting, and lacks {', '.join(missing)}"
        )
        return []
    collector, values = _COLLECTORS[given.gc_mode[0]], {}
    for name, setting in _NUMBERS.items():
        low, high = _bounds(f"{path}.{name}", getattr(given, name), setting, found)
        if low != high:
            found.add(f"{path}.{name}", "a hand-picked subject takes a value, not a range")
        values[name] = low

    left_out = set()
    if values["min_heap_free_ratio"] > values["max_heap_free_ratio"]:
        left_out |= {"min_heap_free_ratio", "max_heap_free_ratio"}
    if values["new_ratio"] or values["new_size"] >= values["heap_size"] // 2:
        left_out.add("new_size")
    if not given.cms_incremental_mode:
        left_out.update(_INCREMENTAL)
    if not given.cms_incremental_pacing:
        left_out.add("cms_incremental_duty_cycle_min")
    flags = [f"-XX:+{SELECTORS[collector]}", f"-Xms{values['heap_size']}m"]
    flags += [
        f"-XX:{setting.flag}={values[name]}{setting.unit}"
        for name, setting in _NUMBERS.items()
        if values[name] and name not in left_out and setting.collector in (0, collector)
    ]
    if collector == COLLECTOR_CMS:
        applies = {
            "cms_incremental_mode": True,
            "cms_incremental_pacing": given.cms_incremental_mode,
            "use_cms_initiating_occupancy_only": values["cms_initiating_occupancy_fraction"] > 0,
        }
        flags += [f"-XX:+{_CMS_SWITCHES[n]}" for n in applies if applies[n] and getattr(given, n)]
    return flags
