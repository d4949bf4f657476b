"""Parses hours such as Mon-Fri 22:00-06:00, time zones, and schedules as Debian's cron does."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from groningen.v1.config_pb2 import ManagedConfig

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = f"({'|'.join(_DAYS)})"
_TIME = r"((?:[01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)"
_SPAN = re.compile(f"(?:{_DAY}(?:-{_DAY})? +)?{_TIME} *- *{_TIME}")
_DAY_MINUTES = 24 * 60
_FIELD_COUNT = 5
_MAX_LENGTH = 200
_EXAMPLE = 'a schedule is five cron fields, like "30 2 * * Mon-Fri"'


@dataclass(frozen=True)
class Span:
    # The days on which the span opens, with 0 for Monday. It may close on the next day.
    days: frozenset[int]
    start_minute: int
    minute_count: int

    def covers(self, time: datetime) -> bool:
        now = time.weekday() * _DAY_MINUTES + time.hour * 60 + time.minute
        openings = (day * _DAY_MINUTES + self.start_minute for day in self.days)
        return any((now - each) % (7 * _DAY_MINUTES) < self.minute_count for each in openings)


def parse_span(text: str) -> Span:
    """Parse hours like 09:00-17:00 or Mon-Fri 22:00-06:00. Raises ValueError."""
    match = _SPAN.fullmatch(text.strip().lower())
    if match is None or _minute(match[3]) == _minute(match[4]):
        raise ValueError(f"hours are written like 09:00-17:00 or Mon-Fri 22:00-06:00, not {text!r}")
    first, last = _DAYS.index(match[1] or "mon"), _DAYS.index(match[2] or match[1] or "sun")
    days = frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))
    start = _minute(match[3])
    return Span(days, start, (_minute(match[4]) - start) % _DAY_MINUTES or _DAY_MINUTES)


def parse_zone(name: str) -> tzinfo:
    """Return the named time zone, or UTC for an empty name. Raises ValueError."""
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}; one is Europe/Amsterdam") from None


def allows_restarts(managed: ManagedConfig, now: datetime) -> bool:
    local = now.astimezone(parse_zone(managed.time_zone))
    spans = [parse_span(text) for text in managed.allowed_hours]
    return not spans or any(span.covers(local) for span in spans)


def _minute(text: str) -> int:
    hour, _, minute = text.partition(":")
    return 60 * int(hour) + int(minute)


def next_time(schedule: str, time_zone: str, after: datetime) -> datetime | None:
    """Return the schedule's next time after `after`, in UTC, or None if there is none."""
    times = CronSim(schedule, after.astimezone(parse_zone(time_zone))) if schedule else ()
    # In the hour that comes twice, the first match may lie in the past.
    return next((utc for each in times if (utc := each.astimezone(UTC)) > after), None)


def check_schedule(schedule: str) -> None:
    """Raise ValueError if the schedule is invalid or never matches. An empty one is valid."""
    if not schedule:
        return
    if len(schedule) > _MAX_LENGTH or len(schedule.split()) != _FIELD_COUNT:
        raise ValueError(f"{_EXAMPLE}, not {schedule[:_MAX_LENGTH]!r}")
    try:
        first = next_time(schedule, "", datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{schedule!r} has a {str(error).lower()}; {_EXAMPLE}") from None
    if first is None:
        raise ValueError(f"there is no time that matches {schedule!r}")
