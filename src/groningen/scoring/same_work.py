"""Checks that a run did the same work, and printed the same lines, as the baseline's runs."""

import re
import statistics
from collections.abc import Iterator, Sequence

from groningen.hotspot.flags import RENEW_ARCHIVE
from groningen.reasons import make_reason
from groningen.sizes import MIB
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Execution, Trial
from groningen.v1.work_pb2 import LineTemplate, OutputDigest

# On any collector, the same work allocates at least this share of what the baseline does.
_MIN_ALLOCATION_SHARE = 0.8
# With smaller object headers or references, the share can be this low.
_MIN_SHARE_IN_ANOTHER_LAYOUT = 0.5
_MAX_ALLOCATION_FACTOR = 2.5
_ALLOCATION_RESOLUTION = 16 * MIB
_LAYOUT_SWITCHES = ("UseZGC", "UseCompressedOops", "UseCompactObjectHeaders")
# Runs of the same work on the same flags stay above these shares of one another.
_MIN_OWN_ALLOCATION_SHARE = 0.9
_MIN_MEMORY_SHARE = 0.85
_MIN_CPU_SHARE = 0.7
_MIN_WALL_SHARE = 0.5
# Below these shares, a run counts as doing less work even if its output is the same.
_CLEAR_MEMORY_SHARE = 0.65
_CLEAR_CPU_SHARE = 0.4
_CLEAR_CPU_SECONDS = 0.3
# A timer may print lines this often, and then their count depends on the run's length.
_MAX_TIMED_LINES_PER_SECOND = 20
_TIMING_SLACK = 0.25
# A line whose count varies may be missing, unless the baseline always printed this many.
_SURE_LINE_COUNT = 5
_MAX_REDIRECT_RISE = 0.05
_VERSION = re.compile(r"version|copyright|\bv\d|\d\.\d+\.\d", re.IGNORECASE)


def new_exception(baselines: Sequence[Execution], execution: Execution) -> str:
    """Return the first line of an uncaught exception whose class no baseline run had, or ""."""
    known = {name for each in baselines for name in each.work.uncaught_exceptions}
    found = sorted(execution.work.uncaught_exceptions.items())
    return next((line or name for name, line in found if name not in known), "")


