"""Checks that a run printed the lines that all of the baseline's runs printed."""

from collections.abc import Iterator, Sequence

from groningen.reasons import make_reason
from groningen.v1.reason_pb2 import Reason
from groningen.v1.work_pb2 import LineTemplate, OutputDigest

# A timer may print lines this often, and then their count depends on the run's length.
_MAX_TIMED_LINES_PER_SECOND = 20
_TIMING_SLACK = 0.25
# A line whose count varies may be missing, unless the baseline always printed this many.
_SURE_LINE_COUNT = 5


def output_difference(
    baselines: Sequence[OutputDigest], output: OutputDigest, usual_seconds: float, seconds: float
) -> Reason | None:
    """Return how the output departs from what is stable in the baseline's, or None."""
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


def lost_line(first: OutputDigest, later: Sequence[OutputDigest]) -> Reason | None:
    """Return a line that only the first run printed. Return None if the later runs vary anyway."""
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
        is_same = all(own.number_checksums[place] == each for place, each in stable.items())
        return None if is_same else _other_numbers(first, own)
    # A random id with no digit in it passes for a word.
    alike = [
        each for each in new if each.word_count == first.word_count and not each.reports_trouble
    ]
    if has_ids and count + sum(each.line_count for each in alike) >= first.line_count > count:
        is_same = first.line_count > 1 or any(
            {*stable.values()} <= {*e.number_checksums} for e in alike
        )
        return None if is_same else _missing_line(first, alike)
    if (first.uniform or has_ids) and _may_be_timed(
        first.line_count, count, usual_seconds, seconds
    ):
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


def _other_numbers(usual: LineTemplate, own: LineTemplate) -> Reason:
    if usual.line_count == 1:
        return _missing_line(usual, [own])
    return make_reason("LINE_NUMBERS_DIFFER", line=own.example, count=own.line_count)


def _missing_line(usual: LineTemplate, new: Sequence[LineTemplate]) -> Reason:
    if shown := [each for each in new if each.example]:
        return make_reason("LINE_REPLACED", line=shown[-1].example, usual=usual.example)
    return make_reason("LINE_MISSING", usual=usual.example)
