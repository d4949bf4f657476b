import shlex

from groningen.config import traces
from groningen.config.checks.violations import Violations
from groningen.config.drivers import all_drivers, driver_of
from groningen.errors import either
from groningen.tracing.filters import check_filter, check_package, entries_of
from groningen.tracing.limits import MIN_CHECK_RUN_COUNT, MIN_MODEL_RUN_COUNT
from groningen.v1 import trace_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trace_pb2 import TraceConfig, TraceModel

_MAX_RUN_COUNT = 1000
_MAX_INPUT_LENGTH = 2000
_OF_COMPARISONS = ("packages", "max_overhead")


def check_trace(snapshot: PipelineConfig, found: Violations) -> None:
    trace = snapshot.trace
    if not (driver := driver_of(snapshot)).can_trace:
        able = either(each.name for each in all_drivers() if each.can_trace)
        found.add("trace", f"tracing takes the {able} driver, not the {driver.name} one")
    count = len(trace.packages)
    found.between("trace.packages", "the number of packages", count, 0, traces.MAX_PACKAGE_COUNT)
    for index, name in enumerate(trace.packages[: traces.MAX_PACKAGE_COUNT]):
        found.parses(f"trace.packages[{index}]", check_package, name)
    if (maximum := traces.max_overhead_of(trace)) is not None:
        found.between("trace.max_overhead", "the overhead in %", 100 * maximum, 0.01, 1e5)
    if snapshot.HasField("comparison"):
        for name in (e.name for e, _ in trace.ListFields() if e.name not in _OF_COMPARISONS):
            found.add(f"trace.{name}", f"a comparison's trace takes no {name}")
        return
    _check_inputs(snapshot, found)
    _check_tracings(trace, found)
    found.between("trace.margin", "the margin in %", 100 * trace.margin, 0.1, 1000)
    search = snapshot.search
    if search.candidates or search.warm_start_pipeline_id or search.confirm_only_block_count:
        found.add("search", "a trace has no search")
    if snapshot.sync.mode:
        found.add("sync", "a trace has no generations to pace")


def check_against_model(config: PipelineConfig, model: TraceModel | None) -> None:
    """Raise ConfigError if the trace settings don't suit the model, or need a missing one."""
    found, trace = Violations(), config.trace
    if model is None:
        if pb.TRACING_FILTER in trace.tracings and not trace.filter:
            found.add("trace.tracings", "runs with a filter need a filter, or a model")
        found.raise_any()
        return
    if trace.filter or trace.fit_model or config.HasField("comparison"):
        found.add("trace", "a check traces its model's methods; it fits and compares nothing")
    if (count := traces.run_count(trace)) < MIN_CHECK_RUN_COUNT:
        minimum = MIN_CHECK_RUN_COUNT
        found.add("trace", f"there are too few runs: a check takes {minimum}, not {count}")
    try:
        check_filter(";".join(model.runs.methods))
    except ValueError as error:
        if pb.TRACING_FILTER in trace.tracings:
            found.add("model", f"JFR can't trace the model's methods: {error}")
    if not model.runs.rows[0].java_version:
        found.add("model", "the model is of another tracer's runs; check it against such runs")
    found.raise_any()


def _check_inputs(snapshot: PipelineConfig, found: Violations) -> None:
    trace = snapshot.trace
    what = "the number of inputs times their repeats"
    found.between("trace.repeat_count", what, traces.run_count(trace), 1, _MAX_RUN_COUNT)
    if trace.HasField("max_repeat_count"):
        least, count = (
            traces.run_count(trace),
            len(traces.inputs_of(trace)) * trace.max_repeat_count,
        )
        found.between("trace.max_repeat_count", what, count, least, max(least, _MAX_RUN_COUNT))
    for index, text in enumerate(trace.inputs[:_MAX_RUN_COUNT]):
        found.parses(f"trace.inputs[{index}]", _check_input, text)
    if not trace.inputs and not trace.model_pipeline_id and traces.mentions_input(snapshot):
        found.add("trace.inputs", f"the command has {traces.INPUT}, but there are no inputs")
    if trace.inputs and snapshot.server.HasField("load") and not traces.mentions_input(snapshot):
        found.add("trace.inputs", f"write {traces.INPUT} in the load's URL, headers or body")


def _check_input(text: str) -> None:
    if not text.strip() or len(text) > _MAX_INPUT_LENGTH or "\0" in text:
        raise ValueError(f"an input has 1 to {_MAX_INPUT_LENGTH:,} characters, and no NUL")
    try:
        shlex.split(text)
    except ValueError as error:
        raise ValueError(f"the input has {str(error).lower()}") from None


def _check_tracings(trace: TraceConfig, found: Violations) -> None:
    tracings = set(trace.tracings)
    found.parses("trace.filter", check_filter, trace.filter)
    if trace.filter and not entries_of(trace.filter):
        found.add("trace.filter", "the filter is empty")
    if not tracings <= traces.ARM_OF_TRACINGS.keys() or len(tracings) < len(trace.tracings):
        found.add("trace.tracings", "the ways to trace are none, full and filter, each once")
    if trace.filter and pb.TRACING_FILTER not in tracings:
        found.add("trace.tracings", "there is a filter, but no run is to have it")
    if trace.criterion not in pb.Criterion.values() or trace.criterion == pb.CRITERION_STATIC:
        found.add("trace.criterion", "that criterion doesn't choose from runs")
    if traces.selects_first(trace) and pb.TRACING_FULL not in tracings:
        found.add("trace.tracings", "a model takes a filter, or full runs to choose one from")
    if trace.fit_model and (count := traces.run_count(trace)) < MIN_MODEL_RUN_COUNT:
        minimum = MIN_MODEL_RUN_COUNT
        found.add("trace", f"there are too few runs: a model takes {minimum}, not {count}")
