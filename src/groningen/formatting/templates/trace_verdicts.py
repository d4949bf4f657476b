"""The English of the reasons for the verdicts of tracing and of checks against a model."""

from groningen.formatting.templates import Template
from groningen.quantities import count

TEMPLATES: dict[str, Template] = {
    "TRACED": lambda run_count, input_count, method_count: (
        f"{run_count:,} runs of {count(input_count, 'input')} "
        f"called {method_count:,} traced methods."
    ),
    "TRACE_NO_SELECTION": "No methods are selected, as {error}.",
    "TRACE_NO_MODEL": "There is no model, as {error}.",
    "TRACE_UNUSED_ENTRIES": "{count:,} of the filter's entries matched no call, such as {example}.",
    "TRACE_CUT_SHORT": "Time ran out before all its runs were made. {finding}",
    "TRACE_CHANGE": (
        "For its call counts, its time is {change:+.1%} ({low:+.1%} to {high:+.1%}) "
        "from the model's"
    ),
    "TRACE_CHANGED": "{change}.",
    "TRACE_UNCHANGED": lambda change, margin: (
        f"{change}, so it isn't slower by the margin of {100 * margin:g}%."
    ),
    "TRACE_OPEN": lambda change, margin: (
        f"{change}. More runs would tell that from the margin of {100 * margin:g}%."
    ),
    "TRACE_MORE_WORK": "{cause} {change}.",
    "TRACE_EXTRAPOLATED": "{change}, but the model never saw such counts.",
    "TRACE_DEPENDS_ON_HOST": lambda change, host_change: (
        f"{change}, but only if the host has become {'slower' if host_change > 0 else 'faster'}."
    ),
    "TRACE_COSTLIER_REQUESTS": (
        "Under the same load the model expects a request to take {growth:.1%} more CPU time. "
        "`compare` would tell whether that is a regression."
    ),
    "TRACE_MORE_CALLS": lambda growth, ratio, method: (
        f"On the same inputs it makes more calls, which add {growth:.1%} to its time: "
        f"{ratio:,.{1 if ratio >= 1.5 else 2}f} times as many of {method}. "
        "Unless the inputs' content has changed, that counts against its margin."
    ),
    "TRACE_RUNS_BEYOND_MODEL": lambda beyond_count, run_count, are_left_out: (
        f"{beyond_count} of {run_count} runs have call counts beyond what the model saw"
        f"{', and are left out' * are_left_out}. Fit it to inputs like theirs."
    ),
    "TRACE_NO_METHOD_TIMES": "The runs have no times of methods, so there can be no suspects.",
    "TRACE_OTHER_JAVA": "The model is of Java {model_version}, and these runs of {run_version}.",
    "TRACE_HOST_CORRECTED": (
        "By how fast it starts the recorder, the host accounts for {host_change:+.0%} in time, "
        "and that is taken out. `compare --trace` needs no such correction."
    ),
}
