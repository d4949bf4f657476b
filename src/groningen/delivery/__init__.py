"""Adds JVM flags to the user's command or container, alike for trials and for verdicts."""
