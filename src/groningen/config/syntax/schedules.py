"""Reads cron schedules as Debian's cron does."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from groningen.config.syntax.hours import parse_zone

_FIELD_COUNT = 5
_MAX_LENGTH = 200
_EXAMPLE = 'a schedule is five cron fields, like "30 2 * * Mon-Fri"'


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
