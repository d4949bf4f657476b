"""Reads the original Groningen's configuration files. Nothing else knows their form."""

from groningen.config.original.converter import convert, is_original

__all__ = ["convert", "is_original"]
