"""Charts of a trace: where the selection of methods is cut off, and runs against a model."""

from groningen.formatting.traces import criterion_name
from groningen.services.console.web.charts.figures import Figure, Trace, axis, dots, hover, line
from groningen.tracing.renames import in_old_terms
from groningen.tracing.stored_model import predict
from groningen.tracing.table import Table
from groningen.v1.trace_pb2 import Cut, TraceCheck, TraceModel

_MAX_POINTS = 500


def cut_chart(cut: Cut) -> Figure:
    count, name = len(cut.scores), criterion_name(cut.criterion)
    ranks = range(0, count, -(-count // _MAX_POINTS))

    def scores(label: str, colour: str, symbol: str, shown: list[int]) -> Trace:
        values = [cut.scores[each] for each in shown]
        texts = [f"Rank {e + 1}: {cut.scores[e]:.3f}" for e in shown]
        return dots(label, colour, symbol, 5, x=[e + 1 for e in shown], y=values, text=texts)

    x, smoothed = [e + 1 for e in ranks], [cut.smoothed_scores[e] for e in ranks]
    return Figure(
        f"The {name} cut",
        f"It keeps {cut.kept_count:,} of {count:,} methods: those before the slope changes.",
        [
            scores("Kept", "--series-1", "circle", [e for e in ranks if e < cut.kept_count]),
            scores("Left out", "--series-2", "x", [e for e in ranks if e >= cut.kept_count]),
            line("Loess", "--muted", "dash", x=x, y=smoothed, hoverinfo="skip"),
        ],
        {"xaxis": axis("Rank"), "yaxis": axis(name.capitalize())},
    )


def model_chart(model: TraceModel, new: Table | None, check: TraceCheck) -> Figure:
    """Return a chart of measured against predicted times. `new` holds any runs being checked."""
    old = Table.of_message(model.runs)
    series = [_runs("The model's runs", "--series-1", "circle", model, old, 1)]
    if new:
        checked = in_old_terms(old, new, check.changed_methods)
        host_factor = 1 + check.host_change
        series.append(_runs("These runs", "--series-2", "diamond", model, checked, host_factor))
    ends = [0, max(value for each in series for value in each["x"])]
    return Figure(
        "Measured against predicted",
        "Each point is a run. One above the line took longer than its call counts explain.",
        [line("As predicted", "--muted", "dash", x=ends, y=ends, hoverinfo="skip"), *series],
        {"xaxis": axis("Predicted (s)"), "yaxis": axis("Measured (s)")},
    )


def _runs(
    name: str, colour: str, symbol: str, model: TraceModel, runs: Table, host_factor: float
) -> Trace:
    predicted, seconds = predict(model.regressor, runs.calls), runs.seconds / host_factor
    texts = [
        hover(text, f"{took:.3g} s, for {due:.3g} s predicted")
        for text, took, due in zip(runs.inputs, seconds, predicted, strict=True)
    ]
    return dots(name, colour, symbol, x=predicted.tolist(), y=seconds.tolist(), text=texts)
