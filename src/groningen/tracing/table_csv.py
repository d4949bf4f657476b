import collections
import contextlib
import csv
import io
import math
import re
from collections.abc import Collection, Iterator, Sequence

from groningen.errors import InputError
from groningen.quantities import as_cell
from groningen.tracing.limits import MIN_CHECK_RUN_COUNT
from groningen.tracing.table import MAX_RUN_COUNT, Table
from groningen.v1.trace_pb2 import TRACING_FILTER, TRACING_FULL, TRACING_NONE, TraceRow

TRACINGS = {"none": TRACING_NONE, "full": TRACING_FULL, "filter": TRACING_FILTER}
_FIGURES = ("seconds", "startup_seconds", "busy_share", "gc_seconds", "request_count")
_OWN_COLUMNS = ("input", "tracing", *_FIGURES, "java_version")
# A run's time with no tracer, for a table that has no rows for such runs.
_UNTRACED = "untraced_seconds"
_TIME_SUFFIX = " seconds"
# In 1,200 or 950.125 the mark may separate either thousands or decimals.
_AMBIGUOUS = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})")
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<separator>[.,\s'\u2019])\d{3}((?P=separator)\d{3})*"
    r"((?!(?P=separator))(?P<mark>[.,])\d+)?"
)
_FRACTION = re.compile(r"\d*([.,])\d+([eE][+-]?\d+)?")
_NUMBER = re.compile(r"[\d\s.,'\u2019eE+-]+")
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_MAX_COLUMN_COUNT = 1_000_000


def write_csv(table: Table) -> str:
    text, names = io.StringIO(), {number: name for name, number in TRACINGS.items()}
    writer = csv.writer(text, lineterminator="\n")
    methods = [as_cell(each) for each in table.methods]
    writer.writerow([*_OWN_COLUMNS, *methods, *(each + _TIME_SUFFIX for each in methods)])
    for run, calls, times in zip(table.runs, table.calls, table.times, strict=True):
        figures = (f"{getattr(run, name):.9g}" for name in _FIGURES)
        own = [as_cell(run.input), names[run.tracing], *figures, as_cell(run.java_version)]
        writer.writerow([*own, *(f"{e:.0f}" for e in calls), *(f"{e:.9g}" for e in times)])
    return text.getvalue()


def text_of(data: bytes) -> str:
    """Decode a UTF-8 file. Raises InputError if it is anything else."""
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-8-sig")):
            return text
    raise InputError('it isn\'t UTF-8 text; save it as UTF-8, or from a spreadsheet as "CSV UTF-8"')


def read_csv(data: bytes) -> Table:
    """Parse a CSV file with one row for each run. Raises InputError, naming the line and column."""
    names, rows, delimiter = _parsed(text_of(data))
    ignored = {"", *_OWN_COLUMNS, _UNTRACED, *_text_columns(names, rows)}
    methods = [each for each in names if each not in ignored and not each.endswith(_TIME_SUFFIX)]
    columns = [*methods, *(each + _TIME_SUFFIX for each in methods)]
    mark = _decimal_mark([*_FIGURES, _UNTRACED, *columns], rows, delimiter)
    runs = [row.run(mark) for row in rows]
    if _ends_with_total(runs):
        del rows[-1], runs[-1]
    table = Table.blank(methods, [*runs, *_untraced_runs(rows, runs, mark)])
    for index, row in enumerate(rows):
        numbers = row.numbers(columns, mark)
        table.calls[index], table.times[index] = numbers[: len(methods)], numbers[len(methods) :]
    return table