def new_redirect_share(baselines: Sequence[Execution], execution: Execution) -> float:
    """Return the share of a server's replies that are redirects if it clearly rose, or else 0."""

    def share(run: Execution) -> float:
        replies = run.window.replies
        count = sum(n for status, n in replies.status_counts.items() if status // 100 == 3)
        return count / max(1, replies.count)

    usual = max(map(share, baselines), default=1)
    return share(execution) if share(execution) > usual + _MAX_REDIRECT_RISE else 0


def work_difference(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    """Return how a trial's status, output or allocation differs from all baselines', or None."""
    executions = [each.execution for each in baselines]
    found = visible_difference(executions, trial.execution)
    return found or _allocation_difference(baselines, trial)


def visible_difference(baselines: Sequence[Execution], execution: Execution) -> Reason | None:
    """Return how a run's exit status or output differs where the baselines agree, or None."""
    found = list(_visible_differences(baselines, execution))
    return make_reason("DIFFERENCES", parts=found) if found else None


def prints_a_result(baselines: Sequence[Execution]) -> bool:
    """Return whether all the runs printed a line with the same numbers on standard output.

    A line that names a version doesn't count.
    """
    lines = [
        {
            (each.checksum, *each.number_checksums)
            for each in run.work.stdout.templates
            if each.number_checksums and each.example and not _VERSION.search(each.example)
        }
        for run in baselines
    ]
    return bool(set.intersection(*lines))


def shortfall(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    """Return how a new baseline trial did less work than the earlier `baselines`, or None.

    A difference counts only if the run also allocated less or used less memory. Otherwise it
    shows just that the baseline is less stable than it seemed.
    """
    allocated, min_allocated = _allocated(trial), min(map(_allocated, baselines))
    min_memory = min(each.execution.peak_memory_bytes for each in baselines)
    is_less = (
        0 < allocated < _MIN_OWN_ALLOCATION_SHARE * min_allocated
        or trial.execution.peak_memory_bytes < _MIN_MEMORY_SHARE * min_memory
    )
    return work_difference(baselines, trial) if is_less else None


def shortfall_after_first(first: Execution, later: Sequence[Execution]) -> Reason | None:
    """Return how all later runs of a command did less work than its first run, or None."""
    memory = max(each.peak_memory_bytes for each in later)
    first_cpu, cpu = user_seconds(first), max(map(user_seconds, later))
    wall = max(each.wall_seconds for each in later)
    has_less_memory = memory < _MIN_MEMORY_SHARE * first.peak_memory_bytes
    has_less_cpu = cpu < _MIN_CPU_SHARE * first_cpu
    figures = make_reason(
        "FIRST_RUN_USED_MORE",
        first_seconds=first_cpu,
        first_bytes=first.peak_memory_bytes,
        later_seconds=cpu,
        later_bytes=memory,
    )
    is_less = has_less_memory or has_less_cpu or wall < _MIN_WALL_SHARE * first.wall_seconds
    if is_less and (visible := printed_differently(first, later)):
        return make_reason("DIFFERENCES", parts=[figures, visible])
    is_clear = has_less_cpu and memory < _CLEAR_MEMORY_SHARE * first.peak_memory_bytes
    is_clear |= cpu < min(_CLEAR_CPU_SHARE * first_cpu, first_cpu - _CLEAR_CPU_SECONDS)
    # A first run that writes a class archive costs more, though the program does the same work.
    return figures if is_clear and not any(RENEW_ARCHIVE in e.flags for e in first.runs) else None


def printed_differently(first: Execution, later: Sequence[Execution]) -> Reason | None:
    """Return how a first run's output or status differs from that of later ones, or None."""
    if not all(each.work.HasField("stdout") for each in (first, *later)):
        return None
    lost = _lost_line(first.work.stdout, [each.work.stdout for each in later])
    lost = lost or _lost_line(first.work.stderr, [each.work.stderr for each in later])
    found = next(_visible_differences(later, first), None)
    return lost or (found and make_reason("FIRST_RUN_DIFFERS", difference=found))


def user_seconds(execution: Execution) -> float:
    """Return a run's user CPU time. System time is left out, as cold caches inflate it."""
    return execution.cpu_seconds - execution.system_seconds


def status_difference(baselines: Sequence[Execution], execution: Execution) -> Reason | None:
    """Return how a run's exit status differs from the one that all baselines had, or None."""
    statuses, status = {each.exit_status for each in baselines}, execution.exit_status
    if len(statuses) != 1 or status in statuses:
        return None
    return make_reason("EXIT_STATUS_DIFFERS", status=status, usual_status=min(statuses))


def _visible_differences(baselines: Sequence[Execution], execution: Execution) -> Iterator[Reason]:
    yield from filter(None, [status_difference(baselines, execution)])
    if not (read := [each for each in baselines if each.work.HasField("stdout")])[1:]:
        return
    seconds = statistics.median(each.wall_seconds for each in read), execution.wall_seconds
    for stream in ("stdout", "stderr"):
        usual = [getattr(each.work, stream) for each in read]
        if found := output_difference(usual, getattr(execution.work, stream), *seconds):
            yield found


def _allocated(trial: Trial) -> int:
    return sum(log.allocated_bytes for log in trial.gc_summaries.values())


def _object_layout(trial: Trial) -> tuple[bool, ...]:
    """Return whether each JVM flag that affects the size of objects was on in the trial."""
    tuned = [run.effective_flags for run in trial.execution.runs if run.tuned]
    return tuple(any(each.get(name) == "true" for each in tuned) for name in _LAYOUT_SWITCHES)


def _allocation_difference(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    usual, own = sorted(map(_allocated, baselines)), _allocated(trial)
    if not (usual[0] and own):
        return None
    spread = usual[-1] / usual[0]
    is_same_layout = _object_layout(trial) == _object_layout(baselines[0])
    share = _MIN_ALLOCATION_SHARE if is_same_layout else _MIN_SHARE_IN_ANOTHER_LAYOUT
    low = share * usual[0] / spread - _ALLOCATION_RESOLUTION
    high = _MAX_ALLOCATION_FACTOR * usual[-1] * spread + 4 * _ALLOCATION_RESOLUTION
    if low <= own <= high:
        return None
    return make_reason(
        "ALLOCATION_DIFFERS", allocated_bytes=own, usual_bytes=statistics.median(usual)
    )


def output_difference(
    baselines: Sequence[OutputDigest], output: OutputDigest, usual_seconds: float, seconds: float
) -> Reason | None:
    """Return how the output differs in the lines on which all baseline runs agree, or None."""
    if output.partial or any(each.partial for each in baselines):
        return next(_long_differences(baselines, output), None)
    by_words = [{each.checksum: each for each in digest.templates} for digest in baselines]
    own = {each.checksum: each for each in output.templates}
    new = [each for words, each in own.items() if not any(words in run for run in by_words)]
    common = [words for words in by_words[0] if all(words in run for run in by_words)]
    for words in common:
        usual = [run[words] for run in by_words]
        if found := _line_difference(usual, own.get(words), new, usual_seconds, seconds):
            return found
    # The remaining lines have an id among their words, so no two runs share them.
    others = [[each for words, each in run.items() if words not in common] for run in by_words]
    if lost := _with_lost_numbers(others, output):
        return _missing_line(lost, new)
    usual_trouble_count = max(sum(each.reports_trouble for each in run) for run in others)
    if len(trouble := [each for each in new if each.reports_trouble]) > usual_trouble_count:
        return make_reason("LINE_NEW", line=trouble[-1].example)
    return None


def _lost_line(first: OutputDigest, later: Sequence[OutputDigest]) -> Reason | None:
    """Return a reason that quotes a line only the first run printed. None if later runs vary."""
    kinds = [{each.checksum for each in digest.templates} for digest in later]
    lost = [each for each in first.templates if each.checksum not in kinds[0]]
    if not lost or any(each != kinds[0] for each in kinds):
        return None
    known = {each.checksum for each in first.templates}
    gained = [each for each in later[0].templates if each.checksum not in known]
    if gained:
        return make_reason("FIRST_RUN_OTHER_LINE", line=lost[-1].example, later=gained[-1].example)
    return make_reason("FIRST_RUN_EXTRA_LINE", line=lost[-1].example)


def _line_difference(
    usual: Sequence[LineTemplate],
    own: LineTemplate | None,
    new: Sequence[LineTemplate],
    usual_seconds: float,
    seconds: float,
) -> Reason | None:
    first, count = usual[0], own.line_count if own else 0
    if any(each.line_count != first.line_count for each in usual):
        is_sure = min(each.line_count for each in usual) >= _SURE_LINE_COUNT
        return _missing_line(first, new) if is_sure and not own else None
    columns = list(zip(*(each.number_checksums for each in usual), strict=False))
    stable = {place: column[0] for place, column in enumerate(columns) if len({*column}) == 1}
    has_ids = len(stable) < len(columns)
    if own and count == first.line_count:
        if all(own.number_checksums[place] == each for place, each in stable.items()):
            return None
        if count == 1:
            return _missing_line(first, [own])
        return make_reason("LINE_NUMBERS_DIFFER", line=own.example, count=count)
    # A random id with no digit in it passes for a word.
    alike = [
        each for each in new if each.word_count == first.word_count and not each.reports_trouble
    ]
    if has_ids and count + sum(each.line_count for each in alike) >= first.line_count > count:
        is_same = first.line_count > 1 or any(
            {*stable.values()} <= {*e.number_checksums} for e in alike
        )
        return None if is_same else _missing_line(first, alike)
    is_routine = first.uniform or has_ids
    if is_routine and _may_be_timed(first.line_count, count, usual_seconds, seconds):
        return None
    if not own:
        return _missing_line(first, new)
    return make_reason(
        "LINE_COUNT_DIFFERS", line=own.example, count=count, usual_count=first.line_count
    )


def _may_be_timed(usual_count: int, count: int, usual_seconds: float, seconds: float) -> bool:
    if not 1 < usual_count <= _MAX_TIMED_LINES_PER_SECOND * usual_seconds:
        return False
    low, high = sorted((usual_count, usual_count * seconds / usual_seconds))
    return max(1, (1 - _TIMING_SLACK) * low - 1) <= count <= (1 + _TIMING_SLACK) * high + 1


def _with_lost_numbers(
    others: Sequence[Sequence[LineTemplate]], output: OutputDigest
) -> LineTemplate | None:
    numbers = [{number for each in run for number in each.number_checksums} for run in others]
    own = {number for each in output.templates for number in each.number_checksums}
    lost = set.intersection(*numbers) - own
    return next((each for each in others[0] if lost.intersection(each.number_checksums)), None)


def _long_differences(baselines: Sequence[OutputDigest], output: OutputDigest) -> Iterator[Reason]:
    """Yield the differences of outputs so long that only their ends and checksums were kept."""
    counts = {each.line_count for each in baselines}
    if len(counts) == 1 and (count := min(counts)) and output.line_count not in (0, count):
        yield make_reason("OUTPUT_LENGTH_DIFFERS", count=output.line_count, usual_count=count)
    checksums = {(each.volatile_checksum, each.checksum) for each in baselines}
    if not all(each.partial for each in (*baselines, output)):
        return
    if len(checksums) == 1 and output.volatile_checksum == baselines[0].volatile_checksum:
        if output.checksum != baselines[0].checksum:
            yield make_reason("OUTPUT_DIFFERS", count=output.line_count)
    else:
        own = {each.checksum: each for each in output.templates}
        ends = [
            {each.checksum: each for each in run.templates if each.example and each.line_count == 1}
            for run in baselines
        ]
        known = {each.checksum for run in baselines for each in run.templates}
        new = [each for words, each in own.items() if words not in known]
        for words in (words for words in ends[0] if all(words in run for run in ends)):
            if words not in own or own[words].line_count == 1:
                usual = [run[words] for run in ends]
                yield from filter(None, [_line_difference(usual, own.get(words), new, 0, 0)])


def _missing_line(usual: LineTemplate, new: Sequence[LineTemplate]) -> Reason:
    if shown := [each for each in new if each.example]:
        return make_reason("LINE_REPLACED", line=shown[-1].example, usual=usual.example)
    return make_reason("LINE_MISSING", usual=usual.example)
