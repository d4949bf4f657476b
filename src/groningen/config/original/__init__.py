"""Reads the original Groningen's configuration files. No other package knows their format."""

from groningen.config.original.converter import convert, is_original

__all__ = ["convert", "is_original"]