def _parsed(text: str) -> tuple[list[str], list["_Row"], str]:
    text = re.sub(r"\A\s*(\"?sep=.\"?\s*)?", "", text)
    # A signature in quotes can have more commas than the line has delimiters.
    header = re.sub(r'"[^"]*"', "", next(_LINE.finditer(text), [""])[0])
    delimiter = max(",;\t", key=header.count)
    if header.count(delimiter) >= _MAX_COLUMN_COUNT:
        raise InputError(f"it has more than {_MAX_COLUMN_COUNT:,} columns")
    lines = _lines(text, delimiter)
    names = _names(next(lines, (0, []))[1])
    return names, [_Row(number, names, cells) for number, cells in lines], delimiter


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = (match[0] for match in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        filled = (cells for cells in reader if any(map(str.strip, cells)))
        for count, cells in enumerate(filled):
            if count > MAX_RUN_COUNT:
                raise InputError(f"it has more than {MAX_RUN_COUNT:,} runs")
            yield reader.line_num, [_unguarded(e) if "'" in e else e.strip() for e in cells]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _unguarded(cell: str) -> str:
    """Remove the leading apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", cell.strip())


def _name(heading: str, header: Collection[str]) -> str:
    """Normalize a known CSV heading, as "GC Seconds" to `gc_seconds`, but keep a method's name."""
    heading, own = re.sub(" seconds$", _TIME_SUFFIX, heading, flags=re.I), heading.lower()
    if heading.removesuffix(_TIME_SUFFIX) not in header or not heading.endswith(_TIME_SUFFIX):
        own = own.replace(" ", "_")
    return own if own in (*_OWN_COLUMNS, _UNTRACED) else heading


def _names(header: Sequence[str]) -> list[str]:
    headings = set(header)
    names = [_name(each, headings) for each in header]
    if "seconds" not in names:
        raise InputError(
            "its first line must name the columns: seconds for a run's time, and one with the call "
            "counts of each method"
        )
    for name, count in collections.Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise InputError(f"it has {count} columns named {name}")
    return names


class _Row:
    def __init__(self, line_number: int, names: Sequence[str], cells: Sequence[str]) -> None:
        self._line = f"line {line_number}"
        named_count = next(index for index in range(len(names), 0, -1) if names[index - 1])
        # Digits after the last named column come from an unquoted number such as 1,200.
        has_extra = any(cells[len(names) :]) or any(map(str.isdigit, cells[named_count:]))
        if len(cells) < named_count or has_extra:
            raise InputError(f"{self._line} has {len(cells)} cells, for {named_count} columns")
        # The cells are kept as one string, since millions of small ones would take gigabytes.
        self._names, self._joined = names, "\0".join(cells)

    def texts(self, names: Sequence[str]) -> list[str]:
        by_name = dict(zip(self._names, self._joined.split("\0"), strict=False))
        return [by_name.get(name, "") for name in names]

    def run(self, decimal_mark: str) -> TraceRow:
        given_input, tracing, java_version = self.texts(["input", "tracing", "java_version"])
        if (tracing := tracing.lower() or "full") not in TRACINGS:
            raise InputError(f"{self._line}: tracing is none, full or filter, not {tracing[:50]!r}")
        run = TraceRow(input=given_input, tracing=TRACINGS[tracing], java_version=java_version)
        for name, value in zip(_FIGURES, self.numbers(_FIGURES, decimal_mark), strict=True):
            setattr(run, name, value)
        if not run.seconds:
            raise InputError(f"{self._line}: seconds must be more than zero")
        return run

    def numbers(self, names: Sequence[str], decimal_mark: str) -> list[float]:
        """Return the numbers in the named columns. An empty or missing cell counts as 0."""
        return [
            self._number(name, text, decimal_mark) if text else 0.0
            for name, text in zip(names, self.texts(names), strict=True)
        ]

    def _number(self, name: str, text: str, decimal_mark: str) -> float:
        plain = text
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            whole, mark, rest = ambiguous.groups()
            # A time is read only as a fraction, and a count only as a whole number.
            is_count = not name.endswith(("seconds", "busy_share"))
            if not decimal_mark or is_count == (mark == decimal_mark):
                raise InputError(
                    f"{self._line}: {name} is {text!r}, which may mean {whole}{rest} or {whole} "
                    f"and {rest}/1000; save the file with commas between cells, decimal points "
                    "in times, whole counts and no thousands separators"
                )
            plain = whole + rest if is_count else text
        elif grouped := _GROUPED.fullmatch(text):
            plain = text.replace(grouped["separator"], "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = -1.0
        if not 0 <= value < 1e18:
            raise InputError(f"{self._line}: {name} must be 0 or more, not {text[:50]!r}")
        return value


def _decimal_mark(columns: Sequence[str], rows: Sequence[_Row], delimiter: str) -> str:
    """Return the decimal mark that the numbers in those columns imply, or "" if it is unknown.

    If no number implies one, the delimiter's convention decides. Tabs have no convention.
    """
    texts = (each for row in rows for each in row.texts(columns) if not each.isdigit())
    marks = set(map(_implied_mark, texts)) - {""}
    if not marks:
        return {",": ".", ";": ","}.get(delimiter, "")
    return marks.pop() if len(marks) == 1 else ""


def _implied_mark(text: str) -> str:
    """Return the only decimal mark with which a number makes sense, or "" if it fits both."""
    if _AMBIGUOUS.fullmatch(text):
        return ""
    if grouped := _GROUPED.fullmatch(text):
        return grouped["mark"] or {".": ",", ",": "."}.get(grouped["separator"], "")
    fraction = _FRACTION.fullmatch(text)
    return fraction[1] if fraction else ""


def _text_columns(names: Sequence[str], rows: Sequence[_Row]) -> set[str]:
    """Return the names of the columns that hold some text and no number, such as remarks."""
    numberless, filled = list(names), set[str]()
    for row in rows:
        texts = dict(zip(numberless, row.texts(numberless), strict=True))
        filled.update(name for name, text in texts.items() if text)
        numberless = [e for e in texts if not (texts[e] and _NUMBER.fullmatch(texts[e]))]
    return filled.intersection(numberless)


def _ends_with_total(runs: Sequence[TraceRow]) -> bool:
    """Return whether the last row's time is the sum of the others, as in a row of totals."""
    if len(runs) < MIN_CHECK_RUN_COUNT:
        return False
    return math.isclose(runs[-1].seconds, sum(each.seconds for each in runs[:-1]), rel_tol=1e-4)


def _untraced_runs(
    rows: Sequence[_Row], runs: Sequence[TraceRow], decimal_mark: str
) -> Iterator[TraceRow]:
    for row, run in zip(rows, runs, strict=True):
        if seconds := row.numbers([_UNTRACED], decimal_mark)[0]:
            # Runs are paired by their inputs, so a run with no input is named by its time.
            run.input = run.input or f"{run.seconds!r} s"
            yield TraceRow(input=run.input, tracing=TRACING_NONE, seconds=seconds)
