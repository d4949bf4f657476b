"""Groningen finds better JVM garbage-collector settings, and confirms them on fresh runs."""
