"""Parsers for the texts in a configuration: durations, hours, schedules, selectors and so on."""
