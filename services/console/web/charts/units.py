from collections.abc import Iterable

from groningen import quantities
from groningen.scoring import metrics as m
from groningen.sizes import MIB

_SCALES = {
    m.BYTES: (1 / MIB, "MiB"),
    m.BYTES_PER_SECOND: (1 / MIB, "MiB/s"),
    m.SHARE: (100.0, "%"),
    m.PER_SECOND: (1.0, "Per second"),
    m.CORES: (1.0, "Cores"),
}


def scale_of(metric: m.Metric, values: Iterable[float]) -> tuple[float, str]:
    """Return the factor to multiply the values by for display, and the resulting unit's name."""
    if metric.unit == m.SECONDS:
        return (1.0, "Seconds") if max(values, default=0) >= 1 else (1000.0, "Milliseconds")
    return _SCALES.get(metric.unit, (1.0, metric.label))


def title_of(name: str) -> str:
    label = m.metric_named(name).label
    is_word = name in m.METRICS and name != m.PAUSE_P99
    return quantities.capitalized(label) if is_word else label
