"""Reads the original Groningen's configuration files. No other package knows their format."""
