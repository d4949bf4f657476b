import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from groningen.cli.options import runs
from groningen.cli.options.common import Texts, named, option, shared_option
from groningen.errors import InputError

if TYPE_CHECKING:
    from groningen.v1 import trace_pb2

DEFAULT_MODEL_FILE = Path("trace-model.json")

Packages = Annotated[
    Texts,
    shared_option("--package", "NAME", "Trace its classes. Default: those beside the main class."),
]
Filter = Annotated[
    str | None, shared_option("--filter", "FILTER", "pkg.Class::method;pkg.Class;...")
]
SelectionFile = Annotated[
    Path | None, shared_option("--selection", "FILE", "Take the filter from `trace select --json`.")
]
Criterion = Annotated[
    str | None,
    shared_option(
        "--criterion",
        "NAME",
        "entropy, variation, correlation, significance, entropy-correlation, "
        "variation-correlation, union, union-correlation, union-significance or static. "
        "Default: the most accurate for its overhead.",
    ),
]
MaxOverhead = Annotated[
    str | None,
    shared_option("--max-overhead", "N%", "The overhead that tracing may add. Default: 5%."),
]
Output = Annotated[Path | None, shared_option("--output", "FILE", "Write the runs as CSV.")]


@dataclass(frozen=True)
class RunOptions(runs.RunOptions):
    deadline: str | None = option("--deadline", "TIME", "The longest run. Default: 24h.")
    check: None = None
    max_restarts: None = None


@dataclass(frozen=True)
class InputOptions:
    texts: Texts = option(
        "--input", "TEXT", "Replaces {input}, or is appended. Give it for each input."
    )
    file: Path | None = option("--inputs-file", "FILE", "The same, one on each line.")
    repeats: int | None = option(
        "--repeats",
        "N",
        "Runs of each input. Default: enough for 20 runs, or 10 in a check; up to 60 if noisy.",
    )

    def fields(self) -> dict[str, Any]:
        from groningen.cli.commands.trace.files import read_inputs

        inputs = [*(self.texts or []), *(read_inputs(self.file) if self.file else [])]
        return {"inputs": inputs or None, "repeat_count": self.repeats}


def filter_of(text: str | None, file: Path | None) -> str | None:
    from groningen.cli.commands.trace.files import read_filter

    if text is not None and file:
        raise InputError("--filter and --selection don't go together")
    found = read_filter(file) if file else text
    if found is not None and not found.strip("; "):
        raise InputError("the filter is empty")
    return found


def criterion_named(name: str | None) -> "trace_pb2.Criterion.ValueType":
    from groningen.formatting.traces import criterion_name
    from groningen.v1 import trace_pb2

    known = {criterion_name(each): each for each in trace_pb2.Criterion.values() if each}
    return trace_pb2.CRITERION_UNSPECIFIED if name is None else named("criterion", name, known)


def tracings_named(lists: Texts) -> "list[trace_pb2.Tracing.ValueType] | None":
    from groningen.tracing.table_csv import TRACINGS

    names = [name.strip().lower() for text in lists or [] for name in text.split(",")]
    for name in set(names) - TRACINGS.keys():
        raise InputError(f"--tracing takes {', '.join(TRACINGS)}, not {name!r}")
    return [TRACINGS[name] for name in dict.fromkeys(names)] or None


def share(name: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        number = float(text[:-1]) if text.endswith("%") else math.nan
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{name} takes a percentage above zero, such as 5%, not {text!r}")
    return number / 100
